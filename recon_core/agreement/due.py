"""The term `due`: the periods for which a signed run is owed, and by when."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Self

_WRITTEN = re.compile(r"([0-9]{1,3}) ?(working |business )?(?:d|days?)", re.IGNORECASE)
_DAY = timedelta(days=1)
_SATURDAY, _SUNDAY = 5, 6


@dataclass(frozen=True)
class Due:
    days: int  # after the period's last day
    working: bool  # Monday to Friday

    @classmethod
    def parse(cls, written: Any) -> Self:
        if not (found := _WRITTEN.fullmatch(str(written).strip())):
            raise ValueError("must be a number of days after the period ends, such as `5 working days` or `10 days`")
        return cls(int(found[1]), bool(found[2]))

    def __str__(self) -> str:
        return f"{self.days} {'working ' * self.working}day{'s' * (self.days != 1)}"

    def day(self, last: date) -> date:
        """The last day on which the period that ends on `last` is in time."""
        for _ in range(self.days):
            last += _DAY
            while self.working and last.weekday() >= _SATURDAY:
                last += _DAY
        return last

    def reminder_day(self, last: date) -> date:
        """A day before it is due, but never before the period has ended."""
        return max(Due(max(self.days - 1, 0), self.working).day(last), last + _DAY)


def month_after(day: date) -> date:
    return (day.replace(day=1) + 31 * _DAY).replace(day=1)


def month_before(day: date) -> date:
    return (day.replace(day=1) - _DAY).replace(day=1)


def last_days(period: str | None, month: date) -> Iterator[date]:
    """The last day of each period that ends in the month. `period` is the window's. Most mean a calendar month."""
    days = (month + at * _DAY for at in range((month_after(month) - month).days))
    if period == "previous_day":
        yield from days
    elif period == "previous_week":
        yield from (each for each in days if each.weekday() == _SUNDAY)
    elif period != "previous_quarter" or month.month % 3 == 0:
        yield month_after(month) - _DAY

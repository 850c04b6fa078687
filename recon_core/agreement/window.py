"""Turns an agreed window into the two instants that bound one run."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from recon_core.agreement.fields import LAST_DAYS
from recon_core.agreement.model import Window
from recon_core.errors import AgreementError

Moment = date | datetime


@dataclass(frozen=True)
class Period:
    """`start <= time < end`. A missing bound leaves that end open."""

    start: datetime | None
    end: datetime | None


def instant(moment: Moment, zone: str) -> datetime:
    """A date's midnight, or a clock time, in `zone`. An hour that occurs twice means its later instant."""
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    try:
        if moment.tzinfo is None:
            readings = (moment.replace(tzinfo=ZoneInfo(zone), fold=fold).astimezone(UTC) for fold in (0, 1))
            moment = max(readings)
        return moment.astimezone(ZoneInfo(zone))
    except OverflowError:
        raise AgreementError(f"{moment} is too near the end of the calendar. Leave that bound out.") from None


def resolve_window(window: Window, zone: str, as_of: datetime, chosen: tuple[Moment, Moment] | None = None) -> Period:
    """The window of a run made at `as_of`. `chosen` fills in a window whose period is `chosen`."""
    start: Moment | None
    end: Moment | None
    if window.period == "chosen":
        if chosen is None:
            raise AgreementError("This agreement's period is chosen for each run. Give its start and its end.")
        start, end = chosen
    elif chosen is not None:
        raise AgreementError("This agreement fixes its own window, so a run cannot choose another start and end.")
    elif window.period:
        start, end = _rolling(window.period, instant(as_of, zone).date())
    else:
        start, end = window.start, window.end
    period = Period(instant(start, zone) if start else None, instant(end, zone) if end else None)
    if period.start and period.end and period.start.timestamp() >= period.end.timestamp():
        raise AgreementError(
            f"The window ends ({end}) before it starts ({start}). Its end is the first moment that is left out."
        )
    return period


def _rolling(period: str, today: date) -> tuple[date | None, date]:
    day = timedelta(days=1)
    month = today.replace(day=1)
    quarter = month.replace(month=(month.month - 1) // 3 * 3 + 1)
    monday = today - today.weekday() * day
    if last := LAST_DAYS.fullmatch(period):
        return today - int(last[1]) * day, today
    return {
        "today": (today, today + day),
        "previous_day": (today - day, today),
        "previous_week": (monday - 7 * day, monday),
        "previous_month": ((month - day).replace(day=1), month),
        "previous_quarter": ((quarter - 80 * day).replace(day=1), quarter),
        "month_to_date": (month, today + day),
        "before_today": (None, today),
    }[period]

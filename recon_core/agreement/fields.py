"""The kinds of single value that an agreement holds, each with its check."""

import codecs
import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from recon_core.errors import did_you_mean

PERIODS = (
    "today",
    "previous_day",
    "previous_week",
    "previous_month",
    "previous_quarter",
    "month_to_date",
    "before_today",
    "chosen",
)
LAST_DAYS = re.compile(r"last_([1-9][0-9]{0,4})_days")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_duration(text: str) -> timedelta:
    if not re.fullmatch(r"(?:[0-9]{1,7} ?[smhdw] ?){1,5}", text):
        raise ValueError(f"`{text}` is not a length of time. Write it like 30m, 2h or 3d")
    parts = re.findall(r"([0-9]+) ?([smhdw])", text)
    return timedelta(seconds=sum(int(count) * _SECONDS[unit] for count, unit in parts))


def parse_moment(value: Any) -> date | datetime:
    """A date, or a time with or without an offset."""
    if isinstance(value, date):
        return value
    try:
        text = str(value).strip()
        return date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"`{value}` is not a date. Write it like 2026-09-01 or 2026-09-01 06:00") from None


def parse_positions(text: str) -> slice:
    """The characters of a line that a column takes. `7-18` is the 7th to the 18th."""
    found = re.fullmatch(r" *([1-9][0-9]{0,5}) *(?:- *([1-9][0-9]{0,5}) *)?", text)
    if not found or int(found[1]) > int(found[2] or found[1]):
        raise ValueError(f"`{text}` is not a range of positions. Write the first and the last, like 7-18")
    return slice(int(found[1]) - 1, int(found[2] or found[1]))


def _check_zone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"`{name}` is not a time zone. {did_you_mean(name, sorted(available_timezones()))}") from None


def _check_period(name: str) -> None:
    if name not in PERIODS and not LAST_DAYS.fullmatch(name):
        raise ValueError(f"`{name}` is not a period. {did_you_mean(name, [*PERIODS, 'last_7_days'])}")


def _check_encoding(name: str) -> None:
    try:
        codecs.decode(b"", name)
        "".encode(name)
    except (LookupError, ValueError, TypeError):
        raise ValueError(f"`{name}` is not an encoding. Usual ones are utf-8, utf-16 and windows-1252") from None


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1 or text in '"\r\n\0':
        raise ValueError("must be one character, such as `;`, or the word `tab`")
    return text


def _email(text: str) -> str:
    if not re.fullmatch(r"[^@\s]+@[^@\s]+", text.strip()):
        raise ValueError(f"`{text}` is not an email address")
    return text.strip().lower()


def _check_filled(text: str) -> None:
    if not text.strip():
        raise ValueError("must not be empty")


def _check_size(number: Decimal) -> None:
    if abs(number.adjusted()) > 400 or len(number.as_tuple().digits) > 400:
        raise ValueError("has too many digits")


def _checked(check: Callable[[Any], object]) -> AfterValidator:
    def validate(value: Any) -> Any:
        check(value)
        return value

    return AfterValidator(validate)


NonEmptyText = Annotated[str, _checked(_check_filled)]
Zone = Annotated[str, _checked(_check_zone)]
PeriodName = Annotated[str, _checked(_check_period)]
Encoding = Annotated[str, _checked(_check_encoding)]
Duration = Annotated[str, _checked(parse_duration)]
Positions = Annotated[str, _checked(parse_positions)]
Delimiter = Annotated[str, AfterValidator(_delimiter)]
EmailAddress = Annotated[str, AfterValidator(_email)]
ParsedMoment = Annotated[datetime | date, BeforeValidator(parse_moment)]
ToleranceBound = Annotated[
    Decimal, Field(ge=0), _checked(_check_size), PlainSerializer(lambda number: f"{number:f}", when_used="json")
]
Names = Annotated[tuple[NonEmptyText, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]

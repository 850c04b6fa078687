"""Dates and times as people write them. A cell is a date, then perhaps a clock time, then perhaps an offset."""

from recon_core.duck import Sql, literal, literals

ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
ISO_TIMESTAMP = rf"{ISO_DATE}[T ](?:[01][0-9]|2[0-3]):[0-9]{{2}}:[0-9]{{2}}(?:\.[0-9]{{1,6}})?"
TIME_OF_DAY = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]{1,9})?)?"
COMPACT = r"(?:19|20|99)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9]"
SERIAL = r"[2-7][0-9]{4}(?:[.,][0-9]+)?"  # Excel's numbers for the days from 1954 to 2119

_GAP = r"[\s\x{a0}\x{202f}]"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?(?:ember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?"
_YEAR = r"(?:[0-9]{4}|[0-9]{2})"
_DATES = (
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}",
    r"[0-9]{1,2}[-/.] ?[0-9]{1,2}[-/.] ?[0-9]{4}",
    # With dots and a short year, every part has two digits: 1.2.10 is a version number.
    r"[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{2}-[0-9]{2}-[0-9]{2}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}",
    rf"{_DAY}\.?[-/ ]?{_MONTH}[-/, ]*{_YEAR}",
    rf"{_MONTH}[-/ ]{_DAY}[-/, ]+{_YEAR}",
)
_CLOCK = r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9])(?:[.,]([0-9]{1,9}))?)?"
_OFFSET = r"(z|utc|gmt|(?:utc|gmt)?[-+][0-9]{1,2}(?::?[0-9]{2})?)"
PATTERN = (
    rf"(?i)^{_GAP}*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({'|'.join(_DATES)})"
    rf"(?:(?:t|:|,?{_GAP}+){_CLOCK}{_GAP}*(?:([ap])\.?m\.?)?{_GAP}*{_OFFSET}?)?{_GAP}*$"
)
_PARTS = ("date", "hour", "minute", "second", "fraction", "half", "zone")


def part(text: Sql, name: str) -> Sql:
    """One named part of the cell, or empty text."""
    return f"regexp_extract({text}, {literal(PATTERN)}, {_PARTS.index(name) + 1})"


def day(text: Sql, day_first: bool) -> Sql:
    """The cell's date, or NULL."""
    written = f"lower({part(text, 'date')})"
    spaced = (
        f"regexp_replace(regexp_replace({written}, '([0-9])(?:st|nd|rd|th)', '\\1'), '([a-z]{{3}})[a-z]*', ' \\1 ')"
    )
    words = f"trim(regexp_replace({spaced}, '[-/., ]+', ' ', 'g'))"
    orders = ["%d %m" if day_first else "%m %d", "%d %b", "%b %d"]
    return (
        f"(CASE WHEN regexp_matches({written}, '^[0-9]{{4}}') THEN try_strptime({words}, '%Y %m %d') "
        f"WHEN regexp_matches({written}, '[0-9]{{4}}$') "
        f"THEN try_strptime({words}, [{literals(f'{order} %Y' for order in orders)}]) "
        f"ELSE try_strptime({words}, [{literals(f'{order} %y' for order in orders)}]) END)::DATE"
    )


def clock(text: Sql) -> Sql:
    """The time since midnight to the microsecond, as an interval. NULL for an hour that no clock shows."""
    hour, minute, second = (_number(part(text, name)) for name in ("hour", "minute", "second"))
    half = f"lower({part(text, 'half')})"
    hours = (
        f"CASE WHEN {half} = '' AND {hour} < 24 THEN {hour} "
        f"WHEN {half} <> '' AND {hour} <= 12 THEN {hour} % 12 + if({half} = 'p', 12, 0) END"
    )
    micros = _number(f"rpad({part(text, 'fraction')}, 6, '0')")
    return f"to_microseconds(((({hours}) * 60 + {minute}) * 60 + {second}) * 1000000 + {micros})"


def nanoseconds(text: Sql) -> Sql:
    """What the fraction holds beyond whole microseconds."""
    return _number(f"substr(rpad({part(text, 'fraction')}, 9, '0'), 7)")


def offset(text: Sql) -> Sql:
    """The cell's offset from UTC as an interval, or NULL where it gives none."""
    zone = part(text, "zone")
    hours, minutes = (_number(f"regexp_extract({zone}, '[-+]([0-9]{{1,2}}?):?([0-9]{{2}})?$', {n})") for n in (1, 2))
    return f"if({zone} = '', NULL, to_minutes(if(contains({zone}, '-'), -1, 1) * ({hours} * 60 + {minutes})))"


def _number(text: Sql) -> Sql:
    return f"coalesce(TRY_CAST({text} AS BIGINT), 0)"

"""Dates and times as people write them. A cell is a date, then perhaps a clock time, then perhaps an offset."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from recon_core.duck import Sql, literal, literals

ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
ISO_TIMESTAMP = rf"{ISO_DATE}[T ](?:[01][0-9]|2[0-3]):[0-9]{{2}}:[0-9]{{2}}(?:\.[0-9]{{1,6}})?"
TIME_OF_DAY = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]{1,9})?)?"
COMPACT = r"(?:19|20|99)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9]"
SERIAL = r"[2-7][0-9]{4}(?:[.,][0-9]+)?"  # Excel's numbers for the days from 1954 to 2119

_GAP = r"[\s\x{a0}\x{202f}]"
# In English, German, French, Spanish, Italian, Dutch and Portuguese. No word names two months.
_MONTH_NAMES = (
    "jan january januar jän jänner janv janvier ene enero gen gennaio januari janeiro",
    "feb february februar fév févr février fevr fevrier febrero febbraio februari fev fevereiro",
    "mar march mär mrz märz maerz mars marzo mrt maart março marco",
    "apr april avr avril abr abril aprile",
    "may mai mayo mag maggio mei maio",
    "jun june juni juin junio giu giugno junho",
    "jul july juli juil juill juillet julio lug luglio julho",
    "aug august août aout ago agosto augustus",
    "sep sept september septembre septiembre set setiembre settembre setembro",
    "oct october okt oktober octobre octubre ott ottobre out outubro",
    "nov november novembre noviembre novembro",
    "dec december dez dezember déc décembre decembre dic diciembre dicembre dezembro",
)
MONTHS = {name: str(number) for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_WEEKDAYS = "mon|tue|wed|thu|fri|sat|sun"
# The first letters of the words that a date or a month may begin with.
FIRST_WORD = f"(?i:{_WEEKDAYS}|{'|'.join(sorted({name[:3] for name in MONTHS}))})"
_LETTER = "[a-zäçéû]"
_ORDINAL = "(?:st|nd|rd|th|er)"
_DAY = rf"[0-9]{{1,2}}(?:{_ORDINAL}|\.?[º°])?"
_YEAR = r"(?:[0-9]{4}|[0-9]{2})"
_YEAR_LAST = r"[0-9]{1,2}[-/.] ?[0-9]{1,2}[-/.] ?[0-9]{4}"
# Oracle and Db2 write a clock time with dots.
_CLOCK = r"([0-9]{1,2})[:.]([0-5][0-9])(?:[:.]([0-5][0-9])(?:[.,]([0-9]{1,9}))?)?"
# Hours from UTC. An abbreviation that several zones use, such as CST or IST, is read only in a side's own zone.
_ZONES = {
    "HST": -10, "AKST": -9, "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "EST": -5, "EDT": -4, "ADT": -3,
    "NST": -3.5, "NDT": -2.5, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "WAT": 1, "CEST": 2, "MESZ": 2,
    "EET": 2, "SAST": 2, "CAT": 2, "EEST": 3, "MSK": 3, "EAT": 3, "PKT": 5, "WIB": 7, "HKT": 8, "SGT": 8, "AWST": 8,
    "JST": 9, "KST": 9, "ACST": 9.5, "AEST": 10, "ACDT": 10.5, "AEDT": 11, "NZST": 12, "NZDT": 13,
}  # fmt: skip
_OFFSET = r"((?:utc|gmt)?[-+][0-9]{1,2}(?::?[0-9]{2})?|z|utc|gmt|[a-z]{1,3}[sdeak][tzkb]|wib|[a-z]+/[a-z_/-]+)"
_PARTS = ("date", "hour", "minute", "second", "fraction", "half", "zone")


def _pattern(month: str) -> str:
    dates = (
        r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}",
        _YEAR_LAST,
        # With dots and a short year, every part has two digits: 1.2.10 is a version number.
        r"[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{2}-[0-9]{2}-[0-9]{2}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}",
        rf"{_DAY}\.?(?:[-/ ]?| de )(?:{month})\.?(?:[-/, ]*| del? ){_YEAR}",
        rf"(?:{month})\.?[-/ ]{_DAY}[-/, ]+{_YEAR}",
    )
    return (
        rf"(?i)^{_GAP}*(?:(?:{_WEEKDAYS})[a-z]*,? )?({'|'.join(dates)})"
        rf"(?:(?:t|:|-|,?{_GAP}+){_CLOCK}{_GAP}*(?:([ap])\.?m\.?)?{_GAP}*{_OFFSET}?)?{_GAP}*$"
    )


PATTERN = _pattern("|".join(MONTHS))
# Taking parts out is slower the longer a pattern is, so this one lets any word pass, and `day` looks the word up.
_PARTED = _pattern(f"{_LETTER}+")

_MONTH_NAME = rf"({'|'.join(MONTHS)})\.?"
# A month alone: Jan 2026, Jan-26, 2026 Jan, 2026-01, 2026M01 or 01/2026.
MONTH = (
    rf"(?i){_GAP}*(?:{_MONTH_NAME}[-/ ,'’]*{_YEAR}|[12][0-9]{{3}}[-/ ]{_MONTH_NAME}"
    rf"|[12][0-9]{{3}}(?:[-/]|-?m)(?:0[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])[-/][12][0-9]{{3}}){_GAP}*"
)


def part(text: Sql, name: str) -> Sql:
    """One named part of the cell, or empty text."""
    return f"regexp_extract({text}, {literal(_PARTED)}, {_PARTS.index(name) + 1})"


def day(text: Sql, day_first: bool, earliest_year: int | None = None) -> Sql:
    """The cell's date, or NULL. A year of two digits is the first such year from `earliest_year` on, or from 1969."""
    written = f"lower({part(text, 'date')})"
    word = f"regexp_extract({written}, '(?:[0-9]{_ORDINAL})?({_LETTER}{{3,}})', 1)"
    named = f"regexp_replace({written}, '^[^0-9]*([0-9]+)[^0-9]+([0-9]+)$', '\\1 \\2') || ' ' || {_month_number(word)}"
    spaced, order = f"regexp_replace({written}, '[-/. ]+', ' ', 'g')", "%d %m" if day_first else "%m %d"
    # The shape is told from the whole cell, which is quicker than taking the date out of it again.
    shapes = {"[0-9]{4}": "%Y %m %d", _YEAR_LAST: f"{order} %Y", "[0-9]+[-/.][0-9]+[-/.][0-9]": f"{order} %y"}
    in_digits = " ".join(
        f"WHEN regexp_matches({text}, '^[^0-9]*{shape}') THEN try_strptime({spaced}, '{form}')"
        for shape, form in shapes.items()
    )
    zoned_day = f"regexp_matches({text}, '^ *{ISO_DATE}-[0-9]{{2}}:[0-9]{{2}} *$')"  # XML's, which has no clock time
    # A year of two digits is tried first, because %Y would take it for one of the first century.
    found = f"CASE WHEN {zoned_day} THEN NULL {in_digits} ELSE try_strptime({named}, ['%d %y %m', '%d %Y %m']) END"
    return _in_century(f"({found})::DATE", written, earliest_year)


def month(text: Sql, earliest_year: int | None = None) -> Sql:
    """The first day of the month that the cell names, or NULL."""
    word = _month_number(f"regexp_extract(lower({text}), '{_LETTER}{{3,}}')")
    year = f"coalesce(nullif(regexp_extract({text}, '[0-9]{{4}}'), ''), regexp_extract({text}, '[0-9]+'))"
    number = f"coalesce({word}, regexp_extract(replace({text}, {year}, ''), '[0-9]+'))"
    first = f"try_strptime({year} || ' ' || {number}, ['%y %m', '%Y %m'])::DATE"
    return _in_century(f"if(regexp_full_match({text}, {literal(MONTH)}), {first}, NULL)", text, earliest_year)


def _month_number(word: Sql) -> Sql:
    return f"[{literals(MONTHS.values())}][list_position([{literals(MONTHS)}], {word})]"


def _in_century(date: Sql, written: Sql, earliest_year: int | None) -> Sql:
    if earliest_year is None:
        return date
    years = f"({earliest_year} + (year({date}) + 1000 - {earliest_year}) % 100 - year({date}))"
    return f"if(regexp_matches({written}, '[0-9]{{4}}'), {date}, ({date} + to_years({years}::INTEGER))::DATE)"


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


def in_utc(text: Sql, wall: Sql, own_zone: str) -> Sql:
    """The clock time `wall` in UTC, by the offset or zone that the cell gives. NULL for a zone that is not known."""
    zone = f"upper({part(text, 'zone')})"
    hours, minutes = (_number(f"regexp_extract({zone}, '[-+]([0-9]{{1,2}}?):?([0-9]{{2}})?$', {n})") for n in (1, 2))
    known = {"Z": 0, "UTC": 0, "GMT": 0} | {name: int(hours * 60) for name, hours in _ZONES.items()}
    for local in (datetime(datetime.now().year, month, 15, tzinfo=ZoneInfo(own_zone)) for month in (1, 7)):
        known[local.strftime("%Z")] = int((local.utcoffset() or timedelta()).total_seconds()) // 60
    offset = (
        f"if(regexp_matches({zone}, '[0-9]'), if(contains({zone}, '-'), -1, 1) * ({hours} * 60 + {minutes}), "
        f"[{literals(known.values())}][list_position([{literals(known)}], {zone})])"
    )
    region = f"try(timezone(nullif(regexp_extract({zone}, '.*/.*'), ''), {wall})::TIMESTAMP)"
    return f"coalesce({wall} - to_minutes({offset}), {region})"


def _number(text: Sql) -> Sql:
    return f"coalesce(TRY_CAST({text} AS BIGINT), 0)"


def write_duration(nanoseconds: int) -> str:
    """Hours, minutes and seconds as databases write them, such as 36:00:00 or -00:00:01.5."""
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    sign = "-" if nanoseconds < 0 else ""
    return f"{sign}{hours:02}:{minutes:02}:{seconds:02}.{fraction:09}".rstrip("0").rstrip(".")

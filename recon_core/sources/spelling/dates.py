"""Dates and times as people write them. A cell is a date, then perhaps a clock time, then perhaps an offset."""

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
_LETTER = "[a-zäçéû]"
_ORDINAL = "(?:st|nd|rd|th|er)"
_DAY = rf"[0-9]{{1,2}}(?:{_ORDINAL}|\.?[º°])?"
_YEAR = r"(?:[0-9]{4}|[0-9]{2})"
_YEAR_LAST = r"[0-9]{1,2}[-/.] ?[0-9]{1,2}[-/.] ?[0-9]{4}"
_CLOCK = r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9])(?:[.,]([0-9]{1,9}))?)?"
_OFFSET = r"(z|utc|gmt|(?:utc|gmt)?[-+][0-9]{1,2}(?::?[0-9]{2})?)"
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
        rf"(?i)^{_GAP}*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({'|'.join(dates)})"
        rf"(?:(?:t|:|,?{_GAP}+){_CLOCK}{_GAP}*(?:([ap])\.?m\.?)?{_GAP}*{_OFFSET}?)?{_GAP}*$"
    )


PATTERN = _pattern("|".join(MONTHS))
# Taking parts out is slower the longer a pattern is, so this one lets any word pass, and `day` looks the word up.
_PARTED = _pattern(f"{_LETTER}+")


def part(text: Sql, name: str) -> Sql:
    """One named part of the cell, or empty text."""
    return f"regexp_extract({text}, {literal(_PARTED)}, {_PARTS.index(name) + 1})"


def day(text: Sql, day_first: bool) -> Sql:
    """The cell's date, or NULL."""
    written = f"lower({part(text, 'date')})"
    word = f"regexp_extract({written}, '(?:[0-9]{_ORDINAL})?({_LETTER}{{3,}})', 1)"
    month = f"[{literals(MONTHS.values())}][list_position([{literals(MONTHS)}], {word})]"
    named = f"regexp_replace({written}, '^[^0-9]*([0-9]+)[^0-9]+([0-9]+)$', '\\1 \\2') || ' ' || {month}"
    spaced, order = f"regexp_replace({written}, '[-/. ]+', ' ', 'g')", "%d %m" if day_first else "%m %d"
    # The shape is told from the whole cell, which is quicker than taking the date out of it again.
    shapes = {"[0-9]{4}": "%Y %m %d", _YEAR_LAST: f"{order} %Y", "[0-9]+[-/.][0-9]+[-/.][0-9]": f"{order} %y"}
    in_digits = " ".join(
        f"WHEN regexp_matches({text}, '^[^0-9]*{shape}') THEN try_strptime({spaced}, '{form}')"
        for shape, form in shapes.items()
    )
    # A year of two digits is tried first, because %Y would take it for one of the first century.
    return f"(CASE {in_digits} ELSE try_strptime({named}, ['%d %y %m', '%d %Y %m']) END)::DATE"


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


def write_duration(nanoseconds: int) -> str:
    """Hours, minutes and seconds as databases write them, such as 36:00:00 or -00:00:01.5."""
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    sign = "-" if nanoseconds < 0 else ""
    return f"{sign}{hours:02}:{minutes:02}:{seconds:02}.{fraction:09}".rstrip("0").rstrip(".")

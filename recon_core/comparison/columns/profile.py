"""Profiles a text column: counts how many of its cells look like numbers, dates, codes and so on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from recon_core.duck import Database, Sql, in_batches, literal, one_row
from recon_core.sources.spelling import dates, numbers
from recon_core.sources.spelling.everyday import Everyday, everyday_form
from recon_core.sources.spelling.numbers import matches
from recon_core.sources.table import ColumnKind

UUID = "[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
SimpleFormat = Literal["integer", "decimal", "date", "timestamp", "uuid", "time"]
_SIMPLE: dict[SimpleFormat, str] = {
    "integer": r"-?(?:0|[1-9][0-9]*)",
    "decimal": numbers.PLAIN,
    "date": dates.ISO_DATE,
    "timestamp": dates.ISO_TIMESTAMP,
    "uuid": UUID,
    "time": dates.TIME_OF_DAY,
}
_PROVES_POINT = re.compile(r"-?(?![1-9][0-9]{0,2}\.[0-9]{3}$)[0-9]+\.[0-9]+")
_PLACEHOLDER = (
    r"(?i)\s*(?:n\.?/?a\.?|null|none|nil|nat|tbd|tbc|unknown|missing|error|[-–—?.*x]+|#.{1,12}|\\N|0{4}-?00-?00.*)\s*"
)
_BOOLEAN = r"(?i)\s*(?:true|false)\s*"
ANY_VALUE = f"{numbers.EITHER_MARK}|(?:{dates.PATTERN})|(?:{dates.MONTH})|(?:{_BOOLEAN})"
# Every cell that matches ANY_VALUE begins like this.
BEGINS_LIKE_A_VALUE = (
    f"^[^0-9A-Za-z]*(?:[0-9-]|{numbers.ANY_CURRENCY}[^A-Za-z]|{dates.FIRST_WORD}[^0-9]*[0-9]|(?i:true|false))"
)
_CODE = r"\s*[\pL0-9._/#-]*(?:\pL[._/#-]?[0-9]|[0-9][._/#-]?\pL)[\pL0-9._/#-]*\s*"
_LIKE_AN_EXPONENT = r"\s*[0-9]+[eE][0-9]+\s*"  # programs write a point or a sign in theirs
_CAPITALS = r"\s*\p{Lu}[\p{Lu}._/-]*\s*"
_SAMPLE = 200
_SHORT_TABLE, _LONG_TABLE = 20_000, 200_000
_SAMPLE_FOR_REPEATS = 20_000


@dataclass(frozen=True)
class Profile:
    """How many cells of a column fit each format."""

    filled: int = 0
    empty: int = 0  # counted only for a simple or an everyday column
    point: int = 0  # numbers, if the decimal mark is a point
    comma: int = 0
    two_marks: int = 0  # numbers under both marks, with another value under each
    leading_zeros: int = 0
    day_first: int = 0  # dates, if the day comes first
    month_first: int = 0
    two_orders: int = 0
    dotted: int = 0  # of those that read two ways, the ones such as 04.09.2025
    timed: int = 0
    zoned: int = 0
    nanos: int = 0
    compact: int = 0  # such as 20260904
    months: int = 0  # such as Jan 2026
    debits: int = 0  # marked DR
    credits: int = 0
    dashes: int = 0
    accounting: bool = False  # it has padded dashes, brackets or currency signs, so that a bare dash is zero
    lettered: bool = False  # as in `numbers.Style`
    booleans: int = 0
    placeholders: int = 0
    codes: int = 0  # such as AB7 or 12E3
    capitals: int = 0  # such as MISC
    currencies: dict[str, int] = field(default_factory=dict)
    simple: SimpleFormat | None = None  # every cell is written the way SQL writes it
    everyday: Everyday | None = None  # how most cells are written, where they are not `simple`
    all_everyday: bool = False  # or empty

    @property
    def mark(self) -> str | None:
        """The decimal mark that the cells themselves show."""
        return None if self.point == self.comma else "." if self.point > self.comma else ","

    @property
    def order(self) -> bool | None:
        """Whether the cells themselves show that the day comes first."""
        return None if self.day_first == self.month_first else self.day_first > self.month_first

    @property
    def time_kind(self) -> ColumnKind:
        return "timestamp" if self.timed else "date"

    @property
    def of_months(self) -> bool:
        """Whether its cells name months, and none a day. They are dates only where the other side or a term asks."""
        return self.months * 2 > self.filled and not (self.day_first or self.month_first)

    def readable(self, kind: ColumnKind) -> int:
        """How many cells can be read as this kind."""
        if kind == "number":
            return 0 if self.leading_zeros else max(self.point, self.comma)
        if kind in ("date", "timestamp"):
            others = max(self.compact, self.months)
            return max(self.day_first, self.month_first) or (others if others * 2 > self.filled else 0)
        return self.booleans if kind == "boolean" else self.filled

    @property
    def kind(self) -> ColumnKind:
        """What the column holds, going by its own cells."""
        if not self.filled:
            return "empty"
        if self.simple in ("uuid", "time"):
            return self.simple
        meant = self.filled - self.placeholders
        kind: ColumnKind
        for kind in ("number", self.time_kind, "boolean"):
            count = self.readable(kind)
            if count and count * 2 >= meant and not (kind == "date" and (self.compact or self.of_months)):
                return kind
        return "text"


def profile_columns(db: Database, relation: Sql, columns: Sequence[Sql]) -> list[Profile]:
    """Profile columns in batches.

    A sample suggests the quickest check for each, and that check then runs over all its cells.
    """
    return in_batches(columns, lambda batch: _profile(db, relation, batch))


def _profile(db: Database, relation: Sql, columns: Sequence[Sql]) -> list[Profile]:
    sample = db.execute(f"SELECT {', '.join(columns)} FROM {relation} LIMIT {_SAMPLE}").fetchall()
    cells = {cell: [row[at] for row in sample if row[at]] for at, cell in enumerate(columns)}
    guesses = {cell: _guess(own) for cell, own in cells.items()}
    forms = {cell: form for cell, own in cells.items() if not guesses[cell] and (form := everyday_form(own))}
    profiles = {cell: _mostly_everyday(db, relation, cell, form) for cell, form in forms.items()}
    rest = {cell: guess for cell, guess in guesses.items() if cell not in forms}
    counted = _counts(db, relation, list(rest), list(rest.values())) if rest else []
    for (cell, guess), counts in zip(rest.items(), counted, strict=True):
        present, empty, fit = (int(count or 0) for count in counts)
        filled = present - empty
        if guess and fit == filled:
            profiles[cell] = replace(_simple(guess, filled), empty=empty)
        elif not guess and not fit:
            profiles[cell] = Profile(filled)
        elif form := everyday_form(cells[cell]):
            profiles[cell] = _mostly_everyday(db, relation, cell, form)
        else:
            profiles[cell] = _thorough(db, relation, cell)
    return [profiles[cell] for cell in columns]


def _mostly_everyday(db: Database, relation: Sql, cell: Sql, form: Everyday) -> Profile:
    """Count the cells of an everyday form quickly, and only the others thoroughly."""
    facts = {"filled": "true", **form.facts("cell")}
    sums = ["NOT fits", "cell = ''", *(f"CASE WHEN fits THEN {each} END" for each in facts.values())]
    cells = f"SELECT {cell} AS cell, 1 AS copies FROM {relation}"
    if _repetitive(db, relation, [cell]):
        cells = f"SELECT {cell} AS cell, count(*) AS copies FROM {relation} GROUP BY 1"
    others, empty, *counts = one_row(
        db,
        f"SELECT {', '.join(f'coalesce(sum(CASE WHEN {each} THEN copies END), 0)' for each in sums)} "
        f"FROM (SELECT *, {matches('cell', form.pattern)} AS fits FROM ({cells}))",
    )
    rest = Profile()
    if others > empty:
        rest = _thorough(db, f"(FROM {relation} WHERE NOT {matches(cell, form.pattern)})", cell)
    added = {name: getattr(rest, name) + count for name, count in zip(facts, counts, strict=True)}
    return replace(rest, **added, empty=empty, everyday=form, all_everyday=others == empty)


def _counts(
    db: Database, relation: Sql, columns: Sequence[Sql], guesses: Sequence[SimpleFormat | None]
) -> list[list[int]]:
    """For each column, how many cells are present, are empty, and fit its guess."""

    def counted(cell: Sql, fits: Sql, count: Sql = "count_if({})") -> Sql:
        tests = (f"{cell} IS NOT NULL", f"{cell} = ''", fits)
        return f"[{', '.join(map(count.format, tests))}]"

    def stacked(cells: Sequence[Sql], fits: Sql) -> dict[Sql, list[int]]:
        stack = f"SELECT unnest(range({len(cells)})) AS place, unnest([{', '.join(cells)}]) AS cell FROM {relation}"
        counts = dict(db.execute(f"SELECT place, {counted('cell', fits)} FROM ({stack}) GROUP BY 1").fetchall())
        return {cell: counts.get(place, [0, 0, 0]) for place, cell in enumerate(cells)}

    found: dict[Sql, list[int]] = {}
    guessed = dict(zip(columns, guesses, strict=True))
    rows = one_row(db, f"SELECT count(*) FROM {relation}")[0]
    for cell in _repetitive(db, relation, columns) if rows >= _SHORT_TABLE else ():
        values = f"SELECT {cell} AS cell, count(*) AS copies FROM {relation} GROUP BY 1"
        weighted = counted("cell", _fits("cell", guessed[cell]), "sum(if({}, copies, 0))")
        found[cell] = one_row(db, f"SELECT {weighted} FROM ({values})")[0]
    # The pattern for a column with no guess is slow to compile. So in a short table they all share it, and a short
    # pattern first clears the columns of plain text.
    if unguessed := [cell for cell, guess in guessed.items() if guess is None and rows < _SHORT_TABLE]:
        found |= stacked(unguessed, f"regexp_matches(cell, {literal(BEGINS_LIKE_A_VALUE)})")
        if doubtful := [cell for cell in unguessed if found[cell][-1]]:
            found |= stacked(doubtful, _fits("cell", None))
    if rest := [cell for cell in guessed if cell not in found]:
        checks = ", ".join(counted(cell, _fits(cell, guessed[cell])) for cell in rest)
        found |= zip(rest, one_row(db, f"SELECT {checks} FROM {relation}"), strict=True)
    return [found[cell] for cell in columns]


def _repetitive(db: Database, relation: Sql, columns: Sequence[Sql]) -> list[Sql]:
    """The columns of a long table that are quicker to check once for each of their values."""
    if one_row(db, f"SELECT count(*) FROM {relation}")[0] < _LONG_TABLE:
        return []
    sizes = ", ".join(f"approx_count_distinct({cell})" for cell in columns)
    found = one_row(db, f"SELECT {sizes} FROM (FROM {relation} LIMIT {_SAMPLE_FOR_REPEATS})")
    return [cell for cell, size in zip(columns, found, strict=True) if size * 4 < _SAMPLE_FOR_REPEATS]


def _guess(cells: list[str]) -> SimpleFormat | None:
    """The simple format that all the sampled cells are in, if there is one."""
    guess = next((name for name, regex in _SIMPLE.items() if all(re.fullmatch(regex, cell) for cell in cells)), None)
    if guess == "integer" and all(re.fullmatch(dates.COMPACT, cell) for cell in cells):
        return None
    return None if guess == "decimal" and not any(map(_PROVES_POINT.fullmatch, cells)) else guess


def _fits(cell: Sql, guess: SimpleFormat | None) -> Sql:
    if guess is None:
        return matches(cell, ANY_VALUE)
    # A cast that gives the same text back is quicker than a pattern.
    if guess == "date":
        return f"strlen({cell}) = 10 AND TRY_CAST({cell} AS DATE)::VARCHAR = {cell}"
    if guess == "integer":
        return (
            f"CASE WHEN TRY_CAST({cell} AS BIGINT)::VARCHAR = {cell} THEN true ELSE {matches(cell, _SIMPLE[guess])} END"
        )
    if guess == "timestamp":
        return f"{matches(cell, _SIMPLE[guess])} AND TRY_CAST({cell} AS TIMESTAMP) IS NOT NULL"
    return matches(cell, _SIMPLE[guess])


def _simple(guess: SimpleFormat, filled: int) -> Profile:
    if guess in ("uuid", "time"):
        return Profile(filled, simple=guess)
    if guess in ("integer", "decimal"):
        return Profile(filled, point=filled, comma=filled if guess == "integer" else 0, simple=guess)
    return Profile(
        filled, day_first=filled, month_first=filled, timed=filled if guess == "timestamp" else 0, simple=guess
    )


def _thorough(db: Database, relation: Sql, cell: Sql, style: numbers.Style = numbers.BASIC) -> Profile:
    """Profile a column by trying every format on each distinct cell."""

    def dated(day_first: bool) -> Sql:
        return f"CASE WHEN {matches('cell', dates.PATTERN)} THEN {dates.day('cell', day_first)} END"

    a_date = "coalesce(first_day, first_month) IS NOT NULL"
    placeholder = f"({matches('cell', _PLACEHOLDER)} OR {matches('cell', numbers.NOT_FINITE)})"
    word = f"NOT (point OR comma OR {a_date} OR {placeholder})"
    conditions = {
        "filled": "true",
        "point": "point",
        "comma": "comma",
        "two_marks": "point AND comma AND regexp_matches(cell, '[.,]')",
        "leading_zeros": f"(point OR comma) AND regexp_matches(cell, '{numbers.LEADING_ZERO}')",
        "day_first": "first_day IS NOT NULL",
        "month_first": "first_month IS NOT NULL",
        "two_orders": "first_day <> first_month",
        "dotted": "first_day <> first_month AND regexp_matches(cell, '^ *[0-9]+[.] ?[0-9]+[.]')",
        "timed": f"{a_date} AND {dates.part('cell', 'hour')} <> ''",
        "zoned": f"{a_date} AND {dates.part('cell', 'zone')} <> ''",
        "nanos": f"{a_date} AND {dates.nanoseconds('cell')} > 0",
        "compact": matches("cell", dates.COMPACT),
        "months": matches("cell", dates.MONTH),
        "debits": f"(point OR comma) AND regexp_matches(cell, {literal(numbers.DEBIT)})",
        "credits": f"(point OR comma) AND regexp_matches(cell, {literal(numbers.CREDIT)})",
        "dashes": matches("cell", numbers.DASH),
        "accounting": f"(point OR comma) AND regexp_matches(cell, '[(\\p{{Sc}}]') OR {matches('cell', ' +- +|- {2,}')}",
        "padded": matches("cell", numbers.PADDED_AMOUNT),
        "lettered": f"NOT (point OR comma) AND regexp_matches(cell, '{numbers.LETTERED_AMOUNT}') "
        f"AND {matches('cell', numbers.EITHER_MARK)} AND regexp_matches(cell, '\\pL')",
        "booleans": matches("cell", _BOOLEAN),
        "placeholders": placeholder,
        "codes": f"{word} AND {matches('cell', _CODE)} OR {matches('cell', _LIKE_AN_EXPONENT)}",
        "capitals": f"{word} AND {matches('cell', _CAPITALS)}",
    }
    sums = ", ".join(f"coalesce(sum(CASE WHEN {condition} THEN copies END), 0)" for condition in conditions.values())
    by_sign = db.execute(f"""
        SELECT CASE WHEN point OR comma THEN {numbers.currency("cell", style)} END, {sums}
        FROM (
            SELECT *, {matches("cell", numbers.pattern(".", style))} AS point,
                {matches("cell", numbers.pattern(",", style))} AS comma,
                {dated(True)} AS first_day, {dated(False)} AS first_month
            FROM (SELECT {cell} AS cell, count(*) AS copies FROM {relation} GROUP BY 1) WHERE trim(cell) <> ''
        ) GROUP BY 1""").fetchall()
    counts: dict[str, Any] = {name: sum(row[at] for row in by_sign) for at, name in enumerate(conditions, 1)}
    if counts["lettered"] and not style.lettered:
        return _thorough(db, relation, cell, numbers.LETTERED)
    if counts.pop("padded"):
        counts["leading_zeros"] = 0
    counts |= {"lettered": style.lettered, "accounting": bool(counts["accounting"])}
    return Profile(**counts, currencies={row[0]: row[1] for row in by_sign if row[0]})

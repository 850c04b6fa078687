"""Finds values that stand under one key in the source and under another in the target.

Differing rows of both sides are pooled, and each is paired with the row that is most like it. Chance pairs rows of one
side as readily as rows of both, so the pairs within a side show how much the pairs across the sides mean. Sensitive
columns are no evidence here: pairing by them would let one run test many guesses at a value.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb, log10

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.columns.types import NumberType, TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import (
    AMBIGUOUS_KEYS,
    AMBIGUOUS_ROWS,
    CHANGED_ROWS,
    FINDING,
    FOUND_ROWS,
    KEY_ID,
    LOOKALIKE_ROWS,
    NUMBER,
    ORIGIN,
    ROW_ID,
    SIDE,
    UNMATCHED_ROWS,
    row_count_column,
)
from recon_core.duck import Sql, all_of, any_of, literal
from recon_core.explain.context import RuleContext
from recon_core.explain.patterns.calendars import is_period
from recon_core.explain.patterns.chance import FEWEST, binomial_tail, is_significant
from recon_core.explain.patterns.segments import Label

_MOST_COLUMNS = 24
_MOST_ANCHORS = 2
_MOST_COPIES = 8  # of an anchor's value. One that is commoner identifies no row
_MOST_MOVES = 3
_MANY_KEYS = 20_000
_MOST_CHANGES = 500
_DIGITS_OF_PROOF = 7  # that lookalikes must have in common, where they are too few to count on

Change = tuple[Label, Label]  # a part of the key in the source and in the target


@dataclass(frozen=True)
class Shift:
    """How much later the target dates a row."""

    size: int
    unit: str  # second, month or period


@dataclass(frozen=True)
class Move:
    """Rows whose values stand under another key. FOUND_ROWS lists them under `number`."""

    number: int
    parts: tuple[Field, ...]  # of the key, which differ
    changes: Counter[Change]  # of the first of those parts, the commonest first
    pairs: int
    in_time: bool  # the one part that differs is a date or period
    shift: Shift | None
    collides: bool  # most of them landed on a key that another row has, or on an empty one

    def takes(self, table: str) -> Sql:
        return found_in(self.number, table)


def found_in(number: int, table: str) -> Sql:
    """A condition for the rows of a table of differences that FOUND_ROWS lists under a number."""
    listed = f"SELECT {ROW_ID} FROM {FOUND_ROWS} WHERE {NUMBER} = {number} AND {ORIGIN} = '{table}'"
    return f"{KEY_ID if table == AMBIGUOUS_KEYS else 'rowid'} IN ({listed})"


def next_search(context: RuleContext) -> int:
    """A number that FOUND_ROWS does not use yet."""
    return next(context.once("searches", lambda: iter(range(1 << 30))))


def moved_rows(context: RuleContext) -> list[Move]:
    """The moves of whole rows, which leave keys unmatched or ambiguous."""

    def search() -> list[Move]:
        plan = context.plan
        columns = [each for each in plan.compared if not each.terms.sensitive][:_MOST_COLUMNS]
        if not (plan.key and columns):
            return []
        # Where a date in the key is shifted, most keys still match, and their values change.
        dated = context.changed and any(_is_period(context, each) for each in plan.key)
        return list(_Search(context, columns, "true" if dated else "false", whole_rows=True).moves())

    return context.once("moved rows", search)


def moved_cells(context: RuleContext, field: Field) -> list[Move]:
    """The moves of one column's values among its changed cells that have no finding yet."""
    return list(_Search(context, [field], f"{field.finding_column} = 0", whole_rows=False).moves())


def _may_have_moved(context: RuleContext) -> Sql:
    """The ambiguous rows. Very many are left out if moves could explain few of them, as when the key is too short."""
    counts = context.counts
    if counts.ambiguous_keys <= _MANY_KEYS:
        return AMBIGUOUS_ROWS
    # A row that moves leaves one key with more rows in the source, and another with more in the target.
    gap = f"{row_count_column('source')} - {row_count_column('target')}"
    ((ours, theirs),) = context.rows(f"SELECT sum(greatest({gap}, 0)), -sum(least({gap}, 0)) FROM {AMBIGUOUS_KEYS}")
    movable = min(ours + counts.only_in_source, theirs + counts.only_in_target) + counts.changed
    return AMBIGUOUS_ROWS if movable * 20 >= counts.ambiguous_keys else f"{AMBIGUOUS_ROWS} WHERE false"


class _Search:
    def __init__(self, context: RuleContext, columns: Sequence[Field], changed: Sql, *, whole_rows: bool) -> None:
        self.context, self.columns, self.key, self.whole_rows = context, columns, context.plan.key, whole_rows
        fields = [*self.key, *columns]
        own = ", ".join(each.column_sql for each in fields)
        parts = [
            f"SELECT '{side}' AS {SIDE}, '{CHANGED_ROWS}' AS {ORIGIN}, rowid AS {ROW_ID}, "
            f"{', '.join(f'{each.cell(side)} AS {each.column_sql}' for each in fields)} "
            f"FROM {CHANGED_ROWS} WHERE {changed}"
            for side in SIDES
        ]
        if whole_rows:
            parts.append(f"SELECT {SIDE}, '{UNMATCHED_ROWS}', rowid, {own} FROM {UNMATCHED_ROWS} WHERE {FINDING} = 0")
            parts.append(f"SELECT {SIDE}, '{AMBIGUOUS_KEYS}', {KEY_ID}, {own} FROM {_may_have_moved(context)}")
        self.pool = f"({' UNION ALL '.join(parts)})"

    def moves(self) -> Iterator[Move]:
        sizes = dict(self.context.rows(f"SELECT {SIDE}, count(*) FROM {self.pool} GROUP BY 1"))
        if len(sizes) < len(SIDES):
            return
        across = sizes["source"] * sizes["target"]
        lost = any_of(f"({each.cell('source')} IS NULL) <> ({each.cell('target')} IS NULL)" for each in self.key)
        for anchor in self._anchors():
            self._pair(anchor)
            found = self.context.rows(f"""
                SELECT differing, count(*) FILTER (across), count(*), avg(digits) FILTER (across), bool_and({lost})
                FROM {LOOKALIKE_ROWS} GROUP BY 1 HAVING bool_or(across) ORDER BY 2 DESC, 1 LIMIT {_MOST_MOVES}""")
            moves = []
            for differing, pairs, every, digits, all_lost in found:
                parts = tuple(each for each, differs in zip(self.key, differing, strict=True) if differs)
                by_count = binomial_tail(pairs, every, across / comb(sum(sizes.values()), 2))
                by_digits = pairs == every and pairs * (digits - log10(across)) >= _DIGITS_OF_PROOF
                beyond_chance = pairs >= FEWEST and pairs * 3 >= every * 2 and is_significant(by_count, len(found))
                # The rest of the key and the values agree, and the one part that does not is empty on a side.
                by_the_rest = all_lost and len(parts) == 1 < len(self.key) and pairs == every >= FEWEST
                if (beyond_chance or by_digits or by_the_rest) and (move := self._move(anchor, parts, differing)):
                    moves.append(move)
            if moves:
                yield from moves
                return

    def _anchors(self) -> list[Field]:
        """The columns with most different values, numbers before text, since a name may change along with its key."""
        if not self.columns[1:]:
            return list(self.columns)
        counts = ", ".join(f"approx_count_distinct({each.form.text(each.column_sql)})" for each in self.columns)
        values = dict(zip(self.columns, self.context.rows(f"SELECT {counts} FROM {self.pool}")[0], strict=True))
        return sorted(values, key=lambda each: -values[each] * (1 + (each.form.kind == "number")))[:_MOST_ANCHORS]

    def _pair(self, anchor: Field) -> None:
        """Fill LOOKALIKE_ROWS with the rows that share the anchor's value and are each other's best likeness."""

        def count(tests: Iterator[Sql]) -> Sql:
            return " + ".join(f"coalesce({each}, false)::INTEGER" for each in tests)

        value, names = anchor.column_sql, [each.column_sql for each in self.columns]
        agreeing = count(f"a.{each} = b.{each}" for each in names)
        filled = count(f"a.{each} IS NOT NULL OR b.{each} IS NOT NULL" for each in names)
        differing = [f"a.{each.column_sql} IS DISTINCT FROM b.{each.column_sql}" for each in self.key]
        digits = " + ".join(
            f"if(a.{each.column_sql} = b.{each.column_sql}, {_digits(each)}, 0)" for each in self.columns
        )
        keys = ", ".join(
            f"a.{each.column_sql} AS {each.cell('source')}, b.{each.column_sql} AS {each.cell('target')}"
            for each in self.key
        )
        rare = f"SELECT {value} FROM {self.pool} GROUP BY 1 HAVING count(*) BETWEEN 2 AND {_MOST_COPIES}"
        self.context.db.execute(f"""
            CREATE OR REPLACE TABLE {LOOKALIKE_ROWS} AS
            WITH pool AS MATERIALIZED (
                SELECT *, row_number() OVER (ORDER BY {SIDE}) AS place FROM {self.pool}
                WHERE {value} IN ({rare})
            ), best AS MATERIALIZED (
                SELECT a.place AS first, b.place AS second, a.{SIDE} <> b.{SIDE} AS across,
                    a.{ORIGIN} AS source_origin, a.{ROW_ID} AS source_row,
                    b.{ORIGIN} AS target_origin, b.{ROW_ID} AS target_row,
                    {keys}, [{", ".join(differing)}] AS differing, {digits} AS digits,
                    {agreeing} - ({count(iter(differing))}) AS likeness
                FROM pool a JOIN pool b ON a.{value} = b.{value}
                WHERE ({" OR ".join(differing)}) AND ({agreeing}) * 2 >= ({filled})
                QUALIFY count(*) OVER (PARTITION BY first ORDER BY likeness DESC) = 1
            )
            FROM best own WHERE first < second
                AND EXISTS (FROM best WHERE first = own.second AND second = own.first)""")

    def _move(self, anchor: Field, parts: tuple[Field, ...], differing: list[bool]) -> Move | None:
        context, part = self.context, parts[0]
        in_time = not parts[1:] and _is_period(context, part)
        pairs = f"{LOOKALIKE_ROWS} WHERE across AND differing = {differing}"
        if self.whole_rows and not in_time:
            pairs += f" AND '{CHANGED_ROWS}' NOT IN (source_origin, target_origin)"
        old, new = (part.form.text(part.cell(side)) for side in SIDES)
        ((count, collisions, apart, all_changed),) = context.rows(
            f"SELECT count(*), count(*) FILTER ((source_origin = '{AMBIGUOUS_KEYS}') <> (target_origin = "
            f"'{AMBIGUOUS_KEYS}')), "
            f"max({old}) < min({new}) OR max({new}) < min({old}), "
            f"bool_and(source_origin = '{CHANGED_ROWS}' AND target_origin = source_origin) FROM {pairs}"
        )
        # A series that stands still holds the same values in the periods that one side has dropped and has added.
        if not count or (in_time and apart and self.whole_rows and self._lies_between(part, pairs)):
            return None
        if self.whole_rows and all_changed and not self.columns[1:]:
            return None
        shift = self._shift(part, pairs, count) if in_time else None
        if shift:
            (first, _), (second, _) = (_place(part, part.cell(side), shift.unit) for side in SIDES)
            pairs += f" AND {second} - {first} = {shift.size}"
        changes = context.rows(
            f"SELECT {old}, {new}, count(*) FROM {pairs} GROUP BY ALL ORDER BY 3 DESC, 1, 2 LIMIT {_MOST_CHANGES}"
        )
        counted = Counter({(old, new): rows for old, new, rows in changes})
        move = Move(next_search(context), parts, counted, count, in_time, shift, collisions * 2 > count)
        self._record(move, f"SELECT * FROM {pairs}")
        self._widen(move, anchor, pairs)
        return move

    def _lies_between(self, part: Field, pairs: Sql) -> bool:
        """Whether all matched periods lie between the old and the new ones."""
        old, new = (part.label(part.cell(side), self.context.plan.agreement.timezone) for side in SIDES)
        ((low, high),) = self.context.rows(f"SELECT max(least({old}, {new})), min(greatest({old}, {new})) FROM {pairs}")
        matched = [period for (period,) in self.context.tallies.matched("source", (part,)) or () if period]
        return bool(matched) and low <= min(matched) and max(matched) <= high

    def _shift(self, part: Field, pairs: Sql, count: int) -> Shift | None:
        """The one length of time by which nearly all the pairs lie apart."""
        for unit in ("month", "second") if isinstance(part.form, TimeType) else ("period", "month"):
            (old, old_rest), (new, new_rest) = (_place(part, part.cell(side), unit) for side in SIDES)
            gaps = f"SELECT {new} - {old} AS gap, count(*) FROM {pairs} AND gap <> 0 AND {old_rest} = {new_rest}"
            for gap, rows in self.context.rows(f"{gaps} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 1"):
                if rows * 5 >= count * 4:
                    return Shift(int(gap), unit)
        return None

    def _widen(self, move: Move, anchor: Field, pairs: Sql) -> None:
        """Add the rows that the same change of key pairs up, whose values are too common to have shown it."""
        part, value = move.parts[0], anchor.column_sql
        rest = [each.column_sql for each in self.key if each not in move.parts]
        alike = [f"a.{each} IS NOT DISTINCT FROM b.{each}" for each in rest]
        if move.shift:
            (old, _), (new, _) = (_place(part, f"{alias}.{part.column_sql}", move.shift.unit) for alias in "ab")
            alike += [f"{old} + {move.shift.size} = {new}", f"a.{value} IS NOT DISTINCT FROM b.{value}"]
        elif self.whole_rows and rest and not move.parts[1:] and not move.in_time:
            renamed = (
                f"SELECT {part.cell('source')}, {part.cell('target')} FROM {pairs} GROUP BY ALL HAVING count(*) > 1"
            )
            alike += [
                f"(a.{part.column_sql}, b.{part.column_sql}) IN ({renamed})",
                f"'{CHANGED_ROWS}' NOT IN (a.{ORIGIN}, b.{ORIGIN})",
            ]
        elif not self.whole_rows or move.in_time:
            source, target = (f"(FROM {self.pool} WHERE {SIDE} = '{side}')" for side in SIDES)
            # Only where the pairs are most of the pool. Otherwise chance would add more rows than the move does.
            if move.pairs * 2 >= self.context.count_once(source):
                for ours, theirs in ((source, target), (target, source)):
                    found = f"SELECT {move.number}, {ORIGIN}, {ROW_ID} FROM {ours} a SEMI JOIN {theirs} b"
                    self.context.db.execute(
                        f"INSERT INTO {FOUND_ROWS} {found} ON {all_of([*alike, f'a.{value} = b.{value}'])}"
                    )
            return
        else:
            return
        self._record(
            move,
            f"SELECT a.{ORIGIN} AS source_origin, a.{ROW_ID} AS source_row, b.{ORIGIN} AS target_origin, "
            f"b.{ROW_ID} AS target_row FROM (FROM {self.pool} WHERE {SIDE} = 'source') a "
            f"JOIN (FROM {self.pool} WHERE {SIDE} = 'target') b ON {all_of(alike)}",
        )

    def _record(self, move: Move, pairs: Sql) -> None:
        rows = f"SELECT {move.number}, unnest([source_origin, target_origin]), unnest([source_row, target_row])"
        self.context.db.execute(f"INSERT INTO {FOUND_ROWS} {rows} FROM ({pairs})")


def _is_period(context: RuleContext, part: Field) -> bool:
    side: SideName = "source"
    texts = (
        f"(SELECT {part.form.text(value)} AS text FROM {table} ORDER BY hash(text) LIMIT 50)"
        for table, value in ((CHANGED_ROWS, part.cell(side)), (UNMATCHED_ROWS, part.column_sql))
    )
    query = " UNION ALL ".join(texts)
    return context.once(("is period", part), lambda: is_period(part, [text for (text,) in context.rows(query)]))


def _place(part: Field, value: Sql, unit: str) -> tuple[Sql, Sql]:
    """SQL for a period as a number of units, and for what a shift by whole units leaves as it is."""
    if isinstance(part.form, TimeType):
        time = f"{part.form.typed(value)}::TIMESTAMP"
        if unit == "second":
            return f"epoch({time})", "0"
        return (
            f"(year({time}) * 12 + month({time}))",
            f"if({time} = last_day({time}), 'last', strftime({time}, '%d %X'))",
        )
    text = part.form.text(value)
    if unit == "period":
        return f"if(length({text}) = 4, TRY_CAST({text} AS BIGINT), NULL)", "0"
    year, month = (
        f"TRY_CAST(regexp_extract({text}, {literal('^([0-9]{4})[-/M]?([0-9]{2})$')}, {at}) AS BIGINT)" for at in (1, 2)
    )
    return f"({year} * 12 + {month})", "0"


def _digits(field: Field) -> Sql:
    """Roughly how many decimal digits of coincidence it takes for two rows to share the value in `a`."""
    text = field.form.text(f"a.{field.column_sql}")
    if isinstance(field.form, NumberType):
        return f"greatest(length(trim(replace({text}, '.', ''), '-0')) - 1, 0)"
    if isinstance(field.form, TimeType):
        return "3" if field.form.kind == "timestamp" else "1"
    return f"least(length({text}) // 6, 3)"

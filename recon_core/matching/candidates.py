"""Finds the pairs that fit one pass, without ever setting each row against each other.

Rows are joined on the columns that must be the same, on a bucket as wide as the bounds of those that must be near,
and on the phrase that is mentioned. The pairs are counted before they are made.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.columns.parsing import WHITE_SPACE
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import LINE
from recon_core.duck import Database, Sql, all_of, any_of, one_row
from recon_core.matching import mentions
from recon_core.matching.passes import Near, Pass
from recon_core.matching.tables import CLASS, EDGES, SIZE, UNIT, classes_table, left_table, members_table, units_table
from recon_core.result import Both

MOST_PAIRS = 30_000_000
FEW_PAIRS_PER_CLASS = 8  # up to here, testing every pair is quicker than any preparation
_MOST_BUCKETED = 3
_LEFT = Both(*map(left_table, SIDES))


class TooManyCandidates(Exception):
    def __init__(self, pairs: int) -> None:
        self.pairs = pairs


def combined(field: Field, added: Sequence[Field]) -> Sql:
    """A column's value for several rows together: their sum, their latest date, or else the value that all share."""
    stored, form = field.column_sql, field.form
    if field in added:
        return f"coalesce({form.with_unparsed(field.number.sum(stored))}, min({stored}))"
    if isinstance(form, TimeType):
        return f"max({stored})"
    return f"if({is_alike(field)}, min({stored}), NULL)"


def is_alike(field: Field) -> Sql:
    stored = field.column_sql
    return f"(count({stored}) = 0 OR (min({stored}) = max({stored}) AND count({stored}) = count(*)))"


def is_addable(added: Sequence[Field]) -> Sql:
    """Whether a row has an amount, and none that could not be read. A sum would hide either fault."""
    unsure = (each for each in added if each.form.has_unparsed_cells)
    filled = any_of(f"{each.column_sql} IS NOT NULL" for each in added) if added else "true"
    return all_of([filled, *(f"coalesce({each.column_sql}[1] <> '!', true)" for each in unsure)])


def _is_filled(field: Field) -> Sql:
    if field.form.kind == "text":
        return f"trim({field.column_sql}, {WHITE_SPACE}) <> ''"
    return f"{field.form.typed(field.column_sql)} IS NOT NULL"


@dataclass(frozen=True)
class Candidates:
    """The search of one pass among the rows that are left."""

    db: Database
    plan: ComparisonPlan
    rule: Pass
    added: Sequence[Field]
    rows: Both[Sql] = _LEFT

    def find(self) -> None:
        """Create each side's units, classes and members, and EDGES. Raises `TooManyCandidates`."""
        for side in SIDES:
            self._make_classes(side)
        self.db.execute(f"CREATE OR REPLACE TABLE {EDGES} AS {self._edges()}")
        if self.rule.similar:
            from recon_core.matching.similarity import keep_similar

            keep_similar(self.db, [least for _, least in self.rule.similar])

    def lines(self, side: SideName, units: Sql) -> Sql:
        """A relation with a UNIT, with each of its rows once for each LINE of that unit."""
        if side not in self.rule.group:
            return f"(SELECT *, {UNIT} AS {LINE} FROM {units})"
        return f"(SELECT own.*, unnest(lines) AS {LINE} FROM {units} own JOIN {units_table(side)} USING ({UNIT}))"

    def drop(self) -> None:
        for side in SIDES:
            self.db.execute(f"DROP {'TABLE' if side in self.rule.group else 'VIEW'} IF EXISTS {units_table(side)}")

    @property
    def _same(self) -> list[Field]:
        """With `parts`, the amounts are left to the search for sums."""
        return [each for each in self.rule.same if not (self.rule.parts and each in self.rule.amounts)]

    @property
    def _near(self) -> list[Near]:
        return [each for each in self.rule.near if not (self.rule.parts and each.field in self.rule.amounts)]

    def _looked_at(self, side: SideName) -> Iterator[tuple[str, Sql]]:
        for at, field in enumerate(self._same):
            yield f"same{at}", f"if({_is_filled(field)}, {field.column_sql}, NULL)"
        yield from ((f"near{at}", each.position) for at, each in enumerate(self._near))
        yield from ((f"similar{at}", own.form.text(own.column_sql)) for at, (own, _) in enumerate(self.rule.similar))
        if self.rule.mentions:
            holder, value, text = self.rule.mentions
            field = value if side == holder else text
            yield "mention", field.form.text(field.column_sql, side)

    def _make_classes(self, side: SideName) -> None:
        rows, units = self.rows[side], units_table(side)
        if by := self.rule.group.get(side):
            paired = (each for each in self.plan.shown if all(map(each.on, SIDES)))
            used = dict.fromkeys((*paired, *self.added, *self.plan.total_by, *(self.rule.mentions or ())[1:]))
            values = ", ".join(f"{combined(each, self.added)} AS v{each.at}" for each in used)
            names = ", ".join(f"v{each.at} AS {each.column_sql}" for each in used)
            self.db.execute(f"""
                CREATE TABLE {units} AS SELECT {UNIT}, lines, {names} FROM (
                    SELECT min({LINE}) AS {UNIT}, list({LINE}) AS lines, {values} FROM {rows}
                    WHERE {all_of(map(_is_filled, by))} AND {is_addable(self.added)}
                    GROUP BY {", ".join(each.column_sql for each in (*by, *self.plan.total_by))})""")
        else:
            self.db.execute(f"CREATE VIEW {units} AS SELECT {LINE} AS {UNIT}, * FROM {rows}")
        looked_at = dict(self._looked_at(side)) or {"nothing": "true"}
        values = ", ".join(f"{value} AS {name}" for name, value in looked_at.items())
        filled = all_of(f"{name} IS NOT NULL" for name in looked_at)
        usable, classes = f"(FROM (SELECT {UNIT}, {values} FROM {units}) WHERE {filled})", classes_table(side)
        names = ", ".join(looked_at)
        self.db.execute(f"""
            CREATE OR REPLACE TABLE {classes} AS
            SELECT min({UNIT}) AS {CLASS}, count(*) AS {SIZE}, {names} FROM {usable} GROUP BY ALL;
            CREATE OR REPLACE TABLE {members_table(side)} AS
            SELECT {CLASS}, {CLASS} AS {UNIT} FROM {classes} WHERE {SIZE} = 1 UNION ALL
            SELECT {CLASS}, {UNIT} FROM {usable} JOIN (FROM {classes} WHERE {SIZE} > 1) USING ({names})""")

    def _edges(self) -> Sql:
        classes = Both(*map(classes_table, SIDES))
        sizes = sum(one_row(self.db, f"SELECT count(*) FROM {classes[side]}")[0] for side in SIDES)
        most = max(MOST_PAIRS, FEW_PAIRS_PER_CLASS * sizes)
        if self.rule.mentions:
            return self._mentioning(classes, most)
        pairs = self._count_pairs(classes)
        if len(self._near) == 1 and not (self.rule.parts or self.rule.similar) and pairs > FEW_PAIRS_PER_CLASS * sizes:
            return self._first_and_last(classes)
        if pairs > most:
            raise TooManyCandidates(pairs)
        return self._joined(classes)

    def _keys(self, *more: str) -> list[str]:
        buckets = (f"bucket{at}" for at in range(min(len(self._near), _MOST_BUCKETED)))
        return [*(f"same{at}" for at in range(len(self._same))), *buckets, *more]

    def _bucketed(self, classes: Both[Sql]) -> Both[Sql]:
        """A target is in one bucket, and a source in each of the two that can hold its partner."""
        source, target = classes.source, classes.target
        for at, each in enumerate(self._near[:_MOST_BUCKETED]):
            width = max(each.high - each.low + 1, 1)
            low, high = (f"(near{at} + {bound}) // {width}" for bound in (each.low, each.high))
            # Division rounds towards zero, so bucket 0 is nearly twice as wide, and two buckets are still enough.
            second = f"SELECT *, {high} FROM {source} WHERE {high} > {low}"
            source = f"(SELECT *, {low} AS bucket{at} FROM {source} UNION ALL {second})"
            target = f"(SELECT *, near{at} // {width} AS bucket{at} FROM {target})"
        return Both(source, target)

    def _count_pairs(self, classes: Both[Sql], *more: str) -> int:
        block, rows = f"hash({', '.join(self._keys(*more)) or 0})", self._bucketed(classes)
        source, target = (f"(SELECT {block} AS block, count(*) AS n FROM {rows[side]} GROUP BY 1)" for side in SIDES)
        return int(one_row(self.db, f"SELECT sum(s.n * t.n) FROM {source} s JOIN {target} t USING (block)")[0] or 0)

    def _joined(self, classes: Both[Sql], *more: str, also: Sql = "") -> Sql:
        rows = self._bucketed(classes)
        on = all_of(f"s.{name} = t.{name}" for name in self._keys(*more))
        # In one expression, so that DuckDB filters the pairs by it and does not join on ranges.
        gaps = (f"t.near{at} - s.near{at} BETWEEN {own.low} AND {own.high}" for at, own in enumerate(self._near))
        return f"""SELECT s.{CLASS} AS source, t.{CLASS} AS target{also}
            FROM {rows.source} s JOIN {rows.target} t ON {on} WHERE coalesce({all_of(gaps)}, false)"""

    def _mentioning(self, classes: Both[Sql], most: int) -> Sql:
        """Test each pair where few rows have the same values, and elsewhere look the values up among the phrases."""
        assert self.rule.mentions
        holder = self.rule.mentions[0]
        block = f"hash({', '.join(f'same{at}' for at in range(len(self._same))) or 0})"
        source, target = (f"(SELECT {block} AS block, count(*) AS n FROM {classes[side]} GROUP BY 1)" for side in SIDES)
        self.db.execute(f"""
            CREATE OR REPLACE TABLE crowded AS SELECT block FROM {source} s JOIN {target} t USING (block)
            WHERE s.n * t.n > {FEW_PAIRS_PER_CLASS} * (s.n + t.n)""")
        few, many = (
            Both(*(f"(FROM {classes[side]} WHERE {block} {among} (FROM crowded))" for side in SIDES))
            for among in ("NOT IN", "IN")
        )
        self.db.execute(f"""
            CREATE OR REPLACE TABLE {holder}_phrases AS
            FROM (SELECT * EXCLUDE (mention), {mentions.spelled("mention")} AS phrase FROM {many[holder]})
            WHERE phrase IS NOT NULL""")
        (longest,) = one_row(self.db, f"SELECT coalesce(max(length(phrase)), 0) FROM {holder}_phrases")
        self.db.execute(f"""
            CREATE OR REPLACE TABLE {other(holder)}_phrases AS
            {mentions.phrases(many[other(holder)], longest, f"{holder}_phrases")}""")
        phrases = Both(*(f"{side}_phrases" for side in SIDES))
        if (pairs := self._count_pairs(phrases, "phrase")) > most:
            raise TooManyCandidates(pairs)
        value, text = (f"{side[0]}.mention" for side in (holder, other(holder)))
        unsettled = f", if({mentions.is_plainly_mentioned(value, text)}, NULL, [{value}, {text}]) AS unsettled"
        self.db.execute(f"CREATE OR REPLACE TABLE few_pairs AS {self._joined(few, also=unsettled)}")
        test = mentions.is_mentioned("unsettled[1]", "unsettled[2]")
        return f"""WITH rest AS MATERIALIZED (FROM few_pairs WHERE unsettled IS NOT NULL)
            SELECT source, target FROM few_pairs WHERE unsettled IS NULL
            UNION ALL SELECT source, target FROM rest WHERE {test} UNION ALL {self._joined(phrases, "phrase")}"""

    def _first_and_last(self, classes: Both[Sql]) -> Sql:
        """Only each class's first and last partner. If those are two, it is in a tie whatever lies between them."""
        (near,), found = self._near, []
        same = "".join(f"own.same{at} = their.same{at} AND " for at in range(len(self._same)))
        for side in SIDES:
            low, high = (near.low, near.high) if side == "source" else (-near.high, -near.low)
            for sign, bound in (("<=", low), (">=", high)):
                found.append(f"""
                    SELECT own.{CLASS} AS {side}, their.{CLASS} AS {other(side)}
                    FROM (SELECT *, near0 + {bound} AS bound FROM {classes[side]}) own
                    ASOF JOIN {classes[other(side)]} their ON {same}own.bound {sign} their.near0
                    WHERE their.near0 - own.near0 BETWEEN {low} AND {high}""")
        return f"SELECT DISTINCT source, target FROM ({' UNION ALL BY NAME '.join(found)})"

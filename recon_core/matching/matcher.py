"""Runs the decisions by hand, the key and the passes in order, each on the rows that the earlier ones left."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date

from recon_core.agreement import SIDES, SideName
from recon_core.agreement.matching import BY_HAND, KEY_PASS
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.prepare import same_row
from recon_core.comparison.tables import (
    CANDIDATE_ROWS,
    LINE,
    MATCH,
    MATCHED_ROWS,
    MOMENT,
    PASS,
    SIDE,
    SINCE,
    STATE,
    TIED_ROWS,
    brought_table,
    in_scope_table,
)
from recon_core.duck import Database, Sql, has_rows, literal, literals, one_row
from recon_core.matching.candidates import Candidates, TooManyCandidates
from recon_core.matching.decisions import HandDecision, apply_decisions
from recon_core.matching.pairs import match_pairs
from recon_core.matching.passes import Pass, added_fields, bound_passes
from recon_core.matching.tables import CLASS, FOUND, KEPT_APART, TIE_MEMBERS, TIES, UNIT, left_table
from recon_core.result import Both
from recon_core.result.matching import DecisionOutcome, MatchState

MOST_CANDIDATES = 5_000
_UNITS_PER_CLASS = 5  # of which a tie's candidates are listed


@dataclass
class Matcher:
    """Creates MATCHED_ROWS, CANDIDATE_ROWS and TIED_ROWS from each side's `in_scope_table`."""

    db: Database
    plan: ComparisonPlan
    aged_at: date
    names: list[str] = field(default_factory=list, init=False)  # of the passes, by number
    decisions: list[DecisionOutcome] = field(default_factory=list, init=False)
    cut: dict[int, int] = field(default_factory=dict, init=False)  # as `PassOutcome.cut`, by pass
    stopped: tuple[int, int] | None = field(default=None, init=False)  # the pass that had too many pairs, and those

    def __post_init__(self) -> None:
        self.passes = bound_passes(self.plan)
        self.added: list[Field] = added_fields(self.plan, self.passes)
        # A match takes the number of its first source row. Those of earlier runs, and then those by hand, come after.
        ends = f"SELECT greatest(max({LINE}), 0), greatest(-min({LINE}), 0) FROM {in_scope_table('source')}"
        self._last_line, brought = one_row(self.db, ends)
        self._last_number = self._last_line + brought
        self.db.execute(f"""
            CREATE TYPE IF NOT EXISTS side AS ENUM ({literals(SIDES)});
            CREATE TYPE IF NOT EXISTS match_state AS ENUM ({literals(MatchState)});
            CREATE OR REPLACE TABLE {MATCHED_ROWS}(
                {MATCH} BIGINT, {PASS} TINYINT, {STATE} match_state, {SIDE} side, {LINE} BIGINT);
            CREATE OR REPLACE TABLE {FOUND}({MATCH} BIGINT, {SIDE} side, {LINE} BIGINT);
            CREATE OR REPLACE TABLE {KEPT_APART} AS FROM {FOUND};
            CREATE OR REPLACE TABLE {TIES}({PASS} TINYINT, source BIGINT, target BIGINT);
            CREATE OR REPLACE TABLE {TIE_MEMBERS}(
                {PASS} TINYINT, {SIDE} side, {CLASS} BIGINT, {UNIT} BIGINT, {LINE} BIGINT)""")
        for side in SIDES:
            self.db.execute(f"CREATE OR REPLACE VIEW {left_table(side)} AS FROM {in_scope_table(side)}")

    def run(self, decisions: Sequence[HandDecision], key: str, step: Callable[[str, float], None]) -> None:
        self.decisions = apply_decisions(self.db, self.plan, decisions, self.added, key, self._last_number + 1)
        self._last_number += len(decisions)
        self._take(BY_HAND, MatchState.BY_HAND)
        if self.plan.key:
            self._match_keys()
        for done, each in enumerate(self.passes):
            step(f"Matching rows: {each.name}", done / len(self.passes))
            self.search(each)
            self.take(each)
        self._list_ties()

    def search(self, rule: Pass) -> None:
        """Create FOUND for the next pass. After one that had to stop, a looser one would take the rows meant for it."""
        number, search = len(self.names), Candidates(self.db, self.plan, rule, self.added)
        self.db.execute(f"DELETE FROM {FOUND}")
        if self.stopped or not all(has_rows(self.db, left_table(side)) for side in SIDES):
            return
        try:
            search.find()
            if rule.parts:
                from recon_core.matching.parts import match_parts

                self.cut[number] = match_parts(search, number)
            else:
                match_pairs(search, number)
        except TooManyCandidates as refusal:
            self.stopped = number, refusal.pairs
        search.drop()

    def take(self, rule: Pass) -> None:
        self._take(rule.name, MatchState.SUGGESTED if rule.suggests else MatchState.MATCHED)

    def rows_left(self) -> Both[int]:
        return Both(*(one_row(self.db, f"SELECT count(*) FROM {left_table(side)}")[0] for side in SIDES))

    def _match_keys(self) -> None:
        key = ", ".join(each.column_sql for each in self.plan.key)
        source, target = (
            f"""(SELECT {key}, min({LINE}) AS {LINE} FROM {left_table(side)} WHERE NOT {self.plan.null_key}
                GROUP BY ALL HAVING count(*) = 1)"""
            for side in SIDES
        )
        self.db.execute(f"""
            CREATE OR REPLACE TABLE {FOUND} AS
            SELECT s.{LINE} AS {MATCH}, unnest([{literals(SIDES)}]::side[]) AS {SIDE},
                unnest([s.{LINE}, t.{LINE}]) AS {LINE}
            FROM {source} s JOIN {target} t ON {same_row(self.plan.key, "s", "t")}""")
        self._take(KEY_PASS, MatchState.MATCHED)

    def _take(self, name: str, state: MatchState) -> None:
        """Move what is FOUND out of the rows that are left."""
        number, own_state = len(self.names), literal(state)
        self.names.append(name)
        if state != MatchState.BY_HAND:
            self._drop_rejected(FOUND)
            if old := self._too_old():
                own_state = f"if({MATCH} IN ({old}), {literal(MatchState.SUGGESTED)}, {own_state})"
        if not has_rows(self.db, FOUND):
            return
        self.db.execute(f"""
            INSERT INTO {MATCHED_ROWS}
            SELECT if({MATCH} < 0, {self._last_line} - {MATCH}, {MATCH}), {number}, {own_state}, {SIDE}, {LINE}
            FROM {FOUND}""")
        for side in SIDES:
            taken, left = f"(SELECT {LINE} FROM {FOUND} WHERE {SIDE} = '{side}')", left_table(side)
            self.db.execute(f"""
                CREATE OR REPLACE TABLE {left}_rows AS FROM {left} ANTI JOIN {taken} USING ({LINE});
                CREATE OR REPLACE VIEW {left} AS FROM {left}_rows""")

    def _drop_rejected(self, table: str) -> None:
        """Delete each match that has all the rows of a decision to keep rows apart."""
        if has_rows(self.db, KEPT_APART):
            size = f"count(*) OVER (PARTITION BY {MATCH})"
            apart = f"(SELECT {MATCH} AS decision, {size} AS size, {SIDE}, {LINE} FROM {KEPT_APART})"
            self.db.execute(f"""
                DELETE FROM {table} WHERE {MATCH} IN (
                    SELECT {MATCH} FROM {table} JOIN {apart} USING ({SIDE}, {LINE})
                    GROUP BY {MATCH}, decision, size HAVING count(*) = size)""")

    def _too_old(self) -> Sql | None:
        """A query for the matches found in which an item was over the age limit on the day of its partner."""
        limit = self.plan.agreement.days_carried
        if limit is None or not has_rows(self.db, f"{FOUND} WHERE {LINE} < 0"):
            return None

        def days(side: SideName) -> Sql:
            return f"""SELECT {MATCH}, {SINCE}, if({LINE} > 0, own.{MOMENT}::DATE, NULL) AS day
                FROM (FROM {FOUND} WHERE {SIDE} = '{side}') JOIN {left_table(side)} own USING ({LINE})
                LEFT JOIN {brought_table(side)} USING ({LINE})"""

        age = f"date_diff('day', min({SINCE}), least(max(day), {literal(self.aged_at)}))"
        return f"SELECT {MATCH} FROM ({' UNION ALL '.join(map(days, SIDES))}) GROUP BY 1 HAVING {age} > {limit}"

    def _list_ties(self) -> None:
        """Keep the ties whose rows no later pass has taken."""

        def units(side: SideName, rest: Sql = "true") -> Sql:
            own = f"open_units WHERE {SIDE} = '{side}' AND {rest}"
            return f"(SELECT {PASS}, {CLASS} AS {side}, lines AS {side}_lines FROM {own})"

        live = " ".join(f"SEMI JOIN {units(side)} USING ({PASS}, {side})" for side in SIDES)
        tied = (
            f"SELECT '{side}'::side AS {SIDE}, unnest({side}_lines) AS {LINE} FROM {units(side)} "
            f"SEMI JOIN {TIES} USING ({PASS}, {side})"
            for side in SIDES
        )
        few = " ".join(f"JOIN {units(side, f'place <= {_UNITS_PER_CLASS}')} USING ({PASS}, {side})" for side in SIDES)
        rows = (
            f"SELECT {MATCH}, {PASS}, '{side}'::side AS {SIDE}, unnest({side}_lines) AS {LINE} FROM listed"
            for side in SIDES
        )
        self.db.execute(f"""
            CREATE OR REPLACE TABLE open_units AS
            SELECT own.{PASS}, {SIDE}, {CLASS}, list_sort(list({LINE})) AS lines,
                row_number() OVER (PARTITION BY own.{PASS}, {SIDE}, {CLASS} ORDER BY {UNIT}) AS place
            FROM {TIE_MEMBERS} own LEFT JOIN {MATCHED_ROWS} USING ({SIDE}, {LINE})
            GROUP BY own.{PASS}, {SIDE}, {CLASS}, {UNIT} HAVING count({MATCH}) = 0;
            CREATE OR REPLACE TABLE {TIES} AS FROM {TIES} {live};
            CREATE OR REPLACE TABLE {CANDIDATE_ROWS} AS
            WITH listed AS (
                SELECT *, {self._last_number} + row_number() OVER (ORDER BY source_lines, target_lines) AS {MATCH}
                FROM (
                    SELECT min({PASS}) AS {PASS}, source_lines, target_lines
                    FROM (FROM {TIES} ORDER BY ALL LIMIT {MOST_CANDIDATES}) {few}
                    GROUP BY ALL ORDER BY ALL LIMIT {MOST_CANDIDATES}))
            {" UNION ALL ".join(rows)};
            CREATE OR REPLACE TABLE {TIED_ROWS} AS
            FROM ({" UNION ".join(tied)}) EXCEPT SELECT {SIDE}, {LINE} FROM {CANDIDATE_ROWS}""")
        self._drop_rejected(CANDIDATE_ROWS)
        self.db.execute(f"INSERT INTO {TIED_ROWS} SELECT DISTINCT {SIDE}, {LINE} FROM {CANDIDATE_ROWS}")

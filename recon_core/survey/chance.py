"""Estimates how many of the matches that a pass has just found could be wrong.

A wrong match needs two rows whose true partners are both out of reach. So a pass is tried again on the rows for which
it found no candidate at all, with their dates, amounts or references shifted, and whatever it finds then is chance.
That shows nothing where such rows have all been paired with each other. So matches also count as partly wrong where
other rows of a side look the same to the pass, or where they lack a name that partners usually share.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import LINE, MATCH, SIDE, in_scope_table
from recon_core.duck import Database, Sql, all_of, any_of, one_row
from recon_core.matching.candidates import Candidates, TooManyCandidates
from recon_core.matching.matcher import Matcher
from recon_core.matching.mentions import is_mentioned
from recon_core.matching.passes import DAY, Near, Pass, in_last_decimals
from recon_core.matching.tables import EDGES, FOUND, TIE_MEMBERS, left_table
from recon_core.result import Both
from recon_core.survey import links
from recon_core.survey.mentioned import REFERENCE, Mention

_SHIFTED_DAYS = 14
_NEARBY_DAYS = 7
_NAMES_OF_A_STOCK_TEXT = 3
_STRANGERS = 0.05  # the share of rows that is taken to have no true partner, in this period or a later one


@dataclass(frozen=True)
class Chance:
    matcher: Matcher
    names: Sequence[Mention] = ()  # that partners usually share

    @property
    def db(self) -> Database:
        return self.matcher.db

    @property
    def plan(self) -> ComparisonPlan:
        return self.matcher.plan

    def wrong_matches(self, rule: Pass) -> float:
        """About how many of the matches in FOUND would be there with no true partner at all."""
        doubtful = 0.0
        has_reference = rule.mentions and not rule.near and (rule.group or self._mentions_reference(rule))
        if rule.amounts and not (has_reference or rule.parts):
            doubtful = max(self._without_names(rule), *(self._look_alikes(rule, side) for side in SIDES))
        return max(self._among_lonely(rule), _STRANGERS * doubtful)

    def _mentions_reference(self, rule: Pass) -> bool:
        return rule.mentions is not None and links.distinct_share(self.db, *rule.mentions[:2]) >= REFERENCE

    def _plain(self, rule: Pass, side: SideName) -> Sql:
        """The side's rows in FOUND that were not added up. A group of one row is matched like any other row."""
        alone = f"QUALIFY count(*) OVER (PARTITION BY {MATCH}) = 2" if rule.group else ""
        return f"(SELECT {MATCH}, {LINE} FROM (FROM {FOUND} {alone}) WHERE {SIDE} = '{side}')"

    def _without_names(self, rule: Pass) -> int:
        """The matches in which a row has a name, and its partner a text that does not hold it."""
        if not self.names or any(rule.mentions == (each.side, each.value, each.text) for each in self.names):
            return 0
        source, target = (f"(FROM {self._plain(rule, side)} JOIN {left_table(side)} USING ({LINE}))" for side in SIDES)
        filled = any_of(all_of(f"trim({own}) <> ''" for own in each.texts) for each in self.names)
        shared = any_of(is_mentioned(*each.texts) for each in self.names)
        name, text = self.names[0].texts
        pairs = f"""SELECT {MATCH}, {filled} AND NOT {shared} AS lacks, {name} AS name, {text} AS text
            FROM {source} s JOIN {target} t USING ({MATCH})"""
        # A text such as "CARD PAYMENT" goes with many names, and so contradicts none.
        own = f"FROM ({pairs}) QUALIFY count(DISTINCT name) OVER (PARTITION BY text) < {_NAMES_OF_A_STOCK_TEXT}"
        return int(one_row(self.db, f"SELECT count(DISTINCT {MATCH}) FILTER (lacks) FROM ({own})")[0])

    def _look_alikes(self, rule: Pass, side: SideName) -> float:
        """How many of the side's matched or tied rows can expect a look-alike of that side within the bounds."""
        if rule.mentions and rule.mentions[0] != side:
            return 0
        alike = ", ".join(each.column_sql for each in (*rule.same, *(rule.mentions or ())[1:2]))
        others = f"count(*) OVER (PARTITION BY {alike}) - 1"
        for near in rule.near[:1]:
            width = near.high - near.low + 1
            reach = max(width, _NEARBY_DAYS * (DAY // (near.step or DAY)))
            nearby = f"ORDER BY {near.position} RANGE BETWEEN {reach} PRECEDING AND {reach} FOLLOWING"
            others = f"(count(*) OVER (PARTITION BY {alike} {nearby}) - 1) * {width / reach}"
        rows = f"(SELECT {LINE}, least({others}, 1) AS others FROM {in_scope_table(side)})"
        seen = f"SELECT {LINE} FROM {self._plain(rule, side)}"
        # Rows that tie now would match in a period in which fewer of them come together.
        seen += "" if rule.group else f" UNION ALL SELECT {LINE} FROM {TIE_MEMBERS} WHERE {SIDE} = '{side}'"
        query = f"SELECT sum(others) FROM {rows} WHERE {LINE} IN ({seen})"
        return float(one_row(self.db, query)[0] or 0)

    def _among_lonely(self, rule: Pass) -> float:
        seen = f"SELECT {SIDE}, {LINE} FROM {FOUND} UNION ALL SELECT {SIDE}, {LINE} FROM {TIE_MEMBERS}"
        for side in SIDES:
            self.db.execute(f"""CREATE OR REPLACE TABLE {side}_lonely AS
                FROM {left_table(side)} WHERE {LINE} NOT IN (SELECT {LINE} FROM ({seen}) WHERE {SIDE} = '{side}')""")
        lonely, money = Both("source_lonely", "target_lonely"), next(iter(rule.amounts), None)
        if rule.mentions and not rule.near:
            if not rule.group and not self._mentions_reference(rule):
                return self._among_repeats(rule, lonely)
            return 0 if rule.parts else self._with_other_references(rule, lonely)
        if not (money and money.totalled and rule.near):
            return self._among_repeats(rule, lonely)
        shifted = (self._with_other_amounts(rule, lonely, money, by) for by in (1, 10))
        return max(self._with_other_dates(rule, lonely), sum(shifted) / 2)

    def _pairs(self, rule: Pass, rows: Both[Sql]) -> int:
        search = Candidates(self.db, self.plan, rule, self.matcher.added, rows)
        try:
            search.find()
        except TooManyCandidates as refusal:
            return refusal.pairs
        finally:
            search.drop()
        return int(one_row(self.db, f"SELECT count(*) FROM {EDGES}")[0])

    def _with_other_references(self, rule: Pass, rows: Both[Sql]) -> int:
        assert rule.mentions
        side, value, _ = rule.mentions
        text = value.form.text(value.column_sql)
        turned = f"left({text}, -1) || translate(right({text}, 1), '0123456789', '5678901234')"
        turned = f"TRY_CAST({turned} AS {value.form.storage_type})"
        shifted = f"(SELECT * REPLACE ({turned} AS {value.column_sql}) FROM {rows[side]})"
        return self._pairs(rule, Both(*(shifted if own == side else rows[own] for own in SIDES)))

    def _with_other_amounts(self, rule: Pass, rows: Both[Sql], money: Field, by: int) -> int:
        shift = by * 10**money.number.scale
        near = Near(money, in_last_decimals(money, money.column_sql), shift, shift)
        others = tuple(each for each in rule.same if each is not money)
        return self._pairs(replace(rule, same=others, near=(*rule.near, near)), rows)

    def _with_other_dates(self, rule: Pass, rows: Both[Sql]) -> float:
        """Two weeks before the bounds and two after, of which the quieter counts: true partners may lag far one way."""
        near = rule.near[0]
        day = DAY // (near.step or DAY)
        source, target = (
            Counter(
                dict(
                    self.db.execute(
                        f"SELECT ({near.position}) // {day}, count(*) FROM {rows[side]} GROUP BY 1"
                    ).fetchall()
                )
            )
            for side in SIDES
        )

        def possible(low: int, high: int) -> int:
            """How many pairs of rows lie this far apart, whatever their amounts."""
            lags = range(low // day, high // day + 1)
            return sum(count * target[own + lag] for own, count in source.items() if own is not None for lag in lags)

        span, inside, found = _SHIFTED_DAYS * day, possible(near.low, near.high), []
        for low in (near.low - span - day, near.high + 2 * day):
            if outside := possible(low, low + span - day):
                shifted = replace(rule, near=(replace(near, low=low, high=low + span - day),))
                found.append((outside >= inside, -self._pairs(shifted, rows) * inside / outside))
        return -max(found)[1] if found else 0

    def _among_repeats(self, rule: Pass, rows: Both[Sql]) -> float:
        """With nothing to shift: two rows of different sides share these values as often as two of one side do."""
        columns, rates = [each.column_sql for each in rule.same], []
        for side in (rule.mentions[0],) if rule.mentions else SIDES:
            own = ", ".join([*columns, *([rule.mentions[1].column_sql] if rule.mentions else [])])
            filled = " AND ".join(f"{each} IS NOT NULL" for each in columns)
            counts = f"SELECT count(*) AS n FROM {in_scope_table(side)} WHERE {filled} GROUP BY {own}"
            rates.append(
                one_row(self.db, f"SELECT sum(n * (n - 1)) / greatest(sum(n) * (sum(n) - 1), 1) FROM ({counts})")[0]
                or 0
            )
        source, target = (one_row(self.db, f"SELECT count(*) FROM {rows[side]}")[0] for side in SIDES)
        return float(max(rates) * source * target)

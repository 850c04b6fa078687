"""Proposes passes, strictest first. Each is tried on the rows that the earlier ones left.

Only a pass that would make hardly any match by chance gets to match by itself.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from recon_core.agreement import SIDES, MatchPass, SideName, other
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import MATCH, SIDE, in_scope_table
from recon_core.duck import Database, one_row
from recon_core.matching.matcher import Matcher
from recon_core.matching.pairs import paired_fields
from recon_core.matching.passes import Pass, bind
from recon_core.matching.tables import FOUND, TIE_MEMBERS, left_table
from recon_core.result import Both
from recon_core.survey import links
from recon_core.survey.chance import Chance
from recon_core.survey.mentioned import Mention
from recon_core.text import counted

Terms = dict[str, Any]
_LEFT = Both(*map(left_table, SIDES))
_CHANCE_PER_MATCH = 0.001  # of all that the passes match by themselves. The bar for precision is 99.8%
_CHANCE_IN_A_PASS = 0.02
_FARTHEST_LAG = 45
_FEW_ANCHORS = 10
_LAG_OF_FEW = 7  # so few anchors cannot show that a longer lag is usual
_USUALLY_NAMED = 0.2  # the share of anchors that mention a name, from which it counts against a match that does not
_FEWEST_NAMES = 6  # a column with fewer values holds kinds of row


@dataclass
class PassProposer:
    matcher: Matcher
    passes: list[Terms] = field(default_factory=list, init=False)
    unsafe: list[str] = field(default_factory=list, init=False)  # the names of those that were left to a person
    sure: int = field(default=0, init=False)  # the source rows that they match by themselves with equal amounts
    _names: list[Mention] = field(default_factory=list, init=False)
    _matches: int = field(default=0, init=False)
    _chance: float = field(default=0, init=False)

    @property
    def db(self) -> Database:
        return self.matcher.db

    @property
    def plan(self) -> ComparisonPlan:
        return self.matcher.plan

    def for_amounts(
        self, money: Field, dated: Field | None, found: Sequence[Mention], labels: Both[list[Field]], *, in_totals: bool
    ) -> None:
        """`in_totals` says that one side mostly has the totals of the other's rows."""
        same = [each.name for each in (money, *self._always_equal(money))]
        references, names = ([each for each in found if each.is_reference == kind][:3] for kind in (True, False))
        usual = (each for each in names if each.share >= _USUALLY_NAMED)
        self._names = [each for each in usual if self._distinct(each.value, each.side) >= _FEWEST_NAMES]
        for each in references:
            self._add_if_safe({"name": _titled(each.value, "and amount"), "same": same, "mentions": each.terms})
        groups = list(self._groups(money, dated, names, labels))
        for side, by in (each for each in groups if each[1][0] is not dated and not each[1][1:]):
            self._add_mentioned_group(side, by[0], same, labels[other(side)])
        for each in references:
            terms = {"same": same, "mentions": each.terms, "parts": {each.side: 8}, "suggest": False}
            self._add_if_safe({"name": _titled(each.value, "with rows added up"), **terms})
            self._add_if_safe({"name": _titled(each.value, "alone"), "same": same[1:], "mentions": each.terms})
        spans = self._spans(dated)
        by_name: list[Terms] = [
            {"name": _titled(each.value, "and amount"), "same": same, "mentions": each.terms} for each in names
        ]
        sums: list[Terms] = [
            {"name": f"Total by {' and '.join(_names(side, by))}", "group": {side: _names(side, by)}, "same": same}
            for side, by in groups
        ]
        plain: Terms = {"name": "Amount and date" if dated else "Amount alone", "same": same}
        doubtful = [
            terms | spans[-1]
            for terms in ((*sums, *by_name, plain) if in_totals else (*by_name, plain, *sums))
            if not [span for span in spans if self._add_if_safe(terms | span)]
        ]
        # They come last, so that they take no row from a pass that is sure.
        self.unsafe += [self.passes[-1]["name"] for terms in doubtful if self._add({**terms, "suggest": True})]
        weeks = {"near": {dated.name: ["-7d", "35d"]}} if dated else {}
        for each in names[:1]:
            terms = {"same": same, "mentions": each.terms, "parts": {each.side: 3}}
            self._add({"name": _titled(each.value, "with rows added up"), **terms, **spans[-1]})
            if dated:
                self._add({"name": _titled(each.value, "with rows added up over 5 weeks"), **terms, **weeks})
        if dated:
            self._add({"name": "Amount within 5 weeks", "same": same, **weeks, "suggest": True})

    def for_names(self, identifiers: Sequence[Field]) -> None:
        """For rows with no amounts, such as customers. `identifiers` are paired columns in which rows mostly differ."""
        links.find_anchors(self.db, identifiers[0])
        rest = [each for each in paired_fields(self.plan) if not each.terms.sensitive and self._agreement(each) >= 0.7]
        rest.sort(key=lambda each: -self._distinct(each))
        for each in identifiers:
            for more in [own for own in rest if own is not each][:1]:
                self._add_if_safe({"name": _titled(each, f"and {more.name}"), "same": [each.name, more.name]})
        for each in identifiers:
            if not self._add_if_safe(terms := {"name": _titled(each, "alone"), "same": [each.name]}):
                self.unsafe += [_titled(each, "alone")] if self._add({**terms, "suggest": True}) else []
        for each in (each for each in identifiers if each.form.kind == "text" and self._has_words(each)):
            same = [own.name for own in rest if own not in identifiers][:1]
            self._add({"name": f"Similar {each.name}", "same": same, "similar": {each.name: "0.85"}})

    def _search(self, terms: Terms) -> tuple[Pass, int]:
        rule = bind(self.plan, MatchPass.model_validate(terms))
        self.db.execute(f"DELETE FROM {TIE_MEMBERS}")
        self.matcher.search(rule)
        self.matcher.stopped = None
        return rule, int(one_row(self.db, f"SELECT count(DISTINCT {MATCH}) FROM {FOUND}")[0])

    def _add(self, terms: Terms) -> bool:
        rule, matches = self._search(terms)
        if matches:
            self._keep(rule, terms)
        return bool(matches)

    def _add_if_safe(self, terms: Terms) -> bool:
        rule, matches = self._search(terms)
        if not matches:
            return False
        chance = Chance(self.matcher, self._names).wrong_matches(rule)
        if chance > _CHANCE_IN_A_PASS * matches or self._chance + chance > max(
            _CHANCE_PER_MATCH * (self._matches + matches), 0.2
        ):
            return False
        self._matches, self._chance = self._matches + matches, self._chance + chance
        if rule.numbers or not rule.mentions:
            self.sure += one_row(self.db, f"SELECT count(*) FROM {FOUND} WHERE {SIDE} = 'source'")[0]
        self._keep(rule, terms)
        return True

    def _keep(self, rule: Pass, terms: Terms) -> None:
        taken = {each["name"].casefold(): each for each in self.passes}
        name = rule.name
        if earlier := taken.get(name.casefold()):
            name += _difference(terms, earlier)
        name = next(
            own for at in range(1, 99) if (own := f"{name} ({at})".removesuffix(" (1)")).casefold() not in taken
        )
        self.passes.append({key: value for key, value in terms.items() if value != []} | {"name": name})
        self.matcher.take(replace(rule, name=name))

    def _spans(self, dated: Field | None) -> list[Terms]:
        """The bounds within which nearly all of the anchors that are left lie, after narrower ones that hold most."""
        if dated is None:
            return [{}]
        lag = links.lag(self.plan, dated, dated)
        for rows in (_LEFT, None):
            query = f"SELECT {lag} AS lag FROM {links.anchored(rows)} WHERE abs(lag) <= {_FARTHEST_LAG} ORDER BY 1"
            if len(lags := [each for (each,) in self.db.execute(query).fetchall()]) >= _FEW_ANCHORS:
                break
        bounds = [_shortest(lags, share) for share in (0.9, 0.98)] if len(lags) >= _FEW_ANCHORS else []
        close = [each for each in lags if abs(each) <= _LAG_OF_FEW]
        # However late partners came in this period, the next one's may come on the same day.
        bounds = [(min(low, 0), max(high, 0)) for low, high in bounds or [(min([0, *close]), max([3, *close]))]]
        # A time of day can put a partner nearly a day further either way.
        more = "date" not in (dated.form.kind, dated.types.source, dated.types.target)
        return [{"near": {dated.name: [f"{low - more}d", f"{high + more}d"]}} for low, high in dict.fromkeys(bounds)]

    def _groups(
        self, money: Field, dated: Field | None, names: Sequence[Mention], labels: Both[list[Field]]
    ) -> Iterator[tuple[SideName, list[Field]]]:
        """The ways to add rows up whose sums are often an amount that is left on the other side, the best first."""
        found = []
        for side in SIDES:
            choices = [[each] for each in labels[side]]
            choices += [[dated], *([each.value, dated] for each in names[:1] if each.side == side)] if dated else []
            amounts = f"SELECT {money.number.typed(money.column_sql)} FROM {left_table(other(side))}"
            for by in choices:
                columns = ", ".join(each.column_sql for each in by)
                sums = f"""SELECT {money.number.sum(money.column_sql)} AS total FROM {left_table(side)}
                    WHERE {by[0].column_sql} IS NOT NULL GROUP BY {columns} HAVING count(*) > 1"""
                hits, groups = one_row(
                    self.db, f"SELECT count(*) FILTER (total IN ({amounts})), count(*) FROM ({sums})"
                )
                found += [(hits, side, by)] if hits and hits >= groups / 3 else []
        yield from ((side, by) for _, side, by in sorted(found, key=lambda each: -each[0])[:3])

    def _add_mentioned_group(self, side: SideName, by: Field, same: list[str], texts: Sequence[Field]) -> None:
        for text in texts:
            terms = {"name": f"Total by {by.names[side]}", "group": {side: _names(side, [by])}, "same": same}
            terms["mentions"] = {side: by.names[side], "in": text.names[other(side)]}
            if self._search(terms)[1] and self._add_if_safe(terms):
                return

    def _always_equal(self, money: Field) -> Iterator[Field]:
        """Columns such as a currency or an account, in which the anchors agree and the rows do not."""
        for each in paired_fields(self.plan):
            is_label = each is not money and each.form.kind in ("text", "number") and not each.terms.sensitive
            if each in self.plan.total_by or (
                is_label and 1 < self._distinct(each) <= 200 and self._agreement(each) >= 0.97
            ):
                filled = (f"SELECT count({each.column_sql}) = count(*) FROM {in_scope_table(side)}" for side in SIDES)
                is_common = links.distinct_share(self.db, "source", each) < 0.5 or each in self.plan.total_by
                yield from [each] if is_common and all(one_row(self.db, own)[0] for own in filled) else []

    def _agreement(self, column: Field) -> float:
        equal = f"avg(coalesce(s.{column.column_sql} = t.{column.column_sql}, false)::INTEGER)"
        return float(one_row(self.db, f"SELECT {equal} FROM {links.anchored()}")[0] or 0)

    def _distinct(self, column: Field, side: SideName = "source") -> int:
        return int(one_row(self.db, f"SELECT count(DISTINCT {column.column_sql}) FROM {in_scope_table(side)}")[0])

    def _has_words(self, column: Field) -> bool:
        return bool(
            one_row(
                self.db,
                f"SELECT avg(contains({column.column_sql}, ' ')::INTEGER) > 0.5 FROM {in_scope_table('source')}",
            )[0]
        )


def _titled(column: Field, rest: str) -> str:
    name = column.name.replace("_", " ")
    return f"{name[:1].upper()}{name[1:]} {rest}"


def _difference(terms: Terms, earlier: Terms) -> str:
    """What to add to the name of a pass that an earlier one has too."""
    if terms.get("mentions") != earlier.get("mentions") and "mentions" in terms:
        return f", in {terms['mentions']['in']}"
    days = [abs(int(bound.removesuffix("d"))) for bounds in terms.get("near", {}).values() for bound in bounds]
    return f", up to {counted(max(days), 'day')} apart" if days else ""


def _names(side: SideName, columns: Sequence[Field]) -> list[str]:
    return [each.names[side] or "" for each in columns]


def _shortest(ordered: Sequence[int], share: float) -> tuple[int, int]:
    """The narrowest range that holds this share of the values."""
    held = max(round(len(ordered) * share), 1)
    ranges = zip(ordered, ordered[held - 1 :], strict=False)
    return min(ranges, key=lambda each: (each[1] - each[0], abs(each[0])))

"""Words a finding: what differs and by how much money, and then why."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from itertools import islice

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import AMBIGUOUS_KEYS, NULL_KEY, row_count_column
from recon_core.duck import Database, literals, one_row
from recon_core.explain.assign import Assigned
from recon_core.explain.money import currency_of, main_money, money_rank
from recon_core.explain.patterns.overlap import SAME_ROWS
from recon_core.explain.stories import Story
from recon_core.explain.wording import figure, named
from recon_core.result import Amount, Basis
from recon_core.result.numbers import EXACT
from recon_core.result.values import summed
from recon_core.text import counted, listed

_MOST_GROUPS = 3  # whose amounts a sentence lists
_MOST_REASONS = 3


@dataclass(frozen=True)
class Sentences:
    db: Database
    plan: ComparisonPlan
    story: Story
    amounts: dict[int, tuple[Amount, ...]]  # by a claim's number
    changed: int  # the story's changed rows

    @property
    def title(self) -> str:
        lead = self.story.parts[0]
        return f"{lead.claim.title} in {named(self.story.fields, 3)}" if lead.field else lead.claim.title

    @property
    def text(self) -> str:
        parts = self.story.parts
        sides = [self._unmatched(side, own) for side in SIDES if (own := [each for each in parts if each.side == side])]
        facts = [f"{', and '.join(sides)}.{self._mixed([each for each in parts if each.side])}"] if sides else []
        if sides and parts[0].claim.rule == "other_currency":  # no money is on one side only
            facts = [f"{counted(parts[0].count, 'row')} of each side could not be matched."]
        if own := [each for each in parts if not (each.side or each.field)]:
            facts.append(self._ambiguous(own))
        if own := [each for each in parts if each.field]:
            facts.append(self._cells(own))
        return " ".join([*facts, self._because()])

    def _unmatched(self, side: SideName, parts: Sequence[Assigned]) -> str:
        count, label = sum(each.count for each in parts), self.plan.agreement.label(side)
        money = main_money(self.plan)
        if money and (amounts := self._amounts(parts, money)):
            sums = listed(_sum(each.net if side == "target" else each.net.copy_negate(), each) for each in amounts)
            return f"{sums} in `{money.name}` ({counted(count, 'row')}) is only in {label}"
        return f"{counted(count, 'row is', 'rows are')} only in {label}"

    def _ambiguous(self, parts: Sequence[Assigned]) -> str:
        counts = ", ".join(f"sum({row_count_column(side)})" for side in SIDES)
        empty, *rows = one_row(self.db, f"SELECT bool_and({NULL_KEY}), {counts} FROM {AMBIGUOUS_KEYS} {_of(parts)}")
        sides = listed(
            f"{counted(count, 'row')} of {self.plan.agreement.label(side)}"
            for side, count in zip(SIDES, rows, strict=True)
            if count
        )
        keys = "" if empty else f", with {counted(sum(each.count for each in parts), 'key')} between them,"
        money = main_money(self.plan)
        gap = money and (amounts := self._amounts(parts, money)) and self._gap(money, amounts)
        return f"{gap}, because {sides}{keys} could not be matched." if gap else f"{sides}{keys} could not be matched."

    def _cells(self, parts: Sequence[Assigned]) -> str:
        fields, rows = self.story.fields, counted(self.changed, "row")
        money = max(fields, key=money_rank)
        counts_as_money = money_rank(money) > 1 or money is main_money(self.plan)
        if not (counts_as_money and (amounts := self._amounts(parts, money))):
            return f"{named(fields)} {'differ' if fields[1:] else 'differs'} in {rows}."
        others = [each for each in fields if each is not money]
        too = f" {named(others)} {'differ' if others[1:] else 'differs'} too." if others else ""
        return (
            f"{self._gap(money, amounts)}, over "
            f"{rows}.{self._mixed([each for each in parts if each.field is money], money)}{too}"
        )

    def _gap(self, money: Field, amounts: Sequence[Amount]) -> str:
        """Such as "`amount` is 12.50 higher in Target"."""
        target = self.plan.agreement.label("target")
        nets = [
            f"{_sum(each.net.copy_abs(), each)} {'higher' if each.net > 0 else 'lower'}" for each in amounts if each.net
        ]
        gross = listed(_sum(each.gross, each) for each in amounts)
        if not nets:
            return f"`{money.name}` differs by {gross}, in ups and downs that cancel"
        cancels = any(each.gross != each.net.copy_abs() for each in amounts)
        return f"`{money.name}` is {listed(nets)} in {target}{f' ({gross} if signs are ignored)' if cancels else ''}"

    def _amounts(self, parts: Sequence[Assigned], money: Field) -> tuple[Amount, ...]:
        """The claims' amounts in one column, unless there are too many groups for a sentence."""
        found = summed(
            each for part in parts for each in self.amounts.get(part.number, ()) if each.column == money.name
        )
        return found if len(found) <= _MOST_GROUPS else ()

    def _mixed(self, own: Sequence[Assigned], money: Field | None = None) -> str:
        """A warning, if the sum of these claims adds several currencies together."""
        money = money or main_money(self.plan)
        if not (money and self._amounts(own, money) and (currency := currency_of(self.plan, money))):
            return ""
        value = f"coalesce({', '.join(map(currency.cell, SIDES))})" if own[0].field else currency.column_sql
        (count,) = one_row(self.db, f"SELECT count(DISTINCT {value}) FROM {own[0].table} {_of(own)}")
        return f" That sum adds {count:,} currencies together." if count > 1 else ""

    def _because(self) -> str:
        lead, parts = self.story.parts[0], self.story.parts
        if not parts[1:]:
            because = (lead.count == 1 and lead.claim.because_of_one) or lead.claim.because
            return f"{because} {lead.claim.details}".strip()
        # The claims of one story share their explanation, and the last one's words hold for all.
        own = sorted((each for each in parts if each.claim.rule == lead.claim.rule), key=lambda each: each.number)
        stories: dict[object, list[Assigned]] = {}
        for each in own:
            stories.setdefault(each.claim.story or each.claim.because, []).append(each)
        if lead.claim.basis == Basis.DEFAULT and lead.field:
            together = all(each.count >= SAME_ROWS * self.changed for each in parts)
            told = [each for each in parts[: 1 if together else 2] if each.field and each.claim.details]
            return " ".join(
                [
                    lead.claim.because,
                    *["They change on the same rows, so some may be worked out from the others."] * together,
                    *(
                        f"For {named([each.field])} ({counted(each.count, 'row')}): {each.claim.details}"
                        for each in told
                        if each.field
                    ),
                ]
            )
        reasons = []
        for same in stories.values():
            because, fields = same[-1].claim.because, [each.field for each in same if each.field]
            names_them = all(named([each]) in because for each in fields)
            reasons.append(because if names_them or len(stories) == 1 else f"For {named(fields)}: {because}")
        # A column that only follows the others needs no words, if theirs already name it.
        others = dict.fromkeys(
            each.claim.because
            for each in parts
            if each.claim.rule != lead.claim.rule
            and not (each.claim.rule == "following" and each.field and named([each.field]) in "".join(reasons))
        )
        # What is true of one column's rows is true of the story, if those are all its rows.
        details = (
            each.claim.details for each in own if each.field and each.count == self.changed and each.claim.details
        )
        return " ".join([*reasons[:_MOST_REASONS], *list(others)[:_MOST_REASONS], *islice(details, 1)])


def _of(parts: Sequence[Assigned]) -> str:
    return f"WHERE {parts[0].finding_column} IN ({literals(each.number for each in parts)})"


def _sum(value: Decimal, amount: Amount) -> str:
    cents = (
        value.quantize(Decimal("0.01"), context=Context(prec=EXACT.prec)) if value.as_tuple().exponent == -1 else value
    )
    return figure(cents) + (f" {amount.group}" if amount.group else "")

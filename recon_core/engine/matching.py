"""The steps of a run under `match`: open items are brought in, rows are matched and judged, and all is written down."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.aggregates import Bucket
from recon_core.comparison.columns.brought import BroughtRows
from recon_core.comparison.columns.pairing import Pairing
from recon_core.comparison.match import MatchSummary
from recon_core.comparison.plan import ComparisonPlan
from recon_core.comparison.prepare import normalised
from recon_core.comparison.tables import SCOPE_STATUS, ScopeStatus
from recon_core.duck import Database, has_rows
from recon_core.engine.inputs import Inputs, Progress
from recon_core.engine.sides import OpenedSides
from recon_core.explain.masking import Mask
from recon_core.explain.matches_writer import write_matches
from recon_core.explain.money import main_money
from recon_core.matching import judging, summary
from recon_core.matching.matcher import Matcher
from recon_core.matching.open_items import EarlierRun, OwnRows, bring_forward, load_open_items
from recon_core.matching.passes import perhaps_amounts
from recon_core.result import Both, NotChecked, Remedy
from recon_core.result.matches import MATCHES_FILE
from recon_core.result.matching import Matching
from recon_core.text import counted

Brought = Mapping[SideName, BroughtRows]
_NOTHING_BROUGHT = NotChecked(
    "open_items:none", "No open items were brought forward, since no run of an earlier period is stored.", False
)
_ONLY_BROUGHT = NotChecked(
    "nothing_matched",
    "Neither side has a row in scope, so only open items were matched.",
    True,
    (Remedy("Two empty sides count as reconciled", {"allow_empty": True}),),
)


@dataclass
class MatchRun:
    opened: OpenedSides
    inputs: Inputs
    pairing: Pairing
    doubts: list[NotChecked] = field(default_factory=list, init=False)
    failing: list[str] = field(default_factory=list, init=False)
    _earlier: EarlierRun | None = field(default=None, init=False)

    def plan(self, make: Callable[[Brought], ComparisonPlan]) -> ComparisonPlan:
        """Plan with the open items. With no window, a first plan has to tell which period the rows are of."""
        terms, find, alone = self.pairing.agreement, self.inputs.find_earlier, None
        if terms.match and terms.match.carry_forward:
            alone = make({}) if find and not terms.window else None
            self._earlier = find(self._own_rows(alone) if alone else None) if find else None
            self.doubts += self._earlier.doubts if self._earlier else [_NOTHING_BROUGHT]
        brought, doubts = load_open_items(self.opened.db, self.pairing, self._earlier, self.inputs.mask_key or "")
        self.doubts += doubts
        return alone if alone and not brought else make(brought)

    def match(
        self, plan: ComparisonPlan, own: Both[Sequence[Bucket]], mask: Mask, progress: Progress
    ) -> tuple[MatchSummary, Matching]:
        """Create the tables of differences, and write the matches file. `own` sums the sides before any item joins."""
        db, decisions = self.opened.db, self.inputs.decisions
        today = summary.aged_at(db, plan)
        bring_forward(db, plan)
        matcher = Matcher(db, plan, today)
        matcher.run(decisions, mask.key, lambda step, done: progress(step, 0.45 + 0.25 * done))
        progress("Comparing the matched rows", 0.7)
        found = judging.judge(db, plan, matcher.added)
        money = main_money(plan) or next(iter(plan.totalled), None)
        absent, earlier = len(decisions) - len(matcher.decisions), self._earlier.id if self._earlier else None
        matching = summary.summarise(matcher, own, money, absent, earlier)
        self.doubts += summary.doubts(matcher)
        self.doubts += judging.unsure_sums(db, perhaps_amounts(plan, matcher.passes, matcher.added))
        if found.counts.matched and not (
            plan.agreement.allow_empty or any(e.rows for side in SIDES for e in own[side])
        ):
            self.doubts.append(_ONLY_BROUGHT)
        self.failing += _failing_anyway(db, plan, matching)
        write_matches(matcher, mask, self.opened.scratch / MATCHES_FILE, stored=self.inputs.mask_key is not None)
        judging.count_each_match_once(db, plan)
        return found, matching

    def count_updated(self, plan: ComparisonPlan) -> int:
        return judging.count_unlike(self.opened.db, plan.updated_at) if plan.updated_at else 0

    def _own_rows(self, plan: ComparisonPlan) -> OwnRows:
        in_scope = f"WHERE {SCOPE_STATUS} = {ScopeStatus.IN_SCOPE}"
        rows = [f"(FROM ({normalised(plan, side, plan.tables[side].relation)}) {in_scope})" for side in SIDES]
        filled = (side for side, own in zip(SIDES, rows, strict=True) if has_rows(self.opened.db, own))
        digests = (self.opened.origins[side].digest for side in filled)
        return OwnRows(summary.middle_days(self.opened.db, rows), [each.result() for each in digests if each])


def _failing_anyway(db: Database, plan: ComparisonPlan, matching: Matching) -> Iterator[str]:
    """A suggestion or an ambiguous key fails the run even where the terms let one-sided rows pass."""
    if {"only_in_source", "only_in_target"} <= set(plan.agreement.fail_on):
        return
    if matching.suggested:
        yield counted(matching.suggested, "suggested match to confirm", "suggested matches to confirm")
    if plan.key and (rows := judging.count_ambiguous_left(db, plan)):
        yield f"{counted(rows, 'unmatched row')} with a key that is repeated or empty"


def brought_buckets(matching: Matching | None) -> Both[Sequence[Bucket]]:
    items = matching.open_items.brought if matching else ()
    return Both(
        *([Bucket(None, own.group, own.rows, own.totals) for own in items if own.side == side] for side in SIDES)
    )

"""Works out from a review's entries what is settled, and how much is accepted and how much still open.

An entry on one difference takes precedence over those on its findings.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from recon_core.result import Amount, Finding, Result, Verdict
from recon_core.result.values import ReviewState, Settled, summed
from recon_core.workflow.base.notes import standing_differences, standing_notes
from recon_core.workflow.views.results import About, Note, Review, Singly, Tally


def settled_by(notes: Sequence[Note], day: date) -> Settled:
    """The acceptances and assignments that are in effect on `day`."""
    return Settled(
        {finding: ReviewState(note.action) for finding, note in standing_notes(notes, About.FINDING, day).items()},
        {number: ReviewState(note.action) for number, note in standing_differences(notes).items()},
    )


def singly_settled(differences: Mapping[int, Note]) -> dict[str, Singly]:
    """For each finding, how many of its differences have an entry of their own."""
    counts = Counter((finding, bool(note.assignee)) for note in differences.values() for finding in note.findings)
    return {finding: Singly(counts[finding, False], counts[finding, True]) for finding, _ in counts}


def review_of(result: Result, notes: Sequence[Note], day: date) -> Review:
    findings, not_checked = standing_notes(notes, About.FINDING, day), standing_notes(notes, About.NOT_CHECKED)
    differences = standing_differences(notes)
    singly = singly_settled(differences)
    accepted = {finding for finding, note in findings.items() if not note.assignee}
    yes, no = (
        _Part(result, [each for each in result.findings if (each.id in accepted) == is_accepted], differences, state)
        for is_accepted, state in ((True, ReviewState.ACCEPTED), (False, ReviewState.ASSIGNED))
    )
    whole = [
        each
        for each in result.findings
        if (own := singly.get(each.id, Singly())).accepted == each.differences > 0
        or (each.id in accepted and not own.assigned)
    ]
    in_part = sum(
        singly[each.id].assigned < each.differences if each.id in accepted else singly[each.id].accepted > 0
        for each in result.findings
        if each.id in singly and each not in whole
    )
    shared = None if yes.count is None or no.count is None else max(yes.count + no.count - result.counts.differences, 0)
    rest, needed = len(result.findings) - len(whole), result.verdict != Verdict.RECONCILED
    review = Review(
        notes=tuple(notes),
        findings=findings,
        not_checked=not_checked,
        accepted=replace(yes.tally(len(whole), no, shared if whole or in_part else 0), in_part=in_part),
        open=no.tally(rest, yes, shared if rest else 0),
        findings_to_settle=(),
        not_checked_to_accept=tuple(each.id for each in result.not_checked if needed and each.id not in not_checked),
        differences=differences,
        singly=singly,
    )
    unsettled = (each.id for each in result.findings if needed and not review.is_settled(each))
    return replace(review, findings_to_settle=tuple(unsettled))


@dataclass(frozen=True)
class _Part:
    """The accepted findings or the others. Differences in `state` join them, and those in the other state leave."""

    result: Result
    findings: Sequence[Finding]
    differences: Mapping[int, Note]
    state: ReviewState

    @property
    def count(self) -> int | None:
        own = self.result.count_in(self.findings) if self.findings else 0
        return None if own is None else own + self._moved()

    def tally(self, findings: int, other: "_Part", shared: int | None) -> Tally:
        own = (amount for each in self.findings for amount in each.amounts)
        amounts = summed([*own, *other.leaving(), *map(_negated, self.leaving())])
        if (count := self.count) is None:
            count = min(sum(each.differences for each in self.findings) + self._moved(), self.result.counts.differences)
        return Tally(findings, count, tuple(each for each in amounts if each.gross), shared)

    def leaving(self) -> Iterable[Amount]:
        by_state = (own for state, own in self.result.settled_amounts.items() if state != self.state)
        return [amount for own in by_state for each in self.findings for amount in own.get(each.id, ())]

    def _moved(self) -> int:
        ids = {each.id for each in self.findings}
        return sum(
            (note.action.value == self.state) - (not ids.isdisjoint(note.findings))
            for note in self.differences.values()
        )


def _negated(amount: Amount) -> Amount:
    return replace(amount, net=amount.net.copy_negate(), gross=amount.gross.copy_negate())

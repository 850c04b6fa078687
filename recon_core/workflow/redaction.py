"""A finished run with everything that was drawn from rows taken out."""

from collections.abc import Iterable
from dataclasses import replace

from recon_core.report import bare
from recon_core.result import Both, Result
from recon_core.workflow import decisions
from recon_core.workflow.views.agreements import Decision
from recon_core.workflow.views.results import About, Note, NoteAction, Outcome, Review

_ALL_WORDS = (NoteAction.REMARK, NoteAction.TICKET)


def without_rows(shown: Outcome) -> Outcome:
    names = _Names(shown.result)
    made = _uncommented(shown.sign_off.decisions)
    return replace(
        shown,
        result=names.result(),
        review=names.review(shown.review),
        sign_off=replace(shown.sign_off, decisions=made, standing=decisions.standing(made)),
        approvals=_uncommented(shown.approvals),
    )


def _uncommented(made: Iterable[Decision]) -> tuple[Decision, ...]:
    return tuple(replace(decision, comment="") for decision in made)


class _Names:
    """Numbers in place of the names of groups and the ids of findings, since both come from values."""

    def __init__(self, result: Result) -> None:
        self._findings = {finding.id: f"finding-{at}" for at, finding in enumerate(result.findings, start=1)}
        self._result = result

    def result(self) -> Result:
        result = bare.without_row_values(self._result)
        findings = tuple(replace(each, id=self._findings[each.id]) for each in result.findings)
        # A server's address and user are no business of whoever holds a plain link.
        layout = replace(result.scope.layout, connections=Both(None, None))
        return replace(result, findings=findings, scope=replace(result.scope, layout=layout))

    def review(self, review: Review) -> Review:
        return replace(
            review,
            notes=tuple(self._note(note) for note in review.notes if note.action not in _ALL_WORDS),
            findings={self._findings[subject]: self._note(note) for subject, note in review.findings.items()},
            not_checked={subject: self._note(note) for subject, note in review.not_checked.items()},
            accepted=replace(review.accepted, amounts=bare.numbered(self._result, review.accepted.amounts)),
            open=replace(review.open, amounts=bare.numbered(self._result, review.open.amounts)),
            findings_to_settle=tuple(self._findings[subject] for subject in review.findings_to_settle),
        )

    def _note(self, note: Note) -> Note:
        subject = self._findings[note.subject or ""] if note.about == About.FINDING else note.subject
        return replace(note, subject=subject, text="")

"""A finished run with everything that was drawn from rows taken out."""

from collections.abc import Iterable
from dataclasses import replace

from recon_core.result import Amount, Result
from recon_core.workflow import decisions
from recon_core.workflow.views.agreements import Decision
from recon_core.workflow.views.results import About, Note, NoteAction, Outcome, Review


def without_rows(shown: Outcome) -> Outcome:
    names = _Names(shown.result)
    made = _uncommented(shown.sign_off.decisions)
    return replace(
        shown,
        result=names.result(shown.result),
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
        self._groups = {group.name: f"Group {at}" for at, group in enumerate(result.groups, start=1)}

    def result(self, result: Result) -> Result:
        findings = tuple(
            replace(
                finding,
                id=self._findings[finding.id],
                text=finding.title,
                next_step="",
                amounts=self._amounts(finding.amounts),
                examples=(),
                remedy=None,
            )
            for finding in result.findings
        )
        # Built field by field, so that a new field of the result has to be judged before a link can show it.
        return Result(
            counts=result.counts,
            changed_by_column=result.changed_by_column,
            causes=result.causes,
            totals=result.totals,
            findings=findings,
            caveats=result.caveats,
            strategy=result.strategy,
            scope=result.scope,
            failing=result.failing,
            not_checked=result.not_checked,
            schema=result.schema,
            partition_by=result.partition_by,
            partitions=(),
            groups=tuple(replace(group, name=self._groups[group.name]) for group in result.groups),
            absorbed=self._amounts(result.absorbed),
            days=(),
            transfer=replace(result.transfer, statements=()),
            moved={cause: self._amounts(amounts) for cause, amounts in result.moved.items()},
        )

    def review(self, review: Review) -> Review:
        return replace(
            review,
            notes=tuple(self._note(note) for note in review.notes if note.action != NoteAction.REMARK),
            findings={self._findings[subject]: self._note(note) for subject, note in review.findings.items()},
            not_checked={subject: self._note(note) for subject, note in review.not_checked.items()},
            accepted=replace(review.accepted, amounts=self._amounts(review.accepted.amounts)),
            open=replace(review.open, amounts=self._amounts(review.open.amounts)),
            findings_to_settle=tuple(self._findings[subject] for subject in review.findings_to_settle),
        )

    def _note(self, note: Note) -> Note:
        subject = self._findings[note.subject or ""] if note.about == About.FINDING else note.subject
        return replace(note, subject=subject, text="")

    def _amounts(self, amounts: Iterable[Amount]) -> tuple[Amount, ...]:
        return tuple(replace(each, group=each.group and self._groups.get(each.group, "Other")) for each in amounts)

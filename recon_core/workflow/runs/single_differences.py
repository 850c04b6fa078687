"""Carries the acceptances and assignments of single differences to the next run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlalchemy.orm import Session

from recon_core.store.tables import EndedFindingRow, RunRow, now
from recon_core.workflow.base import current_run
from recon_core.workflow.base.access import find_person
from recon_core.workflow.base.notes import (
    append_note,
    assignments,
    difference_subject,
    note_rows,
    note_view,
    replies_of,
    standing_differences,
)
from recon_core.workflow.base.waiting import person_with_access
from recon_core.workflow.runs import matching
from recon_core.workflow.runs.matching import RunDifferences
from recon_core.workflow.views.results import About, Note, NoteAction, Reply


@dataclass(frozen=True)
class Successor:
    """An earlier run's difference, as the later run has it."""

    number: int
    findings: tuple[str, ...]
    same: bool | None  # whether its values are. None where comparing them could reveal a sensitive value


@dataclass(frozen=True)
class Fates:
    """What became of the differences that had an entry of their own, by their numbers in the earlier run."""

    still_open: Mapping[int, Successor] = field(default_factory=dict)
    resolved: Sequence[int] = ()


def notes_of(db: Session, run: RunRow) -> list[Note]:
    return [note_view(db, row) for row in note_rows(db, run) if row.about == About.DIFFERENCE]


def follow(
    before: RunDifferences, after: RunDifferences, notes: Sequence[Note], folder: Path, *, compare: bool
) -> Fates:
    """Find the differences with an entry in the later run. The two runs were matched in `folder`."""
    if not (numbers := list(standing_differences(notes))):
        return Fates()
    pairs, resolved = matching.successors(before, after, numbers, folder)
    later = {each.id: each.findings for each in after.result.rows.with_ids([new for new, _ in pairs.values()])}
    return Fates(
        {old: Successor(new, later[new], same if compare else None) for old, (new, same) in pairs.items()}, resolved
    )


def given_elsewhere(earlier: RunRow, run: RunRow) -> str | None:
    """Why no acceptance carries, if none does. Under other parameters, the same key may be another entity's row."""
    return "It was given in a run with other parameters." if current_run.has_other_parameters(earlier, run) else None


def carry(db: Session, earlier: RunRow, run: RunRow, fates: Fates) -> set[str]:
    """Copy the entries into the run's review.

    Returns the findings with a difference that was assigned, and now has nobody. Nobody has accepted that one.
    """
    notes, dropped = notes_of(db, earlier), set[str]()
    held, elsewhere = assignments(notes, replies_of(db, earlier)), given_elsewhere(earlier, run)
    for number, note in standing_differences(notes).items():
        if (successor := fates.still_open.get(number)) is None:
            continue
        entry = note
        if note.assignee and isinstance(reply := held[difference_subject(number)].given, Reply):
            entry = replace(note, text=reply.text, by=reply.by, at=reply.at, assignee=reply.assignee)
        author = find_person(db, entry.by.email)
        assignee = person_with_access(db, run, entry.assignee.email) if entry.assignee else None
        if note.assignee and not (author and assignee):
            dropped.update(successor.findings)
        elif author:
            action, text = entry.action, entry.text
            if action == NoteAction.ACCEPTED and (elsewhere or not successor.same):
                values = "Its values have changed." if successor.same is False else "Its values could not be compared."
                why = elsewhere or values
                action, text = NoteAction.LAPSED, f"{why} It was accepted because: {text}"
            about = (action, About.DIFFERENCE, str(successor.number), text)
            append_note(
                db,
                run,
                author,
                *about,
                assignee=assignee,
                at=entry.at,
                carried_from=earlier.id,
                findings=successor.findings,
            )
    if current_run.takes_over(run, earlier):
        for subject in held.keys() & map(difference_subject, (*fates.still_open, *fates.resolved)):
            db.merge(EndedFindingRow(run_id=earlier.id, finding=subject, at=now()))
    return dropped

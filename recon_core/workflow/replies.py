"""Answering, closing and reassigning an assigned finding, for those who cannot do so in the review.

The review is frozen once the run is signed, and an assignee may be a viewer. A reply is stored beside the review, so
it never changes the digest, and the finding's amount stays open as it was signed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from recon_core.store.canonical import canonical, sealed, sha256
from recon_core.store.tables import PersonRow, ReplyRow, RunRow, now
from recon_core.workflow.access import Visit, writing
from recon_core.workflow.assignments import Assignment, assignments, replies_of
from recon_core.workflow.entries import typed
from recon_core.workflow.errors import NotAllowed, Refused
from recon_core.workflow.notes import note_rows, note_view
from recon_core.workflow.outcome import finished_run
from recon_core.workflow.review import assignable
from recon_core.workflow.views.people import User
from recon_core.workflow.views.results import ReplyAction
from recon_core.workflow.waiting import able


def answer_finding(me: User, run_id: str, finding: str, text: str) -> None:
    """The answer of the person who holds the finding hands it back to whoever gave it to them."""
    with _replying(me, run_id, finding) as to:
        back = None
        if _holds(to.visit, to.assignment) and to.assignment.given.by.email != to.visit.person.email:
            back = able(to.visit.db, to.run, to.assignment.given.by.email)
        to.add(ReplyAction.ANSWERED, typed(text, "answer"), back)


def close_finding(me: User, run_id: str, finding: str, reason: str) -> None:
    """It then waits for nobody. A later run that still has the finding counts it as unsettled."""
    with _replying(me, run_id, finding) as to:
        if to.assignment.holder is None:
            raise Refused(f"{to.assignment.given.by.name} has already closed this finding. Reload the page.")
        to.add(ReplyAction.CLOSED, typed(reason, "reason for closing"), None)


def reassign_finding(me: User, run_id: str, finding: str, assignee: str, note: str = "") -> None:
    """`assignee` is the email of someone who can see the reconciliation. A closed finding is open again."""
    with _replying(me, run_id, finding) as to:
        person = assignable(to.visit, to.run, assignee)
        to.add(ReplyAction.REASSIGNED, typed(note, "note", required=False), person)


def may_reply(visit: Visit, run: RunRow, assignment: Assignment) -> bool:
    return visit.works_on(run) or _holds(visit, assignment)


def _holds(visit: Visit, assignment: Assignment) -> bool:
    return assignment.holder is not None and assignment.holder.email == visit.person.email


@dataclass(frozen=True)
class _Replying:
    visit: Visit
    run: RunRow
    finding: str
    assignment: Assignment

    def add(self, action: ReplyAction, text: str, assignee: PersonRow | None) -> None:
        person, facts = self.visit.person, {"action": action, "finding": self.finding, "text": text, "at": now()}
        record = canonical(
            **sealed(facts, "text"), run=self.run.id, by=person.email, assignee=assignee and assignee.email
        )
        links = {"run_id": self.run.id, "person_id": person.id, "assignee_id": assignee and assignee.id}
        self.visit.db.add(ReplyRow(**facts, **links, record=record, digest=sha256(record)))
        self.visit.record(f"reply.{action}", self.run.id, reply=sha256(record), assignee=assignee and assignee.email)


@contextmanager
def _replying(me: User, run_id: str, finding: str) -> Iterator[_Replying]:
    with writing(me) as visit:
        db, run = visit.db, finished_run(visit, run_id)
        found = assignments([note_view(db, row) for row in note_rows(db, run)], replies_of(db, run)).get(finding)
        if not (may_reply(visit, run, found) if found else visit.works_on(run)):
            raise NotAllowed("Only its assignee, stewards and this run's owners can reply to it. Ask one of them.")
        if found is None:
            raise Refused("Only a finding that is assigned takes replies. Reload the page, and choose again.")
        yield _Replying(visit, run, finding, found)

"""Working through a run's findings: accepting, assigning, remarks, changes of cause, and replies.

Most of these add a note to the review. A reply answers, closes or reassigns an assigned finding for those who cannot:
the review is frozen once the run is signed, and an assignee may be a viewer. A reply is stored beside the review, so it
never changes the digest, and the finding's amount stays open as it was signed. Assigned differences take replies too,
under the ids that `difference_subject` gives.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from zoneinfo import ZoneInfo

from recon_core.result import Cause, Result
from recon_core.result.encoding import encode
from recon_core.store.canonical import canonical, sealed, sha256
from recon_core.store.tables import PersonRow, ReplyRow, RunRow, now
from recon_core.workflow.base.access import UserTransaction, active_person, can_see, write_as
from recon_core.workflow.base.errors import NotAllowed, NotFound, Refused
from recon_core.workflow.base.notes import Assignment, append_note, assignments, note_rows, note_view, replies_of
from recon_core.workflow.base.stored_runs import PURGED
from recon_core.workflow.base.validation import clean_text, one_of, web_address
from recon_core.workflow.base.waiting import person_with_access
from recon_core.workflow.review.outcome import finished_run, reviewed_result, sign_off_of, signatures_of
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.results import About, NoteAction, ReplyAction, SignOff

Ids = str | Sequence[str]  # one id, or several that are dealt with together
MOST_AT_ONCE = 500  # differences, since each is an entry of the review


def accept_finding(me: User, run_id: str, finding: Ids, reason: str, *, until: date | None = None) -> None:
    """Accept findings. Later runs keep the acceptance while the values are the same, up to and including `until`."""
    with _reviewing(me, run_id) as review:
        if until and until < now().astimezone(ZoneInfo(review.run.timezone)).date():
            raise Refused(f"{until} has passed. Choose today or a later day, or no end.")
        review.add(NoteAction.ACCEPTED, About.FINDING, finding, clean_text(reason, "reason for accepting"), until=until)


def link_ticket(me: User, run_id: str, finding: Ids, url: str) -> None:
    """Link findings to the ticket in which they are being worked on. An empty `url` removes the link."""
    with _reviewing(me, run_id) as review:
        review.add(NoteAction.TICKET, About.FINDING, finding, url.strip() and web_address(url, "ticket's link"))


def assign_finding(me: User, run_id: str, finding: Ids, assignee: str, note: str = "") -> None:
    """Assign findings to `assignee`, the email of someone who can see the reconciliation. Their amounts stay open."""
    with _reviewing(me, run_id) as review:
        person = assignable(review.tx, review.run, assignee)
        review.add(
            NoteAction.ASSIGNED, About.FINDING, finding, clean_text(note, "note", required=False), assignee=person
        )


def reopen_finding(me: User, run_id: str, finding: Ids, note: str = "") -> None:
    """Take back an acceptance or an assignment."""
    with _reviewing(me, run_id) as review:
        review.add(NoteAction.REOPENED, About.FINDING, finding, clean_text(note, "note", required=False))


def accept_differences(me: User, run_id: str, differences: Sequence[int], reason: str) -> None:
    """Accept single differences, by number. Later runs keep each acceptance while that row's values are the same."""
    with _reviewing(me, run_id) as review:
        review.add_to_differences(NoteAction.ACCEPTED, differences, clean_text(reason, "reason for accepting"))


def assign_differences(me: User, run_id: str, differences: Sequence[int], assignee: str, note: str = "") -> None:
    """Assign single differences. Their amounts stay open, even where their finding is accepted."""
    with _reviewing(me, run_id) as review:
        person, text = assignable(review.tx, review.run, assignee), clean_text(note, "note", required=False)
        review.add_to_differences(NoteAction.ASSIGNED, differences, text, assignee=person)


def reopen_differences(me: User, run_id: str, differences: Sequence[int], note: str = "") -> None:
    """Take back the acceptance or assignment of single differences, which then follow their findings again."""
    with _reviewing(me, run_id) as review:
        review.add_to_differences(NoteAction.REOPENED, differences, clean_text(note, "note", required=False))


def accept_not_checked(me: User, run_id: str, not_checked: Ids, reason: str) -> None:
    with _reviewing(me, run_id) as review:
        review.add(NoteAction.ACCEPTED, About.NOT_CHECKED, not_checked, clean_text(reason, "reason for accepting"))


def reopen_not_checked(me: User, run_id: str, not_checked: Ids, note: str = "") -> None:
    with _reviewing(me, run_id) as review:
        review.add(NoteAction.REOPENED, About.NOT_CHECKED, not_checked, clean_text(note, "note", required=False))


def add_note(me: User, run_id: str, text: str, *, finding: str | None = None) -> None:
    """Add a remark on the run, or on one finding."""
    with _reviewing(me, run_id) as review:
        review.add(NoteAction.REMARK, About.FINDING if finding else About.RUN, finding, clean_text(text, "note"))


def change_cause(
    me: User,
    run_id: str,
    cause: Cause,
    reason: str,
    *,
    finding: str | None = None,
    difference: int | Sequence[int] | None = None,
) -> None:
    """Give a whole finding, or single differences, another cause. The computed cause and the verdict stay."""
    cause, reason = one_of(Cause, cause, "cause"), clean_text(reason, "reason for the change")
    if (finding is None) == (difference is None):
        raise Refused("A cause is changed for either a finding or one difference. Choose one of them.")
    with _reviewing(me, run_id) as review:
        if difference is None:
            review.add(NoteAction.CAUSE, About.FINDING, finding, reason, cause=cause)
        else:
            numbers = [difference] if isinstance(difference, int | str) else difference
            review.add_to_differences(NoteAction.CAUSE, numbers, reason, cause=cause)
        changed = reviewed_result(me.home, review.run, note_rows(review.tx.db, review.run))
        review.run.causes, review.run.unexplained = encode(changed.causes), encode(changed.unexplained.causes)


def answer_finding(me: User, run_id: str, finding: Ids, text: str) -> None:
    """Answer an assigned finding. An answer from its assignee hands it back to whoever assigned it."""
    with _replying(me, run_id, finding) as each:
        for to in each:
            back = None
            if _holds(to.tx, to.assignment) and to.assignment.given.by.email != to.tx.person.email:
                back = person_with_access(to.tx.db, to.run, to.assignment.given.by.email)
            to.add(ReplyAction.ANSWERED, clean_text(text, "answer"), back)


def close_finding(me: User, run_id: str, finding: Ids, reason: str) -> None:
    """Take an assigned finding off its assignee's list. A later run that still has it counts it as unsettled."""
    with _replying(me, run_id, finding) as each:
        for to in each:
            if to.assignment.holder is None:
                raise Refused(f"{to.assignment.given.by.name} has already closed this finding. Reload the page.")
            to.add(ReplyAction.CLOSED, clean_text(reason, "reason for closing"), None)


def reassign_finding(me: User, run_id: str, finding: Ids, assignee: str, note: str = "") -> None:
    """Pass a finding to `assignee`, the email of someone who can see the reconciliation. A closed one is reopened."""
    with _replying(me, run_id, finding) as each:
        for to in each:
            person = assignable(to.tx, to.run, assignee)
            to.add(ReplyAction.REASSIGNED, clean_text(note, "note", required=False), person)


def assignable(tx: UserTransaction, run: RunRow, email: str) -> PersonRow:
    person = active_person(tx.db, email)
    if not can_see(tx.db, person, run.reconciliation_id):
        raise Refused(f"{person.name} cannot see this reconciliation. Add them on its Agreement page first.")
    return person


def review_obstacle(tx: UserTransaction, run: RunRow, sign_off: SignOff) -> str | None:
    """Why this person cannot change the run's review now, or None."""
    if not tx.works_on(run):
        return "Only stewards and this run's owners can review it. Ask an admin to make you a steward."
    if run.purged_at:
        return PURGED
    if sign_off.frozen:
        signers = " and ".join(dict.fromkeys(signature.by.name for signature in sign_off.signatures))
        return f"The review is frozen, because {signers} signed it. It can change once no signature stands."
    return None


def may_reply(tx: UserTransaction, run: RunRow, assignment: Assignment) -> bool:
    return tx.works_on(run) or _holds(tx, assignment)


@dataclass(frozen=True)
class _Review:
    tx: UserTransaction
    run: RunRow
    result: Result

    def add(
        self,
        action: NoteAction,
        about: About,
        subjects: Ids | None,
        text: str,
        *,
        cause: Cause | None = None,
        assignee: PersonRow | None = None,
        until: date | None = None,
    ) -> None:
        db, person = self.tx.db, self.tx.person
        listed = [subjects] if subjects is None or isinstance(subjects, str) else list(dict.fromkeys(subjects))
        if not listed:
            raise Refused("Nothing was chosen. Choose at least one.")
        for subject in listed:
            if not self._holds(about, subject):
                raise _no_such(subject)
            append_note(db, self.run, person, action, about, subject, text, cause=cause, assignee=assignee, until=until)

    def add_to_differences(
        self,
        action: NoteAction,
        numbers: Sequence[int],
        text: str,
        *,
        cause: Cause | None = None,
        assignee: PersonRow | None = None,
    ) -> None:
        subjects = list(dict.fromkeys(map(str, numbers)))
        if not 0 < len(subjects) <= MOST_AT_ONCE:
            raise Refused(f"Choose 1 to {MOST_AT_ONCE} differences at a time. For more, deal with their whole finding.")
        ids = [int(each) for each in subjects if each.isdecimal() and len(each) < 19]
        found = {str(each.id): each.findings for each in self.result.rows.with_ids(ids)}
        at = now()
        for subject in subjects:
            if subject not in found:
                raise _no_such(subject)
            entry = (self.tx.person, action, About.DIFFERENCE, subject, text)
            append_note(self.tx.db, self.run, *entry, cause=cause, assignee=assignee, at=at, findings=found[subject])

    def _holds(self, about: About, subject: str | None) -> bool:
        match about:
            case About.FINDING:
                return any(finding.id == subject for finding in self.result.findings)
            case About.NOT_CHECKED:
                return any(each.id == subject for each in self.result.not_checked)
        return about == About.RUN


def _no_such(subject: str | None) -> NotFound:
    return NotFound(f"This run has nothing with the id `{subject}`. Reload the page, and choose again.")


@contextmanager
def _reviewing(me: User, run_id: str) -> Iterator[_Review]:
    with write_as(me) as tx:
        run = finished_run(tx, run_id)
        if reason := review_obstacle(tx, run, sign_off_of(tx.db, run, signatures_of(tx.db, run))):
            raise (Refused if tx.works_on(run) else NotAllowed)(reason)
        yield _Review(tx, run, reviewed_result(me.home, run, ()))


def _holds(tx: UserTransaction, assignment: Assignment) -> bool:
    return assignment.holder is not None and assignment.holder.email == tx.person.email


@dataclass(frozen=True)
class _Replying:
    tx: UserTransaction
    run: RunRow
    finding: str
    assignment: Assignment

    def add(self, action: ReplyAction, text: str, assignee: PersonRow | None) -> None:
        person, facts = self.tx.person, {"action": action, "finding": self.finding, "text": text, "at": now()}
        record = canonical(
            **sealed(facts, "text"), run=self.run.id, by=person.email, assignee=assignee and assignee.email
        )
        links = {"run_id": self.run.id, "person_id": person.id, "assignee_id": assignee and assignee.id}
        self.tx.db.add(ReplyRow(**facts, **links, record=record, digest=sha256(record)))
        self.tx.record(f"reply.{action}", self.run.id, reply=sha256(record), assignee=assignee and assignee.email)


@contextmanager
def _replying(me: User, run_id: str, findings: Ids) -> Iterator[list[_Replying]]:
    with write_as(me) as tx:
        db, run = tx.db, finished_run(tx, run_id)
        held = assignments([note_view(db, row) for row in note_rows(db, run)], replies_of(db, run))
        listed = [findings] if isinstance(findings, str) else list(dict.fromkeys(findings))
        for found in [held.get(each) for each in listed] or [None]:
            if not (may_reply(tx, run, found) if found else tx.works_on(run)):
                raise NotAllowed("Only its assignee, stewards and this run's owners can reply to it. Ask one of them.")
            if found is None:
                raise Refused("Only a finding that is assigned takes replies. Reload the page, and choose again.")
        yield [_Replying(tx, run, each, held[each]) for each in listed]

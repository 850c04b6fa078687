"""Working through a finished run: accepting, assigning, remarks and changes of cause. Entries are only added."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from zoneinfo import ZoneInfo

from recon_core.result import Cause, Filter, Result
from recon_core.result.encoding import encode
from recon_core.store.tables import PersonRow, RunRow, now
from recon_core.workflow.access import Visit, active_person, sees, writing
from recon_core.workflow.entries import one_of, typed, web_address
from recon_core.workflow.errors import NotAllowed, NotFound, Refused
from recon_core.workflow.notes import append_note, note_rows
from recon_core.workflow.outcome import finished_run, reviewed_result, sign_off_of, signatures_of
from recon_core.workflow.stored import PURGED
from recon_core.workflow.views.people import User
from recon_core.workflow.views.results import About, NoteAction, SignOff

Ids = str | Sequence[str]  # one id, or several that are dealt with together


def accept_finding(me: User, run_id: str, finding: Ids, reason: str, *, until: date | None = None) -> None:
    """Later runs keep the acceptance while the values are the same, up to and including the day `until`."""
    with _reviewing(me, run_id) as review:
        if until and until < now().astimezone(ZoneInfo(review.run.timezone)).date():
            raise Refused(f"{until} has passed. Choose today or a later day, or no end.")
        review.add(NoteAction.ACCEPTED, About.FINDING, finding, typed(reason, "reason for accepting"), until=until)


def link_ticket(me: User, run_id: str, finding: Ids, url: str) -> None:
    """Where a finding is being worked on. An empty `url` takes the link away."""
    with _reviewing(me, run_id) as review:
        review.add(NoteAction.TICKET, About.FINDING, finding, url.strip() and web_address(url, "ticket's link"))


def assign_finding(me: User, run_id: str, finding: Ids, assignee: str, note: str = "") -> None:
    """`assignee` is the email of someone who can see the reconciliation. The finding's amount stays open."""
    with _reviewing(me, run_id) as review:
        person = assignable(review.visit, review.run, assignee)
        review.add(NoteAction.ASSIGNED, About.FINDING, finding, typed(note, "note", required=False), assignee=person)


def reopen_finding(me: User, run_id: str, finding: Ids, note: str = "") -> None:
    """Take back an acceptance or an assignment."""
    with _reviewing(me, run_id) as review:
        review.add(NoteAction.REOPENED, About.FINDING, finding, typed(note, "note", required=False))


def accept_not_checked(me: User, run_id: str, not_checked: Ids, reason: str) -> None:
    with _reviewing(me, run_id) as review:
        review.add(NoteAction.ACCEPTED, About.NOT_CHECKED, not_checked, typed(reason, "reason for accepting"))


def reopen_not_checked(me: User, run_id: str, not_checked: Ids, note: str = "") -> None:
    with _reviewing(me, run_id) as review:
        review.add(NoteAction.REOPENED, About.NOT_CHECKED, not_checked, typed(note, "note", required=False))


def add_note(me: User, run_id: str, text: str, *, finding: str | None = None) -> None:
    """A remark on the run, or on one finding."""
    with _reviewing(me, run_id) as review:
        review.add(NoteAction.REMARK, About.FINDING if finding else About.RUN, finding, typed(text, "note"))


def change_cause(
    me: User, run_id: str, cause: Cause, reason: str, *, finding: str | None = None, difference: int | None = None
) -> None:
    """Give a whole finding, or one difference, another cause. The computed cause and the verdict stay."""
    cause, reason = one_of(Cause, cause, "cause"), typed(reason, "reason for the change")
    if (finding is None) == (difference is None):
        raise Refused("A cause is changed for either a finding or one difference. Choose one of them.")
    with _reviewing(me, run_id) as review:
        about, subject = (About.DIFFERENCE, str(difference)) if finding is None else (About.FINDING, finding)
        review.add(NoteAction.CAUSE, about, subject, reason, cause=cause)
        changed = reviewed_result(me.home, review.run, note_rows(review.visit.db, review.run))
        review.run.causes = encode(changed.causes)


def assignable(visit: Visit, run: RunRow, email: str) -> PersonRow:
    person = active_person(visit.db, email)
    if not sees(visit.db, person, run.reconciliation_id):
        raise Refused(f"{person.name} cannot see this reconciliation. Add them on its Agreement page first.")
    return person


def review_obstacle(visit: Visit, run: RunRow, sign_off: SignOff) -> str | None:
    if not visit.works_on(run):
        return "Only stewards and this run's owners can review it. Ask an admin to make you a steward."
    if run.purged_at:
        return PURGED
    if sign_off.frozen:
        signers = " and ".join(dict.fromkeys(signature.by.name for signature in sign_off.signatures))
        return f"The review is frozen, because {signers} signed it. It can change once no signature stands."
    return None


@dataclass(frozen=True)
class _Review:
    visit: Visit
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
        db, person = self.visit.db, self.visit.person
        listed = [subjects] if subjects is None or isinstance(subjects, str) else list(dict.fromkeys(subjects))
        if not listed:
            raise Refused("Nothing was chosen. Choose at least one.")
        for subject in listed:
            if not self._holds(about, subject):
                raise NotFound(f"This run has nothing with the id `{subject}`. Reload the page, and choose again.")
            append_note(db, self.run, person, action, about, subject, text, cause=cause, assignee=assignee, until=until)

    def _holds(self, about: About, subject: str | None) -> bool:
        match about:
            case About.RUN:
                return True
            case About.FINDING:
                return any(finding.id == subject for finding in self.result.findings)
            case About.NOT_CHECKED:
                return any(each.id == subject for each in self.result.not_checked)
            case About.DIFFERENCE:
                return bool(subject and subject.isdecimal() and self.result.rows.count(Filter(ids=[int(subject)])))


@contextmanager
def _reviewing(me: User, run_id: str) -> Iterator[_Review]:
    with writing(me) as visit:
        run = finished_run(visit, run_id)
        if reason := review_obstacle(visit, run, sign_off_of(visit.db, run, signatures_of(visit.db, run))):
            raise (Refused if visit.works_on(run) else NotAllowed)(reason)
        yield _Review(visit, run, reviewed_result(me.home, run, ()))

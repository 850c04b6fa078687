"""A finished run with its review, its signatures and its links."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum

from recon_core.agreement import SideName
from recon_core.result import Amount, Both, Cause, Caveat, Finding, Result
from recon_core.workflow.views.admin import Person
from recon_core.workflow.views.agreements import Action, Decision, Owner
from recon_core.workflow.views.runs import FollowUp, RunSummary, SignOffState


class NoteAction(StrEnum):
    REMARK = "remark"
    ACCEPTED = "accepted"
    ASSIGNED = "assigned"
    REOPENED = "reopened"
    CAUSE = "cause"
    TICKET = "ticket"  # its text is the link, or empty to take the link away
    ATTACHED = "attached"  # its text is the name of a file
    DETACHED = "detached"
    LAPSED = "lapsed"  # an earlier run's acceptance that was not carried forward


class About(StrEnum):
    RUN = "run"
    FINDING = "finding"
    DIFFERENCE = "difference"
    NOT_CHECKED = "not_checked"


@dataclass(frozen=True)
class Note:
    action: NoteAction
    about: About
    subject: str | None  # the id of the finding, the difference or the thing not checked
    text: str  # the remark, or the reason
    by: Person
    at: datetime
    cause: Cause | None = None
    assignee: Person | None = None
    until: date | None = None  # the last day of an acceptance, in the agreement's zone
    carried_from: str | None = None  # the run before; `by` and `at` are then those of the first entry
    automatic: bool = False  # the agreement names this assignee, and `by` is only a stand-in for it
    file: str | None = None  # the SHA-256 of an attachment
    findings: tuple[str, ...] = ()  # that the difference is part of, where one is accepted, assigned or reopened

    def expired(self, day: date) -> bool:
        return self.until is not None and self.until < day


def standing_attachments(notes: Iterable[Note]) -> list[Note]:
    last = {(note.subject, note.file): note for note in notes if note.file}
    return [note for note in last.values() if note.action == NoteAction.ATTACHED]


class ReplyAction(StrEnum):
    ANSWERED = "answered"
    CLOSED = "closed"
    REASSIGNED = "reassigned"


@dataclass(frozen=True)
class Reply:
    """An answer to an assigned finding, or its closing or reassignment. It is outside the review, and is not signed."""

    action: ReplyAction
    finding: str  # its id, or for a single difference such as "difference 12"
    text: str
    by: Person
    at: datetime
    assignee: Person | None  # to whom it passed the finding, if to anyone


@dataclass(frozen=True)
class Tally:
    """Some findings added up, with an amount for each totalled column and `total_by` group."""

    findings: int
    differences: int  # distinct rows, though a row that differs in several columns is in a finding for each
    amounts: tuple[Amount, ...]
    # How many of those rows are in the review's other tally too. None where only rows that are no longer kept could
    # tell, and `differences` may then be too high.
    shared: int | None = 0
    in_part: int = 0  # the findings, besides those counted, of which it holds only some differences


@dataclass(frozen=True)
class Singly:
    """How many of a finding's differences were accepted, and assigned, on their own."""

    accepted: int = 0
    assigned: int = 0

    @property
    def total(self) -> int:
        return self.accepted + self.assigned


@dataclass(frozen=True)
class Review:
    notes: tuple[Note, ...]  # every entry, oldest first
    findings: dict[str, Note]  # by id, the acceptance or assignment that stands
    not_checked: dict[str, Note]  # by id, the acceptance that stands
    accepted: Tally
    open: Tally  # assigned, or not yet looked at
    # The ids that have to be dealt with before anyone signs. A reconciled run has none.
    findings_to_settle: tuple[str, ...]
    not_checked_to_accept: tuple[str, ...]
    approved: tuple[str, ...] = ()  # what was not checked because the agreed terms say so, and needs no acceptance
    differences: dict[int, Note] = field(default_factory=dict)  # by number, the acceptance or assignment that stands
    singly: dict[str, Singly] = field(default_factory=dict)  # by finding

    @property
    def attachments(self) -> list[Note]:
        return standing_attachments(self.notes)

    def is_settled(self, finding: Finding) -> bool:
        """Whether it is accepted or assigned, as a whole or in each of its differences."""
        own = self.singly.get(finding.id)
        return finding.id in self.findings or (own is not None and own.total == finding.differences)


@dataclass(frozen=True)
class SignOff:
    state: SignOffState
    with_exceptions: bool
    owners: Both[Owner | None]
    standing: Both[Decision | None]  # each side's latest decision
    decisions: tuple[Decision, ...]  # all of them, oldest first
    one_person: bool  # the same person holds, or signed for, both sides

    @property
    def signatures(self) -> tuple[Decision, ...]:
        return self._standing(Action.SIGNED)

    @property
    def withdrawals(self) -> tuple[Decision, ...]:
        """The withdrawals that no new signature has followed."""
        return self._standing(Action.WITHDRAWN)

    @property
    def declines(self) -> tuple[Decision, ...]:
        """The declines that no signature has followed."""
        return self._standing(Action.DECLINED)

    @property
    def frozen(self) -> bool:
        """Whether the review is locked, which it is while any signature stands."""
        return bool(self.signatures)

    def _standing(self, action: Action) -> tuple[Decision, ...]:
        return tuple(last for last in (self.standing.source, self.standing.target) if last and last.action == action)


@dataclass(frozen=True)
class ChangedEntry:
    key: str | None
    before: str | None
    after: str | None


@dataclass(frozen=True)
class LookupChange:
    """How a lookup table differs from that of the last signed run."""

    name: str
    counts: dict[str, int] | None  # of the entries changed, removed and added. None where they are not kept
    entries: tuple[ChangedEntry, ...]  # the first of them


class MatchAction(StrEnum):
    MATCH = "match"
    KEEP_APART = "keep_apart"
    WITHDRAW = "withdraw"  # takes an earlier decision back


@dataclass(frozen=True)
class MatchDecision:
    """What a steward decided about some rows under `match`."""

    id: str
    action: MatchAction
    rows: Both[int]
    reason: str
    by: Person
    at: datetime
    withdraws: str | None  # the id of the decision that it takes back
    lapsed: str | None  # why the run did not apply it
    match: int | None  # the number of the match that it made in the run
    lines: Both[tuple[int, ...]]  # of its rows, while it waits on the run on which it was made


@dataclass(frozen=True)
class Outcome:
    """What both the Result page and a share link show of a finished run."""

    summary: RunSummary
    result: Result  # with the review's changes of cause
    digest: str  # pass it back as `seen`
    review: Review
    sign_off: SignOff
    approvals: tuple[Decision, ...]  # that stand on its version
    warnings: tuple[Caveat, ...]  # for whoever signs
    later_runs: tuple[RunSummary, ...]  # finished runs of the same window, newest first
    # The newest of those that takes its place. A trial never has, nor a run under replaced or lower terms.
    answered_by: RunSummary | None = field(default=None, kw_only=True)
    by_hand: tuple[MatchDecision, ...] = field(default=(), kw_only=True)  # that are part of the run, oldest first

    @property
    def id(self) -> str:
        return self.summary.id


@dataclass(frozen=True)
class Share:
    id: str
    token: str
    url: str
    local: bool  # the server has no public address, so the link works on this machine only
    with_rows: bool
    shared_by: Person
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None
    live: bool  # neither expired nor revoked

    @property
    def path(self) -> str:
        return f"/share/{self.token}"


@dataclass(frozen=True)
class Run(Outcome):
    """A finished run as one person sees it. Each `cannot_` is None, or a sentence that says why not."""

    follow_up: FollowUp
    tickets: dict[str, str]  # the link of each finding that has one
    my_sides: tuple[SideName, ...]
    cannot_review: str | None
    cannot_sign: str | None
    cannot_decline: str | None
    cannot_withdraw: str | None
    may_share: bool
    shares: tuple[Share, ...]  # newest first; only for those who may share
    open_declines: tuple[Decision, ...] = ()  # those since which nobody else has changed the review
    replies: tuple[Reply, ...] = ()  # oldest first
    # By id, the assigned findings to which this person may reply, each with who holds it: None once it is closed.
    may_reply: dict[str, Person | None] = field(default_factory=dict)
    waiting_decisions: tuple[MatchDecision, ...] = ()  # made on this run, for the next one to apply
    cannot_match: str | None = None
    cannot_repeat: str | None = None


@dataclass(frozen=True)
class SharedRun(Outcome):
    """A run with its review as it was when it was shared, and the signatures on that digest as they are now.

    Without `with_rows`, all that is drawn from rows is already taken out: findings carry their title as their
    text, notes and comments are blank, groups are numbered, and the result has no partitions, days or differences.
    """

    with_rows: bool
    shared_by: Person
    shared_at: datetime
    expires_at: datetime | None
    review_changed: bool  # since it was shared, so the run's digest is now another
    signed_since: tuple[Decision, ...] = ()  # the signatures that stand on the changed review, with no comments
    replies: tuple[Reply, ...] = ()  # only in an evidence pack

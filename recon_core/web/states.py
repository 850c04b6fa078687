"""Text and badges for the state of a version, a run, its review and its sign-off."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from zoneinfo import ZoneInfo

from recon_core.agreement import SIDES, Agreement
from recon_core.report import wording
from recon_core.report.marks import BAD, GOOD, NEUTRAL, UNSURE, VERDICTS, Mark
from recon_core.report.matching import decision_words
from recon_core.report.tables import TextTable
from recon_core.report.terms import lets_pass, run_terms
from recon_core.result import Both, Finding, Result, RunWindow
from recon_core.text import counted
from recon_core.workflow import (
    NOT_ARRIVED,
    SAME_FILE,
    About,
    Action,
    Decision,
    MatchDecision,
    Note,
    NoteAction,
    Origin,
    Outcome,
    Reply,
    ReplyAction,
    Review,
    Run,
    RunState,
    RunSummary,
    SharedRun,
    SignOff,
    SignOffState,
    Singly,
    Tally,
    VersionState,
)

SIDE_HEADINGS = {"source": "Source: where the data starts", "target": "Target: where it should arrive"}
NOTICE = Mark("Note", "!", UNSURE)
DONE = Mark("Done", "✓", GOOD)
FAILED = Mark("Failed", "✕", BAD)
OVERDUE = Mark("Overdue", "!", BAD)
PAUSED = Mark("Paused", "–", NEUTRAL)
VERSIONS = {
    VersionState.TRIAL: Mark("Trial", "○", NEUTRAL),
    VersionState.AWAITING: Mark("Awaiting approval", "◐", UNSURE),
    VersionState.REJECTED: Mark("Rejected", "✕", BAD),
    VersionState.AGREED: Mark("Agreed", "✓", GOOD),
    VersionState.SUPERSEDED: Mark("Superseded", "–", NEUTRAL),
}
UNFINISHED = {
    RunState.QUEUED: Mark("Waiting", "…", NEUTRAL),
    RunState.RUNNING: Mark("Running", "…", NEUTRAL),
    RunState.FAILED: FAILED,
    RunState.CANCELLED: Mark("Cancelled", "–", NEUTRAL),
}
AWAITING_FILE = Mark("Waiting for its file", "…", NEUTRAL)
WITHOUT_FILE = {NOT_ARRIVED: Mark("Not arrived", "!", BAD), SAME_FILE: Mark("Same file as last time", "!", BAD)}
_SIGN_OFFS = {
    SignOffState.UNSIGNED: ("○", NEUTRAL),
    SignOffState.PARTLY: ("◐", UNSURE),
    SignOffState.SIGNED: ("✓", GOOD),
    SignOffState.DECLINED: ("✕", BAD),
}


def run_mark(run: RunSummary) -> Mark:
    if run.verdict:
        return VERDICTS[run.verdict]
    return AWAITING_FILE if run.waiting_until else WITHOUT_FILE.get(run.error_code or "", UNFINISHED[run.state])


def sign_off_marks(run: RunSummary) -> list[Mark]:
    if run.verdict is None:
        return []
    alone = [Mark("One person for both sides", "!", UNSURE)] if run.one_person else []
    return [Mark(run.sign_off_text, *_SIGN_OFFS[run.sign_off]), *alone]


def passing(agreement: Agreement) -> list[str]:
    """Sentences on what the terms let pass."""
    return lets_pass(agreement) or ["Nothing. Every row and every column must agree exactly."]


def period(run: RunSummary) -> str:
    bounded = run.window_start or run.window_end
    if not bounded and run.day != run.created_at.astimezone(ZoneInfo(run.timezone)).date():
        return f"{wording.period(None)}, as of {run.day}"
    return wording.period(RunWindow("", run.window_start, run.window_end, run.timezone) if bounded else None)


def run_line(run: RunSummary, zone: str) -> str:
    """The line under a run's title: its period, parameters and version, and who ran it when."""
    nobody = "by its schedule" if run.origin else "from the command line"
    by = f"by {run.prepared_by.name}" if run.prepared_by else nobody
    if run.origin == Origin.BACKFILL:
        by += ", as a past period"
    facts = (
        period(run),
        run.parameters_text,
        f"Version {run.version}",
        f"Run {wording.moment(run.created_at, zone)} {by}",
    )
    return " · ".join(filter(None, facts))


def run_name(run: RunSummary, zone: str) -> str:
    """A label that tells a run from the others of its reconciliation."""
    facts = [wording.moment(run.created_at, zone), period(run), counted(run.differences, "difference")]
    if run.trial:
        facts.append("trial")
    return " · ".join([*facts, f"run {run.id[:6]}"])


def overdue(since: datetime, zone: str) -> str:
    return (
        f"The run due at {wording.moment(since, zone)} has not started. "
        "Ask an admin to check that `recon serve` or `recon worker` is running."
    )


def cautions(run: Outcome, zone: str) -> list[tuple[str, Mark]]:
    """What a reader has to know before relying on the verdict."""
    found = []
    if run.summary.trial:
        found.append(f"This is a trial: the owners have not agreed version {run.summary.version} of the terms.")
    elif run.summary.replaced:
        found.append(
            f"This run used version {run.summary.version} of the terms, which a later one had already replaced. "
            "It does not say how the reconciliation stands."
        )
    if isinstance(run, Run) and not run.answered_by:
        found += _declines(run)
    # One who holds both sides withdraws for both at once.
    for name, at in dict.fromkeys((each.by.name, wording.moment(each.at, zone)) for each in run.sign_off.withdrawals):
        found.append(f"The sign-off no longer stands: {name} withdrew a signature on {at}.")
    if isinstance(run, SharedRun) and run.review_changed:
        found.append(
            f"The review has changed since this page was shared.{_signed_since(run, zone)} "
            "Ask for a new link to see it as it is now."
        )
    if run.later_runs:
        found.append(_later_run(run, zone))
    return [(sentence, NOTICE) for sentence in found]


def link_facts(with_rows: bool, expires_at: datetime | None, by: str, at: datetime, zone: str) -> str:
    """The line that describes a live link."""
    rows = "With details from rows" if with_rows else "Nothing from rows"
    lasts = f"Expires {wording.moment(expires_at, zone)}" if expires_at else "Does not expire"
    return f"{rows} · {lasts} · Made by {by}, {wording.moment(at, zone)}"


def stands(run: SharedRun) -> bool:
    """Whether the sign-off that a link shows can be relied on today."""
    return run.sign_off.state == SignOffState.SIGNED and not (run.answered_by or run.summary.replaced)


def _declines(run: Run) -> list[str]:
    sentences = []
    for each in run.sign_off.declines:
        if each not in run.open_declines:
            onward = f"The review has changed since, so it waits for {each.by.name} again."
        elif run.sign_off.frozen:
            onward = "Run it again, or change its review once the other signature is withdrawn."
        else:
            onward = "It goes back to them once someone else changes its review, unless it is run again."
        reason = f": “{each.comment}”" if each.comment else "."
        sentences.append(f"{each.by.name} declined to sign{reason} {onward}")
    return list(dict.fromkeys(sentences))


def _signed_since(run: SharedRun, zone: str) -> str:
    signers = dict.fromkeys(f"{each.by.name} ({wording.moment(each.at, zone)})" for each in run.signed_since)
    if not signers:
        return ""
    state = "signed off" if len(run.signed_since) == len(SIDES) else "signed for one side"
    return f" The changed review was {state} by {wording.listed(signers)}."


def _later_run(run: Outcome, zone: str) -> str:
    later = run.answered_by or run.later_runs[0]
    sentence = (
        f"A later {'trial' if later.trial else 'run'} of the same window, on {wording.moment(later.created_at, zone)} "
        f"under version {later.version}, has the verdict “{later.verdict}”."
    )
    if len(run.later_runs) > 1:
        sentence += f" It is one of {len(run.later_runs):,} later runs."
    if not run.answered_by:
        why = "are not agreed" if later.trial else "were replaced"
        sentence += f" Its terms {why}, so it does not take the place of this run."
    return sentence


def decision_mark(last: Decision | None, sign_off: SignOff) -> Mark:
    """The badge for a side's last decision."""
    if last is None:
        return Mark("Not signed", *_SIGN_OFFS[SignOffState.UNSIGNED])
    if last.action == Action.SIGNED:
        return Mark("Signed with exceptions" if sign_off.with_exceptions else "Signed", "✓", GOOD)
    return Mark("Declined" if last.action == Action.DECLINED else "Signature withdrawn", "✕", BAD)


def sign_off_facts(run: Outcome, zone: str) -> list[tuple[str, str]]:
    """Topics and sentences to show beside the signatures."""
    facts = []
    if run.result.findings:
        facts += [("Accepted", _tally(run.review.accepted)), ("Still open", _tally(run.review.open))]
    if (shared := run.review.accepted.shared) != 0:
        how_many = "Some differences may be" if shared is None else counted(shared, "difference is", "differences are")
        why = "a row that differs in several columns is in a finding for each"
        facts.append(("In both", f"{how_many} partly accepted and partly open, because {why}."))
    if run.result.not_checked:
        agreed, accepted = run.review.approved, run.review.not_checked.keys() - set(run.review.approved)
        parts = [f"{len(agreed):,} agreed in the terms"] if agreed else []
        parts += [f"{len(accepted):,} accepted"] if len(agreed) < len(run.result.not_checked) else []
        facts.append(("Not checked", ", ".join([counted(len(run.result.not_checked), "thing"), *parts])))
    approvals = [f"{e.by.name} ({wording.moment(e.at, zone)})" for e in run.approvals if e.action == Action.APPROVED]
    if approvals and not run.summary.trial:
        facts.append(("Terms approved by", wording.listed(dict.fromkeys(approvals))))
    return facts


def terms_with_successors(run: Outcome) -> list[tuple[str, str]]:
    """The run's terms as topics and sentences. The owners that they name are followed by any successors."""
    scope = run.result.scope
    terms = run_terms(scope)
    after_owners = max(at for at, (topic, _) in enumerate(terms) if topic == "Owners") + 1
    successors = [
        ("Owners", f"{owner.name} holds {scope.label(side)} today, in place of {owner.succeeds}.")
        for side in SIDES
        if (owner := run.sign_off.owners[side]) and owner.succeeds
    ]
    return [*terms[:after_owners], *successors, *terms[after_owners:]]


def note_action(note: Note) -> str:
    return {
        NoteAction.REMARK: "Note",
        NoteAction.ACCEPTED: f"Accepted until {note.until}" if note.until else "Accepted",
        NoteAction.LAPSED: "Acceptance lapsed",
        NoteAction.TICKET: "Ticket linked" if note.text else "Ticket link removed",
        NoteAction.ASSIGNED: f"Assigned to {note.assignee.name if note.assignee else ''}",
        NoteAction.ATTACHED: "File attached",
        NoteAction.DETACHED: "File taken off",
        NoteAction.REOPENED: "Reopened",
        NoteAction.CAUSE: f"Cause changed to {note.cause}",
    }[note.action]


def note_source(note: Note, zone: str) -> str:
    """Who made a note, and when."""
    by = "by the agreement" if note.automatic else f"by {note.by.name}"
    source = f"{by}, {wording.moment(note.at, zone)}"
    if note.action == NoteAction.LAPSED:
        return f"(given {source})"
    return f"{source}, carried forward" if note.carried_from else source


def reply_action(reply: Reply) -> str:
    to = reply.assignee.name if reply.assignee else None
    return {
        ReplyAction.ANSWERED: "Answered",
        ReplyAction.CLOSED: "Closed",
        ReplyAction.REASSIGNED: f"Reassigned to {to}",
    }[reply.action]


def reply_source(reply: Reply, zone: str) -> str:
    """Who made a reply and when, and whom an answer went back to."""
    source = f"by {reply.by.name}, {wording.moment(reply.at, zone)}"
    if reply.action == ReplyAction.ANSWERED and reply.assignee:
        return f"{source}, and handed back to {reply.assignee.name}"
    return source


def with_subjects(notes: Sequence[Note], result: Result) -> list[tuple[Note, str]]:
    """Notes with what each is about. Those that one step made on several differences are shown as one."""

    def step(note: Note) -> Note:
        return replace(note, subject=None, findings=()) if note.about == About.DIFFERENCE else note

    found = []
    for _, group in groupby(notes, step):
        own = list(group)
        several = f"Differences number {wording.listed(each.subject or '' for each in own)}"
        found.append((own[0], several if own[1:] else subject_of(own[0], result)))
    return found


def subject_of(note: Note, result: Result) -> str:
    """What a note is about, where that is neither the whole run nor a finding."""
    if note.about == About.DIFFERENCE:
        return f"Difference number {note.subject}"
    return next((each.text for each in result.not_checked if each.id == note.subject), "")


def singly_text(review: Review, finding: Finding) -> str:
    """How many of a finding's differences were accepted or assigned on their own. Empty if none was."""
    own = review.singly.get(finding.id, Singly())
    parts = [f"{count:,} {state}" for count, state in ((own.accepted, "accepted"), (own.assigned, "assigned")) if count]
    return f"Of {counted(finding.differences, 'row')}, {' and '.join(parts)}" if parts else ""


def _tally(tally: Tally) -> str:
    if not (tally.findings or tally.in_part):
        return "Nothing"
    amounts = wording.amounts_text(tally.amounts)
    at_most = "at most " if tally.shared is None else ""
    counts = f"{counted(tally.findings, 'finding')} with {at_most}{counted(tally.differences, 'difference')}"
    if tally.in_part:
        whole = f"{counted(tally.findings, 'whole finding')} and " if tally.findings else ""
        within = f"in {whole}part of {counted(tally.in_part, 'finding')}"
        counts = f"{at_most}{counted(tally.differences, 'difference')}, {within}"
    return f"{counts}: {amounts}" if amounts else counts


def decisions_table(decisions: Sequence[MatchDecision], result: Result, zone: str) -> TextTable:
    """The decisions by hand, with those that were made in one step on one line."""
    rows = []
    for (at, by, action, reason, lapsed), group in groupby(
        decisions, lambda each: (each.at, each.by.name, each.action, each.reason, each.lapsed)
    ):
        own = list(group)
        words = decision_words(action, Both(*(sum(each.rows[side] for each in own) for side in SIDES)), result)
        words += f", in {len(own):,} decisions" if own[1:] else ""
        rows.append(
            [f"{words}. Not applied, since {lapsed}" if lapsed else words, reason, by, wording.moment(at, zone)]
        )
    if not any(each.reason for each in decisions):
        return TextTable(["What", "Who", "When"], [[what, *rest] for what, _, *rest in rows], labels=3)
    return TextTable(["What", "Why", "Who", "When"], rows, labels=4)

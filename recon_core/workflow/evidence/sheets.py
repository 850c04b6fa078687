"""What the evidence workbook says beside the differences."""

from collections.abc import Iterable
from datetime import datetime

from recon_core.agreement import SIDES
from recon_core.report import tables, wording
from recon_core.report.checks import checks
from recon_core.report.coverage import run_terms
from recon_core.report.marks import BASES, CAUSES, VERDICTS
from recon_core.report.tables import Table
from recon_core.report.terms import lets_pass
from recon_core.report.workbook import Sheets
from recon_core.workflow.views.results import About, Note, NoteAction, Outcome, SharedRun


def sheets(run: SharedRun, cut_at: int | None) -> tuple[Sheets, Sheets]:
    """Those that come before the differences, and those after. `cut_at` is how many differences fit, if not all."""
    result = run.result
    figures = [tables.totals_table(result), *(each.table() for each in tables.bridges(result) if each.steps)]
    terms = [*run_terms(result.scope), *(("Lets pass", text) for text in lets_pass(result.scope.agreement))]
    before = {
        "Summary": [_pairs(_summary(run, cut_at))],
        "Totals": figures,
        "Terms": [_pairs(terms)],
        "Inputs": [tables.inputs_table(result.scope)],
        "Findings": [_findings(run)],
    }
    after = {"Review": [_review(run)], "Signers": [_signers(run)]}
    return before, (after | {"Replies (not signed)": [_replies(run)]} if run.replies else after)


def _pairs(pairs: Iterable[tuple[str, str]]) -> Table:
    return Table(["", ""], list(pairs), labels=2)


def _summary(run: Outcome, cut_at: int | None) -> list[tuple[str, str]]:
    result = run.result
    cut = f"This workbook holds the first {cut_at or 0:,} differences. differences.csv holds all of them."
    return [
        ("Reconciliation", run.summary.name),
        (VERDICTS[result.verdict].name, wording.headline(result)),
        ("Sign-off", run.summary.sign_off_text + ", by one person for both sides" * run.sign_off.one_person),
        ("Scope", wording.coverage(result.scope)),
        ("Period", wording.period(result.scope.window)),
        *(("Not checked", each.text) for each in result.not_checked),
        *((each.question, f"{each.mark.name}. {each.answer}") for each in checks(result)),
        *(("Warning", each.text) for each in run.warnings),
        *(("Schema", each.text) for each in result.schema),
        *(("Caveat", each.text) for each in result.caveats),
        *[("Differences", cut)] * bool(cut_at),
        ("Run", f"{run.id}, under version {run.summary.version}, on {_when(run, run.summary.created_at)}"),
        ("Signed digest", run.digest),
    ]


def _findings(run: Outcome) -> Table:
    rows = []
    for each in run.result.findings:
        settled = run.review.findings.get(each.id)
        basis = f"Set by a steward; computed as {each.computed_cause}" if each.computed_cause else BASES[each.basis]
        outcome = [_action(settled), settled.text] if settled else ["Open", ""]
        about = [each.id, CAUSES[each.cause].name, basis, each.text, wording.amounts_text(each.amounts)]
        rows.append([*about, *outcome, str(each.differences)])
    return Table(["Finding", "Cause", "Basis", "What was found", "Amounts", "Review", "Reason", "Differences"], rows, 7)


def _review(run: Outcome) -> Table:
    unchecked = {each.id: each.text for each in run.result.not_checked}

    def subject(note: Note) -> str:
        if note.about == About.NOT_CHECKED:
            return unchecked.get(note.subject or "", "")
        return "The run" if note.about == About.RUN else f"{note.about.capitalize()} {note.subject}"

    rows = [[_when(run, e.at), e.by.name, e.by.email, _action(e), subject(e), e.text] for e in run.review.notes]
    return Table(["When", "Who", "Email", "What", "About", "Text"], rows, labels=6)


def _replies(run: SharedRun) -> Table:
    rows = [
        [
            *(_when(run, each.at), each.by.name, each.by.email, each.action.capitalize(), each.finding),
            *(each.assignee.email if each.assignee else "", each.text),
        ]
        for each in run.replies
    ]
    return Table(["When", "Who", "Email", "What", "Finding", "Passed to", "Text"], rows, labels=7)


def _signers(run: Outcome) -> Table:
    standing = [*run.approvals, *(run.sign_off.standing[side] for side in SIDES)]
    rows = [
        [
            run.result.scope.label(each.side),
            f"Approved version {run.summary.version}" if each in run.approvals else each.action.capitalize(),
            each.by.name,
            each.by.email,
            _when(run, each.at),
            "Yes" if each in standing else "No",
            each.comment,
            each.digest,
        ]
        for each in (*run.approvals, *run.sign_off.decisions)
    ]
    return Table(["For", "What", "Who", "Email", "When", "Stands", "Comment", "On the digest"], rows, labels=8)


def _action(note: Note) -> str:
    detail = {NoteAction.ASSIGNED: note.assignee.email if note.assignee else None, NoteAction.CAUSE: note.cause}
    return ": ".join(filter(None, (note.action.capitalize(), detail.get(note.action))))


def _when(run: Outcome, at: datetime) -> str:
    return wording.moment(at, run.summary.timezone)

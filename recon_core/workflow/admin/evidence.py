"""The evidence pack of a signed run, signed with the installation's key, and the sheets of its workbook."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import select

from recon_core.agreement import SIDES
from recon_core.report import pack, tables, wording
from recon_core.report.checks import checks
from recon_core.report.export import write_differences
from recon_core.report.marks import VERDICTS, basis_text, mark_of
from recon_core.report.matching import decision_words, matching_tables
from recon_core.report.statements import sql_text
from recon_core.report.tables import TablesBySheet, TextTable
from recon_core.report.terms import lets_pass, run_terms
from recon_core.result.encoding import encode
from recon_core.store import Home, StoreError
from recon_core.store.anchor import End
from recon_core.store.files import SUMMARY, disk_errors
from recon_core.store.tables import ApprovalRow, RunRow, SignatureRow, UploadRow, now
from recon_core.workflow import verifying
from recon_core.workflow.base import match_decisions
from recon_core.workflow.base.access import UserTransaction, read_as, write_as
from recon_core.workflow.base.errors import NotAllowed, Refused, Stale
from recon_core.workflow.base.notes import note_rows, replies_of, reply_rows
from recon_core.workflow.base.stored_runs import evidence_of, statement
from recon_core.workflow.review.attachments import checked_file
from recon_core.workflow.review.outcome import finished_run
from recon_core.workflow.review.sharing import as_shared
from recon_core.workflow.versions.saving import agreement_of
from recon_core.workflow.versions.sides import ever_sensitive
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.results import About, Note, NoteAction, Outcome, SharedRun
from recon_core.workflow.views.runs import RunSummary, SignOffState

# A workbook takes minutes for a million rows. Beyond this many, the pack also holds all of them as CSV.
WORKBOOK_DIFFERENCES = 50_000
Report = Callable[[SharedRun], str]  # draws the run as a page of HTML that needs nothing beside itself


@dataclass(frozen=True)
class _PackContents:
    run: SharedRun
    purged: bool
    stored: Sequence[Path]
    records: dict[str, Any]
    end: End


def write_evidence_pack(me: User, run_id: str, path: Path, report: Report, *, with_inputs: bool = False) -> RunSummary:
    """Verify a signed-off run and write its evidence pack to `path`. Anyone who can see the run may do this.

    `with_inputs` adds the uploaded files. They hold what the terms left out, so only stewards may have them.
    """
    anchored = me.home.anchor.read()
    with read_as(me) as tx:
        run = finished_run(tx, run_id)
        # The key must not vouch for something that was altered before it got here.
        verifying.check_run(me.home, tx.db, run, anchored)
        if run.sign_off != SignOffState.SIGNED:
            raise Refused("This run is not signed off, so it has no evidence pack yet. Both owners must sign it first.")
        found = _gather(tx, run)
        named, inputs = _attachments(tx.home, found), _inputs(tx, run) if with_inputs else {}
    with disk_errors("The evidence could not be written"), me.home.files.temporary_folder() as folder:
        files = [*_write_readable_files(found, Path(folder), report), *found.stored]
        for name, stored in (*named.items(), *filter(None, inputs.values())):
            files.append(Path(folder) / name)
            files[-1].symlink_to(stored)
        facts = _facts(me, found) | (
            {"inputs": {key: own and own[0] for key, own in inputs.items()}} if with_inputs else {}
        )
        manifest = pack.write_pack(path, files, facts, signing_key(me.home))
    with write_as(me) as tx:
        run = tx.run(run_id)
        if run.sign_off != SignOffState.SIGNED or bool(run.purged_at) != found.purged:
            raise Stale("The run changed while its evidence was being put together. Reload its page.")
        tx.record("evidence.downloaded", run_id, digest=found.run.digest, manifest=manifest)
    return found.run.summary


def key_fingerprint_of(home: Home) -> str:
    """The fingerprint of the installation's public key. It is no secret. An auditor needs it from a trusted source."""
    return pack.fingerprint(signing_key(home).public_key())


def sheets(run: SharedRun, cut_at: int | None) -> tuple[TablesBySheet, TablesBySheet]:
    """The workbook's sheets before the differences, and after. `cut_at` is how many differences fit, if not all do."""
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
    if overlap := wording.overlap(result):
        before["Findings"].append(_pairs([("Note", overlap)]))
    if result.matching:
        before["Matching"] = [table for own in matching_tables(result).values() for table in own]
    if run.by_hand:
        before["By hand"] = [_by_hand(run)]
    after = {"Review": [_review(run)], "Signers": [_signers(run)]}
    return before, (after | {"Replies (not signed)": [_replies(run)]} if run.replies else after)


def signing_key(home: Home) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(home.key("evidence signing")))


def _gather(tx: UserTransaction, run: RunRow) -> _PackContents:
    db, notes = tx.db, note_rows(tx.db, run)
    approvals = select(ApprovalRow.record).filter_by(version_id=run.version_id).order_by(ApprovalRow.id)
    signatures = select(SignatureRow.record).filter_by(run_id=run.id).order_by(SignatureRow.id)
    records = {
        "statement": statement(run, notes),
        "run": run.record,
        "version": run.version.record,
        "review": [note.record for note in notes],
        "approvals": db.scalars(approvals).all(),
        "signatures": db.scalars(signatures).all(),
        "replies": [reply.record for reply in reply_rows(db, run)],
    }
    if decided := match_decisions.applied(db, run):
        records["decisions"] = [each.record for each in decided]
    stored = [tx.home.files.runs / run.id / name for name in ([SUMMARY] if run.purged_at else evidence_of(run))]
    shown = replace(as_shared(tx, run, with_rows=True), replies=replies_of(db, run))
    return _PackContents(shown, bool(run.purged_at), stored, records, End.of(db))


def _attachments(home: Home, found: _PackContents) -> dict[str, Path]:
    notes = () if found.purged else found.run.review.attachments
    return {
        pack.entry_name(f"attachment-{at}", each.text): checked_file(home, each) for at, each in enumerate(notes, 1)
    }


def _inputs(tx: UserTransaction, run: RunRow) -> dict[str, tuple[str, Path] | None]:
    """For each input that is a file, its name in the pack and its stored file. None if that is not kept."""
    tx.require_steward("download the input files")
    if ever_sensitive(tx.db, run.reconciliation_id) and not tx.in_charge_of(run.version.reconciliation):
        raise NotAllowed(
            f"The files of {run.version.reconciliation.name} have sensitive columns, so only its author, its owners "
            "and admins can download them. Leave the input files out."
        )
    files = (name for name, terms in agreement_of(run.version).inputs.items() if terms.file)
    found: dict[str, tuple[str, Path] | None] = dict.fromkeys(files)
    for name, upload in ((name, tx.db.get_one(UploadRow, each)) for name, each in run.upload_ids.items()):
        if not (upload.removed_at or run.purged_at):
            stored = tx.home.files.uploads / upload.sha256
            if fault := tx.home.files.fault_of(stored, upload.sha256):
                raise StoreError(f"The stored copy of {upload.name} {fault}. Restore the home from a backup.")
            found[name] = (
                pack.entry_name(f"input-{name}", f"{upload.name}.zip" if "*" in upload.name else upload.name),
                stored,
            )
    return found


def _write_readable_files(found: _PackContents, folder: Path, report: Report) -> list[Path]:
    from recon_core.report.workbook import write_evidence_book  # slow to import, and most processes never need it

    result = found.run.result
    texts = {
        "report.html": report(found.run),
        "agreement.yaml": result.scope.agreement.to_yaml(),
        "statements.sql": sql_text(result, purged=found.purged),
        pack.RECORDS: json.dumps(found.records, indent=2),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    cut = result.has_rows and result.counts.differences > WORKBOOK_DIFFERENCES
    if cut:
        write_differences(result, folder / "differences.csv")
    shown = sheets(found.run, WORKBOOK_DIFFERENCES if cut else None)
    write_evidence_book(result, folder / "workbook.xlsx", *shown, most=WORKBOOK_DIFFERENCES)
    spreadsheets = ["workbook.xlsx", "differences.csv"] if cut else ["workbook.xlsx"]
    return [folder / name for name in (*spreadsheets, *texts)]


def _facts(me: User, found: _PackContents) -> dict[str, Any]:
    run = found.run
    facts = {
        "reconciliation": run.summary.name,
        "run": run.id,
        "version": run.summary.version,
        "period": wording.period(run.result.scope.window),
        "verdict": run.result.verdict,
        "sign_off": run.summary.sign_off_text,
        "signatures": [
            {"side": run.result.scope.label(each.side), "name": each.by.name, "email": each.by.email, "at": each.at}
            for each in run.sign_off.signatures
        ],
        "digest": run.digest,
        "purged": found.purged,
        "made_at": now(),
        "made_by": me.email,
        "trail_end": str(found.end),
    }
    return dict(encode(facts))


def _pairs(pairs: Iterable[tuple[str, str]]) -> TextTable:
    return TextTable(["", ""], list(pairs), labels=2)


def _summary(run: Outcome, cut_at: int | None) -> list[tuple[str, str]]:
    result = run.result
    signers = ", by one person for both sides" if run.sign_off.one_person else ""
    truncation = []
    if cut_at:
        text = f"This workbook holds the first {cut_at:,} differences. differences.csv holds all of them."
        truncation.append(("Differences", text))
    return [
        ("Reconciliation", run.summary.name),
        (VERDICTS[result.verdict].name, wording.headline(result)),
        ("Sign-off", run.summary.sign_off_text + signers),
        ("Scope", wording.coverage(result.scope)),
        ("Period", wording.period(result.scope.window)),
        *(("Not checked", each.in_full) for each in result.not_checked),
        *((each.question, f"{each.mark.name}. {each.answer}") for each in checks(result)),
        *(("Warning", each.text) for each in run.warnings),
        *(("Schema", each.text) for each in result.schema),
        *(("Caveat", each.text) for each in result.caveats),
        *truncation,
        ("Run", f"{run.id}, under version {run.summary.version}, on {_when(run, run.summary.created_at)}"),
        ("Signed digest", run.digest),
    ]


def _findings(run: Outcome) -> TextTable:
    rows = []
    for each in run.result.findings:
        settled = run.review.findings.get(each.id)
        basis = basis_text(each)
        outcome = [_action(settled), settled.text] if settled else ["Open", ""]
        if own := run.review.singly.get(each.id):
            singly = f"{own.accepted} accepted and {own.assigned} assigned row by row"
            outcome[0] = singly if own.total == each.differences else f"{outcome[0]}, but for {singly}"
        about = [
            each.id,
            mark_of(each.cause, each.unexplained).name,
            basis,
            each.text,
            wording.amounts_text(each.amounts),
        ]
        rows.append([*about, *outcome, str(each.differences)])
    return TextTable(
        ["Finding", "Cause", "Basis", "What was found", "Amounts", "Review", "Reason", "Differences"], rows, 7
    )


def _review(run: Outcome) -> TextTable:
    unchecked = {each.id: each.text for each in run.result.not_checked}

    def subject(note: Note) -> str:
        if note.about == About.NOT_CHECKED:
            return unchecked.get(note.subject or "", "")
        return "The run" if note.about == About.RUN else f"{note.about.capitalize()} {note.subject}"

    rows = [[_when(run, e.at), e.by.name, e.by.email, _action(e), subject(e), e.text] for e in run.review.notes]
    return TextTable(["When", "Who", "Email", "What", "About", "Text"], rows, labels=6)


def _by_hand(run: Outcome) -> TextTable:
    rows = [
        [
            *(_when(run, each.at), each.by.name, each.by.email, decision_words(each.action, each.rows, run.result)),
            *(each.reason, each.lapsed or "", str(each.match or "")),
        ]
        for each in run.by_hand
    ]
    return TextTable(["When", "Who", "Email", "What", "Reason", "Not applied because", "Match"], rows, labels=6)


def _replies(run: SharedRun) -> TextTable:
    rows = [
        [
            *(_when(run, each.at), each.by.name, each.by.email, each.action.capitalize(), each.finding),
            *(each.assignee.email if each.assignee else "", each.text),
        ]
        for each in run.replies
    ]
    return TextTable(["When", "Who", "Email", "What", "Finding", "Passed to", "Text"], rows, labels=7)


def _signers(run: Outcome) -> TextTable:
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
    return TextTable(["For", "What", "Who", "Email", "When", "Stands", "Comment", "On the digest"], rows, labels=8)


def _action(note: Note) -> str:
    detail = {NoteAction.ASSIGNED: note.assignee.email if note.assignee else None, NoteAction.CAUSE: note.cause}
    return ": ".join(filter(None, (note.action.capitalize(), detail.get(note.action))))


def _when(run: Outcome, at: datetime) -> str:
    return wording.moment(at, run.summary.timezone)

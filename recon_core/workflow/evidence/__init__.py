"""The evidence of a signed run as one file, signed with the installation's key."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import select

from recon_core.report import pack, wording
from recon_core.report.export import write_differences
from recon_core.report.statements import sql_text
from recon_core.report.workbook import write_evidence_book
from recon_core.result.encoding import encode
from recon_core.store import Home
from recon_core.store.anchor import End
from recon_core.store.files import SUMMARY, disk_errors
from recon_core.store.tables import ApprovalRow, RunRow, SignatureRow, now
from recon_core.workflow import verifying
from recon_core.workflow.access import Visit, reading, writing
from recon_core.workflow.assignments import replies_of, reply_rows
from recon_core.workflow.errors import Refused, Stale
from recon_core.workflow.evidence.sheets import sheets
from recon_core.workflow.notes import note_rows
from recon_core.workflow.outcome import finished_run
from recon_core.workflow.sharing import as_shared
from recon_core.workflow.stored import evidence_of, statement
from recon_core.workflow.views.people import User
from recon_core.workflow.views.results import SharedRun
from recon_core.workflow.views.runs import RunSummary, SignOffState

# A workbook takes minutes for a million rows. Beyond this many, the pack also holds all of them as CSV.
WORKBOOK_DIFFERENCES = 50_000
Report = Callable[[SharedRun], str]  # draws the run as a page of HTML that needs nothing beside itself


@dataclass(frozen=True)
class _Gathered:
    run: SharedRun
    purged: bool
    stored: Sequence[Path]
    records: dict[str, Any]
    end: End


def fingerprint(home: Home) -> str:
    """Of the installation's public key. It is no secret, and an auditor needs it from a source that they trust."""
    return pack.fingerprint(_key(home).public_key())


def write_pack(me: User, run_id: str, path: Path, report: Report) -> RunSummary:
    """For anyone who can see the run, once it is signed off. The stored run is checked first."""
    anchored = me.home.anchor.read()
    with reading(me) as visit:
        run = finished_run(visit, run_id)
        # The key must not vouch for something that was altered before it got here.
        verifying.check_run(me.home, visit.db, run, anchored)
        if run.sign_off != SignOffState.SIGNED:
            raise Refused("This run is not signed off, so it has no evidence pack yet. Both owners must sign it first.")
        found = _gather(visit, run)
    with disk_errors("The evidence could not be written"), me.home.files.temporary_folder() as folder:
        files = [*_readable(found, Path(folder), report), *found.stored]
        manifest = pack.write_pack(path, files, _facts(me, found), _key(me.home))
    with writing(me) as visit:
        run = visit.run(run_id)
        if run.sign_off != SignOffState.SIGNED or bool(run.purged_at) != found.purged:
            raise Stale("The run changed while its evidence was being put together. Reload its page.")
        visit.record("evidence.downloaded", run_id, digest=found.run.digest, manifest=manifest)
    return found.run.summary


def _key(home: Home) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(home.key("evidence signing")))


def _gather(visit: Visit, run: RunRow) -> _Gathered:
    db, notes = visit.db, note_rows(visit.db, run)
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
    stored = [visit.home.files.runs / run.id / name for name in ([SUMMARY] if run.purged_at else evidence_of(run))]
    shown = replace(as_shared(visit, run, with_rows=True), replies=replies_of(db, run))
    return _Gathered(shown, bool(run.purged_at), stored, records, End.of(db))


def _readable(found: _Gathered, folder: Path, report: Report) -> list[Path]:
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
    return [folder / name for name in ("workbook.xlsx", *["differences.csv"] * cut, *texts)]


def _facts(me: User, found: _Gathered) -> dict[str, Any]:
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

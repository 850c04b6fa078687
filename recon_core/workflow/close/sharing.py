"""One link and one evidence pack for a tag and a month. Each is an index of the runs' own links or packs."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path

from sqlalchemy import select

from recon_core.agreement import fold_name
from recon_core.errors import ReconError
from recon_core.report import pack
from recon_core.result.encoding import encode
from recon_core.store import Home
from recon_core.store.canonical import sha256
from recon_core.store.files import disk_errors
from recon_core.store.tables import IndexLinkRow, ShareRow, new_id, now
from recon_core.text import counted
from recon_core.workflow.admin.evidence import Report, signing_key, write_evidence_pack
from recon_core.workflow.base.access import (
    UserTransaction,
    can_see,
    not_found,
    person_by_id,
    person_view,
    read_as,
    write_as,
)
from recon_core.workflow.base.errors import NotAllowed, NotFound, Refused
from recon_core.workflow.base.stored_runs import summary_view
from recon_core.workflow.base.validation import storable
from recon_core.workflow.close.actions import having
from recon_core.workflow.close.standing import board_of
from recon_core.workflow.close.values import Board, Index, IndexEntry, IndexLink
from recon_core.workflow.review import sharing
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.runs import RunSummary, SignOffState

PATH = "/share/index"
INDEX = "index.html"


def share(me: User, tag: str, month: date, *, with_rows: bool = False, days: int | None = None) -> IndexLink:
    """Make a link to an index of the month's runs as they are now, and with it a link to each of them."""
    expires_at = sharing.expiry(days)
    with write_as(me) as tx:
        versions = having(tx, tag)
        tx.require_steward("share all that has a tag")
        shown, entries = board_of(tx, month, tag), []
        for entry in _entries(tx, shown):
            own = sharing.add_share(tx, tx.run(entry.run_id), with_rows, expires_at).id if entry.run_id else None
            entries.append({"name": entry.name, "run": entry.run_id, "why_not": entry.why_not, "share": own})
        link_id, ids = new_id(), [each.reconciliation_id for each in versions]
        row = IndexLinkRow(
            id=link_id,
            token_hash=sha256(_token(me.home, link_id)),
            tag=fold_name(tag),
            month=f"{month:%Y-%m}",
            contents={"title": shown.title, "entries": entries, "hidden": shown.hidden, "reconciliations": ids},
            with_rows=with_rows,
            person_id=tx.person.id,
            created_at=now(),
            expires_at=expires_at,
        )
        tx.db.add(row)
        tx.record("index.shared", row.tag, link=link_id, title=shown.title, with_rows=with_rows, expires_at=expires_at)
        return _view(tx, row)


def links(me: User, tag: str, month: date) -> tuple[IndexLink, ...]:
    """The links for this tag and month, newest first, but for those with a run that the person may not see."""
    with read_as(me) as tx:
        having(tx, tag)
        tx.require_steward("see the links of a tag")
        made = select(IndexLinkRow).filter_by(tag=fold_name(tag), month=f"{month:%Y-%m}")
        rows = tx.db.scalars(made.order_by(IndexLinkRow.created_at.desc())).all()
        return tuple(_view(tx, row) for row in rows if _sees_all(tx, row))


def revoke(me: User, link_id: str) -> None:
    """End the link, and the links to its runs."""
    with write_as(me) as tx:
        row = tx.db.get(IndexLinkRow, storable(link_id))
        if row is None or not _sees_all(tx, row):
            raise not_found("link")
        tx.require_steward("revoke the link of a tag")
        if row.revoked_at is None:
            row.revoked_at = now()
            tx.record("index.revoked", row.tag, link=row.id, title=row.contents["title"])
            for own in (each for each in _shares(tx, row) if each.revoked_at is None):
                sharing.revoke(tx.db, tx.person.email, own)


def open_index(home: Home, token: str) -> Index:
    """What a link shows. It needs no login. Each run's verdict and signatures are checked afresh."""
    with home.read() as db:
        row = sharing.live_link(db.scalar(select(IndexLinkRow).filter_by(token_hash=sha256(token))))
        stored, made = row.contents, (person_by_id(db, row.person_id), row.created_at, row.expires_at)
    entries = []
    for each in stored["entries"]:
        entry = IndexEntry(each["name"], each["run"], each["why_not"])
        try:
            if each["share"]:
                own = sharing.token_of(home, each["share"])
                entry = replace(entry, run=sharing.open_share(home, own), path=f"/share/{own}")
        except (NotFound, Refused) as problem:
            entry = replace(entry, why_not=str(problem))
        entries.append(entry)
    return Index(stored["title"], tuple(entries), stored["hidden"], *made)


def write_pack(
    me: User,
    tag: str,
    month: date,
    path: Path,
    report: Report,
    index: Callable[[Index], str],
    *,
    with_inputs: bool = False,
) -> str:
    """Write a pack with the pack of each signed run, and an index that names the others too. Returns its title."""
    with read_as(me) as tx:
        having(tx, tag)
        shown = board_of(tx, month, tag)
        wanted, person = list(_entries(tx, shown)), person_view(tx.person)
    with disk_errors("The evidence could not be written"), me.home.files.temporary_folder() as name:
        folder, entries = Path(name), []
        for at, entry in enumerate(wanted, 1):
            own = folder / f"{at:02}-{re.sub(r'[^a-z0-9]+', '-', entry.name.lower())[:60].strip('-')}.zip"
            entries.append(_packed(me, entry, own, report, with_inputs))
        if not (packs := [each.path for each in entries if each.path]):
            raise Refused(f"None of these has a signed run for {month:%B %Y}, so there is no evidence pack yet.")
        made = Index(shown.title, tuple(entries), shown.hidden, person, now())
        (folder / INDEX).write_text(index(made), encoding="utf-8")
        listing = [{"name": e.name, "run": e.run_id, "pack": e.path, "why_not": e.why_not} for e in entries]
        facts = {"title": made.title, pack.PACKS: listing, "hidden": made.hidden, "made_at": made.made_at}
        files = [folder / each for each in (INDEX, *packs)]
        manifest = pack.write_pack(path, files, encode(facts | {"made_by": me.email}), signing_key(me.home))
    with write_as(me) as tx:
        tx.record("index.downloaded", fold_name(tag), title=shown.title, manifest=manifest)
    return shown.title


def _packed(me: User, entry: IndexEntry, path: Path, report: Report, with_inputs: bool) -> IndexEntry:
    if not isinstance(entry.run, RunSummary):
        return entry
    if entry.run.sign_off != SignOffState.SIGNED:
        return replace(entry, why_not="It is not signed off, so it has no pack.")
    try:
        write_evidence_pack(me, entry.run.id, path, report, with_inputs=with_inputs)
    except NotAllowed:
        raise
    except ReconError as problem:  # its signatures must not be shown as if they held
        return replace(entry, run=None, why_not=str(problem))
    return replace(entry, path=path.name)


def _entries(tx: UserTransaction, shown: Board) -> Iterator[IndexEntry]:
    """Each run that stands for the month, and each reconciliation that lacks one."""
    for cell in sorted(shown.cells(), key=lambda each: fold_name(each.name)):
        runs = sorted((summary_view(tx.run(each)) for each in cell.run_ids), key=lambda each: each.day)
        for run in runs:
            if run.verdict and not run.trial:
                yield IndexEntry(cell.name, run.id, run=run)
            else:
                yield IndexEntry(
                    cell.name, None, "Its terms are not agreed." if run.trial else "Its run has no result."
                )
        if cell.missing or not runs:
            several = f" for {counted(cell.missing, 'day')} of the month" if runs else ""
            yield IndexEntry(cell.name, None, f"It was not run{several}.")


def _shares(tx: UserTransaction, row: IndexLinkRow) -> list[ShareRow]:
    ids = [each["share"] for each in row.contents["entries"] if each["share"]]
    return list(tx.db.scalars(select(ShareRow).where(ShareRow.id.in_(ids))))


def _sees_all(tx: UserTransaction, row: IndexLinkRow) -> bool:
    return all(can_see(tx.db, tx.person, each) for each in row.contents["reconciliations"])


def _token(home: Home, link_id: str) -> str:
    return home.key(f"index {link_id}")[:40]


def _view(tx: UserTransaction, row: IndexLinkRow) -> IndexLink:
    url, by = f"{tx.home.url}{PATH}/{_token(tx.home, row.id)}", person_by_id(tx.db, row.person_id)
    return IndexLink(row.id, url, row.with_rows, by, row.created_at, row.expires_at, sharing.is_live(row))

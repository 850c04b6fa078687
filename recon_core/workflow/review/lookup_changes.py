"""How a run's lookup tables differ from the last signed run's. A new table needs no approval, so signers are told."""

from collections.abc import Iterator
from contextlib import closing

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core import duck
from recon_core.result import Caveat, Result
from recon_core.store import Home, StoreError
from recon_core.store.files import LOOKUPS
from recon_core.store.tables import RunRow
from recon_core.text import counted, listed
from recon_core.workflow.base.stored_runs import evidence_of, result_of
from recon_core.workflow.views.results import ChangedEntry, LookupChange
from recon_core.workflow.views.runs import SignOffState

_MOST_ENTRIES = 200


def lookup_changes(home: Home, db: Session, run: RunRow, result: Result) -> tuple[LookupChange, ...]:
    if not result.scope.lookups:
        return ()
    signed = select(RunRow).filter_by(reconciliation_id=run.reconciliation_id, sign_off=SignOffState.SIGNED)
    earlier = db.scalar(signed.where(RunRow.created_at < run.created_at).order_by(RunRow.created_at.desc()).limit(1))
    if earlier is None:
        return ()
    try:
        before = {each.name: each.entries for each in result_of(home, earlier, rows=False).scope.lookups}
    except StoreError:  # it was altered, which `recon verify` reports
        before = {}
    names = (each.name for each in result.scope.lookups if before.get(each.name) != each.entries)
    return tuple(_compared(home, earlier, run, name) for name in names)


def lookup_warnings(changes: tuple[LookupChange, ...]) -> Iterator[Caveat]:
    for each in changes:
        text = f"The lookup `{each.name}` is not the one of the last signed run"
        if each.counts is None:
            yield Caveat("lookup_changed", f"{text}. The entries of both are not kept, so check it at its origin.")
        else:
            counts = (f"{counted(count, 'entry', 'entries')} {word}" for word, count in each.counts.items() if count)
            yield Caveat("lookup_changed", f"{text}: {listed(counts) or 'other columns of it are used'}.")


def _compared(home: Home, earlier: RunRow, later: RunRow, name: str) -> LookupChange:
    paths = [home.files.runs / each.id / LOOKUPS for each in (earlier, later)]
    digests = [evidence_of(each).get(LOOKUPS) for each in (earlier, later)]
    if not all(
        digest and not home.files.fault_of(path, digest, by_stamp=True)
        for path, digest in zip(paths, digests, strict=True)
    ):
        return LookupChange(name, None, ())
    old, new = (
        f"(SELECT key, list_sort(list(value)) AS value FROM read_parquet({duck.literal(str(path))}) "
        f"WHERE lookup = {duck.literal(name)} GROUP BY key)"
        for path in paths
    )
    unlike = f"""(
        SELECT key, old.value AS before, new.value AS after,
            CASE WHEN before IS NULL THEN 'added' WHEN after IS NULL THEN 'removed' ELSE 'changed' END AS kind
        FROM {old} old FULL JOIN {new} new USING (key) WHERE before IS DISTINCT FROM after)"""
    texts = ", ".join(f"array_to_string({each}, ', ')" for each in ("key", "flatten(before)", "flatten(after)"))
    with closing(duck.connect(files=paths)) as db:
        counts = dict(db.execute(f"SELECT kind, count(*) FROM {unlike} GROUP BY 1").fetchall())
        first = db.execute(f"SELECT {texts} FROM {unlike} ORDER BY kind = 'added', kind, key LIMIT {_MOST_ENTRIES}")
        entries = tuple(ChangedEntry(*row) for row in first.fetchall())
    return LookupChange(name, {kind: counts.get(kind, 0) for kind in ("changed", "removed", "added")}, entries)

import stat
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import pytest
from sqlalchemy import select

from recon_core import workflow
from recon_core.store import backup
from recon_core.store.tables import StoreModel
from recon_core.workflow import Home, StoreError
from recon_core.workflow.admin import backups, evidence
from recon_core.workflow.verifying import verify
from tests.support import homes
from tests.support.stores import new_store, tamper


def rows(home):
    with home.read() as db:
        tables = StoreModel.metadata.tables.items()
        return {name: db.execute(select(table).order_by(*table.primary_key)).all() for name, table in tables}


@pytest.mark.parametrize(("home", "into"), [("sqlite", "postgresql"), ("postgresql", "sqlite")], indirect=["home"])
def test_a_home_is_restored_whole_into_the_other_store(home, into, team, run_id, request, tmp_path):
    homes.signed_off(team, run_id)
    link, url = workflow.share(team.steward, run_id, with_rows=True), new_store(request, into)
    backup.save(home, tmp_path / "backup")
    backup.restore(tmp_path / "backup", tmp_path / "new", url)
    new = Home.open(tmp_path / "new", store_url=url)
    assert rows(new) == rows(home)
    assert verify(new) == verify(home) and not verify(new).faults
    assert workflow.open_share(new, link.token).result.rows.count() == 2
    assert evidence.key_fingerprint_of(new) == evidence.key_fingerprint_of(home)
    assert [p for p in (tmp_path / "backup", *new.path.rglob("*")) if stat.S_IMODE(p.stat().st_mode) & 0o077] == []
    owner = workflow.log_in(new, team.source_owner.email, homes.PASSWORD).user
    assert workflow.withdraw(owner, run_id, seen=workflow.run(owner, run_id).digest, reason="No").state == "partly"
    if url:
        with pytest.raises(StoreError, match="already holds tables"):
            backup.restore(tmp_path / "backup", tmp_path / "third", url)
    new.close()


@pytest.mark.parametrize("home", ["sqlite", "postgresql"], indirect=True)
def test_a_backup_is_of_one_moment_while_people_work(home, team, run_id, tmp_path, monkeypatch):
    opened = ZipFile.open

    def work():
        workflow.add_note(team.steward, run_id, "Meanwhile")
        workflow.upload(team.steward, "a.csv", f"id\n{len(rows(home)['notes'])}\n".encode())

    def open_after_work(archive, name, *more, **named):
        if name in ("tables/events.jsonl", "tables/notes.jsonl", "tables/uploads.jsonl"):
            with ThreadPoolExecutor(1) as other:
                other.submit(work).result()
        return opened(archive, name, *more, **named)

    with monkeypatch.context() as patch:
        patch.setattr(ZipFile, "open", open_after_work)
        backups.back_up(home, tmp_path / "backup")
    monkeypatch.setenv("RECON_HOME", str(tmp_path / "new"))
    new, found = backups.restore_backup(tmp_path / "backup")
    assert (found.faults, len(rows(new)["notes"]), len(rows(home)["notes"])) == ((), 0, 3)
    new.close()


def test_a_backup_does_not_launder_a_cut_trail(team, tmp_path, monkeypatch):
    tamper(team.home, "DELETE FROM events WHERE number > 3")
    backups.back_up(team.home, tmp_path / "backup")
    monkeypatch.setenv("RECON_HOME", str(tmp_path / "new"))
    new, found = backups.restore_backup(tmp_path / "backup")
    assert "cut off" in found.faults[0]
    new.close()


def test_nothing_is_overwritten_and_a_damaged_backup_leaves_nothing(team, tmp_path):
    path, new = tmp_path / "backup", tmp_path / "new"
    path.write_text("a letter")
    with pytest.raises(StoreError, match="is not a backup"):
        backup.save(team.home, path)
    with pytest.raises(StoreError, match="is not a backup"):
        backup.restore(path, new, None)
    path.unlink()
    for _ in range(2):
        backup.save(team.home, path)
    with pytest.raises(StoreError, match="is not empty"):
        backup.restore(path, team.home.path, None)
    assert verify(team.home).faults == ()
    whole = path.read_bytes()
    at = whole.index(b"tables/events.jsonl") + 200
    path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    with pytest.raises(StoreError, match="is damaged"):
        backup.restore(path, new, None)
    assert list(new.iterdir()) == []

    path.write_bytes(whole)
    with ZipFile(path, "a") as archive:
        archive.writestr("home/runs/../../outside", "x")
    backup.restore(path, new, None)
    assert not list(tmp_path.rglob("outside"))
    (new / "restoring").touch()
    with pytest.raises(StoreError, match="has not finished"):
        Home.open(new)

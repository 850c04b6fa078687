import hashlib
import io
import stat

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from recon_core.errors import SourceError
from recon_core.store import Home, StoreError, database, files, trail
from recon_core.store.canonical import canonical
from recon_core.store.tables import SettingRow, StoreModel
from tests.support.stores import at_once, first_break, on_both_stores


@on_both_stores
def test_the_migrations_build_the_tables(home):
    with home.read() as db:
        assert compare_metadata(MigrationContext.configure(db.connection()), StoreModel.metadata) == []
    assert ScriptDirectory(str(database.MIGRATIONS)).get_current_head() == database.REVISION


@on_both_stores
def test_writes_take_turns(home):
    with home.write() as db:
        db.add(SettingRow(name="count", value={"n": 0}))

    def add_five(own, _):
        for _ in range(5):
            with own.write() as db:
                row = db.get_one(SettingRow, "count")
                row.value = {"n": row.value["n"] + 1}
                trail.append(db, None, "counted", "count")

    assert at_once(home, add_five)[1] == []
    with home.read() as db:
        assert db.get_one(SettingRow, "count").value == {"n": 40}
        assert first_break(db) is None


@on_both_stores
def test_a_read_sees_one_moment_and_a_failed_write_leaves_nothing(home):
    with home.read() as reader:
        assert reader.get(SettingRow, "kept") is None
        with home.write() as db:
            db.add(SettingRow(name="kept", value={}))
        assert reader.get(SettingRow, "kept") is None
    with pytest.raises(ZeroDivisionError), home.write() as db:
        db.add(SettingRow(name="lost", value={}))
        db.flush()
        raise ZeroDivisionError
    with home.read() as db:
        assert db.scalars(text("SELECT name FROM settings")).all() == ["kept"]


@pytest.mark.parametrize("home", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    "change",
    [
        "UPDATE events SET actor = 'else@example.com' WHERE number = 2",
        "UPDATE events SET record = replace(record, 'abc', 'abd') WHERE number = 2",
        "DELETE FROM events WHERE number = 2",
    ],
)
def test_the_trail_shows_where_it_was_changed(home, change):
    with home.write() as db:
        for _ in range(3):
            trail.append(db, "admin@example.com", "run.signed", "run", digest="abc")
        db.execute(text("DROP TRIGGER events_refuse_update"))
        db.execute(text("DROP TRIGGER events_refuse_delete"))
        db.flush()
        db.execute(text(change))
    with home.read() as db:
        assert first_break(db) == 2


def test_canonical_json_is_fixed():
    assert canonical(b=["é"], a=None) == '{"a":null,"b":["\\u00e9"],"scheme":1}'


def test_a_home_is_private_and_keeps_its_secret(tmp_path):
    home = Home.open(tmp_path / "home")
    home.files.add_upload("a.csv", io.BytesIO(b"id\n1\n"))
    assert [path for path in (home.path, *home.path.rglob("*")) if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    with home.read() as db:
        assert [db.scalar(text(f"PRAGMA {name}")) for name in ("journal_mode", "synchronous")] == ["wal", 2]
    key = home.mask_key
    home.close()
    assert Home.open(tmp_path / "home").mask_key == key != Home.open(tmp_path / "other").mask_key


def test_a_home_that_cannot_be_used_says_why(tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(StoreError, match="Set RECON_HOME"):
        Home.open(tmp_path / "file" / "home")
    (tmp_path / "recon.db").write_text("not a database " * 100)
    with pytest.raises(StoreError, match="damaged"):
        Home.open(tmp_path)
    with pytest.raises(StoreError, match="not a PostgreSQL address") as refusal:
        Home.open(tmp_path / "other", store_url="mysql://recon:hunter2@127.0.0.1/recon")
    assert "hunter2" not in str(refusal.value)


def test_a_store_from_a_newer_release_is_refused(home):
    with home.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StoreError, match="newer Recon"):
        Home(home.path, home.store_url)


def test_an_upload_is_kept_once_under_its_hash(home):
    content = b"id\n" + b"1\n" * 2**20
    for name in ("a.csv", "b.csv"):
        assert home.files.add_upload(name, io.BytesIO(content)) == (hashlib.sha256(content).hexdigest(), len(content))
    assert [path.read_bytes() for path in home.files.uploads.iterdir()] == [content]


class Broken(io.BytesIO):
    def read(self, size=-1):
        if self.tell():
            raise OSError(28, "No space left on device")
        return super().read(1)


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        (io.BytesIO(b""), SourceError, "is empty"),
        (io.BytesIO(b"x" * 11), SourceError, "limit for an upload"),
        (Broken(b"abc"), StoreError, "No space left"),
    ],
)
def test_a_failed_upload_leaves_nothing(home, monkeypatch, content, error, message):
    monkeypatch.setattr(files, "MAX_UPLOAD_BYTES", 10)
    with pytest.raises(error, match=message):
        home.files.add_upload("a.csv", content)
    assert [*home.files.uploads.iterdir(), *home.files.scratch.iterdir()] == []

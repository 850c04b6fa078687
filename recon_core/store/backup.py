"""A whole home as one ZIP file, which either kind of store can be restored from.

backup.json          the format, the store's revision, where the trail ended, and the tables
tables/NAME.jsonl    one row a line
home/...             the secret, the uploads and the runs, as the home holds them
"""

import base64
import json
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date, datetime
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import sqlalchemy as sa

from recon_core.result.encoding import encode
from recon_core.store.anchor import Anchor
from recon_core.store.database import REVISION, StoreDatabase, StoreError, upgrade
from recon_core.store.files import disk_errors, sync
from recon_core.store.home import RESTORING, STORE_FILE, Home, empty
from recon_core.store.tables import RunRow, StoreModel, UploadRow, now

FORMAT = 1
INDEX = "backup.json"
_FILE = re.compile(r"home/(secret|address|uploads/\w+|runs/\w+/\w[\w.-]*)", re.ASCII)
_PARSERS: list[tuple[type[Any], Callable[[str], Any]]] = [
    (sa.DateTime, datetime.fromisoformat),
    (sa.Date, date.fromisoformat),
    (sa.LargeBinary, base64.b64decode),
    (sa.Numeric, lambda value: Decimal(value) if isinstance(value, str) else value),
]


def save(home: Home, path: Path) -> None:
    """Back up the store as it is at one moment, with the files that it names.

    The backup appears whole or not at all.
    """
    if path.exists() and not _is_backup(path):
        raise StoreError(f"{path} exists and is not a backup, so it was left alone. Choose another name.")
    with (
        disk_errors(f"The backup could not be written to {path}", "Check the folder and its space, then try again."),
        tempfile.TemporaryDirectory(prefix=".recon-", dir=path.parent) as folder,
    ):
        partial = Path(folder) / "backup"
        partial.touch(mode=0o600)
        with home.upkeep(), ZipFile(partial, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            _fill(home, archive)
        sync(partial)
        partial.replace(path)
        sync(path.parent)


def restore(path: Path, target: Path, store_url: str | None) -> None:
    """Restore a backup into an empty or new folder and a database with no tables.

    A failure leaves them as they were.
    """
    with _reading(path) as (archive, index):
        with disk_errors(f"{target} cannot be used as Recon's home", "Set RECON_HOME to an empty folder."):
            target.mkdir(mode=0o700, parents=True, exist_ok=True)
            if any(entry.name != "lost+found" for entry in target.iterdir()):
                raise StoreError(f"{target} is not empty, and nothing is overwritten. Set RECON_HOME to a new folder.")
            target.chmod(0o700)
            (target / RESTORING).touch(exist_ok=False)
        try:
            with closing(StoreDatabase(target / STORE_FILE, store_url)) as database, database.write() as db:
                if sa.inspect(db.connection()).get_table_names():
                    raise StoreError("The database of RECON_STORE_URL already holds tables. Name an empty one.")
                with disk_errors("The backup could not be unpacked"):
                    _unpack(archive, target)
                    if index["trail_end"]:
                        _write_private(Anchor(target, store_url).path, index["trail_end"])
                _load(archive, index, db.connection())
        except BaseException:
            empty(target)
            raise
        finally:
            (target / RESTORING).unlink()


def _fill(home: Home, archive: ZipFile) -> None:
    end = home.anchor.read()  # before the snapshot, which it must not be ahead of
    with home.read() as db:
        tables = _reflected(db.connection(), list(StoreModel.metadata.tables))
        for table in tables:
            rows = db.execute(sa.select(table).order_by(*table.primary_key).execution_options(yield_per=2000))
            with archive.open(f"tables/{table.name}.jsonl", "w", force_zip64=True) as file:
                file.writelines(f"{json.dumps(row._asdict(), default=_plain)}\n".encode() for row in rows)
        uploads = db.scalars(sa.select(UploadRow.sha256).filter_by(removed_at=None).distinct()).all()
        runs = db.scalars(sa.select(RunRow.id).where(RunRow.digest.is_not(None))).all()
    # Stored files never change, and none is removed during upkeep, so these are still as the snapshot knew them.
    files = [home.path / "secret", home.path / "address", *(home.files.uploads / digest for digest in uploads)]
    for each in (*files, *(entry for run_id in runs for entry in (home.files.runs / run_id).glob("*"))):
        name = f"home/{each.relative_to(home.path).as_posix()}"
        if each.is_file() and _FILE.fullmatch(name):
            archive.write(each, name, ZIP_STORED if each.suffix == ".parquet" else None)
    index = {"revision": REVISION, "trail_end": end and str(end), "tables": [table.name for table in tables]}
    archive.writestr(INDEX, json.dumps({"format": FORMAT, "made_at": now().isoformat(), **index}, indent=2))


def _plain(value: object) -> object:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else encode(value)


def _reflected(connection: sa.Connection, names: list[str]) -> list[sa.Table]:
    """The tables as the store has them, not as today's models do, since a backup may be of an earlier release."""
    found = sa.MetaData()
    found.reflect(connection, only=names)
    for column in (column for table in found.tables.values() for column in table.columns):
        if isinstance(column.type, sa.JSON):
            column.type = sa.JSON(none_as_null=True)
    return found.sorted_tables


def _is_backup(path: Path) -> bool:
    with suppress(OSError, BadZipFile), ZipFile(path) as archive:
        return INDEX in archive.namelist()
    return False


@contextmanager
def _reading(path: Path) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    try:
        with disk_errors(f"{path} cannot be read", "Check its name."), ZipFile(path) as archive:
            index = json.loads(archive.read(INDEX))
            if index["format"] != FORMAT:
                raise StoreError(f"{path} was made by a newer Recon. Upgrade Recon to restore it.")
            archive.getinfo("home/secret")
            yield archive, index
    except (BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, sa.exc.SQLAlchemyError) as problem:
        raise StoreError(f"{path} is damaged, or is not a backup of Recon. Restore from another one.") from problem


def _unpack(archive: ZipFile, target: Path) -> None:
    folders = {target}
    for name in archive.namelist():
        if found := _FILE.fullmatch(name):
            path = target / found[1]
            for folder in (target / each for each in reversed(Path(found[1]).parents)):
                folder.mkdir(mode=0o700, exist_ok=True)
                folders.add(folder)
            with archive.open(name) as source, open(path, "xb", opener=_private) as file:
                shutil.copyfileobj(source, file, 2**20)
            sync(path)
    for folder in folders:
        sync(folder)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _write_private(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text)
    sync(path)


def _load(archive: ZipFile, index: dict[str, Any], connection: sa.Connection) -> None:
    upgrade(connection, index["revision"])
    for table in _reflected(connection, index["tables"]):
        parsers = {
            each.name: parse for each in table.columns for kind, parse in _PARSERS if isinstance(each.type, kind)
        }
        with archive.open(f"tables/{table.name}.jsonl") as file:
            while rows := [json.loads(line) for line in islice(file, 2000)]:
                for row in rows:
                    row.update({name: parse(row[name]) for name, parse in parsers.items() if row[name] is not None})
                connection.execute(table.insert(), rows)
        serial = table.autoincrement_column
        if serial is not None and connection.dialect.name == "postgresql":
            sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
            connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    upgrade(connection)

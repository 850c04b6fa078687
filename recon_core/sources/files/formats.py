"""Tells a file's format from its first bytes, checks that against its name, and unpacks it."""

import gzip
import hashlib
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO

from recon_core.errors import SourceError
from recon_core.sources import limits
from recon_core.sources.files.folders import folder_parts

_BY_ENDING = {
    ".csv": "text", ".tsv": "text", ".tab": "text", ".psv": "text", ".jsonl": "jsonl", ".ndjson": "jsonl",
    ".json": "jsonl", ".xlsx": "xlsx", ".xlsm": "xlsx", ".xlsb": "xlsb", ".xls": "xls", ".ods": "ods",
    ".parquet": "parquet", ".pq": "parquet", ".gz": "gzip", ".zip": "zip",
}  # fmt: skip
TABLE_ENDINGS = frozenset([*_BY_ENDING, ".txt"])
_BY_START = {b"PAR1": "parquet", b"PK\x03\x04": "zip", b"PK\x05\x06": "zip", b"\x1f\x8b": "gzip"}
_NOT_TABLES = {
    b"%PDF-": "a PDF", b"\x89PNG": "a picture", b"\xff\xd8\xff": "a picture", b"SQLite format": "a SQLite database",
    b"<!doctype": "a web page", b"<html": "a web page", b"<table": "a web page", b"<?xml": "an XML document",
}  # fmt: skip
STATEMENTS = {"camt": "a CAMT statement", "mt940": "an MT940 statement", "bai2": "a BAI2 report", "ofx": "an OFX file"}
_STATEMENT_STARTS = {
    "camt": rb"(?s)\s*<.*<(?:\w+:)?BkToCstmr(?:Stmt|AcctRpt|DbtCdtNtfctn)\b",
    "ofx": rb"(?s)\s*(?:OFXHEADER|<).*<OFX>|\s*<OFX>",
    "mt940": rb"(?s)(?:[^\n]*\n){0,8}:20:.*\n:25:.*\n:(?:60[FM]?|61|34F):",
    "bai2": rb"\s*01,(?:[^,\n]*,){7}2 */ *\r?\n(?:88,.*\n)*(?:02|99),",
}
_DESCRIPTIONS = {
    "text": "plain text", "jsonl": "JSON", "xlsx": "an Excel workbook (.xlsx)", "xls": "an older Excel workbook (.xls)",
    "xlsb": "a binary Excel workbook (.xlsb)", "ods": "an OpenDocument spreadsheet (.ods)", "parquet": "Parquet",
    "gzip": "a gzip archive", "zip": "a zip archive", **STATEMENTS,
}  # fmt: skip
_OFFICE = b"\xd0\xcf\x11\xe0"


def identify(path: Path, name: str, scratch: Path, *, packed: bool = False) -> tuple[str, Path]:
    """The format, and the path of the unpacked content."""
    if path.is_dir():
        return "parquet", path
    if path.exists() and not path.is_file():
        raise SourceError(f"{name} is not an ordinary file. Save it to a file first.")
    found = _content(path, name)
    claimed = _BY_ENDING.get(PurePath(name).suffix.lower())
    if found == "text" and (claimed == "jsonl" or (claimed is None and _start(path).lstrip().startswith(b'{"'))):
        return "jsonl", path
    # Banks and SAP call a text file .xls, so that Excel opens it.
    is_usual = (claimed == "text" and found in STATEMENTS) or (claimed, found) == ("xls", "text")
    if claimed not in (None, found) and not is_usual:
        raise SourceError(
            f"{name} is named like {_DESCRIPTIONS[claimed]}, but it holds {_DESCRIPTIONS[found]}. "
            "Give it the right ending, or export it again."
        )
    if found not in ("gzip", "zip"):
        return found, path
    if packed:
        raise SourceError(f"{name} is an archive inside an archive. Unpack it, and give the file itself.")
    unpacked = scratch / "unpacked"
    inner = _unpack(path, name, found, unpacked)
    return identify(unpacked, inner, scratch, packed=True)


def sha256(path: Path) -> str:
    """The SHA-256 of a file's bytes, or for a folder, of its files' names and digests."""
    if path.is_dir():
        listing = "".join(f"{sha256(part)}  {part.relative_to(path).as_posix()}\n" for part in folder_parts(path))
        return hashlib.sha256(listing.encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _content(path: Path, name: str) -> str:
    """The format that the file's first bytes show."""
    start = _start(path)
    if not start:
        raise empty(name)
    if start.startswith(b"PARE"):
        raise protected(name)
    if start.startswith(_OFFICE):
        with path.open("rb") as file:
            while chunk := file.read(1 << 24):
                if "EncryptedPackage".encode("utf-16-le") in chunk:
                    raise protected(name)
        return "xls"
    for file_format, pattern in _STATEMENT_STARTS.items():
        if re.match(pattern, start.removeprefix(b"\xef\xbb\xbf")):
            return file_format
    for magic, words in _NOT_TABLES.items():
        if start.removeprefix(b"\xef\xbb\xbf").lstrip().lower().startswith(magic.lower()):
            raise SourceError(f"{name} is {words}, not a table. Export the table as CSV, Excel or Parquet.")
    found = next((file_format for magic, file_format in _BY_START.items() if start.startswith(magic)), "text")
    if found != "zip":
        return found
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_unpacked(sum(each.file_size for each in archive.infolist()), path.stat().st_size, name)
            parts = archive.namelist()
            if "[Content_Types].xml" in parts:
                return "xlsb" if "xl/workbook.bin" in parts else "xlsx"
            return "ods" if "content.xml" in parts and "META-INF/manifest.xml" in parts else "zip"
    except (zipfile.BadZipFile, NotImplementedError):
        raise damaged(name) from None


def is_parquet(file: Path) -> bool:
    return file.is_file() and _start(file).startswith(b"PAR1")


def archived_files(path: Path, name: str) -> list[zipfile.ZipInfo]:
    """The files in a zip archive, but for hidden ones. None are in any other kind of file."""
    if not (os.path.isfile(path) and _start(path).startswith(b"PK") and _content(path, name) == "zip"):  # noqa: PTH113
        return []
    with zipfile.ZipFile(path) as archive:
        files = [each for each in archive.infolist() if not each.is_dir()]
    hidden = re.compile(r"(?:^|/)(?:\.|__MACOSX|_SUCCESS$)")
    return sorted((each for each in files if not hidden.search(each.filename)), key=lambda each: each.filename)


def unzip(path: Path, name: str, places: Mapping[zipfile.ZipInfo, Path]) -> None:
    if any(each.flag_bits & 1 for each in places):
        raise protected(name)
    with _refusing_damage(name), zipfile.ZipFile(path) as archive:
        for member, to in places.items():
            with archive.open(member) as content:
                _copy(content, to, path, name)


def _unpack(path: Path, name: str, file_format: str, to: Path) -> str:
    """Unpack the archive's one file, and give its name."""
    if file_format == "gzip":
        with _refusing_damage(name), path.open("rb") as file, gzip.GzipFile(fileobj=file) as content:
            _copy(content, to, path, name)
        return name[:-3] if name.lower().endswith(".gz") else name
    members = archived_files(path, name)
    if len(members) != 1:
        raise SourceError(f"{name} holds {len(members)} files. Unpack it, and give the files themselves.")
    unzip(path, name, {members[0]: to})
    return members[0].filename


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, NotImplementedError):
        raise damaged(name) from None


def _copy(content: IO[bytes] | gzip.GzipFile, to: Path, archive: Path, name: str) -> None:
    packed = archive.stat().st_size
    with to.open("wb") as file:
        while chunk := content.read(1 << 22):
            file.write(chunk)
            limits.check_unpacked(file.tell(), packed, name)


def empty(name: str) -> SourceError:
    return SourceError(f"{name} is empty. Export it again, with at least its header.")


def damaged(name: str) -> SourceError:
    return SourceError(f"{name} is cut short or damaged. Export or download it again.")


def protected(name: str) -> SourceError:
    return SourceError(f"{name} is protected by a password. Save a copy without one, and use that.")


def alias(path: Path, link: Path) -> Path:
    """A path to the same file that DuckDB will not take for a pattern."""
    if not any(character in str(path) for character in "*?["):
        return path.resolve()
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(path.resolve())
    return link

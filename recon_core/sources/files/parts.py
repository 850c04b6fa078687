"""The files that make up one table: those of a pattern, a folder or a zip archive."""

import glob
import hashlib
import os
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from recon_core.errors import SourceError
from recon_core.sources.files import formats
from recon_core.sources.files.folders import folder_parts, refuse_logged_tables
from recon_core.sources.limits import MAX_FILES


@dataclass(frozen=True)
class Part:
    path: Path
    name: str


def find_parts(path: Path, name: str, scratch: Path) -> list[Part] | None:
    """None where the path is one file, or a folder of Parquet files, which are read as they are."""
    if is_pattern(path):
        files = matching_files(path)
        if not files:
            raise SourceError(f"No file fits the pattern {path}. Check it, and that the files have arrived.")
        refuse_logged_tables(files[0].parent, files[0].parent.name, whole=False)
        parts = _named(files)
    elif os.path.isdir(path):  # noqa: PTH112
        refuse_logged_tables(path.resolve(), name)
        files = folder_parts(path)
        if not files or any(map(formats.is_parquet, files)):
            return None
        parts = _named(files)
    elif len(members := formats.archived_files(path, name)) > 1:
        parts = _unpacked(path, name, members[: MAX_FILES + 1], scratch)
    else:
        return None
    if len(parts) > MAX_FILES:
        raise SourceError(f"{name} stands for more than {MAX_FILES:,} files. Join them, or choose fewer.")
    return parts


def is_pattern(path: Path) -> bool:
    return any(each in str(path) for each in "*?") and not os.path.lexists(path)


def matching_files(pattern: Path) -> list[Path]:
    """Only `*` and `?` are special. Files whose names start with a dot or an underscore are passed over."""
    found = map(Path, glob.glob(str(pattern).replace("[", "[[]"), recursive=True))  # noqa: PTH207
    return sorted(each for each in found if not each.is_dir() and not each.name.startswith((".", "_", "~$")))


def near_misses(pattern: Path, parts: Sequence[Part]) -> list[str]:
    """The tables beside a pattern's files that would fit it but for case, separators, the ending or an addition."""
    stem, ending = pattern.stem.lower(), pattern.suffix.lower()
    words = re.findall(r"[^\W_]+|[*?]+", stem)
    loose = re.sub(r"(?:\.\*)+", ".*", "".join(".*" if each[0] in "*?" else each for each in words) + ".*")
    # A pattern such as *.csv says nothing of names, so only its own ending counts.
    endings = {ending, *formats.TABLE_ENDINGS} if len(loose.replace(".*", "")) >= 3 else {ending}

    def is_near(file: Path) -> bool:
        name = Path(file.name.lower().removesuffix(".gz"))
        return name.suffix in endings and re.fullmatch(loose, re.sub(r"[\W_]", "", name.stem)) is not None

    read = {each.path for each in parts}
    beside = (each for folder in {own.parent for own in read} for each in matching_files(folder / "*"))
    return sorted(each.name for each in beside if each not in read and is_near(each))


def digest(path: Path) -> str:
    """As `formats.sha256`, and for a pattern, of its files' names and digests."""
    if not is_pattern(path):
        return formats.sha256(path)
    listing = "".join(f"{formats.sha256(each.path)}  {each.name}\n" for each in _named(matching_files(path)))
    return hashlib.sha256(listing.encode()).hexdigest()


def _named(files: list[Path]) -> list[Part]:
    top = os.path.commonpath([each.parent for each in files]) if files else ""
    return [Part(each, each.relative_to(top).as_posix()) for each in files]


def _unpacked(path: Path, name: str, members: list[zipfile.ZipInfo], scratch: Path) -> list[Part]:
    parts = [Part(scratch / f"member{at}", each.filename) for at, each in enumerate(members)]
    formats.unzip(path, name, dict(zip(members, (each.path for each in parts), strict=True)))
    return parts

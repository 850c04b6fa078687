"""Which files of a folder make up its table, and what the names of their folders add to their rows."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from recon_core.errors import SourceError

# Such a folder keeps the files of deleted and uncommitted rows, and only its log says which files count.
_LOGS = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "the output of a Spark stream",
}
_ICEBERG_LOG = re.compile(r"v?[0-9].*\.metadata\.json(?:\.gz)?")
_BOOKKEEPING = {"_metadata", "_common_metadata", "_temporary"}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def folder_parts(folder: Path) -> list[Path]:
    """The data files. Writers mark their own bookkeeping with a leading dot or underscore."""
    return [path for path in _files(folder) if not _is_hidden(path.relative_to(folder))]


def hidden_parts(folder: Path) -> list[Path]:
    """The files with a leading dot or underscore that are not a known writer's bookkeeping."""
    return [path for path in _files(folder) if _is_hidden(path.relative_to(folder))]


def partition(file: Path, folder: Path) -> dict[str, str | None]:
    """The partition values that the `name=value` folders between `folder` and `file` give."""
    named = (part.split("=", 1) for part in file.parent.relative_to(folder).parts if "=" in part)
    return {unquote(name): None if value == _NULL_PARTITION else unquote(value) for name, value in named}


def refuse_logged_tables(folder: Path, name: str, *, whole: bool = True) -> None:
    """Refuse a folder that is, holds or lies in a table whose files alone do not give its rows.

    Without `whole`, only some of its files are read, so what it holds does not matter.
    """
    parts = folder_parts(folder) if whole else []
    paths = [folder, folder.resolve(), *(path for part in parts for path in (part, part.resolve()))]
    places = {folder, *(above for path in paths for above in path.parents)}
    for place in sorted(places):
        if table := _logged_table(place):
            raise SourceError(
                f"The folder {name} belongs to {table}, whose files may hold rows that were deleted or never "
                "committed. Export a snapshot of the table as Parquet or CSV, and compare that."
            )


def _logged_table(place: Path) -> str | None:
    if any(_ICEBERG_LOG.fullmatch(log.name) for log in place.glob("metadata/*.metadata.json*")):
        return "an Iceberg table"
    return next((table for log, table in _LOGS.items() if (place / log).is_dir()), None)


def _is_hidden(path: Path) -> bool:
    """Whether a part of the path starts with a dot or an underscore. A partition's folder does not count."""
    folders = (part for part in path.parts[:-1] if "=" not in part)
    return any(part[0] in "._" for part in (*folders, path.name))


def _files(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file below the folder. Links are followed, and a folder that cannot be listed is an error."""
    if folder.resolve() in above:
        raise SourceError(f"The link {folder.name} leads back to a folder that holds it. Remove the link.")
    for path in sorted(folder.iterdir()):
        if path.name in _BOOKKEEPING or path.name in _LOGS:
            continue
        if path.is_dir():
            yield from _files(path, above | {folder.resolve()})
        else:
            yield path

"""Every difference of a result as a CSV, Excel, Parquet or JSON Lines file."""

import codecs
import os
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from recon_core import duck
from recon_core.duck import Database, Sql, identifier, literal
from recon_core.errors import ReconError
from recon_core.report.json_lines import lines_query
from recon_core.result import Filter, Result
from recon_core.result.differences import MOST_IN_ORDER

# A spreadsheet runs a cell that starts like this, unless all of it is a number.
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"
_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"


def check_differences_path(path: Path) -> None:
    """Refuse a path that could not be written, before any time is spent on a run."""
    if path.suffix.lower() not in _WRITERS:
        raise ReconError(f"Cannot tell what to write to {path}. End its name in one of {', '.join(_WRITERS)}.")
    if path.is_dir():
        raise ReconError(f"{path} is a folder. Give the name of a file for the differences.")
    if not path.parent.is_dir():
        raise ReconError(f"The folder {path.parent} does not exist. Create it, or write the differences elsewhere.")
    if not os.access(path.parent, os.W_OK):
        raise ReconError(f"You may not write in {path.parent}. Write the differences elsewhere.")


def write_differences(result: Result, path: Path, where: Filter | None = None) -> None:
    """Write the differences in the format that the path's ending names. The file appears whole or not at all."""
    check_differences_path(path)
    try:
        with TemporaryDirectory(prefix=".recon-", dir=path.parent.resolve()) as folder:
            partial = Path(folder) / f"differences{path.suffix.lower()}"
            _WRITERS[partial.suffix](result, partial, where)
            partial.replace(path)
    except (OSError, duckdb.IOException) as problem:
        reason = getattr(problem, "strerror", None) or problem
        raise ReconError(f"Cannot write the differences to {path}: {reason}. Check the folder and its space.") from None


def _reading(result: Result, path: Path) -> AbstractContextManager[Database]:
    return closing(duck.connect(files=[result.rows.path], scratch=path.parent))


def _copy(result: Result, query: Sql, path: Path, options: Sql) -> Sql:
    in_order = result.counts.differences <= MOST_IN_ORDER
    return f"COPY ({query}) TO {literal(str(path))} ({options}, PRESERVE_ORDER {in_order})"


def _write_parquet(result: Result, path: Path, where: Filter | None) -> None:
    with _reading(result, path) as db:
        db.execute(_copy(result, result.rows.table_query(where), path, "FORMAT parquet"))


def _write_csv(result: Result, path: Path, where: Filter | None) -> None:
    query = result.rows.table_query(where)
    with _reading(result, path) as db:
        names = [row[0] for row in db.execute(f"DESCRIBE {query}").fetchall()]
        header = duck.one_row(db, f"SELECT {', '.join(_inert(literal(name)) for name in names)}")
        cells = ", ".join(
            f"{_inert(f'found.{identifier(name)}::VARCHAR')} AS {identifier(title)}"
            for name, title in zip(names, header, strict=True)
        )
        db.execute(_copy(result, f"SELECT {cells} FROM ({query}) AS found", path, "FORMAT csv, HEADER"))
    _mark_as_utf8(path)


def _mark_as_utf8(path: Path) -> None:
    """Without a byte order mark, Excel garbles accents. A file of plain ASCII needs none."""
    with path.open("rb") as file:
        if all(block.isascii() for block in iter(lambda: file.read(1 << 20), b"")):
            return
        file.seek(0)
        with (marked := path.with_suffix(".marked")).open("wb") as copy:
            copy.write(codecs.BOM_UTF8)
            shutil.copyfileobj(file, copy)
    marked.replace(path)


def _inert(text: Sql) -> Sql:
    """The text, behind an apostrophe where a spreadsheet would take it for a formula."""
    risky = f"regexp_matches({text}, {literal(_FORMULA)}) AND NOT regexp_full_match({text}, {literal(_NUMBER)})"
    return f"if({risky}, '''' || {text}, {text})"


def _write_jsonl(result: Result, path: Path, where: Filter | None) -> None:
    with _reading(result, path) as db, path.open("w", encoding="utf-8", newline="\n") as file:
        cursor = db.execute(lines_query(result.rows, where))
        while lines := cursor.fetchmany(2048):
            file.writelines(f"{line}\n" for (line,) in lines)


def _write_xlsx(result: Result, path: Path, where: Filter | None) -> None:
    from recon_core.report.workbook import write_workbook

    write_workbook(result, path, where)


_WRITERS: dict[str, Callable[[Result, Path, Filter | None], None]] = {
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
    ".jsonl": _write_jsonl,
}
ENDINGS = tuple(_WRITERS)

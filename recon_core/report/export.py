"""Every difference of a result, or every match, as a CSV, Excel, Parquet or JSON Lines file."""

import codecs
import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from recon_core import duck
from recon_core.agreement import SIDES, SideName
from recon_core.duck import Database, Sql, identifier, literal, literals
from recon_core.errors import ReconError
from recon_core.result import Filter, Kind, Result
from recon_core.result.differences import AMBIGUOUS, MOST_IN_ORDER, Differences

# A spreadsheet runs a cell that starts like this, unless all of it is a number.
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"
_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
# JSON allows these inside a string, but some readers end a line at them.
_LINE_ENDS = "\x85\u2028\u2029"


@dataclass(frozen=True)
class _Export:
    """Rows to write, from one of a result's Parquet files."""

    file: Path
    table: Callable[[], Sql]
    lines: Callable[[], Sql]  # a query for lines of JSON
    workbook: Callable[[Path], None]
    in_order: bool = True


def check_differences_path(path: Path, what: str = "differences") -> None:
    """Refuse a path that could not be written, before any time is spent on a run."""
    if path.suffix.lower() not in _WRITERS:
        raise ReconError(f"Cannot tell what to write to {path}. End its name in one of {', '.join(_WRITERS)}.")
    if os.path.isdir(path):  # noqa: PTH112  # unlike Path.is_dir, it takes a name that is too long
        raise ReconError(f"{path} is a folder. Give the name of a file for the {what}.")
    if not path.parent.is_dir():
        raise ReconError(f"The folder {path.parent} does not exist. Create it, or write the {what} elsewhere.")
    if not os.access(path.parent, os.W_OK):
        raise ReconError(f"You may not write in {path.parent}. Write the {what} elsewhere.")


def write_differences(result: Result, path: Path, where: Filter | None = None) -> None:
    """Write the differences in the format that the path's ending names. The file appears whole or not at all."""

    def workbook(partial: Path) -> None:
        from recon_core.report.workbook import write_workbook

        write_workbook(result, partial, where)

    rows, in_order = result.rows, result.counts.differences <= MOST_IN_ORDER
    export = _Export(rows.path, lambda: rows.table_query(where), lambda: lines_query(rows, where), workbook, in_order)
    _write(export, path, "differences")


def write_matches(result: Result, path: Path) -> None:
    """The same for the matches and suggestions of a run under `match`."""

    def workbook(partial: Path) -> None:
        from recon_core.report.workbook import write_matches_book

        write_matches_book(result, partial)

    matches = result.matches
    lines = f"SELECT {_on_one_line('line')} FROM ({matches.lines_query()})"
    _write(_Export(matches.path, matches.table_query, lambda: lines, workbook), path, "matches")


def _write(export: _Export, path: Path, what: str) -> None:
    check_differences_path(path, what)
    try:
        with TemporaryDirectory(prefix=".recon-", dir=path.parent.resolve()) as folder:
            partial = Path(folder) / f"{what}{path.suffix.lower()}"
            _WRITERS[partial.suffix](export, partial)
            partial.replace(path)
    except (OSError, duckdb.IOException) as problem:
        reason = getattr(problem, "strerror", None) or problem
        raise ReconError(f"Cannot write the {what} to {path}: {reason}. Check the folder and its space.") from None


def _reading(export: _Export, path: Path) -> AbstractContextManager[Database]:
    return closing(duck.connect(files=[export.file], scratch=path.parent))


def _copy(export: _Export, query: Sql, path: Path, options: Sql) -> Sql:
    return f"COPY ({query}) TO {literal(str(path))} ({options}, PRESERVE_ORDER {export.in_order})"


def _write_parquet(export: _Export, path: Path) -> None:
    with _reading(export, path) as db:
        db.execute(_copy(export, export.table(), path, "FORMAT parquet"))


def _write_csv(export: _Export, path: Path) -> None:
    query = export.table()
    with _reading(export, path) as db:
        names = [row[0] for row in db.execute(f"DESCRIBE {query}").fetchall()]
        header = duck.one_row(db, f"SELECT {', '.join(_escape_formula(literal(name)) for name in names)}")
        cells = ", ".join(
            f"{_escape_formula(f'found.{identifier(name)}::VARCHAR')} AS {identifier(title)}"
            for name, title in zip(names, header, strict=True)
        )
        db.execute(_copy(export, f"SELECT {cells} FROM ({query}) AS found", path, "FORMAT csv, HEADER"))
    _mark_as_utf8(path)


def _mark_as_utf8(path: Path) -> None:
    """Add a byte order mark, without which Excel garbles accents. A file of plain ASCII needs none."""
    with path.open("rb") as file:
        if all(block.isascii() for block in iter(lambda: file.read(1 << 20), b"")):
            return
        file.seek(0)
        with (marked := path.with_suffix(".marked")).open("wb") as copy:
            copy.write(codecs.BOM_UTF8)
            shutil.copyfileobj(file, copy)
    marked.replace(path)


def _escape_formula(text: Sql) -> Sql:
    """The text, behind an apostrophe where a spreadsheet would take it for a formula."""
    risky = f"regexp_matches({text}, {literal(_FORMULA)}) AND NOT regexp_full_match({text}, {literal(_NUMBER)})"
    return f"if({risky}, '''' || {text}, {text})"


def _write_jsonl(export: _Export, path: Path) -> None:
    with _reading(export, path) as db, path.open("w", encoding="utf-8", newline="\n") as file:
        cursor = db.execute(export.lines())
        while lines := cursor.fetchmany(2048):
            file.writelines(f"{line}\n" for (line,) in lines)


_WRITERS: dict[str, Callable[[_Export, Path], None]] = {
    ".csv": _write_csv,
    ".xlsx": lambda export, path: export.workbook(path),
    ".parquet": _write_parquet,
    ".jsonl": _write_jsonl,
}
ENDINGS = tuple(_WRITERS)


def lines_query(rows: Differences, where: Filter | None) -> Sql:
    """A query that gives each difference as one line of JSON, with the same fields as `Difference`."""
    columns = list(enumerate(rows.layout.columns))
    keys = [(each.name, f"coalesce(source_{at}, target_{at})") for at, each in columns if each.role == "key"]
    cells = [(each.name, f"finding_{at}") for at, each in columns if each.role == "compare"]
    causes = {each.id: rows.changes.findings.get(each.id, each.cause) for each in rows.findings}
    own_cause = _looked_up("id", rows.changes.differences)

    def of_finding(fact: str) -> Sql:
        return _looked_up("finding", {each.id: getattr(each, fact) for each in rows.findings})

    def cell_cause(name: str, finding: Sql) -> Sql:
        cause = f"coalesce(own_cause, {_looked_up(finding, causes)})"
        return f"""if({finding} IS NULL, NULL, {_quoted(name)} || ':"' || {cause} || '"')"""

    names = _joined(f"if({finding} IS NULL, NULL, {_quoted(name)})" for name, finding in cells)
    cell_causes = _joined(cell_cause(*cell) for cell in cells)
    cell_findings = _joined(f"""({_quoted(name)} || ':"' || {finding} || '"')""" for name, finding in cells)
    line = _object(
        [
            ("key", _object(keys)),
            ("kind", "kind"),
            ("cause", "cause"),
            ("basis", of_finding("basis")),
            ("rule", of_finding("rule")),
            ("columns", f"('[' || {names} || ']')::JSON"),
            ("cell_causes", f"('{{' || {cell_causes} || '}}')::JSON"),
            *((side, _values(rows, side)) for side in SIDES),
            ("computed_cause", of_finding("cause")),
            ("finding", "finding"),
            ("pending", "pending"),
            ("cell_findings", f"('{{' || {cell_findings} || '}}')::JSON"),
        ]
    )
    copies = _object((side, _copies(rows, side)) for side in SIDES)
    whole = f"""if({AMBIGUOUS}, left(line, -1) || ',"rows":' || {copies} || '}}', line)"""
    found = f"SELECT *, {own_cause}::VARCHAR AS own_cause FROM ({rows.query(where)})"
    return f"SELECT {_on_one_line(whole)} FROM (SELECT *, {line}::VARCHAR AS line FROM ({found}))"


def _on_one_line(text: Sql) -> Sql:
    for end in _LINE_ENDS:
        text = f"replace({text}, {literal(end)}, {literal(json.dumps(end)[1:-1])})"
    return text


def _values(rows: Differences, side: SideName) -> Sql:
    values = _object(
        (each.name, f"{side}_{at}")
        for at, each in enumerate(rows.layout.columns)
        if each.role not in ("key", "ignore") and each.names[side] is not None
    )
    return f"if(kind IN ({literals([Kind.CHANGED, f'only_in_{side}'])}), {values}, NULL)"


def _copies(rows: Differences, side: SideName) -> Sql:
    shown = (each for each in rows.layout.columns if each.role != "ignore")
    row = _object((each.name, f"cells[{at}]") for at, each in enumerate(shown, 1) if each.names[side] is not None)
    return f"""list_transform(from_json(coalesce({side}_rows, '[]'), '[["VARCHAR"]]'), lambda cells: {row})"""


def _object(members: Iterable[tuple[str, Sql]]) -> Sql:
    return f"json_object({', '.join(f'{literal(name)}, {value}' for name, value in members)})"


def _joined(texts: Iterable[Sql]) -> Sql:
    """SQL that joins the parts that are not NULL with commas."""
    return f"concat_ws(',', {', '.join(texts) or 'NULL'})"


def _quoted(name: str) -> Sql:
    return literal(json.dumps(name))


def _looked_up(subject: Sql, values: Mapping[str, object] | Mapping[int, object]) -> Sql:
    return f"[{literals(values.values())}][list_position([{literals(values)}], {subject})]" if values else "NULL"

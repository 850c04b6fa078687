"""Several files as one table. Each is read in its own way, and their rows are stacked by the columns' names."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from recon_core.agreement import ReadOptions, fold_name
from recon_core.duck import Database, literal, one_row
from recon_core.errors import SourceError
from recon_core.result import Caveat, FileReading, InputFile, ShapingStep
from recon_core.shaping.uniting import pieces, unite
from recon_core.sources.files import open_file
from recon_core.sources.files.formats import sha256
from recon_core.sources.files.parts import Part, find_parts, is_pattern, near_misses
from recon_core.sources.table import FILE_COLUMN, Column, Source, Table, joined_balances, likeliest_balances, raw_names
from recon_core.text import counted, listed

_MOST_ALIKE = 3  # caveats of one kind


def open_files(path: Path, name: str, options: ReadOptions, scratch: Path, key: Collection[str]) -> Source:
    """As `open_file`, for what may also be a pattern, a folder or an archive of several files."""
    try:
        parts = find_parts(path, name, scratch)
    except OSError as problem:
        raise SourceError(f"Cannot read {name}: {problem.strerror}. Check the file and who may read it.") from None
    if parts is None:
        return open_file(path, name, options, scratch, key)
    sources = []
    for at, part in enumerate(parts):
        (own := scratch / f"part{at}").mkdir()
        sources.append(open_file(part.path, part.name, options, own, key))
    return Stack(name, parts, sources, options, near_misses(path, parts) if is_pattern(path) else ())


@dataclass(frozen=True)
class Stack:
    name: str
    parts: Sequence[Part]
    sources: Sequence[Source]
    options: ReadOptions
    passed_over: Sequence[str] = ()  # the files that nearly fit its pattern

    @property
    def paths(self) -> Sequence[Path]:
        return [*(each.path for each in self.parts), *(path for each in self.sources for path in each.paths)]

    def load(self, db: Database, relation: str) -> Table:
        tables = [source.load(db, f"{relation}_{at}") for at, source in enumerate(self.sources)]
        _check_columns(tables)
        files = tuple(
            InputFile(part.name, sha256(part.path), one_row(db, f"SELECT count(*) FROM {table.relation}")[0])
            for part, table in zip(self.parts, tables, strict=True)
        )
        _check_distinct(files)
        found = [pieces(db, table, self.options) for table in tables]
        united = [
            unite([own[table.find(name) or 0] for own, table in zip(found, tables, strict=True)], name)
            for name in tables[0].names
        ]
        columns = [*(column for column, _ in united), Column(FILE_COLUMN, "text", never_empty=True)]
        for at, (table, file) in enumerate(zip(tables, files, strict=True)):
            into = f"INSERT INTO {relation}" if at else f"CREATE TABLE {relation}({raw_names(len(columns))}) AS"
            cells = ", ".join(each[at] for _, each in united)
            db.execute(f"{into} SELECT {cells}, {literal(file.name)} FROM {table.relation}")
            db.execute(f"DROP {'TABLE' if table.in_memory else 'VIEW'} {table.relation}")
        caveats = [each for table in tables for each in table.caveats]
        if self.passed_over:
            text = (
                f"Not read: {listed(self.passed_over, most=5)}, which the pattern {self.name} nearly fits. Rename what "
                "belongs to this side, or widen the pattern."
            )
            caveats.append(Caveat("near_pattern", text))
        stated = [likeliest_balances(each.balances) for each in tables if each.balances]
        return Table(
            relation,
            columns,
            self.name,
            blank_is_null=any(each.blank_is_null for each in tables),
            reading=_common_reading([each.reading for each in tables if each.reading]),
            caveats=_first_of_each_kind(caveats),
            not_checked=[
                replace(each, id=f"{each.id}:{at + 1}") for at, table in enumerate(tables) for each in table.not_checked
            ],
            set_aside=[replace(each, file=table.name) for table in tables for each in table.set_aside],
            parts=files,
            balances=[joined_balances(stated)] if len(stated) == len(tables) else [],
            closing=None if tables[1:] else tables[0].closing,
            steps=[ShapingStep(f"Read from {counted(len(files), 'file')}", sum(each.rows for each in files))],
        )


def _check_columns(tables: Sequence[Table]) -> None:
    names = [frozenset(map(fold_name, each.names)) for each in tables]
    usual = Counter(names).most_common(1)[0][0]
    model = tables[names.index(usual)]
    if fold_name(FILE_COLUMN) in usual:
        raise SourceError(
            f"{model.name} has a column `{FILE_COLUMN}`, which Recon needs for the file's name. Rename it."
        )
    for table, own in zip(tables, names, strict=True):
        if own == usual:
            continue
        lacks = [f"`{name}`" for name in model.names if fold_name(name) not in own]
        # In a file that has lost its header, the names are the values of a row.
        more = [f"`{name}`" for name in table.names if fold_name(name) not in usual] if own & usual else []
        faults = [f"{verb} {listed(each, most=5)}" for verb, each in (("lacks", lacks), ("also has", more)) if each]
        raise SourceError(
            f"{table.name} has other columns than {model.name}: it {' and '.join(faults)}. Export it again like the "
            "others, or leave it out."
        )


def _check_distinct(files: Iterable[InputFile]) -> None:
    seen: dict[str, str] = {}
    for file in (each for each in files if each.rows):
        if file.sha256 in seen:
            raise SourceError(f"{file.name} is the very same file as {seen[file.sha256]}. Leave one of them out.")
        seen[file.sha256] = file.name


def _common_reading(readings: Sequence[FileReading]) -> FileReading:
    """What is true of how every file was read."""
    first = readings[0]
    alike = {name: value for name, value in vars(first).items() if all(vars(each)[name] == value for each in readings)}
    return FileReading(**{"format": "several formats", **alike})


def _first_of_each_kind(caveats: Sequence[Caveat]) -> list[Caveat]:
    kinds: dict[str, list[Caveat]] = {}
    for each in caveats:
        kinds.setdefault(each.code, []).append(each)
    kept = []
    for code, own in kinds.items():
        more = f" The like holds for {counted(len(own) - 1, 'more file')}."
        kept += own if len(own) <= _MOST_ALIKE else [Caveat(code, own[0].text + more)]
    return kept

"""A Parquet file, or a folder of them. DuckDB scans it in place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from recon_core.duck import Database, path_list
from recon_core.errors import SourceError
from recon_core.result import Caveat, FileReading
from recon_core.sources.files.formats import alias, damaged, folder_parts
from recon_core.sources.table import Column, Table, distinct_names, raw_names

_ROW_LABEL = re.compile(r"__index_level_[0-9]+__$")  # what pandas saves of an index that has no name


@dataclass(frozen=True)
class Parquet:
    files: Sequence[Path]
    scanned: Sequence[Path]
    name: str
    folder: Path | None

    @classmethod
    def open(cls, path: Path, name: str, scratch: Path) -> "Parquet":
        folder = path.resolve() if path.is_dir() else None
        files = folder_parts(folder) if folder else [path.resolve()]
        if not files:
            raise SourceError(f"The folder {name} holds no files. Give a file, or a folder of Parquet files.")
        for file in files:
            with file.open("rb") as content:
                if content.read(4) != b"PAR1":
                    raise SourceError(f"{file.name} in the folder {name} is not Parquet. Move it out of the folder.")
        scanned = [alias(file, scratch / "parts" / f"{at}.parquet") for at, file in enumerate(files)]
        return cls(files, scanned, name, folder)

    @property
    def paths(self) -> Sequence[Path]:
        return [*self.files, *self.scanned]

    def load(self, db: Database, relation: str) -> Table:
        try:
            exact = self._reads_exactly(db)
            columns = self._view(db, relation) if exact else self._land(db, relation)
        except (duckdb.Error, UnicodeError, OSError, ValueError):
            raise damaged(self.name) from None
        caveats: list[Caveat] = []
        names = distinct_names((column.name for column in columns), self.name, caveats.append)
        columns = [replace(column, name=name) for column, name in zip(columns, names, strict=True)]
        return Table(relation, columns, self.name, in_memory=not exact, reading=FileReading("parquet"), caveats=caveats)

    def _reads_exactly(self, db: Database) -> bool:
        """DuckDB takes decimals of more than 38 digits as floats, and durations as bare numbers."""
        files = path_list(self.scanned)
        fields = db.execute(f"SELECT name, max(precision), list(DISTINCT type) FROM parquet_schema({files}) GROUP BY 1")
        described = fields.fetchall()
        for name, _, types in described if len(self.files) > 1 else ():
            if len(types) > 1 and {"FLOAT", "DOUBLE"} & set(types):
                raise SourceError(
                    f"The files in {self.name} hold `{name}` in unlike types, which only floats could unite. "
                    "Export them again with one type."
                )
        if any((precision or 0) > 38 for _, precision, _ in described):
            return False
        if not db.execute(f"FROM parquet_kv_metadata({files}) WHERE key = 'ARROW:schema' LIMIT 1").fetchall():
            return True
        import pyarrow.parquet

        return not any(map(pyarrow.types.is_duration, pyarrow.parquet.read_schema(self.files[0]).types))

    def _view(self, db: Database, relation: str) -> list[Column]:
        own = self._folder_columns()
        scan = (
            f"read_parquet({path_list(self.scanned)}, union_by_name = {len(self.files) > 1}, "
            f"hive_partitioning = {bool(own)}, hive_types_autocast = false)"
        )
        described = db.execute(f"DESCRIBE FROM {scan}").fetchall()
        # A folder's name such as month=2026-09 declares no type. Folders above the one given are no part of the table.
        above = {part.partition("=")[0] for part in self.folder.parts if "=" in part} if self.folder and own else set()
        kept = [at for at, row in enumerate(described) if row[0] not in above - own and not _ROW_LABEL.match(row[0])]
        selected = ", ".join(f"r{at}" for at in kept)
        db.execute(
            f"CREATE VIEW {relation}({raw_names(len(kept))}) AS "
            f"SELECT {selected} FROM {scan} AS file({raw_names(len(described))})"
        )
        return [replace(Column.stored_as(*described[at][:2]), untyped=described[at][0] in own) for at in kept]

    def _folder_columns(self) -> set[str]:
        parts = (part for file in self.files for part in file.parent.relative_to(self.folder or file.parent).parts)
        return {part.partition("=")[0] for part in parts if "=" in part}

    def _land(self, db: Database, relation: str) -> list[Column]:
        import pyarrow.dataset

        from recon_core.sources.arrow import land

        dataset = pyarrow.dataset.dataset(
            list(map(str, self.files)),
            partitioning="hive" if self._folder_columns() else None,
            partition_base_dir=str(self.folder or ""),
        )
        return land(db, relation, dataset.schema, dataset.to_batches())

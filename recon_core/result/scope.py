"""What a run covered: its terms, its inputs, and how they were read."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from recon_core.agreement import Agreement, SideName
from recon_core.result.values import Both

ColumnRole = Literal["key", "compare", "context", "ignore", "unpaired"]


@dataclass(frozen=True)
class ColumnLayout:
    """One column, with its name and type on each side. A side that lacks it has None for both.

    A type is text, number, date, timestamp, time, boolean, uuid, json, bytes or empty.
    """

    name: str
    role: ColumnRole
    names: Both[str | None]
    types: Both[str | None]
    totalled: bool = False
    sensitive: bool = False


@dataclass(frozen=True)
class FileReading:
    """How a file was read, whether set or detected. Fields that do not apply to its format are None."""

    format: str
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    day_first: bool | None = None
    decimal: str | None = None
    total_row: bool | None = None


@dataclass(frozen=True)
class LookupLayout:
    """What a version records of a lookup table."""

    name: str
    reading: FileReading | None = None
    connection: str | None = None
    pinned: str | None = None  # the digest of its entries, if any change to them needs approval


@dataclass(frozen=True)
class Layout:
    """What a version compares. A version records it, and each run is checked against that record."""

    columns: tuple[ColumnLayout, ...]
    readings: Both[FileReading | None]
    connections: Both[str | None]  # host, database and role, never a secret
    guessed: tuple[str, ...] = ()  # the readings that nothing in their file showed, such as "source.day_first"
    lookups: tuple[LookupLayout, ...] = ()

    def named(self, *roles: ColumnRole) -> list[str]:
        return [column.name for column in self.columns if column.role in roles]


@dataclass(frozen=True)
class LeftOut:
    rows: int = 0
    totals: dict[str, Decimal] = field(default_factory=dict)


@dataclass(frozen=True)
class InputFile:
    """One of the files that make up a side."""

    name: str
    sha256: str
    rows: int


@dataclass(frozen=True)
class ShapingStep:
    """One thing that was done to a side before it was compared, and how many rows it had afterwards."""

    text: str
    rows: int


@dataclass(frozen=True)
class SideScope:
    label: str
    name: str  # of the file or table
    read_at: datetime
    sha256: str | None = None
    supplied_by: str | None = None
    first_day: str | None = None  # the dates that its rows in scope span
    last_day: str | None = None
    left_by_population: LeftOut = field(default_factory=LeftOut)
    left_by_window: LeftOut = field(default_factory=LeftOut)
    files: tuple[InputFile, ...] = ()  # where it is made of several
    steps: tuple[ShapingStep, ...] = ()  # none for a plain table


@dataclass(frozen=True)
class LookupScope:
    """The lookup table that a run read."""

    name: str
    origin: str  # the name of its file or table
    rows: int
    entries: str  # a digest of the cells that the terms use, in any order of rows
    sha256: str | None = None
    supplied_by: str | None = None


@dataclass(frozen=True)
class RunWindow:
    column: str
    start: datetime | None
    end: datetime | None
    timezone: str


@dataclass(frozen=True)
class Scope:
    terms: dict[str, Any]
    key: tuple[str, ...]
    window: RunWindow | None
    parameters: dict[str, str]
    as_of: datetime
    sides: Both[SideScope]
    layout: Layout
    version: int | None = None
    agreed: bool = False
    token_salt: str | None = None  # with which the tokens of sensitive values were scrambled
    lookups: tuple[LookupScope, ...] = ()

    @property
    def agreement(self) -> Agreement:
        return Agreement.from_dict(self.terms)

    @property
    def has_secrets(self) -> bool:
        """Whether a column that is shown is sensitive."""
        return any(column.sensitive and column.role != "ignore" for column in self.layout.columns)

    @property
    def identifying(self) -> list[int]:
        """The positions of the columns that tell rows apart: the key, else those compared, or under `match` all."""
        columns = list(enumerate(self.layout.columns))
        if not self.key and self.terms.get("match"):
            return [at for at, column in columns if column.role != "ignore"]
        return [at for at, column in columns if column.role == ("key" if self.key else "compare")]

    def label(self, side: SideName) -> str:
        return self.sides[side].label


@dataclass(frozen=True)
class Statement:
    """One statement sent to a database, and what came back."""

    side: SideName
    purpose: str
    sql: str
    rows: int = 0
    bytes: int = 0


@dataclass(frozen=True)
class Transfer:
    """Why the run took its strategy, and everything that it asked of a database."""

    reason: str
    statements: tuple[Statement, ...] = ()
    data_rows: int = 0  # rows of the tables themselves that left their database

    @property
    def bytes(self) -> int:
        return sum(statement.bytes for statement in self.statements)

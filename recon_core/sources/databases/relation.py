"""What a database says about a table, a view or a query."""

from dataclasses import dataclass

from recon_core.duck import Sql
from recon_core.sources.table import Kind

SINGLE_BITS, DOUBLE_BITS = 24, 53


@dataclass(frozen=True)
class RemoteColumn:
    name: str
    kind: Kind
    native: str = ""  # the engine's own name for the type
    precision: int | None = None  # digits in all, or a float's bits; None where the type sets no bound
    scale: int | None = None
    floating: bool = False
    zoned: bool = False  # an instant, not a reading of a clock
    nanos: bool = False
    padded: bool = False  # CHAR, whose trailing spaces are not data
    integer: bool = False  # every value fits a signed 64-bit integer
    untyped: bool = False  # the engine enforces no type, so the values decide
    charset: str | None = None  # where text is stored in one that has bytes which stand for no character

    @classmethod
    def of_integers(cls, name: str, native: str = "bigint") -> "RemoteColumn":
        return cls(name, "number", native, precision=19, scale=0, integer=True)

    @classmethod
    def of_floats(cls, name: str, native: str, bits: int = DOUBLE_BITS) -> "RemoteColumn":
        return cls(name, "number", native, precision=bits, floating=True)


Value = tuple[Sql, RemoteColumn]  # an expression over a relation, and its type


@dataclass(frozen=True)
class Relation:
    sql: Sql  # what follows FROM; it takes no further alias
    name: str
    columns: list[RemoteColumn]
    primary_key: tuple[str, ...] = ()
    estimated_rows: int | None = None
    steady: bool = True  # False where two reads may see different moments
    partition_column: str | None = None
    needs_partition_filter: bool = False
    region: str | None = None  # where a warehouse keeps it, if it says


@dataclass(frozen=True)
class Listed:
    """A table or a view as the catalog lists it."""

    schema: str
    table: str
    view: bool = False
    estimated_rows: int | None = None
    catalog: str | None = None  # a warehouse's database or project
    name: str = ""  # as `Session.table` takes it

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(part for part in (self.catalog, self.schema, self.table) if part)

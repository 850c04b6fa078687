"""Everything that is decided before a row is compared: each column's role, common type and SQL on both sides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from recon_core.agreement import SIDES, Agreement, Period, SideName
from recon_core.comparison.columns.ambiguity import Ambiguity
from recon_core.comparison.columns.pairing import ColumnPair, Pairing
from recon_core.comparison.columns.parsing import ParsedColumn
from recon_core.comparison.columns.types import CommonType, ExactFunctions, NumberType, TimeType
from recon_core.comparison.tables import ONE_SIDE, Prefix, finding_column, prefix_of, value_column
from recon_core.duck import Sql, all_of, any_of, literal
from recon_core.result import Both, Caveat, ColumnLayout, NotChecked
from recon_core.result.differences import EMPTY_GROUP, GROUP_SEPARATOR
from recon_core.sources.table import Table


@dataclass(frozen=True, eq=False)
class Field(ColumnPair):
    """A pair of columns, with how each side is parsed and the common type (`form`) in which they are compared."""

    parsed: Both[ParsedColumn | None]
    form: CommonType
    values: Both[Sql]  # over the side's raw relation
    types: Both[str | None]
    totalled: bool
    # Each side's digits as written, where both hold text that is compared as numbers and may be spelled in two ways.
    spellings: Both[Sql] | None = None
    # Over a file's raw relation: the rows in which the side's expression gives NULL by accident.
    losses: Both[Sql | None] = Both(None, None)  # noqa: RUF009
    brought: Both[Sql] = Both("NULL", "NULL")  # noqa: RUF009  # like `values`, over the side's `brought_table`

    @property
    def column_sql(self) -> Sql:
        """Its column in any working table but the changed rows."""
        return value_column(self.at)

    def cell(self, side: SideName) -> Sql:
        """The column that holds one side's value among the changed rows."""
        return value_column(self.at, prefix_of(side))

    @property
    def finding_column(self) -> Sql:
        """The column of the changed rows that says whether its cells differ, and under which finding."""
        return finding_column(self.at)

    @property
    def number(self) -> NumberType:
        assert isinstance(self.form, NumberType)
        return self.form

    @property
    def layout(self) -> ColumnLayout:
        return ColumnLayout(self.name, self.role, self.names, self.types, self.totalled, self.terms.sensitive)

    def label(self, stored: Sql, zone: str) -> Sql:
        """The value as text, or for a timestamp its day in `zone`."""
        if isinstance(self.form, TimeType):
            return f"coalesce({self.form.wall_clock(stored, zone)}::DATE::VARCHAR, {self.form.text(stored)})"
        return self.form.text(stored)


@dataclass(frozen=True)
class ComparisonPlan:
    """The fields, populations and period of one run, and the caveats that planning them raised."""

    pairing: Pairing
    tables: Both[Table]
    fields: tuple[Field, ...]
    populations: Both[Sql | None]
    period: Period | None
    as_of: datetime
    exact: ExactFunctions
    caveats: tuple[Caveat, ...]
    not_checked: tuple[NotChecked, ...]
    ambiguities: tuple[Ambiguity, ...]
    guessed: tuple[str, ...]  # as in `Layout`
    made_at: datetime
    populations_before_lookups: Both[Sql | None]  # without the conditions on columns that are looked up
    amounts_before_lookups: Mapping[tuple[SideName, int], Sql]  # by side and field: a row's amount without them

    @property
    def agreement(self) -> Agreement:
        return self.pairing.agreement

    def field(self, name: str) -> Field:
        return self.fields[self.pairing.find(name, "A term").at]

    @cached_property
    def key(self) -> list[Field]:
        return [self.field(name) for name in self.pairing.key]

    @cached_property
    def compared(self) -> list[Field]:
        return [field for field in self.fields if field.role == "compare"]

    @cached_property
    def identity(self) -> list[Field]:
        """What makes two rows the same row: the key, else every compared column, or under `match` all that it shows."""
        return self.key or (self.shown if self.agreement.match else self.compared)

    @cached_property
    def ids(self) -> list[Field]:
        return list(dict.fromkeys(self.fields[pair.at] for side in SIDES if (pair := self.pairing.id_of(side))))

    @property
    def null_key(self) -> Sql:
        return self.is_empty_key([field.column_sql for field in self.key])

    def is_empty_key(self, parts: Sequence[Sql]) -> Sql:
        """A condition for a key that is empty: in any part, or under `nulls.in_key: value` in every part."""
        joined = all_of if parts and self.agreement.nulls.in_key == "value" else any_of
        return joined(f"{each} IS NULL" for each in parts)

    @cached_property
    def shown(self) -> list[Field]:
        return [field for field in self.fields if field.role != "ignore"]

    @cached_property
    def totalled(self) -> list[Field]:
        return [field for field in self.fields if field.totalled]

    @cached_property
    def total_by(self) -> list[Field]:
        return [self.field(name) for name in self.agreement.total_by]

    @cached_property
    def partition_by(self) -> Field | None:
        return self.field(self.agreement.partition_by) if self.agreement.partition_by else None

    @cached_property
    def updated_at(self) -> Field | None:
        return self.field(self.agreement.updated_at) if self.agreement.updated_at else None

    def window(self, side: SideName) -> Field | None:
        pair = self.pairing.window(side)
        return self.fields[pair.at] if pair else None

    def dated_by(self, side: SideName) -> Field | None:
        """The field that gives this side's rows their MOMENT: the window's, else `partition_by`, else a key's date.

        Under `match` any date will do, and one that a pass uses comes first.
        """
        choices = [self.window(side), *(self.window(each) for each in SIDES), self.partition_by, *self.key]
        if self.agreement.match:
            choices += [self.fields[pair.at] for pair in self.pairing.of_passes()]
            choices += sorted(self.shown, key=lambda each: not all(map(each.on, SIDES)))
        dated = (each for each in choices if each and each.on(side) and isinstance(each.form, TimeType))
        return next((each for each in dated if not each.terms.sensitive), None)

    def group(self, prefix: Prefix = ONE_SIDE) -> Sql:
        """The name of a row's `total_by` group."""
        parts = (
            f"coalesce(nullif({field.form.text(value_column(field.at, prefix))}, ''), {literal(EMPTY_GROUP)})"
            for field in self.total_by
        )
        return f" || {literal(GROUP_SEPARATOR)} || ".join(parts) or "NULL::VARCHAR"

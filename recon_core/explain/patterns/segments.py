"""A segment is the rows that meet a few conditions. It can be written as SQL over the differences, and in words."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from recon_core.comparison.aggregates import Between, holds
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import Prefix, value_column
from recon_core.duck import Sql, all_of, any_of, literals
from recon_core.explain.wording import shown, some

Label = str | None  # a value as `Field.label` writes it


def label(plan: ComparisonPlan, field: Field, prefix: Prefix) -> Sql:
    """SQL for `Field.label` of the field's column with this prefix."""
    return field.label(value_column(field.at, prefix), plan.agreement.timezone)


def in_order(labels: Iterable[Label]) -> tuple[Label, ...]:
    return tuple(sorted(labels, key=lambda each: (each is None, each or "")))


def below_zero(field: Field) -> Between:
    return Between(field, Decimal("-1e30"), Decimal("-1e-30"))


def zero(field: Field) -> Between:
    return Between(field, Decimal(0), Decimal(0))


@dataclass(frozen=True)
class Among:
    """The column holds one of these values."""

    field: Field
    labels: tuple[Label, ...]

    def sql(self, plan: ComparisonPlan, prefix: Prefix) -> Sql:
        own, filled = label(plan, self.field, prefix), [each for each in self.labels if each is not None]
        tests = [f"{own} IS NULL"] if None in self.labels else []
        if filled:
            tests.append(f"{own} IN ({literals(filled)})")
        return any_of(tests)

    @property
    def words(self) -> str:
        if self.field.terms.sensitive:
            return f"`{self.field.name}` has {'one certain value' if len(self.labels) == 1 else 'certain values'}"
        return f"`{self.field.name}` is {some([shown(self.field, each) for each in self.labels], 'or')}"

    @property
    def marks(self) -> tuple[Label, ...]:
        return (self.field.name, "in", *(() if self.field.terms.sensitive else in_order(self.labels)))


@dataclass(frozen=True)
class Negative:
    field: Field

    def sql(self, plan: ComparisonPlan, prefix: Prefix) -> Sql:
        return holds(plan, below_zero(self.field), prefix)

    @property
    def words(self) -> str:
        return f"`{self.field.name}` is negative"

    @property
    def marks(self) -> tuple[Label, ...]:
        return self.field.name, "<0"


@dataclass(frozen=True)
class Segment:
    """The rows that meet all its parts. With no parts, it is every row."""

    parts: tuple[Among | Negative, ...] = ()

    def sql(self, plan: ComparisonPlan, prefix: Prefix) -> Sql:
        return all_of(part.sql(plan, prefix) for part in self.parts)

    @property
    def words(self) -> str:
        return " and ".join(part.words for part in self.parts)

    @property
    def marks(self) -> tuple[str, ...]:
        """Its part of a finding's id: columns and values, independent of wording and order."""
        return tuple(sorted(repr(part.marks) for part in self.parts))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(sorted(part.field.name for part in self.parts))

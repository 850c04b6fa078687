"""A segment is the rows that meet a few conditions. It can be written as SQL over the differences, and in words."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from recon_core.comparison.aggregates import Between, NotNull, holds
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import Prefix, value_column
from recon_core.duck import Sql, all_of, any_of, literal, literals
from recon_core.explain.wording import named, shown, some
from recon_core.sources.spelling import dates
from recon_core.text import grouped

Label = str | None  # a value as `Field.label` writes it
_HUGE = Decimal("1e30")
_PERIOD = re.compile("(1[0-9]{3}|20[0-8][0-9]|209[0-8])")  # from 2099 on, a date stands for "never"


def label(plan: ComparisonPlan, field: Field, prefix: Prefix) -> Sql:
    """SQL for `Field.label` of the field's column with this prefix."""
    return field.label(value_column(field.at, prefix), plan.agreement.timezone)


def month_of(text: Label) -> Label:
    """Feb-25 as 2025-02, and None for any other text."""
    found = re.fullmatch(r"([^\W\d]+)[-/ .]+([0-9]{2}|[0-9]{4})", text or "")
    if not found or found[1].lower() not in dates.MONTHS:
        return None
    year = datetime.strptime(found[2], "%y" if len(found[2]) == 2 else "%Y").year
    return f"{year}-{int(dates.MONTHS[found[1].lower()]):02}"


def in_order(labels: Iterable[Label]) -> tuple[Label, ...]:
    return tuple(sorted(labels, key=lambda each: (each is None, each or "")))


def natural_sort_key(label: str) -> list[tuple[int, str]]:
    """A sort key that puts `load-9` before `load-10`."""
    return [(len(part), part) if part.isdigit() else (0, part) for part in re.findall(r"\d+|\D+", label)]


def filled(field: Field) -> Between | NotNull:
    """A test for the cells that hold a value. In a column of numbers, a text such as "NA" is none."""
    return (
        Between(field, -_HUGE, _HUGE)
        if field.form.kind == "number" and field.form.has_unparsed_cells
        else NotNull(field)
    )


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
        own, values = label(plan, self.field, prefix), [each for each in self.labels if each is not None]
        tests = [f"{own} IS NULL"] if None in self.labels else []
        if values:
            tests.append(f"{own} IN ({literals(values)})")
        return any_of(tests)

    @property
    def words(self) -> str:
        if self.field.terms.sensitive:
            return f"`{self.field.name}` has {'one certain value' if len(self.labels) == 1 else 'certain values'}"
        labels = sorted(self.labels, key=lambda each: (each is None, natural_sort_key(each or "")))
        return f"`{self.field.name}` is {some([shown(self.field, each) for each in labels], 'or')}"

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
class Beyond:
    """The column's number is above a bound, or below it."""

    field: Field
    bound: Decimal
    above: bool
    inclusive: bool = False

    @property
    def condition(self) -> Between:
        """The same test with both ends included. Its end lies between the bound and the next number."""
        step = max(Decimal(5).scaleb(-self.field.number.scale - 1), self.bound.copy_abs().scaleb(-14))
        edge = self.bound + (step if self.above != self.inclusive else -step)
        return Between(self.field, edge, _HUGE) if self.above else Between(self.field, -_HUGE, edge)

    def sql(self, plan: ComparisonPlan, prefix: Prefix) -> Sql:
        return holds(plan, self.condition, prefix)

    @property
    def words(self) -> str:
        bound = "a certain figure" if self.field.terms.sensitive else grouped(self.bound)
        if self.inclusive:
            return f"`{self.field.name}` is {bound} or {'more' if self.above else 'less'}"
        return f"`{self.field.name}` is {'above' if self.above else 'below'} {bound}"

    @property
    def marks(self) -> tuple[Label, ...]:
        """Without the bound, which is an estimate that moves a little from run to run."""
        return self.field.name, ">" if self.above else "<"


@dataclass(frozen=True)
class Calendar:
    """What places a row in time: a column of dates, years or months, or a year's column together with a month's."""

    fields: tuple[Field, ...]
    names_months: bool = False  # as Feb-25 does

    def sql(self, plan: ComparisonPlan, prefix: Prefix) -> Sql:
        """A text that sorts in the order of time."""
        first, *rest = (label(plan, each, prefix) for each in self.fields)
        if self.names_months:
            return f"strftime({dates.month(first)}, '%Y-%m')"
        finer = (f"'{self._letter}' || {each}" if self._letter else f"lpad({each}, 2, '0')" for each in rest)
        return " || '-' || ".join([first, *finer])

    def period(self, values: Sequence[Label]) -> Label:
        """The same text, from the columns' labels. None for a placeholder, or anything else that is no period."""
        if self.names_months:
            return month_of(values[0])
        if None in values or not _PERIOD.match(values[0] or ""):
            return None
        finer = (f"{self._letter}{each}".rjust(2, "0") for each in values[1:])
        return "-".join([values[0] or "", *finer])

    @property
    def _letter(self) -> str:
        """What keeps a quarter from reading as a month."""
        return "Q" if self.fields[1:] and re.search("(?i)quarter|qtr", self.fields[1].name) else ""

    @property
    def name(self) -> str:
        return named(self.fields)

    @property
    def hidden(self) -> bool:
        return any(each.terms.sensitive for each in self.fields)


@dataclass(frozen=True)
class Stretch:
    """The periods from `first` to `last`, both included. It is open at an end that is None."""

    calendar: Calendar
    first: Label
    last: Label

    @property
    def field(self) -> Field:
        return self.calendar.fields[0]

    def sql(self, plan: ComparisonPlan, prefix: Prefix) -> Sql:
        own = self.calendar.sql(plan, prefix)
        ends = [f"{own} {sign} {literal(end)}" for sign, end in ((">=", self.first), ("<=", self.last)) if end]
        return all_of([f"regexp_matches({own}, '^{_PERIOD.pattern}')", *ends])

    @property
    def words(self) -> str:
        if self.calendar.hidden:
            return f"{self.calendar.name} lies in one stretch of time"
        if self.first and self.last:
            span = self.first if self.first == self.last else f"from {self.first} to {self.last}"
        else:
            span = f"{self.first} or later" if self.first else f"{self.last} or earlier"
        return f"{self.calendar.name} {'are' if self.calendar.fields[1:] else 'is'} {span}"

    @property
    def marks(self) -> tuple[Label, ...]:
        return self.field.name, "between", *(() if self.calendar.hidden else (self.first, self.last))


Part = Among | Negative | Beyond | Stretch


@dataclass(frozen=True)
class Segment:
    """The rows that meet all its parts. With no parts, it is every row."""

    parts: tuple[Part, ...] = ()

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

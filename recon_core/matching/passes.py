"""A pass's terms, bound to the fields of a run and checked against their types."""

from dataclasses import dataclass, field
from datetime import timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from recon_core.agreement import SIDES, MatchPass, SideName, other
from recon_core.agreement.matching import parse_bounds
from recon_core.comparison.columns.types import NumberType, TimeType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.duck import Sql
from recon_core.errors import AgreementError
from recon_core.result.numbers import EXACT

DAY, MICROSECOND = timedelta(days=1), timedelta(microseconds=1)
_FARTHEST = 10**36  # keeps a position plus a bound within a HUGEINT


@dataclass(frozen=True)
class Near:
    """The target's `position` less the source's lies from `low` to `high`. All are whole numbers of one step."""

    field: Field
    position: Sql
    low: int
    high: int
    step: timedelta | None = None  # None for a number, whose step is its last decimal


@dataclass(frozen=True)
class Pass:
    name: str
    same: tuple[Field, ...] = ()
    near: tuple[Near, ...] = ()
    mentions: tuple[SideName, Field, Field] | None = None  # the side with the value, the value, and the other's text
    group: dict[SideName, tuple[Field, ...]] = field(default_factory=dict)
    parts: dict[SideName, int] = field(default_factory=dict)
    similar: tuple[tuple[Field, Decimal], ...] = ()
    suggests: bool = False

    @property
    def numbers(self) -> list[Field]:
        return [each for each in (*self.same, *(own.field for own in self.near)) if isinstance(each.form, NumberType)]

    @property
    def amounts(self) -> list[Field]:
        """The columns that its groups and parts add up: its totalled ones, or else its first column of numbers."""
        return [each for each in self.numbers if each.totalled] or self.numbers[:1]


def bound_passes(plan: ComparisonPlan) -> list[Pass]:
    return [bind(plan, each) for each in plan.agreement.passes]


def bind(plan: ComparisonPlan, terms: MatchPass) -> Pass:
    def find(name: str, *sides: SideName) -> Field:
        return plan.fields[plan.pairing.find(name, f"The pass “{terms.name}”", *(sides or SIDES)).at]

    side = terms.mentioned_side
    bound = Pass(
        terms.name,
        tuple(dict.fromkeys((*map(find, terms.same), *unjudged_groups(plan)))),
        tuple(_near(plan, terms, find(name), written) for name, written in terms.near.items()),
        (side, find(terms.mentions[side], side), find(terms.mentions["in"], other(side))) if side else None,
        {own: tuple(find(name, own) for name in names) for own, names in terms.group.items()},
        dict(terms.parts),
        tuple((find(name), least) for name, least in terms.similar.items()),
        terms.suggests,
    )
    has_values = any(_has_values(each) for each in (*bound.same, *(own.field for own in bound.near)))
    if bound.parts and not bound.amounts and has_values:
        raise AgreementError(
            f"The pass “{terms.name}” adds up parts, but none of its columns holds numbers. Give it the amount under "
            "`same` or `near`."
        )
    return bound


def unjudged_groups(plan: ComparisonPlan) -> list[Field]:
    """The `total_by` columns that are in the key. No judge compares those, so partners have to share them."""
    return [each for each in plan.total_by if each.role == "key"]


def added_fields(plan: ComparisonPlan, passes: list[Pass]) -> list[Field]:
    """The columns whose sums are judged where a match has several rows of a side. In any other, every row must agree.

    A sensitive amount is never totalled, and is added up all the same.
    """
    secret = (each for each in plan.compared if each.terms.sensitive and isinstance(each.form, NumberType))
    of_passes = (amount for each in passes if each.group or each.parts for amount in each.amounts)
    # The total of a tolerance has to count the gap of every row.
    capped = (each for each in plan.compared if each.terms.tolerance and each.terms.tolerance.total is not None)
    found = (*plan.totalled, *(each for each in secret if each.number.scale), *of_passes, *capped)
    return [each for each in dict.fromkeys(found) if each.role != "key"]


def perhaps_amounts(plan: ComparisonPlan, passes: list[Pass], added: list[Field]) -> list[Field]:
    """The compared whole numbers of which the terms do not say whether they are amounts or codes."""
    several = [each for each in passes if each.group or each.parts]
    codes = [own for each in several for own in (*each.same, *(by for side in each.group.values() for by in side))]
    numbers = (each for each in plan.compared if isinstance(each.form, NumberType) and each.terms.total is None)
    return [each for each in numbers if each not in (*added, *codes, *plan.total_by)]


def in_last_decimals(field: Field, stored: Sql) -> Sql:
    """A number as a whole number of its column's last decimal. NULL if it is empty, no number, or over 38 digits."""
    typed = field.number.typed(stored)
    digits = (
        f"({field.number.summable(stored)})::VARCHAR" if field.number.wide else f"replace({typed}::VARCHAR, '.', '')"
    )
    return f"if({typed} IS NULL, NULL, TRY_CAST({digits} AS HUGEINT))"


def _has_values(field: Field) -> bool:
    return any(field.types[side] != "empty" for side in SIDES)


def _near(plan: ComparisonPlan, terms: MatchPass, field: Field, written: tuple[str, str]) -> Near:
    (low, high), form, stored = parse_bounds(written), field.form, field.column_sql
    if isinstance(form, TimeType) and not (low or high):
        low = high = timedelta(0)
    if isinstance(form, TimeType) and isinstance(low, timedelta) and isinstance(high, timedelta):
        # A date has no time of day to count hours from.
        if "date" in (form.kind, field.types.source, field.types.target):
            day = f"epoch_us({form.wall_clock(stored, plan.agreement.timezone)}::DATE) // {DAY // MICROSECOND}"
            return Near(field, day, -(-low // DAY), high // DAY, DAY)
        return Near(field, f"epoch_us({form.typed(stored)})", low // MICROSECOND, high // MICROSECOND, MICROSECOND)
    if isinstance(form, NumberType) and isinstance(low, Decimal) and isinstance(high, Decimal):
        ends = (
            max(-_FARTHEST, min(_FARTHEST, int(bound.scaleb(form.scale, EXACT).to_integral_value(inwards))))
            for bound, inwards in ((low, ROUND_CEILING), (high, ROUND_FLOOR))
        )
        return Near(field, in_last_decimals(field, stored), next(ends), next(ends))
    if not _has_values(field):
        return Near(field, "NULL::BIGINT", 0, 0)
    advice = (
        "Write its bounds like [0d, 3d]" if isinstance(form, TimeType) else "Choose another column, or set its `type`"
    )
    raise AgreementError(
        f"The pass “{terms.name}” wants `{field.name}` within [{', '.join(written)}], but it holds {form.kind}. "
        f"{advice}."
    )

"""Ranks checked keys, says why one is doubtful, and offers remedies where none is usable."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.columns.types import NumberType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import population_table
from recon_core.duck import Database, has_rows, one_row
from recon_core.result import Both, KeyCandidate, KeyCheck, Remedy
from recon_core.survey.key_names import Key, KeyOrigin, holds_load_metadata, holds_measure
from recon_core.survey.pairs import free_fields

_ORIGIN_WORDS = {
    KeyOrigin.IN_USE: "the key in use",
    KeyOrigin.DECLARED: "the declared primary key",
    KeyOrigin.NAMED_AFTER_TABLE: "named after the table",
    KeyOrigin.NAMED_LIKE_KEY: "named like a key",
    KeyOrigin.FOUND_IN_DATA: "found in the data",
}
_FEW_FAULTS = 0.25
_ROWS_FOR_ROLL_UP = 100_000


def candidate(plan: ComparisonPlan, key: Key, origin: KeyOrigin, checks: Both[KeyCheck], shared: int) -> KeyCandidate:
    doubts = [
        f"`{field.name}` looks like load metadata, which differs from copy to copy"
        for field in key
        if holds_load_metadata(field)
    ]
    doubts += [
        f"`{field.name}` holds a measure, so a changed amount would look like a missing row"
        for field in key
        if holds_measure(field)
    ]
    if not shared and checks.source.rows and checks.target.rows:
        doubts.insert(0, "none of its values is on both sides")
    return KeyCandidate(
        tuple(field.name for field in key), _ORIGIN_WORDS[origin], checks, shared, doubts[0] if doubts else None
    )


def rank(each: KeyCandidate, origin: KeyOrigin) -> tuple[Any, ...]:
    """A sort key that puts the best candidate first."""
    smaller = max(min(each.checks.source.rows, each.checks.target.rows), 1)
    workable = _faults(each) <= _FEW_FAULTS
    coverage = round(each.shared / smaller, 1)
    return (
        each.doubt is not None,
        not workable,
        -coverage,
        not each.usable,
        origin.value,
        len(each.columns),
        -each.shared,
    )


def proposed(ranked: Sequence[tuple[Key, KeyCandidate]], origins: Mapping[Key, KeyOrigin]) -> tuple[str, ...] | None:
    """The columns of the key to propose.

    One that is named like a key and has a few repeats is more likely right than one that is unique by chance.
    """
    workable = {key: each for key, each in ranked if each.doubt is None and _faults(each) <= _FEW_FAULTS}
    if not workable:
        return None
    best = next(iter(workable.values()))
    named = (each for key, each in workable.items() if origins[key] is not KeyOrigin.FOUND_IN_DATA)
    return next((each for each in named if each.shared >= 0.9 * best.shared), best).columns


def offers(
    db: Database, plan: ComparisonPlan, ranked: Sequence[tuple[Key, KeyCandidate]], currency: Field | None
) -> Iterator[Remedy]:
    """Remedies for when no key is usable: a roll-up if one side is at a finer grain, and comparing whole rows."""
    for key, each in ranked:
        finer = [side for side in SIDES if each.checks[side].duplicate_groups and each.checks[other(side)].unique]
        if finer and each.doubt is None and (offer := _roll_up(db, plan, key, finer[0], currency)):
            yield offer
            break
    tolerant = {name: {"tolerance": None} for name, terms in plan.agreement.columns.items() if terms.tolerance}
    changes: dict[str, Any] = {"key": [], "columns": tolerant, "nulls": None}
    changes |= {str(side): {"roll_up": None} for side in SIDES}
    yield Remedy("Compare whole rows, with no key", changes)


def varies_within(db: Database, field: Field, key: Sequence[Field], side: SideName) -> bool:
    """Whether the rows of some key, or with no key all rows, hold several of its values."""
    groups = f"SELECT 1 FROM {population_table(side)} GROUP BY ({', '.join(each.column_sql for each in key)})"
    return has_rows(db, f"({groups} HAVING count(DISTINCT {field.column_sql}) > 1)")


def _faults(each: KeyCandidate) -> float:
    """The share of a side's rows that would be ambiguous under the key."""
    checks = [each.checks[side] for side in SIDES]
    return max((check.repeated_rows + check.null_rows) / max(check.rows, 1) for check in checks)


def _roll_up(db: Database, plan: ComparisonPlan, key: Key, side: SideName, currency: Field | None) -> Remedy | None:
    """A remedy that rolls a side up by the key.

    It sums each number, unless the other side's value shows that the number belongs to the key and is only repeated.
    """
    numbers = [field for field in plan.compared if isinstance(field.form, NumberType) and field not in key]
    summed = []
    if numbers:
        columns = ", ".join(field.column_sql for field in key)
        values = [field.number.approximate(field.column_sql) for field in numbers]
        fine = ", ".join(f"sum({value}) AS s{at}, max({value}) AS m{at}" for at, value in enumerate(values))
        coarse = ", ".join(f"{value} AS v{at}" for at, value in enumerate(values))
        votes = ", ".join(
            f"count(if(abs(s{at} - v{at}) < abs(m{at} - v{at}), 1, NULL)) "
            f">= count(if(abs(s{at} - v{at}) > abs(m{at} - v{at}), 1, NULL))"
            for at in range(len(values))
        )
        found = one_row(
            db,
            f"SELECT {votes} FROM (SELECT {columns}, {fine} FROM {population_table(side)} GROUP BY ALL) "
            f"JOIN (SELECT {columns}, {coarse} "
            f"FROM {population_table(other(side))} LIMIT {_ROWS_FOR_ROLL_UP}) USING ({columns})",
        )
        summed = [field for field, adds_up in zip(numbers, found, strict=True) if adds_up]
    details = {
        each.name: {"role": "ignore" if each.role == "unpaired" else each.role} for each in free_fields(plan, side)
    }
    if not summed and not details:
        return None  # the rows are plain copies, which a roll-up would only hide
    names, mixed = [field.name for field in key], ""
    if summed and currency and currency.name in details and varies_within(db, currency, key, side):
        # It stays unpaired, so that no run is reconciled before someone has decided on it.
        del details[currency.name]
        mixed = f", although `{currency.name}` varies among them"
    return Remedy(
        f"Add up the rows of {plan.agreement.label(side)} for each {' and '.join(names)}{mixed}",
        {"key": names, side: {"roll_up": {field.name: "sum" for field in summed}}, "columns": details},
    )

"""Totals by partition, and at three levels: all rows in scope, unambiguous keys, and matched keys."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TypeVar

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.aggregates import Bucket, partition, read_buckets
from recon_core.comparison.plan import ComparisonPlan
from recon_core.comparison.tables import SIDE, ZERO_ROWS
from recon_core.duck import Database, has_rows
from recon_core.result import Both, Group, Partition, Totals
from recon_core.result.numbers import add, subtract

T = TypeVar("T")
Buckets = Both[Sequence[Bucket]]
NOTHING: Buckets = Both((), ())
MOST_KEPT_PARTITIONS = 2_000


def buckets_of(db: Database, plan: ComparisonPlan, table: str) -> Buckets:
    """The sums of UNMATCHED_ROWS or of AMBIGUOUS_ROWS, by side and group."""
    found = read_buckets(db, plan, table, SIDE, plan.group()) if has_rows(db, table) else []
    return Both(*([each for each in found if each.partition == side] for side in SIDES))


def without_zeros(db: Database, plan: ComparisonPlan, in_scope: Buckets) -> Buckets:
    """The buckets without the rows that `absent_is_zero` took out, which add nothing to any sum."""

    def less(side: SideName) -> list[Bucket]:
        found = read_buckets(db, plan, f"{ZERO_ROWS} WHERE {SIDE} = '{side}'", partition(plan), plan.group())
        zeros = {(each.partition, each.group): each.rows for each in found}
        left = (replace(each, rows=each.rows - zeros.pop((each.partition, each.group), 0)) for each in in_scope[side])
        return [each for each in left if each.rows]

    return Both(less("source"), less("target"))


def levels(
    plan: ComparisonPlan, in_scope: Buckets, ambiguous: Buckets, unmatched: Buckets, brought: Buckets = NOTHING
) -> dict[str, Totals]:
    """Each column's totals: in scope, then less the ambiguous rows, then less the unmatched rows too.

    Items that were `brought` forward count from the second on.
    """
    totals, every = {}, Both[Sequence[Bucket]](*([*in_scope[side], *brought[side]] for side in SIDES))
    for name in (field.name for field in plan.totalled):
        unambiguous = _less(_sums(every, name), _sums(ambiguous, name))
        totals[name] = Totals(_sums(in_scope, name), unambiguous, _less(unambiguous, _sums(unmatched, name)))
    return totals


def groups(
    plan: ComparisonPlan, in_scope: Buckets, ambiguous: Buckets, unmatched: Buckets, brought: Buckets = NOTHING
) -> tuple[Group, ...]:
    split = [_split(each, lambda bucket: bucket.group) for each in (in_scope, ambiguous, unmatched, brought)]
    return tuple(
        Group(name, rows(split[0].get(name, NOTHING)), levels(plan, *(each.get(name, NOTHING) for each in split)))
        for name in sorted(name for name in {*split[0], *split[-1]} if name is not None)
    )


def partitions(plan: ComparisonPlan, in_scope: Buckets) -> tuple[Partition, ...]:
    """The partitions in the order of their values. Where there are too many, those that disagree are kept first."""
    found = [
        Partition(value, group, rows(own), {field.name: _sums(own, field.name) for field in plan.totalled})
        for (value, group), own in _split(in_scope, lambda bucket: (bucket.partition, bucket.group)).items()
    ]
    found.sort(key=lambda each: (each.value is None, each.value or "", each.group or ""))
    kept = set(map(id, sorted(found, key=lambda each: each.agrees)[:MOST_KEPT_PARTITIONS]))
    return tuple(each for each in found if id(each) in kept)


def rows(buckets: Buckets) -> Both[int]:
    return Both(*(sum(bucket.rows for bucket in buckets[side]) for side in SIDES))


def _split(buckets: Buckets, by: Callable[[Bucket], T]) -> dict[T, Buckets]:
    split: dict[T, Both[list[Bucket]]] = {}
    for side in SIDES:
        for bucket in buckets[side]:
            split.setdefault(by(bucket), Both([], []))[side].append(bucket)
    return {name: Both(own.source, own.target) for name, own in split.items()}


def _sums(buckets: Buckets, column: str) -> Both[Decimal]:
    return Both(*(add(bucket.sums[column] for bucket in buckets[side]) for side in SIDES))


def _less(whole: Both[Decimal], part: Both[Decimal]) -> Both[Decimal]:
    return Both(*(subtract(whole[side], part[side]) for side in SIDES))

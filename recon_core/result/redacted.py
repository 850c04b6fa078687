"""A result with everything that was drawn from rows taken out: what a link shows, and what a purge leaves."""

from collections.abc import Iterable
from dataclasses import replace

from recon_core.result import Amount, Result


def without_row_values(result: Result) -> Result:
    """The result without any value from a row.

    Findings keep their ids, which are digests, and take their title as their text. Groups are numbered.
    """
    names = _group_names(result)
    findings = tuple(
        replace(each, text=each.title, next_step="", amounts=numbered(result, each.amounts), examples=(), remedy=None)
        for each in result.findings
    )
    # Built field by field, so that a new field of the result has to be judged before it is let through.
    return Result(
        counts=result.counts,
        changed_by_column=result.changed_by_column,
        causes=result.causes,
        totals=result.totals,
        findings=findings,
        caveats=result.caveats,
        strategy=result.strategy,
        scope=result.scope,
        failing=result.failing,
        not_checked=tuple(replace(each, details="") for each in result.not_checked),
        schema=result.schema,
        partition_by=result.partition_by,
        partitions=(),
        groups=tuple(replace(group, name=names[group.name]) for group in result.groups),
        absorbed=numbered(result, result.absorbed),
        days=(),
        transfer=replace(result.transfer, statements=()),
        moved={cause: numbered(result, amounts) for cause, amounts in result.moved.items()},
        unexplained_causes=result.unexplained.causes,
        moved_unexplained={cause: numbered(result, amounts) for cause, amounts in result.moved_unexplained.items()},
        matching=result.matching and result.matching.with_group_names(lambda name: names.get(name, "Other")),
        settled_amounts={
            state: {finding: numbered(result, amounts) for finding, amounts in own.items()}
            for state, own in result.settled_amounts.items()
        },
    )


def numbered(result: Result, amounts: Iterable[Amount]) -> tuple[Amount, ...]:
    """Amounts of this result, with numbers in place of the names of their groups."""
    names = _group_names(result)
    return tuple(
        replace(each, group=None if each.group is None else names.get(each.group, "Other")) for each in amounts
    )


def _group_names(result: Result) -> dict[str, str]:
    return {group.name: f"Group {at}" for at, group in enumerate(result.groups, start=1)}

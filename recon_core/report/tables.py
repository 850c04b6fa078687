"""A result's figures as tables of exact text, for the terminal, the pages and the share page to draw."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from recon_core.agreement import SIDES
from recon_core.report.marks import ABSORBED, BROUGHT, CAUSES, UNEXPLAINED, Mark, by_mark
from recon_core.report.wording import by_passes, left_out_text, moment, only_totals, reading_text
from recon_core.result import Both, LookupScope, Partition, Result, Scope, Totals
from recon_core.result.matching import rows_in
from recon_core.result.numbers import subtract
from recon_core.result.values import BROUGHT_FORWARD, TOLERANCE
from recon_core.text import counted, grouped, rate

TableCell = str | Mark


@dataclass(frozen=True)
class TextTable:
    """A table of text to display. The first `labels` columns hold words, and the rest numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[TableCell]]
    labels: int = 1


TablesBySheet = Mapping[str, Sequence[TextTable]]  # by name, each with its tables one under the other


@dataclass(frozen=True)
class Step:
    mark: Mark
    net: Decimal
    gross: Decimal


@dataclass(frozen=True)
class BridgeSteps:
    """The steps that lead from one column's source total to its target total. Steps of zero are left out."""

    column: str
    group: str | None
    labels: Both[str]
    totals: Both[Decimal]
    steps: tuple[Step, ...]

    @property
    def title(self) -> str:
        return total_title(self.column, self.group)

    def table(self) -> TextTable:
        steps: list[list[TableCell]] = [[s.mark, grouped(s.net, signed=True), grouped(s.gross)] for s in self.steps]
        first, last = ([f"Total in {self.labels[side]}", grouped(self.totals[side]), ""] for side in SIDES)
        return TextTable([self.title, "Net", "Gross"], [first, *steps, last])


def total_title(column: str, group: str | None) -> str:
    return column if group is None else f"{column} ({group})"


def bridges(result: Result) -> list[BridgeSteps]:
    """One bridge for each totalled column, and where totals are split, for each group in place of their sum.

    What is unexplained is a step of its own, and no part of its default cause's.
    """
    labels = Both(*map(result.scope.label, SIDES))
    unexplained = {
        cause: {(each.column, each.group): each for each in result.unexplained_amounts(cause)} for cause in UNEXPLAINED
    }
    found = []
    for group, totals in _splits(result):
        nets, grosses = result.bridge_of(group), result.bridge_of(group, gross=True)
        for column, net in nets.items():
            gross, apart = grosses[column], []
            steps = {cause: Step(mark, net[cause], gross[cause]) for cause, mark in CAUSES.items()}
            for cause, mark in UNEXPLAINED.items():
                if part := unexplained[cause].get((column, group)):
                    apart.append(Step(mark, part.net, part.gross))
                    steps[cause] = Step(
                        CAUSES[cause], subtract(net[cause], part.net), subtract(gross[cause], part.gross)
                    )
            earlier = [Step(BROUGHT, net[step], gross[step]) for step in net if step == BROUGHT_FORWARD]
            every = (*earlier, *steps.values(), *apart, Step(ABSORBED, net[TOLERANCE], gross[TOLERANCE]))
            moving = tuple(each for each in every if each.net or each.gross)
            found.append(BridgeSteps(column, group, labels, totals[column].in_scope, moving))
    return found


def causes_table(result: Result) -> TextTable:
    rows: list[list[TableCell]] = [
        [mark, mark.meaning, grouped(count)] for mark, count in ranked_causes(result).items() if count
    ]
    return TextTable(["Cause", "Meaning", "Differences"], rows, labels=2)


def ranked_causes(result: Result) -> dict[Mark, int]:
    """The differences of each cause, the most first, and last those that are unexplained."""
    counts = by_mark(result.causes, result.unexplained.causes)
    return dict(sorted(counts.items(), key=lambda each: (each[0] in UNEXPLAINED.values(), -each[1])))


def totals_table(result: Result) -> TextTable:
    """Row counts and each column's totals at the three levels."""
    counts = result.counts
    levels = ("All rows in scope", "Unambiguous keys", "Matched keys")
    kept = Both(counts.source_rows - counts.source_set_aside, counts.target_rows - counts.target_set_aside)
    brought = result.matching.open_items.brought if result.matching else ()
    own = Both(counts.source_rows - rows_in(brought, "source"), counts.target_rows - rows_in(brought, "target"))
    if result.matching:
        levels = (
            levels[0],
            "With open items brought forward" if by_passes(result.scope) else levels[1],
            "Matched rows",
        )
    figures: list[tuple[str, Sequence[Both[Decimal] | Both[int]]]] = [
        ("Rows", (own, kept, Both(counts.matched_source_rows, counts.matched_target_rows)))
    ]
    for group, totals in _splits(result):
        figures += [
            (total_title(column, group), (total.in_scope, total.unambiguous, total.matched))
            for column, total in totals.items()
        ]
    shown = levels[:1] if only_totals(result) else levels
    rows = [
        [name if level == levels[0] else "", level, *_compared(both)]
        for name, values in figures
        for level, both in zip(shown, values, strict=False)
        if level != levels[1] or brought or not by_passes(result.scope)
    ]
    return TextTable(["Total", "Over", *map(result.scope.label, SIDES), "Difference"], rows, labels=2)


def partitions_table(result: Result, partitions: Iterable[Partition]) -> TextTable:
    split = bool(result.groups)
    header = [result.partition_by or "Partition", *(["Group"] if split else []), "Agrees"]
    labels = len(header)
    for name in ("Rows", *result.totals):
        header += [*(f"{name} in {result.scope.label(side)}" for side in SIDES), f"{name}: difference"]
    rows = [
        [
            "NULL" if each.value is None else each.value,
            *([each.group or ""] if split else []),
            "✓ Yes" if each.agrees else "≠ No",
            *_compared(each.rows),
            *(cell for name in result.totals for cell in _compared(each.totals[name])),
        ]
        for each in partitions
    ]
    return TextTable(header, rows, labels)


def match_rates_table(result: Result) -> TextTable:
    """For each compared column, the share of matched rows that agree in it. The worst come first."""
    matched = result.counts.matched
    changed = {name: result.changed_by_column.get(name, 0) for name in result.scope.layout.named("compare")}
    rows = [
        [name, grouped(count), grouped(matched - count), rate(matched - count, matched)]
        for name, count in sorted(changed.items(), key=lambda each: -each[1])
    ]
    return TextTable(["Column", "Changed", "Equal", "Match rate"], rows)


def inputs_table(scope: Scope, *, from_rows: bool = True) -> TextTable:
    """A description of each side. Without `from_rows`, the dates that its rows span are left out."""
    zone = scope.agreement.timezone
    facts: dict[str, list[str]] = {}
    for at, name in enumerate(SIDES):
        side, reading = scope.sides[name], scope.layout.readings[name]
        known = {
            "Name": side.name,
            "Connection": scope.layout.connections[name],
            "Supplied by": side.supplied_by,
            "Read at": moment(side.read_at, zone),
            "Read as": reading and _plain(reading_text(reading)),
            "Dates in scope": f"{side.first_day} to {side.last_day}" if side.first_day and from_rows else None,
            "Left out by its population": scope.agreement.side(name).population
            and left_out_text(scope, name, "population"),
            "Left out by the window": scope.window and left_out_text(scope, name, "window"),
            "SHA-256": side.sha256,
            "Files": "; ".join(f"{each.name} ({counted(each.rows, 'row')})" for each in side.files),
            **{
                f"Step {at}": f"{_plain(each.text)}: {counted(each.rows, 'row')}"
                for at, each in enumerate(side.steps, 1)
            },
        }
        used = {step.table for step in scope.agreement.side(name).look_up}
        known |= {f"Lookup {each.name}": _lookup_text(each) for each in scope.lookups if each.name in used}
        for topic, text in known.items():
            facts.setdefault(topic, ["", ""])[at] = text or ""
    return TextTable(["", *map(scope.label, SIDES)], [[topic, *both] for topic, both in facts.items() if any(both)], 3)


def _plain(sentence: str) -> str:
    return sentence.replace("`", '"')


def _lookup_text(lookup: LookupScope) -> str:
    supplier = lookup.supplied_by and f"supplied by {lookup.supplied_by}"
    parts = (lookup.origin, counted(lookup.rows, "row"), supplier, lookup.sha256 and f"SHA-256 {lookup.sha256}")
    return ", ".join(filter(None, parts))


def _splits(result: Result) -> list[tuple[str | None, dict[str, Totals]]]:
    return [(group.name, group.totals) for group in result.groups] or [(None, result.totals)]


def _compared(both: Both[Decimal] | Both[int]) -> list[str]:
    gap = subtract(Decimal(both.target), Decimal(both.source))
    return [grouped(both.source), grouped(both.target), grouped(gap, signed=True)]

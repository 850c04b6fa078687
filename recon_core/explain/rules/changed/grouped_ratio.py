"""One ratio holds within each group of rows, and differs between groups: a rate for each currency and day."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS, prefix_of
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.calendars import calendars
from recon_core.explain.patterns.cells import Cells, open_cells
from recon_core.explain.patterns.chance import FEWEST, MIN_INFERRED, binomial_tail, is_significant
from recon_core.explain.patterns.clusters import cluster
from recon_core.explain.patterns.fitting import Interval, NumberPair, densest
from recon_core.explain.patterns.samples import FEW_VALUES, descriptive_columns
from recon_core.explain.patterns.segments import Label, filled, label, zero
from recon_core.explain.patterns.tallies import Grouping
from recon_core.explain.wording import named
from recon_core.result import Basis, Cause

_MOST_COLUMNS = 10
_PAIRED_COLUMNS = 7


def ratio_for_many_groups(context: RuleContext, field: Field) -> Iterator[Claim]:
    """For more groups than a list of factors could name."""
    yield from _claim(context, field, FEW_VALUES + 1)


def ratio_for_each_group(context: RuleContext, field: Field) -> Iterator[Claim]:
    if not any(each.rule == "grouped_ratio" for each in context.given.values() if field.name in each.marks):
        yield from _claim(context, field, FEWEST)


def _claim(context: RuleContext, field: Field, fewest_groups: int) -> Iterator[Claim]:
    cells = open_cells(context, field)
    by, groups = context.once((cells.field, context.left[field], "ratios"), lambda: _grouping(cells))
    if not by or groups < fewest_groups:
        return
    ratio, room = cells.numbers().ratios_sql()
    labels = ", ".join(label(context.plan, each, prefix_of("source")) for each in by)
    fits = f"""SELECT rowid FROM {CHANGED_ROWS} WHERE {cells.where} AND {ratio} IS NOT NULL
        WINDOW own AS (PARTITION BY {labels})
        QUALIFY abs({ratio} - quantile_disc({ratio}, 0.5) OVER own) <= {room} + 2 * median({room}) OVER own"""
    if not _whole_groups(cells, by):
        return
    ratios = sorted(pair.end / pair.start for pair in cells.numbers().pairs if pair.start)
    low, high = ratios[len(ratios) // 50], ratios[-1 - len(ratios) // 50]
    span = "" if field.terms.sensitive else f" For `{field.name}`, most lie between {low:.4g} and {high:.4g}."
    by_day = " (by day)" if any(each.form.kind == "timestamp" for each in by) else ""
    where = ""
    if context.changed[field] * 2 < context.counts.matched:
        others = [each for each in descriptive_columns(context, "source", field) if each not in by]
        where = cluster(cells, "source", prefix_of("source"), others).sentence
    yield Claim(
        "grouped_ratio",
        Cause.DEFINITION,
        Basis.INFERRED,
        f"rowid IN ({fits})",
        "One ratio for each group",
        f"{cells.opening()} times one ratio for each {named(by)}{by_day}, as when the sides use other rates or "
        f"another base.{span}",
        "Find out which rate or base each side uses, and agree on one.",
        marks=(field.name, *(each.name for each in by)),
        story=repr(("grouped ratio", [each.name for each in by], field.terms.sensitive)),
        details=where.strip(),
    )


def _grouping(cells: Cells) -> tuple[Grouping, int]:
    """The fewest columns whose groups each keep to one ratio in the sample, and the number of different ratios."""
    context = cells.context
    pairs = [pair for pair in cells.numbers().pairs if pair.start and pair.end] if cells.numeric else []
    if len(pairs) < 2 * MIN_INFERRED:
        return (), 0
    spans = {pair: cells.numbers().ratios(pair) for pair in pairs}
    chance = sum(_meet(spans[first], spans[second]) for first, second in pairwise(pairs)) / len(pairs)
    if chance > 0.5:
        return (), 0
    dates = [
        each.fields[0] for each in calendars(cells, "source", prefix_of("source")) if each.fields[0].form.kind != "text"
    ]
    columns = [
        each
        for each in dict.fromkeys((*dates[:2], *descriptive_columns(context, "source", cells.field)))
        if not each.totalled
    ]
    labels = cells.labels(columns, prefix_of("source"))
    values = {each: len(set(own)) for each, own in labels.items()}
    columns = [each for each in columns if 1 < values[each] < len(cells) - MIN_INFERRED]
    columns = sorted(columns, key=lambda each: (each in context.changed, each.role != "key", each not in dates))[
        :_MOST_COLUMNS
    ]
    best: tuple[Grouping, int] = (), 0
    misses = 0.2  # of the cells that test a group's ratio, the share that may miss it
    for size, choices in ((1, columns), (2, columns[:_PAIRED_COLUMNS])):
        found = []
        for by in combinations(choices, size):
            tested, met, ratios = _agreement(spans, [labels[each] for each in by])
            unlikely = is_significant(binomial_tail(met, tested, max(chance, 0.02)), len(choices) ** size)
            if met >= MIN_INFERRED and tested - met < misses * tested and unlikely:
                found.append((met, tested, by, ratios))
        if found:
            met, tested, by, ratios = max(found, key=lambda each: each[0])
            # A second column has to remove most of the misses that one leaves.
            best, misses = (by, ratios), (tested - met) / tested / 2 - 0.01
    return best


def _agreement(spans: dict[NumberPair, Interval], labels: Sequence[Sequence[Label]]) -> tuple[int, int, int]:
    """Over the groups: the cells that test a group's ratio, those that meet it, and the number of different ratios."""
    groups: dict[tuple[Label, ...], dict[float, NumberPair]] = defaultdict(dict)
    for pair in spans:
        groups[tuple(own[pair.row] for own in labels)][pair.start] = pair
    tested = met = 0
    stretches = []
    for group in groups.values():
        stretch, depth = densest(spans[pair] for pair in group.values())
        stretches.append(stretch)
        gaps = [pair.end - pair.start for pair in group.values()]
        error = max((spans[pair][1] - spans[pair][0]) * abs(pair.start) for pair in group.values())
        # Where the gaps are all alike too, a constant was added, and the ratio only seems to hold.
        if depth < len(group) or max(gaps) - min(gaps) > error:
            tested, met = tested + len(group) - 1, met + depth - 1
    return tested, met, 1 + sum(not _meet(first, second) for first, second in pairwise(sorted(stretches)))


def _meet(first: Interval, second: Interval) -> bool:
    return first[0] <= second[1] and second[0] <= first[1]


def _whole_groups(cells: Cells, by: Grouping) -> bool:
    """Whether most rows of the groups changed, leaving aside the empty ones and zeros, which no ratio changes."""
    context, field = cells.context, cells.field
    numbers, zeros = (context.tallies.matched("source", by, [test]) for test in (filled(field), zero(field)))
    if numbers is None or zeros is None:
        return context.changed[field] * 2 > context.counts.matched
    rows = f"{CHANGED_ROWS} WHERE {field.finding_column} >= 0"
    changed = context.tallies.differing(rows, prefix_of("source"), [by], ["true"])[by]
    return sum(count for (count,) in changed.values()) * 3 >= 2 * sum(numbers[each] - zeros[each] for each in changed)

"""Finds where differences cluster: the columns that set them apart from other rows, and the densest segment."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from math import log
from typing import NamedTuple

from recon_core.agreement import SideName
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import UNMATCHED_ROWS, Prefix
from recon_core.explain.context import RuleContext
from recon_core.explain.patterns.chance import MIN_INFERRED, hypergeometric_tail, is_significant
from recon_core.explain.patterns.samples import Sample
from recon_core.explain.patterns.segments import Among, Label
from recon_core.explain.patterns.tallies import Grouping, Values
from recon_core.text import rate

_MOST_COLUMNS = 48
_PAIRED_COLUMNS = 4


class Cluster(NamedTuple):
    sentence: str = ""
    holds_all: Field | None = None  # the column, if all the differences have the one value


def cluster(sample: Sample, side: SideName, prefix: Prefix, fields: Sequence[Field]) -> Cluster:
    """Where the sample's differences cluster, with no sentence if that may be chance."""
    context, one_sided = sample.context, sample.table == UNMATCHED_ROWS
    if len(sample) < MIN_INFERRED:
        return Cluster()
    dated = context.plan.dated_by(side)
    fields = [*fields, dated] if dated and dated.role != "ignore" and dated not in fields else fields
    sizes = sample.dimensions(fields, prefix)
    labels = sample.labels(list(sizes), prefix)
    # A value that too few of them share cannot be named, so its column is not worth a query.
    sizes = {each: size for each, size in sizes.items() if _is_much(max(Counter(labels[each]).values()), len(sample))}
    columns = fetch_tallies(context, side, sizes)
    telling = [each for each in groupings(context, side, {each: labels[each] for each in columns}) if not each[1:]]
    found = context.tallies.differing(f"{sample.table} WHERE {sample.where}", prefix, telling, ["true"])
    tried = sum(len(context.tallies.matched(side, (each,)) or ()) for each in columns) + len(fields)
    best = 0.0, Cluster()
    for (column,), counts in found.items():
        matched = context.tallies.matched(side, (column,)) or Counter()
        total = sum(count for (count,) in counts.values())
        rows = matched.total() + (total if one_sided else 0)
        for (value,), (count,) in counts.items():
            size = matched[value,] + (count if one_sided else 0)
            log_p = hypergeometric_tail(count, size, total, rows)
            dense = count * (rows - size) >= 2 * (total - count) * size and size * 4 < rows * 3
            if dense and _is_much(count, total) and log_p < best[0] and is_significant(log_p, tried):
                on_day = isinstance(column.form, TimeType) and value and not column.terms.sensitive
                place = f"on {value} (by `{column.name}`)" if on_day else f"where {Among(column, (value,)).words}"
                part = f"all {total:,}" if count == total else f"{count:,} of the {total:,}"
                sentence = f" They cluster {place}: {part}, though only {_share(size, rows)} of all rows are there."
                best = log_p, Cluster(sentence, column if count == total else None)
    return best[1]


def fetch_tallies(context: RuleContext, side: SideName, sizes: Mapping[Field, int]) -> list[Field]:
    """Tally the first columns of `sizes`, as many as a few queries to the side can cover, and return them."""
    varied = [each for each, size in sizes.items() if size > 1][:_MOST_COLUMNS]
    return context.tallies.fetch(side, {each: size for each, size in sizes.items() if size == 1 or each in varied})


def groupings(context: RuleContext, side: SideName, labels: Mapping[Field, Sequence[Label]]) -> list[Grouping]:
    """Each column whose `labels` are distributed unlike the matched rows', and pairs of the most unlike columns."""
    weights = {each: _surprise(Counter(own), context.tallies.matched(side, (each,))) for each, own in labels.items()}
    telling = sorted((each for each in weights if weights[each] > 0), key=lambda each: -weights[each])
    best = sorted(telling[:_PAIRED_COLUMNS], key=lambda each: each.at)
    return [*((each,) for each in telling), *combinations(best, 2)]


def _surprise(own: Counter[Label], matched: Counter[Values] | None) -> float:
    """How over-represented the most surprising value is among `own`: minus its log probability, corrected for the
    number of values.
    """
    rows, size = (matched or Counter()).total(), own.total()
    if matched is None or not rows:
        return 0
    log_p = min(hypergeometric_tail(count, matched[value,] + count, size, rows + size) for value, count in own.items())
    return -log_p - log(2 * len(own))


def _is_much(count: int, total: int) -> bool:
    return count >= MIN_INFERRED and count * 5 >= total


def _share(part: int, whole: int) -> str:
    return f"{round(100 * part / whole)}%" if part * 100 >= whole else rate(max(part, whole // 10_000 + 1), whole)

"""Estimates how many rows two sets of changed cells have in common, from the smallest hashes of their keys."""

from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS
from recon_core.explain.context import RuleContext

SAME_ROWS = 0.8  # the share of their rows that two columns must have in common to tell one story
_HASHES = 200  # sets of up to this many rows are compared exactly

RowSet = frozenset[int]


def row_sets(context: RuleContext, field: Field) -> dict[int, RowSet]:
    """The rows of a column's changed cells by their finding's number, which is 0 for those that have none yet."""
    key = ", ".join(each.form.text(each.cell("source")) for each in context.plan.identity)
    number = field.finding_column
    query = f"SELECT {number}, min(hash({key}), {_HASHES}) FROM {CHANGED_ROWS} WHERE {number} >= 0 GROUP BY 1"
    name = ("row sets", field, context.left[field])
    return context.once(name, lambda: {number: frozenset(hashes) for number, hashes in context.rows(query)})


def overlap(first: RowSet, second: RowSet) -> float:
    """The rows in both as a share of the rows in either: the Jaccard index."""
    if first.isdisjoint(second):
        return 0
    either = sorted(first | second)[:_HASHES]
    return len((first & second).intersection(either)) / len(either)

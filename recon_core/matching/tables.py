"""The working tables of matching. Those that explaining reads too are in `comparison.tables`.

A pass works on units: a unit is a row, or under `group` the rows of a group added up. Units that the pass cannot tell
apart form a class, so that a thousand payments of one amount on one day cost no more than one.
"""

from collections.abc import Sequence

from recon_core.agreement import SideName
from recon_core.duck import Sql

UNIT = "unit"  # the least LINE among its rows
CLASS = "class"  # the least UNIT among its units
SIZE = "size"  # how many units a class has

EDGES = "edges"  # the pairs of classes that fit a pass, in the columns `source` and `target`
FOUND = "found"  # what a pass proposes: MATCH, SIDE and LINE
TIES = "ties"  # the pairs of classes that fit a pass but were not matched: PASS, `source` and `target`
TIE_MEMBERS = "tie_members"  # the rows of those classes: PASS, SIDE, CLASS, UNIT and LINE
KEPT_APART = "kept_apart"  # rows that a steward has parted: SIDE, LINE, and as MATCH a number for the decision
SEVERAL = "several"  # each MATCH that is not of one row and one row, and whether it is `two_sided`
PAIRS = "matched_pairs"  # for each of those with two sides, the columns of the changed rows


def left_table(side: SideName) -> Sql:
    """The rows that no match has taken yet, with the columns of `in_scope_table`."""
    return f"{side}_left"


def units_table(side: SideName) -> Sql:
    """UNIT and values, and under `group` the `lines` of its rows."""
    return f"{side}_units"


def classes_table(side: SideName) -> Sql:
    """CLASS, SIZE, and what the pass looks at: `same0`, `near0`, `similar0` and so on, and `mention`."""
    return f"{side}_classes"


def members_table(side: SideName) -> Sql:
    """The CLASS of each UNIT."""
    return f"{side}_members"


def sums_table(side: SideName) -> Sql:
    """A side's rows of each match in SEVERAL, as one row: MATCH, values, MOMENT and PENDING."""
    return f"{side}_sums"


def as_relation(names: Sequence[str], rows: Sequence[tuple[int, SideName, int]]) -> Sql:
    """Rows of a number, a side and a number as SQL. In three lists, which parse far quicker than VALUES."""
    lists = (
        f"'[{', '.join(str(row[at]) for row in rows)}]'::{kind}[]"
        for at, kind in enumerate(("BIGINT", "side", "BIGINT"))
    )
    return f"(SELECT {', '.join(f'unnest({own}) AS {name}' for own, name in zip(lists, names, strict=True))})"

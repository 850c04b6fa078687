"""Turns the pairs that fit a pass into matches, where each is the other's one candidate, and else into ties."""

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import LINE, MATCH, SIDE
from recon_core.duck import Sql, all_of
from recon_core.matching.candidates import Candidates, is_alike
from recon_core.matching.tables import (
    CLASS,
    EDGES,
    FOUND,
    SIZE,
    TIE_MEMBERS,
    TIES,
    UNIT,
    classes_table,
    members_table,
    units_table,
)


def match_pairs(search: Candidates, number: int) -> None:
    """Create FOUND from EDGES, and add to the ties under this pass's number."""
    db = search.db

    def shared(side: SideName) -> Sql:
        several = f"SELECT {side} FROM {EDGES} GROUP BY 1 HAVING count(*) > 1"
        return f"{side} IN ({several} UNION ALL SELECT {CLASS} FROM {classes_table(side)} WHERE {SIZE} > 1)"

    db.execute(f"""
        CREATE OR REPLACE TABLE {EDGES} AS SELECT *, {shared("source")} OR {shared("target")} AS shared FROM {EDGES};
        CREATE OR REPLACE TABLE labelled AS {_labelled()};
        CREATE OR REPLACE TABLE whole AS {_whole(search)};
        CREATE OR REPLACE TABLE {FOUND} AS {" UNION ALL ".join(_found(search, side) for side in SIDES)};
        INSERT INTO {TIES} SELECT {number}, source, target FROM labelled WHERE label NOT IN (FROM whole)""")
    for side in SIDES:
        tied = f"SELECT {side} FROM labelled WHERE label NOT IN (FROM whole)"
        units = search.lines(side, f"(FROM {members_table(side)} WHERE {CLASS} IN ({tied}))")
        db.execute(f"INSERT INTO {TIE_MEMBERS} SELECT {number}, '{side}', {CLASS}, {UNIT}, {LINE} FROM {units}")


def paired_fields(plan: ComparisonPlan) -> list[Field]:
    """The columns in which rows must be alike to stand in for each other: all that both sides have, but the ids."""
    return [each for each in plan.shown if all(map(each.on, SIDES)) and each not in plan.ids]


def _labelled() -> Sql:
    """The edges that share a class or stand for several rows, each under the `label` of its target's first source.

    An edge is `closed` if all those of its source have that label too.
    """
    by_target = f"SELECT source, target, min(source) OVER (PARTITION BY target) AS label FROM {EDGES} WHERE shared"
    ends = "min(label) OVER (PARTITION BY source) AS least_label, max(label) OVER (PARTITION BY source) AS most_label"
    return (
        f"SELECT source, target, label, least_label = most_label AS closed FROM (SELECT *, {ends} FROM ({by_target}))"
    )


def _whole(search: Candidates) -> Sql:
    """The labels of the sets that match as a group: equal numbers of alike units that fit each other alone."""
    complete = """SELECT label FROM labelled GROUP BY 1
        HAVING bool_and(closed) AND count(*) = count(DISTINCT source) * count(DISTINCT target)"""
    used = (*search.rule.same, *(each.field for each in search.rule.near), *(own for own, _ in search.rule.similar))
    alike = all_of(map(is_alike, dict.fromkeys((*paired_fields(search.plan), *used))))

    def sizes(side: SideName) -> Sql:
        classes = f"(SELECT DISTINCT label, {side} AS {CLASS} FROM labelled WHERE label IN ({complete}))"
        units = f"{classes} JOIN {members_table(side)} USING ({CLASS}) JOIN {units_table(side)} USING ({UNIT})"
        return f"(SELECT label, count(*) AS n FROM {units} GROUP BY 1 HAVING {alike})"

    return f"SELECT label FROM {sizes('source')} JOIN {sizes('target')} USING (label, n)"


def _found(search: Candidates, side: SideName) -> Sql:
    classes = f"(SELECT DISTINCT label, {side} AS {CLASS} FROM labelled WHERE label IN (FROM whole))"
    units = f"""(SELECT source AS {MATCH}, {side} AS {UNIT} FROM {EDGES} WHERE NOT shared
        UNION ALL SELECT label, {UNIT} FROM {classes} JOIN {members_table(side)} USING ({CLASS}))"""
    return f"SELECT {MATCH}, '{side}'::side AS {SIDE}, {LINE} FROM {search.lines(side, units)}"

"""Tells rows that the other side lacks from rows that it holds under keys which were not matched."""

from recon_core.agreement import SideName, other
from recon_core.explain.evidence import Evidence
from recon_core.explain.segments import Segment

_ROWS_PER_STRAY = 20


def is_absent(evidence: Evidence, side: SideName, segment: Segment, rows: int) -> bool:
    """For a segment whose `rows` are only in `side`. A stray row or two over there leave the gap a gap."""
    return strays(evidence, side, segment) * _ROWS_PER_STRAY <= rows


def strays(evidence: Evidence, side: SideName, segment: Segment) -> int:
    """Rows of the segment that the other side holds under keys that were not matched."""
    inside = segment.sql(evidence.plan, "c")
    theirs = f"side = '{other(side)}' AND {inside}"
    if not all(part.field.on(other(side)) for part in segment.parts):
        theirs = f"side = '{side}' AND {inside} AND id IN (SELECT id FROM ambiguous WHERE {other(side)}_rows > 0)"
        return evidence.count_once(f"aside WHERE {theirs}")
    return sum(evidence.count_once(f"{table} WHERE {theirs}") for table in ("lone", "aside"))

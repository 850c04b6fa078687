"""Keeps the pairs whose texts are alike enough, whatever the case, the punctuation and the order of the words."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy
import pyarrow as pa
from rapidfuzz import fuzz, process, utils

from recon_core.agreement import SIDES
from recon_core.duck import Database
from recon_core.matching.tables import CLASS, EDGES, classes_table

_PAIRS_AT_ONCE = 500_000
_ROUNDING = 1e-9  # a score is a ratio of small whole numbers, which a float may put just under its bound


def keep_similar(db: Database, bounds: Sequence[Decimal]) -> None:
    """Narrow EDGES to the pairs in which each `similar` column reaches its bound, by RapidFuzz's token sort ratio."""
    edges: dict[str, Any] = dict(db.execute(f"FROM {EDGES}").fetchnumpy())
    for at, bound in enumerate(bounds):
        texts, least = [], float(bound * 100) - _ROUNDING
        for side in SIDES:
            used = f"{classes_table(side)} WHERE {CLASS} IN (SELECT {side} FROM {EDGES})"
            rows = db.execute(f"SELECT {CLASS}, similar{at} FROM {used} ORDER BY 1").fetchall()
            own = numpy.array([_sorted_words(text) for _, text in rows], dtype=object)
            texts.append((own, numpy.array([number for number, _ in rows], dtype=numpy.int64), edges[side]))
        kept = numpy.zeros(len(edges["source"]), dtype=bool)
        for start in range(0, len(kept), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            source, target = (own[numpy.searchsorted(numbers, wanted[part])] for own, numbers, wanted in texts)
            scores = process.cpdist(source, target, scorer=fuzz.ratio, score_cutoff=least, dtype=numpy.float64)
            kept[part] = (scores >= least) & (source != "")
        edges = {side: classes[kept] for side, classes in edges.items()}
    db.register("similar_edges", pa.table(edges))
    db.execute(f"CREATE OR REPLACE TABLE {EDGES} AS FROM similar_edges")
    db.unregister("similar_edges")


def _sorted_words(text: str) -> str:
    return " ".join(sorted(utils.default_process(text).split()))

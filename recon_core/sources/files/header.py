"""Finds the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from recon_core.agreement import fold_name

Cells = Sequence[str]
SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 50
_VALUE = re.compile(r"[-+($€£\s]*[0-9][-0-9.,/:\s'TZ+]*[)%€\s]*")


def filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def looks_like_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell) is not None


def usual_width(rows: Sequence[Cells]) -> tuple[int, int]:
    """The number of cells that most filled rows have, and how many rows have it. Ties go to the later rows."""
    widths = Counter(len(cells) for cells in reversed(rows) if filled(cells))
    return max(widths.items(), key=lambda item: (item[0] > 1, item[1]), default=(0, 0))


def find_header(rows: Sequence[Cells], expected: Collection[str] = ()) -> int | None:
    """The position of the first row that names the `expected` columns, or else that is neither empty nor a title."""
    candidates = [at for at, cells in enumerate(rows) if filled(cells)][:_MOST_TITLE_ROWS]
    if named := [at for at in candidates if expected and set(expected) <= set(map(fold_name, rows[at]))]:
        return named[0]
    width = usual_width(rows)[0]
    # A note typed beside one row must not make the header look sparse.
    counts = sorted(map(filled, (cells for cells in rows if filled(cells))), reverse=True)
    full = counts[len(counts) > 2] if counts else 0
    for position, at in enumerate(candidates):
        later = [rows[each] for each in candidates[position + 1 :]]
        before_gap = at + 1 < len(rows) and not filled(rows[at + 1])
        if full == 1 == width or not _is_title(rows[at], later, width, full, before_gap):
            return at
    return candidates[0] if candidates else None


def _is_title(cells: Cells, later: Sequence[Cells], width: int, full: int, before_gap: bool) -> bool:
    count = filled(cells)
    first = next(cell.strip() for cell in cells if cell.strip())
    labelled = first.endswith(":") or first.startswith("# ") or any(map(looks_like_value, cells[1:]))
    # The header would be the first row below that has the table's shape where this one has not.
    below = next((row for row in later if count < min(filled(row), full) or len(row) == width != len(cells)), None)
    if below is None:
        return (
            bool(later) and _holds_names(later[0], strictly=True) and labelled and (before_gap or first.endswith(":"))
        )
    if (len(cells) != width and before_gap) or (count == 1 and (cells[0].strip() or before_gap)):
        return _holds_names(below, strictly=False)
    sparse = count * 2 <= full and (bool(cells[0].strip()) or count * 3 <= full)
    narrow = len(cells) < width and any(any(map(looks_like_value, row)) for row in later)
    return (sparse or narrow or before_gap or labelled) and _holds_names(below, strictly=not before_gap)


def _holds_names(cells: Cells, *, strictly: bool) -> bool:
    """Loosely, a header may name some columns by a year or a date."""
    values = [cell for cell in cells if looks_like_value(cell)]
    if strictly or not values:
        return not values
    periods = all(re.search("(19|20)[0-9][0-9]", cell) for cell in values) or list(values[:3]) == ["1", "2", "3"]
    return periods and not looks_like_value(cells[0])

"""Finds the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence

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


def find_header(rows: Sequence[Cells]) -> int | None:
    """The position of the first row that is neither empty nor a title."""
    candidates = [at for at, cells in enumerate(rows) if filled(cells)][:_MOST_TITLE_ROWS]
    width = usual_width(rows)[0]
    fullest = max(map(filled, rows), default=0)
    for position, at in enumerate(candidates):
        later = [rows[each] for each in candidates[position + 1 :]]
        before_gap = at + 1 < len(rows) and not filled(rows[at + 1])
        if not _is_title(rows[at], later, width, fullest, before_gap):
            return at
    return candidates[0] if candidates else None


def _is_title(cells: Cells, later: Sequence[Cells], width: int, fullest: int, before_gap: bool) -> bool:
    count = filled(cells)
    first = next(cell.strip() for cell in cells if cell.strip())
    # The header is the first row below with more cells than this one, if it holds names and not values.
    below = next((row for row in later if filled(row) > count or (len(row) == width != len(cells))), None)
    if below is None:
        labelled = first.endswith(":") or first.startswith("#") or any(map(looks_like_value, cells[1:]))
        return (labelled or fullest == 1) and before_gap and bool(later) and _holds_names(later[0], strictly=True)
    if count == 1 and cells[0].strip():
        return _holds_names(below, strictly=False)
    sparse = count * 2 <= fullest and (bool(cells[0].strip()) or count * 3 <= fullest)
    odd = before_gap or first.endswith(":") or first.startswith("#") or any(map(looks_like_value, cells))
    return (sparse or odd) and _holds_names(below, strictly=True)


def _holds_names(cells: Cells, *, strictly: bool) -> bool:
    """Loosely, a header may name some columns by a year or a date."""
    values = [cell for cell in cells if looks_like_value(cell)]
    if strictly or not values:
        return not values
    return not looks_like_value(cells[0]) and all(re.search("(19|20)[0-9][0-9]", cell) for cell in values)

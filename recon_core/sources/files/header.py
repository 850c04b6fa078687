"""Finds the header among the first rows of a file, and tells rows of data from titles and notes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Shape:
    """Columns are given by their positions."""

    width: int
    fillings: frozenset[frozenset[int]]  # for each row, the columns that it fills
    values: frozenset[int]  # the columns that hold mostly numbers or dates
    spellings: frozenset[tuple[int, str]]  # each column with the outlines of its cells

    @classmethod
    def of(cls, header: Cells, rows: Iterable[Cells]) -> "Shape":
        written = [cells for cells in map(_written, rows) if cells]
        values = set()
        for at in range(len(header)):
            column = [cells[at] for cells in written if at in cells]
            if sum(map(looks_like_value, column)) * 2 > len(column):
                values.add(at)
        fillings = frozenset(map(frozenset, written or [_written(header)]))
        spellings = frozenset((at, _outline(cell)) for cells in written for at, cell in cells.items())
        return cls(len(header), fillings, frozenset(values), spellings)

    def could_hold(self, row: Cells, *, apart: bool = False) -> bool:
        """Whether the row could be one of the table's. `apart` says that an empty row lies between the two."""
        cells = _written(row)
        if not cells:
            return False
        at, first = next(iter(cells.items()))
        spelled_alike = (at, _outline(first)) in self.spellings
        if (first.endswith(":") or first.startswith("# ")) and not spelled_alike:
            return False
        coded = self._is_coded(cells)
        if len(cells) == 1:
            if at in self.values:
                # A lone date at the left edge is a title, and a lone amount further right is a row without its key.
                return coded or (looks_like_value(first) and at > min(map(min, self.fillings)))
            alone = self.fillings == {frozenset(cells)} or (frozenset(cells) in self.fillings and spelled_alike)
            return coded or (alone and not apart)
        under_values = [looks_like_value(cell) for at, cell in cells.items() if at in self.values]
        if len(under_values) > 1 and not any(under_values):
            return coded  # otherwise names, as in a header of two rows
        same_columns = frozenset(cells) in self.fillings or set(cells) >= frozenset.intersection(*self.fillings) > {at}
        most_columns = len(cells) * 2 > self.width and all(under_values)
        return coded or same_columns or most_columns

    def is_heading(self, row: Cells) -> bool:
        """Whether the row has only words where the table has numbers and dates."""
        cells = _written(row)
        under_values = [cell for at, cell in cells.items() if at in self.values]
        words = bool(under_values) and not any(map(looks_like_value, under_values))
        return words and len(cells) > 1 and not self._is_coded(cells)

    def _is_coded(self, cells: dict[int, str]) -> bool:
        """Whether the first cell has digits where others of its column do: keys and dates often, titles seldom."""
        at = min(cells)
        return "9" in _outline(cells[at]) and (at, _outline(cells[at])) in self.spellings


def _written(row: Cells) -> dict[int, str]:
    return {at: cell.strip() for at, cell in enumerate(row) if cell.strip()}


def _outline(cell: str) -> str:
    """The cell with each run of letters as `a` and of digits as `9`: INV-2041 is a-9."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell))

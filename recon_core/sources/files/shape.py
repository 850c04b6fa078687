"""What a table's rows look like, so that rows which were left out can be told from titles and notes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from recon_core.sources.files.header import Cells, looks_like_value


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

"""Finds the header among the first rows of a file, and tells rows of data from titles and notes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from recon_core.agreement import fold_name
from recon_core.sources.spelling.dates import MONTHS

RowCells = Sequence[str]
SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 50
_VALUE = re.compile(r"[-+($€£\s]*[0-9][-0-9.,/:\s'TZ+]*[)%€\s]*")
_PLACEHOLDER = re.compile(r"(?i)n[/.]?a\.?|null|none|nil|nan|unknown|tb[acd]|\\N|[-–—?]+|#(?:N/A|[A-Z/0]+[!?])")
_CURRENCY_CODE = re.compile(r"^[-(]?(?:[A-Z]{3} ?|[A-Z]{1,2}\$|[¥₹])|(?<=[0-9 ])(?:[A-Z]{3}|CR|DR)$")
_DATE_WITH_MONTH_NAME = re.compile(
    r"(?i)(?:[0-9]{1,2}(?:st|nd|rd|th)?\W*([^\W\d]+)\W*|([^\W\d]+)\W+[0-9]{1,2}(?:st|nd|rd|th)?\W+)[0-9]{2}.*"
)


@dataclass(frozen=True)
class Head:
    """The header, and what stands above it. A file with no header has the agreed names, on line 0."""

    cells: RowCells
    line: int = 0
    above: Sequence[RowCells] = ()  # the lines that are not empty
    empty: int = 0
    doubtful: tuple[int, ...] = ()  # the lines above that could be data


def filled(cells: RowCells) -> int:
    """The number of cells that are not blank."""
    return sum(bool(cell.strip()) for cell in cells)


def looks_like_value(cell: str) -> bool:
    """Whether the cell is a number or a date that is written in digits."""
    return _VALUE.fullmatch(cell) is not None


def usual_width(rows: Sequence[RowCells]) -> tuple[int, int]:
    """The number of cells that most filled rows have, and how many rows have it. Ties go to the later rows."""
    widths = Counter(len(cells) for cells in reversed(rows) if filled(cells))
    return max(widths.items(), key=lambda item: (item[0] > 1, item[1]), default=(0, 0))


def find_header(rows: Sequence[RowCells], expected: Collection[str] = ()) -> int | None:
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


def _is_title(cells: RowCells, later: Sequence[RowCells], width: int, full: int, before_gap: bool) -> bool:
    count = filled(cells)
    first = next(cell.strip() for cell in cells if cell.strip())
    labelled = first.endswith(":") or first.startswith("# ") or any(map(looks_like_value, cells[1:]))
    if count * 2 <= full and len(cells) < width:
        later = [row for row in later if not _is_labelled_figure(row, width)]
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


def _is_labelled_figure(cells: RowCells, width: int) -> bool:
    """Whether it is a line such as "Balance;12,50" in a wider table."""
    return len(cells) == 2 < width and not looks_like_value(cells[0]) and is_number_or_date(cells[1])


def _holds_names(cells: RowCells, *, strictly: bool) -> bool:
    """Whether the cells could be column names. Unless `strictly`, some may be years, dates or 1, 2, 3."""
    values = [cell for cell in cells if looks_like_value(cell)]
    if strictly or not values:
        return not values
    periods = all(re.search("(19|20)[0-9][0-9]", cell) for cell in values) or list(values[:3]) == ["1", "2", "3"]
    return periods and not looks_like_value(cells[0])


@dataclass(frozen=True)
class Shape:
    """What a table's rows look like, to judge whether a row from elsewhere belongs to it. Columns go by position."""

    width: int
    fillings: frozenset[frozenset[int]]  # for each row, the columns that it fills
    values: frozenset[int]  # the columns that hold mostly numbers or dates
    spellings: frozenset[tuple[int, str]]  # each column with the outlines of its cells
    usual_spellings: frozenset[tuple[int, str]]  # those that most cells of their column have

    @classmethod
    def of(cls, header: RowCells, rows: Iterable[RowCells]) -> "Shape":
        written = [cells for cells in map(_written, rows) if cells]
        values = set()
        for at in range(len(header)):
            column = [cells[at] for cells in written if at in cells]
            if sum(map(is_number_or_date, column)) * 2 > len(column):
                values.add(at)
        fillings = frozenset(map(frozenset, written or [_written(header)]))
        spellings = Counter((at, _outline(cell)) for cells in written for at, cell in cells.items())
        usual = frozenset(spelling for spelling, count in spellings.items() if count * 2 > len(written))
        return cls(len(header), fillings, frozenset(values), frozenset(spellings), usual)

    @property
    def indent(self) -> int:
        """The number of empty columns to the left of the table."""
        return min(map(min, self.fillings))

    def could_hold(self, row: RowCells, *, apart: bool = False) -> bool:
        """Whether the row could be one of the table's. `apart` says that an empty row lies between the two."""
        cells = _written(row)
        if not cells:
            return False
        at, first = next(iter(cells.items()))
        if (first.endswith(":") or first.startswith("# ")) and (at, _outline(first)) not in self.spellings:
            return False
        if self._starts_with_code(cells):
            return True
        if len(cells) == 1:
            return self._could_hold_one_cell(at, first, padded=len(row) == self.width, apart=apart)
        under_values = self._under_values(cells)
        if len(under_values) > 1 and not any(under_values):
            # Only words, as in a header of two rows, unless it is a row whose values are still to come.
            return not apart and self.is_laid_out_alike(row)
        same_columns = frozenset(cells) in self.fillings or set(cells) >= frozenset.intersection(*self.fillings) > {at}
        most_columns = len(cells) * 2 > self.width and all(under_values)
        return same_columns or most_columns

    def resembles(self, row: RowCells) -> bool:
        """A stricter test than `could_hold`: the row also shows a code or values where the table has them."""
        cells = _written(row)
        if not self.could_hold(row):
            return False
        under_values = self._under_values(cells)
        return all(under_values) and (bool(under_values) or self._starts_with_code(cells))

    def is_heading(self, row: RowCells) -> bool:
        """Whether the row has only words where the table has numbers, dates or codes."""
        cells = _written(row)
        if len(cells) < 2 or self._starts_with_code(cells):
            return False
        if under_values := self._under_values(cells):
            return not any(under_values)
        return len(row) > self.width

    def is_a_row(self, header: RowCells) -> bool:
        """Whether a supposed header has a number or date above each column of those, as a row of data would.

        Years, dates and 1, 2, 3 are also how reports name their columns.
        """
        cells = _written(header)
        above = {at: cell for at, cell in cells.items() if at in self.values}
        if not above or not all(map(is_number_or_date, above.values())) or len(above) < len(self.values):
            return False
        names = [
            cell for at, cell in above.items() if re.fullmatch("(19|20)[0-9]{2}", cell) or not self._spells(at, cell)
        ]
        counting = [each for each in above.values() if each.isdigit()] == [str(n + 1) for n in range(len(above))]
        return len(names) < len(above) and not (counting and len(above) > 2)

    def _spells(self, at: int, cell: str) -> bool:
        """Whether some cell of the column is written like this one, but for signs and decimals."""

        def bare(outline: str) -> str:
            return re.sub(r"^-|[.,]9$", "", outline)

        return any(place == at and bare(outline) == bare(_outline(cell)) for place, outline in self.spellings)

    def is_laid_out_alike(self, row: RowCells) -> bool:
        """Whether the row fills the same columns as one of the table's, and does not start with a word among codes."""
        cells = _written(row)
        first = min(cells)
        holds_words = any(at == first and "9" not in outline for at, outline in self.spellings)
        return frozenset(cells) in self.fillings and holds_words and first not in self.values

    def _could_hold_one_cell(self, at: int, cell: str, *, padded: bool, apart: bool) -> bool:
        """`padded` says that the row has an empty cell for each of the other columns."""
        if at in self.values:
            # A date alone at the left edge is a title, and an amount further right is a row without its key.
            return is_number_or_date(cell) and at > self.indent
        if apart:
            return False
        spelling, alone = (at, _outline(cell)), frozenset([at])
        if self.fillings == {alone} or (alone in self.fillings and spelling in self.spellings):
            return True
        return padded and at == self.indent and spelling in self.usual_spellings

    def _under_values(self, cells: dict[int, str]) -> list[bool]:
        """For each cell in a column of numbers or dates, whether it is one too, or a placeholder such as n/a."""
        found = (cell for at, cell in cells.items() if at in self.values)
        return [is_number_or_date(cell) or bool(_PLACEHOLDER.fullmatch(cell)) for cell in found]

    def _starts_with_code(self, cells: dict[int, str]) -> bool:
        """Whether the first cell has digits where others of its column do: keys and dates often, titles seldom."""
        at = min(cells)
        return "9" in _outline(cells[at]) and (at, _outline(cells[at])) in self.spellings


def is_number_or_date(cell: str) -> bool:
    """As `looks_like_value`, but also with a currency code or a month's name: CHF 30.00, 3 Sep 2024."""
    if (date := _DATE_WITH_MONTH_NAME.fullmatch(cell)) and (date[1] or date[2]).lower() in MONTHS:
        return True
    amount = _CURRENCY_CODE.sub("", cell)
    is_period = amount != cell and cell[:3].lower() in MONTHS  # SEP 2024
    return looks_like_value(amount) and not is_period


def _written(row: RowCells) -> dict[int, str]:
    """The cells that are not blank, by position."""
    return {at: cell.strip() for at, cell in enumerate(row) if cell.strip()}


def _outline(cell: str) -> str:
    """The cell with each run of letters as `a` and of digits as `9`: INV-2041 is a-9."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell))

"""Finds a statement's opening and closing balance among its lines, and checks its movements against them."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import permutations

from recon_core.result import Caveat, NotChecked
from recon_core.result.numbers import EXACT, add, subtract
from recon_core.sources.files.header import SAMPLE_ROWS
from recon_core.sources.files.lines import Line, Lines

_OPENING = re.compile(
    r"(?i)\W*(?:(?:opening|beginning|starting|start|previous) balance|balance (?:brought forward|b/fw?d?)"
    r"|brought forward|anfangs(?:saldo|bestand)|alter (?:kontostand|saldo)|solde (?:initial|précédent)"
    r"|saldo (?:inicial|iniziale|anterior)|beginsaldo)\b.{0,30}"
)
_CLOSING = re.compile(
    r"(?i)\W*(?:(?:closing|ending|end|final|new) balance|balance (?:carried forward|c/fw?d?)|carried forward"
    r"|(?:end|schluss)(?:saldo|bestand)|neuer (?:kontostand|saldo)|(?:solde|saldo) finale?|nouveau solde|eindsaldo)"
    r"\b.{0,30}"
)
_AT_EACH_END = 3
_MOST_COLUMNS = 8


def names_a_balance(line: Line) -> bool:
    return _names(line, _OPENING) or _names(line, _CLOSING)


def take_balances(lines: Lines) -> None:
    """Set the balances aside if the movements lead from one to the other, or if the closing one can be no row."""
    ends = list(dict.fromkeys((*lines.first(_AT_EACH_END), *lines.last(_AT_EACH_END))))
    opening, closing = (next((each for each in ends if _names(each, label)), None) for label in (_OPENING, _CLOSING))
    above = [Line(-1, tuple(cells)) for cells in lines.head.above]
    titles = [next((each for each in above if _names(each, label)), None) for label in (_OPENING, _CLOSING)]
    first, last = opening or titles[0], closing or titles[1]
    if not (opening or closing or (first and last)) or opening == closing is not None:
        return
    table, own = lines.table, [each for each in (opening, closing) if each]
    rows = [each for each in ends if each not in own]
    starts = _figures(lines, first) if first else [Decimal(0)]
    # With no closing line, a running balance ends at one end of the rows.
    running = [each for row in rows[:1] + rows[-1:] for each in _figures(lines, row, first)]
    finishes = _figures(lines, last) if last else running
    movements = set(_movements(lines, own)) - ({Decimal(0)} if len(rows) < 2 or not first else set())
    if len(rows) > (not first) and any(subtract(end, start) in movements for start in starts for end in finishes):
        lines.set_aside("balance", own)
        table.balances += [(start, end) for start in starts for end in finishes if subtract(end, start) in movements]
        text = f"The rows of {table.name} lead to its closing balance{' from its opening one' * bool(first)}."
        table.caveats.append(Caveat("control_total", text))
    elif last and finishes and all(_is_no_row(lines, each, own) for each in own):
        lines.set_aside("balance", own)
        text = f"{table.name} has a closing balance but no opening one, so its rows could not be checked against it."
        if first:
            text = (
                f"The rows of {table.name} do not lead from its opening balance to its closing one, so some may be "
                "missing from the file. Export it again in full."
            )
        table.not_checked.append(NotChecked(f"balance:{table.side}", text, blocking=bool(first)))


def _names(line: Line, label: re.Pattern[str]) -> bool:
    return any(map(label.fullmatch, line.written.values()))


def _figures(lines: Lines, line: Line, like: Line | None = None) -> list[Decimal]:
    """The amounts in a line, or only those in the columns that another fills. A debit balance may lack its sign."""
    cells = [cell for at, cell in line.written.items() if like is None or at in like.written]
    cells += [found[1] for cell in cells if (found := re.fullmatch(r"\D+: *(.+)", cell))]
    found_marks = set(lines.marks.values()) if "," in lines.marks.values() else {"."}
    return [each for mark in sorted(found_marks) for each in lines.parse(cells, mark) if each is not None]


def _movements(lines: Lines, but: Sequence[Line]) -> Iterator[Decimal]:
    """Each column's sum with either sign, and each difference of two sums, as of money in and money out."""
    others = " AND ".join(f"rowid <> {each.at}" for each in but) or "true"
    sums = []
    for at, mark in list(lines.marks.items())[-_MOST_COLUMNS:]:
        cells = f"SELECT r{at} AS cell, count(*) AS copies FROM {lines.table.relation} WHERE {others} GROUP BY 1"
        found = lines.db.execute(f"SELECT {lines.amount('cell', mark)}, copies FROM ({cells})").fetchall()
        sums.append(add(EXACT.multiply(Decimal(value), copies) for value, copies in found if value is not None))
    yield from (each for total in sums for each in (total, total.copy_negate()))
    yield from (each for one, two in permutations(sums, 2) for each in (subtract(one, two), add([one, two])))


def _is_no_row(lines: Lines, line: Line, balances: Sequence[Line]) -> bool:
    """Whether it leaves out something that every row has, or has words where rows have numbers."""
    rows = [each for each in lines.first(SAMPLE_ROWS) if each not in balances]
    lacks = any(all(at in each.written for each in rows) for at in range(lines.width) if at not in line.written)
    in_amounts = (cell for at, cell in line.written.items() if at in lines.marks)
    is_dated = any(re.search(r"[0-9]", each.cells[0]) for each in rows) and not re.search(r"[0-9]", line.cells[0])
    moves_nothing = sum(at in lines.marks for at in line.written) < min(
        (sum(at in lines.marks for at in each.written) for each in rows), default=0
    )
    return bool(rows) and (lacks or is_dated or moves_nothing or any(map(_CLOSING.fullmatch, in_amounts)))

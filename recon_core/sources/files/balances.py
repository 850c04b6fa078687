"""Finds a statement's opening and closing balance among its lines, and checks its movements against them."""

import re
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from itertools import permutations

from recon_core.duck import Sql
from recon_core.result import Caveat, NotChecked
from recon_core.result.numbers import EXACT, add, subtract
from recon_core.sources.files.header import SAMPLE_ROWS, is_number_or_date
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
_RUNNING = re.compile(r"(?i)balance|saldo|solde|kontostand|bestand")  # in a column's name
_DEBIT = r"(?:d|dr|db|dbit|d[eé]bit|debet|s|soll|af)\.?"
_CREDIT = r"(?:c|cr|crdt|cr[eé]dit|h|haben|bij)\.?"
_AT_EACH_END = 3
_MOST_COLUMNS = 8


def names_a_balance(line: Line) -> bool:
    return _names(line, _OPENING) or _names(line, _CLOSING)


def take_balances(lines: Lines, key: Collection[str]) -> None:
    """Set aside the balances that can be no rows, or two that the rows lead between. A label alone is no evidence."""
    ends = list(dict.fromkeys((*lines.first(_AT_EACH_END), *lines.last(_AT_EACH_END))))
    named = list(filter(names_a_balance, ends))
    keyed = [at for at in map(lines.table.find, key) if at is not None]
    no_rows = [each for each in named if _is_no_row(lines, each, named, keyed)]
    if named == no_rows or not _take(lines, named, ends, keyed, like_rows=True):
        _take(lines, no_rows, ends, keyed, like_rows=False)


def _take(lines: Lines, named: Sequence[Line], ends: Sequence[Line], keyed: Sequence[int], *, like_rows: bool) -> bool:
    """Returns whether the rows confirm the balances. `like_rows` says that the shape of the lines does not."""
    opening, closing = (next((each for each in named if _names(each, label)), None) for label in (_OPENING, _CLOSING))
    above = [Line(-1, tuple(cells)) for cells in lines.head.above]
    titles = [next((each for each in above if _names(each, label)), None) for label in (_OPENING, _CLOSING)]
    first, last = opening or titles[0], closing or titles[1]
    # A journal line that closes an account is the sum of the others too, so one figure proves nothing.
    if not ((first and last) or ((opening or closing) and not like_rows)) or opening == closing is not None:
        return False
    table, own = lines.table, [each for each in (opening, closing) if each]
    rows = [each for each in ends if each not in own]
    unread = keyed if like_rows else ()
    starts = _figures(lines, first, but=unread) if first else [Decimal(0)]
    # With no closing line, a running balance ends at one end of the rows.
    running = [each for row in rows[:1] + rows[-1:] for each in _figures(lines, row, first)]
    finishes = _figures(lines, last, but=unread) if last else running
    zero_is_chance = len(rows) < 2 or not first or like_rows
    movements = set(_movements(lines, own)) - ({Decimal(0)} if zero_is_chance else set())
    leading = [(start, end) for start in starts for end in finishes if subtract(end, start) in movements]
    if len(rows) > (not first) and leading:
        lines.set_aside("balance", own)
        table.balances += leading
        text = f"The rows of {table.name} lead to its closing balance{' from its opening one' * bool(first)}."
        table.caveats.append(Caveat("control_total", text))
        return True
    if last and finishes and not like_rows:
        lines.set_aside("balance", own)
        text = f"{table.name} has a closing balance but no opening one, so its rows could not be checked against it."
        if first:
            text = (
                f"The rows of {table.name} do not lead from its opening balance to its closing one, so some may be "
                "missing from the file. Export it again in full."
            )
        else:
            table.closing = next(filter(None, reversed(finishes)), finishes[-1])
        table.not_checked.append(NotChecked(f"balance:{table.side}", text, blocking=bool(first)))
    return False


def _names(line: Line, label: re.Pattern[str]) -> bool:
    return any(map(label.fullmatch, line.written.values()))


def _figures(lines: Lines, line: Line, like: Line | None = None, but: Collection[int] = ()) -> list[Decimal]:
    """The amounts in a line, or only those in the columns that another fills. A debit balance may lack its sign."""
    cells = [cell for at, cell in line.written.items() if at not in but and (like is None or at in like.written)]
    cells += [found[1] for cell in cells if (found := re.fullmatch(r"\D+: *(.+)", cell))]
    found_marks = set(lines.marks.values()) if "," in lines.marks.values() else {"."}
    return [each for mark in sorted(found_marks) for each in lines.parse(cells, mark) if each is not None]


def _movements(lines: Lines, but: Sequence[Line]) -> Iterator[Decimal]:
    """Each column's sum with either sign, and each difference of two sums, as of money in and money out.

    Where a column says Dr or Cr, each column's debits less its credits count too.
    """
    others = " AND ".join(f"rowid <> {each.at}" for each in but) or "true"
    sums, signed, is_debit = [], [], _debit_test(lines, but)
    for at, mark in list(lines.marks.items())[-_MOST_COLUMNS:]:
        cells = f"SELECT r{at} AS cell, {is_debit or 'true'} AS debit, count(*) AS copies FROM {lines.table.relation}"
        query = f"SELECT {lines.amount('cell', mark)}, debit, copies FROM ({cells} WHERE {others} GROUP BY 1, 2)"
        found = [
            (EXACT.multiply(Decimal(value), copies), debit)
            for value, debit, copies in lines.db.execute(query).fetchall()
            if value is not None
        ]
        sums.append(add(value for value, _ in found))
        signed.append(add(value if debit else value.copy_negate() for value, debit in found))
    yield from (each for total in (*sums, *signed) for each in (total, total.copy_negate()))
    yield from (each for one, two in permutations(sums, 2) for each in (subtract(one, two), add([one, two])))


def _debit_test(lines: Lines, but: Sequence[Line]) -> Sql | None:
    """The condition for a debit, if a column gives the rows their signs."""
    rows = [each.written for each in lines.first(SAMPLE_ROWS) if each not in but]
    for at in range(lines.width) if rows else ():
        if all(re.fullmatch(f"(?i){_DEBIT}|{_CREDIT}", each.get(at, "")) for each in rows):
            return f"regexp_full_match(trim(r{at}), '(?i){_DEBIT}')"
    return None


def _is_no_row(lines: Lines, line: Line, balances: Sequence[Line], keyed: Sequence[int]) -> bool:
    """Whether it lacks the key or the date that every row has, or moves nothing. Any other cell may be empty in a row.

    The first column stands in for a key that is not known.
    """
    rows, cells = [each.written for each in lines.first(SAMPLE_ROWS) if each not in balances], line.written
    if not rows:
        return False

    def lacks(at: int) -> bool:
        if at not in cells:
            return all(at in each for each in rows)
        is_wordy = not _has_digit(cells[at]) or names_a_balance(Line(line.at, (cells[at],)))
        return is_wordy and all(_has_digit(each.get(at, "")) for each in rows)

    if any(map(lacks, keyed or [0])):
        return True
    others = (at for at in range(lines.width) if at not in lines.marks)
    dates = [at for at in others if all(is_number_or_date(each.get(at, "")) for each in rows)]
    dates += [at for at in lines.marks if all(re.fullmatch("(19|20)[0-9]{6}", each.get(at, "")) for each in rows)]
    codes = [at for at in keyed if at not in dates]
    has_own_key = all(any(each.get(at) != cells.get(at) for at in codes) for each in rows)
    if has_own_key and all(at in cells for at in codes):
        return False
    running = {at for at in lines.marks if _RUNNING.search(lines.table.names[at])}
    # A code or a line's number, which the line may repeat, is no movement.
    moving = {at for at in lines.marks if at not in (*running, *dates, *keyed)} - {0}
    filled = (len(moving & each.keys()) for each in rows)
    moves_nothing = bool(running & cells.keys()) and len(moving & cells.keys()) < min(filled)
    label_among_amounts = any(
        label.fullmatch(cells.get(at, "")) for at in lines.marks for label in (_OPENING, _CLOSING)
    )
    return any(map(lacks, dates)) or moves_nothing or label_among_amounts


def _has_digit(cell: str) -> bool:
    return re.search("[0-9]", cell) is not None

"""Finds the subtotals of a report: lines whose figures are the sums of the rows above them. A label is no proof."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal

from recon_core.duck import literal, one_row
from recon_core.result import Caveat, NotChecked, Remedy
from recon_core.result.numbers import EXACT
from recon_core.sources.files.footer import TOTAL_LABEL
from recon_core.sources.files.lines import Line, Lines
from recon_core.text import counted, listed

_MOST_ROWS = 250_000  # a longer table is an extract, not a report
_LABEL_COLUMNS = 4
_LEVELS = 60  # how many earlier starts of a block a subtotal may reach back to, beside the first
_WORDS = (
    "sub-? ?totals?|totals?|sum|(?:zwischen)?summe|gesamt\\w*|ergebnis|sous-total|(?:sub)?totaal|(?:sub)?totale|小計"
)
_LABEL = rf"(?i)^\W*(?:grand )?(?:{_WORDS})(?:\W|$)|\W(?:{_WORDS})\W*$"
_ONLY_A_SUBTOTAL = r"(?i)\W*(?:sub-? ?tota(?:l|al|le)|zwischensumme|sous-total|小計)\W*"  # nobody's name
_TELLING_DIGITS = 6  # in all. A few round figures, such as 25 and 1,200, are often sums by chance
_ROUNDING = Context(prec=EXACT.prec, rounding=ROUND_HALF_UP)
_ARE_DATA = Remedy("Every line is data", {"read": {"keep_lines": True}})

Sums = tuple[Decimal, ...]  # for each column of amounts


@dataclass(frozen=True)
class _Start:
    """A place at which a block of rows may begin, with the running figures up to it."""

    rows: int
    sums: Sums


@dataclass(frozen=True)
class _Subtotal:
    line: Line
    labelled: bool
    terms: int  # the rows that it adds up. None do where it disagrees with them
    rows_above: int
    digits: int  # the significant ones of its longest figure. None count in a multiple of the row above
    is_like_a_row: bool  # it has words, and none says that it is a total or names a heading
    has_a_code: bool  # a number as its key, or a word of the same form as the one above it


def take_subtotals(lines: Lines, key: Collection[str]) -> None:
    """Set aside subtotals and the headings of their sections. A grand total in the last line is left for the footer."""
    first = range(min(lines.width - 1, _LABEL_COLUMNS))
    if not first or lines.count() > _MOST_ROWS:
        return
    if not _has_candidates(lines, first) or not lines.marks:
        return
    numbering = lines.table.find(*key) if len(key) == 1 else None  # a longer key may include the amount
    every = lines.select("")
    found = _search(lines, every, numbering)
    if _confirm_each_other(found, every) and (rows := _may_be_rows(lines, every, found)):
        _note_chance(lines, rows, every)
        found = _search(lines, every, numbering, also_like_rows=False)
    sound = [each for each in found if each.terms]
    if not _confirm_each_other(found, every):
        chance = [each for each in sound if not _is_plainly_no_row(each, every, found)]
        sound = [each for each in sound if each not in chance]
        _note_chance(lines, chance, every)
    if not sound:
        return
    proven = set(sound)
    taken = [each.line for each in found if each in proven or (each.labelled and _is_like(each, sound))]
    if taken[-1] == every[-1] and _is_grand_total(found[-1], len(every) - len(taken)):
        taken.pop()
    lines.set_aside("subtotal", taken)
    lines.set_aside("heading", _headings(every, taken))
    if wrong := [lines.number(each.line.at) for each in found if not each.terms and each.line in taken]:
        text = (
            f"{lines.table.name} has {counted(len(wrong), 'subtotal')} that the rows above do not add up to, in row "
            f"{listed(map(str, wrong), most=4)}, so rows may be missing from the file. Export it again in full."
        )
        lines.table.not_checked.append(NotChecked(f"subtotal:{lines.table.side}", text, True, (_ARE_DATA,)))


def _has_candidates(lines: Lines, labels: Sequence[int]) -> bool:
    """Whether a line above the last has a total's label, or is one of a few that lack their first cell."""
    cells, inner = ", ".join(f"r{at}" for at in labels), f"rowid < {lines.end()}"
    labelled, keyless, inner_keyless = one_row(
        lines.db,
        f"SELECT bool_or({inner} AND list_bool_or([regexp_matches(cell, {literal(_LABEL)}) FOR cell IN [{cells}]])), "
        f"count_if(r0 IS NULL), bool_or({inner} AND r0 IS NULL) FROM {lines.table.relation}",
    )
    return bool(labelled or (inner_keyless and keyless * 2 < lines.count()))


def _may_be_rows(lines: Lines, every: Sequence[Line], found: Sequence[_Subtotal]) -> list[_Subtotal]:
    """Those that look like rows, if they may be sums by chance and no labelled total proves otherwise."""
    alike, totals = list[_Subtotal](), {each.line for each in found}
    for each in found:
        if each.is_like_a_row:
            alike.append(each)
        elif each.labelled and each.terms and alike and each.rows_above - each.terms < alike[-1].rows_above:
            return []  # it adds up rows above the nearest of them, and leaves that line out
    # As where a group is named only in its first row. A report has few: a gross and a net profit.
    others = sum(
        0 not in each.written and each not in totals and any(map(lines.marks.get, each.written)) for each in every
    )
    is_weak = others > 2 * len(alike) or sum(each.digits for each in alike) < _TELLING_DIGITS
    return alike if is_weak or any(each.has_a_code for each in alike) else []


def _note_chance(lines: Lines, chance: Sequence[_Subtotal], every: Sequence[Line]) -> None:
    if rows := [f"{lines.number(each.line.at):,}" for each in chance if each.terms > 1 and each.line != every[-1]]:
        text = (
            f"Row {rows[0]} of {lines.table.name} equals the sum of the rows above it, which may be chance, so it "
            "is read as data. If it is a subtotal, list how it begins under `skip_lines`."
        )
        more = f" The same goes for {'rows' if rows[2:] else 'row'} {listed(rows[1:], most=4)}." if rows[1:] else ""
        lines.table.caveats.append(Caveat("lone_sum", text + more))


def _search(
    lines: Lines, every: Sequence[Line], numbering: int | None, *, also_like_rows: bool = True
) -> list[_Subtotal]:
    """Go down the lines with running sums, and test each that is labelled as a total or lacks its first cell.

    `numbering` is the column of the key.
    """
    by_mark = {mark: [at for at, own in lines.marks.items() if own == mark] for mark in sorted({*lines.marks.values()})}
    columns = [at for own in by_mark.values() for at in own]
    # As lists, since the pattern for an amount is slow to compile for each column.
    amounts = " || ".join(
        f"[{lines.amount('cell', mark)} FOR cell IN [{', '.join(f'r{at}' for at in own)}]]"
        for mark, own in by_mark.items()
    )
    parsed = lines.db.execute(f"SELECT {amounts} FROM {lines.table.relation} ORDER BY rowid").fetchall()
    now = _Start(0, (Decimal(0),) * len(columns))
    starts, found, above, last = [now], [], None, dict[int, Decimal]()
    keyed = sum(0 in each.written for each in every) * 2 > len(every)
    headings = {cell.casefold() for each in every if len(each.written) == 1 for cell in each.written.values()}
    for line, (texts,) in zip(every, parsed, strict=True):
        figures = {at: Decimal(each) for at, each in zip(columns, texts, strict=True) if each is not None}
        words = {at: cell for at, cell in line.written.items() if at not in figures and "%" not in cell}
        label = next((at for at, cell in words.items() if at < _LABEL_COLUMNS and re.search(_LABEL, cell)), None)
        # Beside its label, a subtotal may only repeat what the rows of its block say.
        own = [at for at, cell in words.items() if not (above and above.written.get(at) == cell)]
        is_candidate, is_like_a_row = own == [label] or (label is not None and not own), False
        if keyed and 0 not in line.written and not own[1:] and not is_candidate:
            is_named = any(re.search(_LABEL, each) or each.casefold() in headings for each in words.values())
            is_like_a_row = (bool(words) or numbering in figures) and not is_named
            is_candidate = also_like_rows or not is_like_a_row
        if is_candidate and figures and above:
            repeated = {at for at in figures if above.written.get(at) == line.written[at]}
            terms = _terms(figures, columns, repeated, now, [starts[0], *starts[-_LEVELS:]])
            if terms > (label is None) or label is not None:
                digits = max(
                    0 if each == EXACT.multiply(last.get(at, 0), terms) else _digits(each)
                    for at, each in figures.items()
                )
                coded = numbering in figures or any(_are_like_codes(words[at], above.written.get(at, "")) for at in own)
                found.append(_Subtotal(line, label is not None, terms, now.rows, digits, is_like_a_row, coded))
                starts.append(now)
                continue
        if not figures or (above and line.at > above.at + 1):
            starts.append(now)
        if figures:
            sums = (EXACT.add(total, figures.get(at, 0)) for at, total in zip(columns, now.sums, strict=True))
            now, above, last = _Start(now.rows + 1, tuple(sums)), line, figures
    return found


def _digits(figure: Decimal) -> int:
    return len(figure.normalize(EXACT).as_tuple().digits)


def _are_like_codes(one: str, other: str) -> bool:
    return one != other and re.sub("[0-9]+", "0", one) == re.sub("[0-9]+", "0", other)


def _terms(
    figures: dict[int, Decimal], columns: list[int], repeated: set[int], now: _Start, starts: list[_Start]
) -> int:
    """How many rows above add up to these figures, or 0. A figure may also be their mean, count or code."""
    for start in (each for each in reversed(starts) if each.rows < now.rows):
        rows, sums = now.rows - start.rows, []
        for at, figure in figures.items():
            place = columns.index(at)
            total = EXACT.subtract(now.sums[place], start.sums[place])
            if _shows(figure, total):
                sums.append(figure)
            elif not (at in repeated or figure == rows or _shows(figure, _ROUNDING.divide(total, rows))):
                break
        else:
            if any(sums) or len(sums) == len(figures):
                return rows if any(sums) else 1
    return 0


def _shows(figure: Decimal, exact: Decimal) -> bool:
    """Whether a figure is the exact value, to the decimals that it has."""
    return figure == (exact if int(figure.as_tuple().exponent) >= 0 else _ROUNDING.quantize(exact, figure))


def _confirm_each_other(found: Sequence[_Subtotal], every: Sequence[Line]) -> bool:
    """One row may equal the sum of the rows above by chance, so such a line needs the company of another.

    A like line that disagrees will do, since it keeps the run from being reconciled.
    """
    sums = [each for each in found if each.terms > 1]
    of_one_row = (each for each in found if each.terms == 1 and each.labelled)
    wrong = (each for each in found if not each.terms and each.line != every[-1])
    return bool(sums[1:]) or any(_is_like(each, sums) for each in (*of_one_row, *wrong))


def _is_plainly_no_row(subtotal: _Subtotal, every: Sequence[Line], found: Sequence[_Subtotal]) -> bool:
    """Whether its label can be nobody's name: it stands in place of a code, repeats a heading, or says Subtotal."""
    if not subtotal.labelled:
        return False
    line, totals = subtotal.line, {each.line for each in found}
    at, label = next((at, cell) for at, cell in line.written.items() if re.search(_LABEL, cell))
    firsts = [each.cells[0].strip() for each in every if each not in totals and len(each.written) > 1]
    among_codes = any(
        all(re.search(code, each) for each in firsts) and not re.search(code, line.cells[0].strip())
        for code in ("^[0-9]", "[0-9]")
    )
    rest = re.sub(_LABEL, "", label).strip().casefold()
    has_heading = any([each.casefold() for each in own.written.values()] == [rest] for own in every if own.at < line.at)
    return bool(re.fullmatch(_ONLY_A_SUBTOTAL, label)) or has_heading or (among_codes and (at == 0 or not rest))


def _is_like(wrong: _Subtotal, sound: Sequence[_Subtotal]) -> bool:
    return any(each.labelled and each.line.written.keys() == wrong.line.written.keys() for each in sound)


def _is_grand_total(last: _Subtotal, rows: int) -> bool:
    return bool(TOTAL_LABEL.fullmatch(next(iter(last.line.written.values())))) and last.terms in (0, rows)


def _headings(every: Sequence[Line], subtotals: Sequence[Line]) -> list[Line]:
    """The lines of one cell that a subtotal names, or that are words where each row has a code."""
    labels = [cell.casefold() for each in subtotals for cell in each.written.values()]
    totals = set(subtotals)
    rows = [each for each in every if len(each.written) > 1 and each not in totals]
    coded = all(re.search("[0-9]", each.cells[0]) for each in rows)

    def is_heading(line: Line) -> bool:
        ((at, cell),) = line.written.items()
        named = any(cell.casefold() in label for label in labels)
        return named or (coded and (at > 0 or not re.search("[0-9]", cell)))

    end = max((each.at for each in subtotals), default=0)
    return [
        each for each in every if len(each.written) == 1 and each.at < end and each not in totals and is_heading(each)
    ]

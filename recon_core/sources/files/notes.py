"""Sets aside lines that cannot be rows of their table: rules, repeated headers, and notes and counts at the foot."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase, translate
from functools import partial
from itertools import takewhile

from recon_core.duck import all_of, any_of, literal
from recon_core.result import NotChecked
from recon_core.sources.files.balances import names_a_balance
from recon_core.sources.files.cuts import words_of_a_cut
from recon_core.sources.files.footer import TOTAL_LABEL
from recon_core.sources.files.header import SAMPLE_ROWS, RowCells, Shape, filled, is_number_or_date
from recon_core.sources.files.lines import Line, Lines
from recon_core.text import counted, listed

_MOST_NOTES = 40
_ROWS = r"(?:rows?|records?|lines?|items?|entries|transactions?|zeilen|datensätze|lignes|filas|registros)"
_ROW_COUNT = re.compile(
    rf"(?i)\W*(?:([0-9][0-9,.]*) {_ROWS}(?:\(s\))?(?: (?:affected|selected|returned|exported|listed|found|in set.*))?"
    rf"|(?:total |number of |no\.? of |anzahl )?(?:{_ROWS}(?: count)?|count)\W+([0-9][0-9,.]*))\W*"
)
_PRINTED = re.compile(
    r"(?i)\W*(?:printed|generated|exported|created|run (?:by|on|at|date)|page [0-9]|end of|report (?:run|date)"
    r"|confidential|copyright|©|erstellt|gedruckt|applied filters).*"
)


def take_agreed_lines(lines: Lines, patterns: Sequence[str]) -> None:
    """Set aside the lines whose first filled cell begins like a pattern, in which `*` stands for any text."""
    if patterns:
        cells = ", ".join(f"nullif(trim(r{at}), '')" for at in range(lines.width))
        first = f"coalesce({cells})"
        starts = any_of(f"starts_with({first}, {literal(re.split('[*?[]', each)[0])})" for each in patterns)
        fits = re.compile("|".join(translate(f"{each}*") for each in patterns))
        found = lines.select(f"WHERE {starts}")
        lines.set_aside(
            "agreed", (each for each in found if fits.match(next(filter(None, map(str.strip, each.cells)))))
        )


def take_rules_and_headers(lines: Lines) -> None:
    cells = [f"coalesce(trim(r{at}), '')" for at in range(lines.width)]
    strokes = "[-=_+|*~ ]*"
    only_strokes = f"regexp_full_match(concat_ws(' ', {', '.join(cells)}), '{strokes}(?:---|===|___){strokes}')"
    # The cheap first tests keep the others off nearly every row.
    plainly_data = "r0 >= '0' AND r0 < '=' OR r0 >= 'A' AND r0 < '_' OR r0 >= 'a' AND r0 < '|'"
    is_rule = f"CASE WHEN {plainly_data} THEN false ELSE {only_strokes} END"
    lines.set_aside("rule", lines.select(f"WHERE {is_rule}"))
    names = [each.strip() for each in lines.head.cells]
    if lines.head.line and sum(map(bool, names)) > 1:
        at, first = next((at, name) for at, name in enumerate(names) if name)
        # Where files were joined, each header after the first may keep its byte order mark.
        same = all_of(f"ltrim({cell}, chr(65279)) = {literal(name)}" for cell, name in zip(cells, names, strict=True))
        lines.set_aside("header", lines.select(f"WHERE CASE WHEN contains(r{at}, {literal(first)}) THEN {same} END"))


def take_notes(lines: Lines) -> list[int]:
    """Set aside the notes and row counts at the foot, and return the counts."""
    last = lines.last(_MOST_NOTES)
    start = len(last)
    while start and _stands_out(lines, last[start - 1]):
        start -= 1
    if not (foot := last[start:]):
        return []
    body = [each.cells for each in lines.first(SAMPLE_ROWS) if each.at < foot[0].at]
    shape, counts = Shape.of(lines.head.cells, body), []
    for place, line in reversed(list(enumerate(last))[start:]):
        if count := _row_count(line):
            counts.append(int(re.sub("[,.]", "", count)))
            lines.set_aside("count", [line])
        elif _is_total(line):
            _align(lines, line)
        elif _may_be_a_row(lines, line, body):
            break
        elif _says_cut(lines, line, shape) or (
            body and _is_note(lines, line, shape, last[max(start - 1, 0) : place + 1])
        ):
            lines.set_aside("note", [line])
        else:
            break
    return counts


def check_for_cuts(lines: Lines, patterns: Sequence[str]) -> None:
    """Look above the header and at the foot for a line that says the export is not whole.

    A pattern under `skip_lines` excuses such a line only if it holds those words itself.
    """
    table, last = lines.table, lines.last(_MOST_NOTES)
    texts = []
    if foot := list(takewhile(partial(_stands_out, lines), reversed(last))):
        shape = Shape.of(lines.head.cells, (each.cells for each in lines.first(SAMPLE_ROWS) if each not in foot))
        texts = [_text(lines, each) for each in foot if _says_cut(lines, each, shape)]
    texts += [" ".join(each) for each in lines.head.above]
    texts += [" ".join(each.cells) for each in table.set_aside if each.kind == "agreed" and filled(each.cells) == 1]
    excused = [each for each in patterns if words_of_a_cut(each)]
    open_ones = (text for text in texts if not any(fnmatchcase(text.strip(), f"{each}*") for each in excused))
    if words := list(dict.fromkeys(filter(None, map(words_of_a_cut, open_ones)))):
        text = (
            f"A note in {table.name} says {listed((f'“{each}”' for each in words), most=3)}, so the export was cut "
            "short or failed, and rows may be missing. Export it again in full, or in several smaller files. If the "
            "note means something else, list it under `skip_lines`."
        )
        table.not_checked.append(NotChecked(f"cut_short:{table.side}", text, blocking=True))


def check_row_counts(lines: Lines, counts: Sequence[int]) -> None:
    """A count may include the totals."""
    table, rows = lines.table, lines.count()
    fitting = (rows, rows + sum(each.kind in ("total", "subtotal", "balance") for each in table.set_aside))
    if wrong := [each for each in counts if each not in fitting]:
        text = (
            f"The foot of {table.name} counts {counted(wrong[0], 'row')}, but the file has {rows:,}, so rows may be "
            "missing from it. Export it again in full."
        )
        table.not_checked.append(NotChecked(f"row_count:{table.side}", text, blocking=True))


def _row_count(line: Line) -> str | None:
    found = _ROW_COUNT.fullmatch(" ".join(line.written.values())) if len(line.written) <= 2 else None
    return found and (found[1] or found[2])


def _is_total(line: Line) -> bool:
    return names_a_balance(line) or bool(TOTAL_LABEL.fullmatch(next(iter(line.written.values()), "")))


def _stands_out(lines: Lines, line: Line) -> bool:
    """Whether a line is unlike a row at first sight. Only such lines are looked at more closely."""
    words = list(line.written.values())
    sparse = lines.width > 1 and (len(words) <= 1 or words[0].endswith(":") or bool(_PRINTED.fullmatch(words[0])))
    is_count = bool(_row_count(line)) and len(words) < max(lines.width, 2)
    is_warning = (len(words) == 1 or _is_sentence(lines, line)) and bool(words_of_a_cut(_text(lines, line)))
    return sparse or is_count or is_warning or line.at in lines.misfits or _is_total(line)


def _all_cells(lines: Lines, line: Line) -> tuple[str, ...]:
    return line.cells + (lines.misfits[line.at].beyond if line.at in lines.misfits else ())


def _text(lines: Lines, line: Line) -> str:
    return ",".join(filter(None, _all_cells(lines, line))).replace(":,", ": ")


def _is_sentence(lines: Lines, line: Line) -> bool:
    """Whether its cells are the parts of a sentence, which has a space after each comma."""
    return all(cell.startswith(" ") for cell in _all_cells(lines, line)[1:] if cell)


def _says_cut(lines: Lines, line: Line, shape: Shape) -> bool:
    """A row may hold such words too, as in a log of jobs."""
    is_row = len(line.written) > 1 and shape.could_hold(line.cells) and not _is_sentence(lines, line)
    return not is_row and bool(words_of_a_cut(_text(lines, line)))


def _may_be_a_row(lines: Lines, line: Line, body: Sequence[RowCells]) -> bool:
    """Whether it has a number that may be an amount, or looks like a row with a delimiter in one of its cells."""
    cells, fits = _all_cells(lines, line), line.at not in lines.misfits
    if len(cells) > lines.width and not (_is_sentence(lines, line) or _is_printed_list(cells[0])):
        return True

    def holds_words(at: int) -> bool:
        column = [each[at] for each in body if each[at].strip()]
        return bool(column) and not _has_number(lines, column)

    # The commas of a sentence cut it into cells, and the year of a date may then stand under the amounts.
    dated = _PRINTED.fullmatch(cells[0])
    figures = (
        at
        for at, cell in enumerate(cells)
        if not (dated and re.fullmatch(" (19|20)[0-9]{2}", cell)) and _has_number(lines, [cell])
    )
    return any(not (fits and holds_words(at)) for at in figures)


def _has_number(lines: Lines, cells: Sequence[str]) -> bool:
    digits = [each for each in cells if re.search("[0-9]", each)]
    return bool(digits) and any(each is not None for mark in ".," for each in lines.parse(digits, mark))


def _is_printed_list(cell: str) -> bool:
    return ":" in cell and bool(_PRINTED.fullmatch(cell))


def _is_note(lines: Lines, line: Line, shape: Shape, since_the_rows: Sequence[Line]) -> bool:
    if not line.written or lines.width == 1:
        return False
    at, first = next(iter(line.written.items()))
    labelled = first.endswith(":")
    values = any(place in shape.values and is_number_or_date(cell) for place, cell in line.written.items())
    is_prose = len(first.split()) > 2 or labelled
    cut_up = line.at in lines.misfits and bool(_PRINTED.fullmatch(first))
    if (values and not labelled and not cut_up) or (shape.could_hold(line.cells, apart=True) and not cut_up):
        return False
    apart = since_the_rows[-1].at - since_the_rows[0].at >= len(since_the_rows) or any(map(_is_total, since_the_rows))
    among_codes = not any(place == at and "9" not in outline for place, outline in shape.spellings)
    return apart or (is_prose and among_codes) or bool(_PRINTED.fullmatch(first) and is_prose)


def _align(lines: Lines, line: Line) -> None:
    """Move the figures of a total that has too few cells under the last columns of amounts."""
    (at, label), *figures = line.written.items()
    columns = [each for each in lines.marks if each > at]
    if (
        line.at in lines.misfits
        and 0 < len(figures) <= len(columns)
        and any(each not in columns for each, _ in figures)
    ):
        moved = {at: label} | dict(zip(columns[-len(figures) :], (cell for _, cell in figures), strict=True))
        lines.rewrite(Line(line.at, tuple(moved.get(each, "") for each in range(lines.width))))

"""Sets aside lines that cannot be rows of their table: rules, repeated headers, and notes and counts at the foot."""

import re
from collections.abc import Sequence
from fnmatch import translate

from recon_core.duck import all_of, any_of, literal
from recon_core.result import NotChecked
from recon_core.sources.files.balances import names_a_balance
from recon_core.sources.files.footer import TOTAL_LABEL
from recon_core.sources.files.header import SAMPLE_ROWS, Shape, is_number_or_date
from recon_core.sources.files.lines import Line, Lines
from recon_core.text import counted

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
    only_strokes = all_of(f"regexp_full_match({each}, '[-=_+|*~ ]*')" for each in cells)
    long_stroke = any_of(f"regexp_matches({each}, '---|===|___')" for each in cells)
    # The cheap first tests keep the others off nearly every row.
    plainly_data = "r0 >= '0' AND r0 < '=' OR r0 >= 'A' AND r0 < '_' OR r0 >= 'a' AND r0 < '|'"
    is_rule = f"CASE WHEN {plainly_data} THEN false ELSE {only_strokes} AND {long_stroke} END"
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
    foot = last[start:]
    body = [each.cells for each in lines.first(SAMPLE_ROWS) if not foot or each.at < foot[0].at]
    shape, counts = Shape.of(lines.head.cells, body), []
    for place, line in reversed(list(enumerate(last))[start:]):
        if count := _row_count(line):
            counts.append(int(re.sub("[,.]", "", count)))
            lines.set_aside("count", [line])
        elif _is_total(line):
            _align(lines, line)
        elif body and _is_note(lines, line, shape, last[max(start - 1, 0) : place + 1]):
            lines.set_aside("note", [line])
        else:
            break
    return counts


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
    return sparse or is_count or line.at in lines.misfits or _is_total(line)


def _is_note(lines: Lines, line: Line, shape: Shape, since_the_rows: Sequence[Line]) -> bool:
    if not line.written or lines.width == 1:
        return False
    at, first = next(iter(line.written.items()))
    labelled = first.endswith(":")
    values = any(place in shape.values and is_number_or_date(cell) for place, cell in line.written.items())
    is_prose = len(first.split()) > 2 or labelled
    # The commas of a sentence cut it into cells, and a year may then stand under the amounts.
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

"""Where the chosen month stands: the counts, the money with its trend, and the grid of reconciliations by month."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import streamlit as st

from pages._ui import tables, text, theme
from recon_core import workflow
from recon_core.report.marks import BAD, GOOD, NEUTRAL, UNSURE, Mark
from recon_core.text import counted, grouped, listed
from recon_core.web import states
from recon_core.workflow import SignOffState, close
from recon_core.workflow.close import Board, Cell, Line, Stage

_LINES = 40
_MONTHS_OFFERED = 36
_MOST_NAMED = 4
_LATE = Mark("Late", "!", BAD)
_STAGES = {
    Stage.SIGNED: Mark("Signed", "✓", GOOD),
    Stage.WATCHED: Mark("Reconciled", "✓", GOOD),
    Stage.WAITING: Mark("Waiting", "◐", UNSURE),
    Stage.DIFFERENT: Mark("Different", "≠", BAD),
    Stage.NOT_RUN: Mark("Not run", "○", NEUTRAL),
}


@dataclass(frozen=True)
class _Drawn:
    marks: list[Mark]
    address: str
    details: list[str]


def choose(me: workflow.User) -> Board:
    """The board that the address asks for, under the two fields that change the address."""
    month, tag = None, st.query_params.get("tag")
    with suppress(ValueError):
        month = date.fromisoformat(f"{st.query_params.get('month')}-01")
    board = close.board(me, month, tag, timezone=text.zone())
    this = datetime.now(ZoneInfo(text.zone())).date().replace(day=1)
    months = {
        f"{each:%Y-%m}": f"{each:%B %Y}" for each in sorted({board.month, *close.months_to(this, _MONTHS_OFFERED)})
    }
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text.heading("Where we stand")
        _field("Month", "month", dict(reversed(months.items())), f"{board.month:%Y-%m}")
        if board.tags or tag:
            tags = {"": "All", **{each: each for each in (*board.tags, *filter(None, [board.tag]))}}
            _field("Tag or group", "tag", tags, board.tag or "")
    return board


def show(board: Board) -> None:
    theme.draw("close.html", board=board, tiles=_tiles(board), trends=_trends(board))
    if unnamed := [each for each in board.money() if each.currency is None and each.open]:
        named = listed((f"{grouped(each.open)} in {each.of}" for each in unnamed), most=_MOST_NAMED)
        text.plain(f"Open in no stated currency, and so not added up: {named}.", quiet=True)
    lines = [line for line in board.lines if any(line.months.values())]
    place, start = st.container(), tables.offset(len(lines), _LINES, f"lines-{board.month}-{board.tag}")
    if lines:
        with place:
            theme.draw("months.html", board=board, lines=lines[start : start + _LINES], drawn=_drawn, address=_address)


def _field(label: str, name: str, choices: dict[str, str], chosen: str) -> None:
    def change() -> None:
        st.query_params[name] = st.session_state[f"board_{name}"]
        if not st.query_params[name]:
            del st.query_params[name]

    st.session_state[f"board_{name}"] = chosen
    st.selectbox(label, choices, format_func=choices.__getitem__, key=f"board_{name}", on_change=change, width=200)


def _tiles(board: Board) -> list[tuple[Mark, int, str]]:
    counts, cells = board.counts, board.cells()
    waiting = listed((f"{name} ({count:,})" for name, count in board.waiting_for.most_common()), most=_MOST_NAMED)
    excepted = sum(cell.stage == Stage.SIGNED and bool(cell.run and cell.run.verdict != "reconciled") for cell in cells)
    coming = min((cell.due for cell in cells if cell.due and not cell.late), default=None)
    late = listed((cell.name for cell in cells if cell.late), most=2)
    details = {
        Stage.SIGNED: f"{excepted:,} with exceptions" if excepted else "",
        Stage.WAITING: waiting and f"For {waiting}",
    }
    stages = (Stage.SIGNED, Stage.WAITING, Stage.DIFFERENT, Stage.NOT_RUN)
    tiles = [(_STAGES[stage], counts[stage], details.get(stage, "")) for stage in stages]
    return [*tiles, (_LATE, board.late, late or (f"The next is due on {_day(coming)}" if coming else ""))]


def _trends(board: Board) -> list[tuple[str, list[tuple[str, int]]]]:
    """For each currency, its open and its unexplained amount in each month, with the length of its bar in percent."""
    by_month = [{each.currency: each for each in board.money(month) if each.currency} for month in board.months]
    found = []
    for currency in sorted({currency for own in by_month for currency in own}):
        money = [own.get(currency) for own in by_month]
        rows = {
            "Open": [each.open if each else Decimal() for each in money],
            "Unexplained": [each.unexplained if each else Decimal() for each in money],
        }
        most = max(amount for own in rows.values() for amount in own) or 1
        found += [
            (f"{name}, {currency}", [(grouped(each) if each else "–", int(100 * each / most)) for each in own])
            for name, own in rows.items()
        ]
    return found


def _address(line: Line) -> str:
    return f"/many?group={line.group_id}" if line.group_id else f"/agreement?id={line.reconciliation_id}"


def _drawn(board: Board, line: Line, month: date) -> _Drawn:
    cells: Sequence[Cell] = line.months[month]
    worst, run = cells[0], cells[0].run
    marks = [_mark(worst), *([_LATE] if worst.late else [])]
    if line.group_id and cells[1:]:
        done = sum(cell.stage in (Stage.SIGNED, Stage.WATCHED) for cell in cells)
        details = [f"{done:,} of {counted(len(cells), 'table')} done"]
    elif month != board.month:
        details = []
    else:
        details = [f"For {listed(worst.waiting_for)}"] if worst.waiting_for else []
        details += [counted(run.differences, "difference")] if run and run.differences else []
        details += [f"{grouped(e.open)} {e.currency or ''} open" for e in worst.money[:2] if e.open]
        details += [f"{counted(worst.missing, 'day')} not run"] if worst.missing and run else []
        details += [f"{'Was due' if worst.late else 'Due'} {_day(worst.due)}"] if worst.due else []
    return _Drawn(marks, f"/result?{urlencode({'run': run.id})}" if run else _address(line), details)


def _mark(cell: Cell) -> Mark:
    run = cell.run
    if run is None or cell.stage == Stage.WAITING:
        return _STAGES[cell.stage]
    if cell.missing and cell.stage == Stage.NOT_RUN and run.verdict:
        return Mark("Partly run", "◔", NEUTRAL)
    if run.verdict is None:
        return states.run_mark(run)
    if run.trial or run.sign_off == SignOffState.DECLINED:
        return states.sign_off_marks(run)[0]
    return states.run_mark(run) if cell.stage == Stage.DIFFERENT else _STAGES[cell.stage]


def _day(day: date) -> str:
    return f"{day.day} {day:%b}"

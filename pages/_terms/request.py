"""What is filled in for one run: its period and its parameters. And what it would be billed for."""

from collections.abc import Callable
from datetime import UTC, date, datetime

import streamlit as st

from pages._ui import text
from pages._ui.memory import memory
from recon_core import workflow
from recon_core.agreement import Agreement, SideName, Window, resolve_window
from recon_core.errors import ReconError
from recon_core.report.wording import listed, period
from recon_core.result import RunWindow
from recon_core.workflow.periods import DAY, Days

_WIDTH = 170
_UNITS = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB")  # as BigQuery prices them


def ask(agreement: Agreement, suggested: Days | None = None) -> workflow.RunRequest:
    """A new `suggested` period replaces what is in the fields. The steward can then change it."""
    window, chosen, as_of = agreement.window, None, None
    if window and window.period == "chosen":
        usual = resolve_window(Window(column="any", period="previous_month"), agreement.timezone, datetime.now(UTC))
        if "run_first" not in st.session_state or st.session_state.get("run_suggested") != suggested:
            days = suggested or (usual.start and usual.start.date(), usual.end and usual.end.date() - DAY)
            st.session_state.update(run_first=days[0], run_last=days[1], run_suggested=suggested)
        with st.container(horizontal=True, width="content"):
            first, last = _day("First day", "run_first"), _day("Last day", "run_last")
        chosen = (first, last + DAY) if first and last else None
    elif window and window.period:
        as_of = _day("Run it as if today were", "run_as_of")
        moment = datetime.combine(as_of, datetime.min.time()) if as_of else datetime.now(UTC)
        found = resolve_window(window, agreement.timezone, moment)
        dates = period(RunWindow(window.column, found.start, found.end, agreement.timezone))
        text.plain(f"Dates compared: {dates}", quiet=True)
    parameters: dict[str, object] = {}
    for name, kind in agreement.parameters.items():
        label, key = f"{text.code(name)} ({kind})", f"run_parameter_{kind}_{name}"
        if value := _day(label, key) if kind == "date" else st.text_input(label, key=key, width=_WIDTH):
            parameters[name] = str(value)
    return workflow.RunRequest(period=chosen, as_of=as_of, parameters=parameters)


def estimate(agreement: Agreement, run: workflow.RunRequest, find: Callable[[], dict[SideName, int]]) -> None:
    """What BigQuery would bill for one reading. No other database gives an estimate."""
    try:
        found = memory("run").recall("Estimating the cost", (agreement.digest, run), find)
    except ReconError as problem:
        text.prose(f"The cost could not be estimated. {problem}", quiet=True)
        return
    if found:
        sizes = listed(f"{_size(count)} of {agreement.label(side)}" for side, count in found.items())
        text.plain(f"BigQuery estimates {sizes} for one reading. A run may read a side more than once.", quiet=True)


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{count / 1024**power:,.{min(power, 1)}f} {_UNITS[power]}"


def _day(label: str, key: str) -> date | None:
    # The default is what a field starts from if the browser loads it late.
    return st.date_input(
        label, st.session_state.get(key), date(1900, 1, 1), date(2200, 1, 1), key=key, format="YYYY-MM-DD", width=_WIDTH
    )

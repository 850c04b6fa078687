"""What is filled in for one run: its period and its parameters."""

from datetime import UTC, date, datetime, timedelta

import streamlit as st

from pages._ui import text
from recon_core import workflow
from recon_core.agreement import Agreement, Window, resolve_window
from recon_core.report.wording import period
from recon_core.result import RunWindow

_DAY = timedelta(days=1)
_WIDTH = 170


def ask(agreement: Agreement) -> workflow.RunRequest:
    window, chosen, as_of = agreement.window, None, None
    if window and window.period == "chosen":
        usual = resolve_window(Window(column="any", period="previous_month"), agreement.timezone, datetime.now(UTC))
        with st.container(horizontal=True, width="content"):
            first = _day("First day", "run_first", usual.start and usual.start.date())
            last = _day("Last day", "run_last", usual.end and usual.end.date() - _DAY)
        chosen = (first, last + _DAY) if first and last else None
    elif window and window.period:
        as_of = _day("Run it as if today were", "run_as_of", None)
        moment = datetime.combine(as_of, datetime.min.time()) if as_of else datetime.now(UTC)
        found = resolve_window(window, agreement.timezone, moment)
        dates = period(RunWindow(window.column, found.start, found.end, agreement.timezone))
        text.plain(f"Dates compared: {dates}", quiet=True)
    parameters: dict[str, object] = {}
    for name, kind in agreement.parameters.items():
        label, key = f"{text.code(name)} ({kind})", f"run_parameter_{kind}_{name}"
        if value := _day(label, key, None) if kind == "date" else st.text_input(label, key=key, width=_WIDTH):
            parameters[name] = str(value)
    return workflow.RunRequest(period=chosen, as_of=as_of, parameters=parameters)


def _day(label: str, key: str, value: date | None) -> date | None:
    return st.date_input(label, value, date(1900, 1, 1), date(2200, 1, 1), key=key, format="YYYY-MM-DD", width=_WIDTH)

"""What a run covered and how it was done: inputs, terms, schema, caveats, strategy and SQL."""

import streamlit as st

from pages._ui import tables, text
from recon_core.report.tables import inputs_table
from recon_core.report.terms import lets_pass
from recon_core.result import Result
from recon_core.text import counted, grouped
from recon_core.web import states
from recon_core.web.downloads import result_url
from recon_core.workflow import Run


def show(run: Run) -> None:
    result, scope = run.result, run.result.scope
    text.heading("What was read")
    tables.table(inputs_table(scope), "rc-even")
    for heading, sentences in (
        ("Why it fails", result.failing),
        ("Caveats", [caveat.text for caveat in result.caveats]),
        ("Schema differences", [note.text for note in result.schema]),
        ("What the terms let pass", lets_pass(scope.agreement)),
    ):
        if sentences:
            text.heading(heading)
            text.bullets(sentences)
    text.heading("The terms of this run")
    text.facts(states.terms_with_successors(run))
    _transfer(result)
    st.link_button("Download the result as JSON", result_url(run.id), icon=":material/download:")


def _transfer(result: Result) -> None:
    transfer = result.transfer
    text.heading("How it was compared")
    moved = f"{counted(transfer.data_rows, 'row')} of the tables, {counted(transfer.bytes, 'byte')} in all"
    text.facts(
        [
            ("Strategy", f"`{result.strategy}`. {transfer.reason}"),
            ("Moved", moved if transfer.statements else "Nothing: no database was asked."),
        ]
    )
    if transfer.statements:
        with st.expander(f"SQL sent: {counted(len(transfer.statements), 'statement')}"):
            for each in transfer.statements:
                answer = f"{counted(each.rows, 'row')}, {grouped(each.bytes)} bytes"
                text.plain(f"{result.scope.label(each.side)}: {each.purpose} ({answer})", quiet=True)
                st.code(each.sql, language="sql", wrap_lines=True)

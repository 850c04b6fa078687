"""Making and changing a chain."""

import streamlit as st

from pages._ui import acting, text
from pages._ui.choosing import distinct
from recon_core import workflow
from recon_core.workflow import traces
from recon_core.workflow.traces import Link, Trace

_CHAIN = "Reconciliations, from the source onwards"


def new(me: workflow.User) -> None:
    text.title("Trace", "Chain reconciliations from a source through its models to a report, and see where it breaks.")
    links = {link.id: link for link in traces.links(me)}
    if len(links) < 2:
        text.plain("A trace needs two reconciliations, such as source against model, and model against report.")
        st.page_link("new.py", label="Start a reconciliation", icon=":material/add:")
        return
    if suggestions := traces.suggested(me):
        text.heading("Chains that Recon found")
    for chain in suggestions:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            stops = " → ".join([chain[0].labels.source, *(link.labels.target for link in chain)])
            text.facts([(stops, ", then ".join(link.name for link in chain))])
            ids = [link.id for link in chain]
            if st.button("Use this chain", key=f"suggested_{'_'.join(ids)}", type="primary"):
                _save(me, f"{chain[0].labels.source} to {chain[-1].labels.target}", ids)
    text.heading("Choose a chain yourself")
    _form(me, links, "", [], None)


def change(me: workflow.User, trace: Trace) -> None:
    with st.expander("Change or remove this trace"):
        own = {each.link.id: each.link for each in trace.boundaries if each.link}
        _form(me, {link.id: link for link in traces.links(me)} | own, trace.name, list(own), trace.id)
        if st.button("Remove the trace, and keep its reconciliations", key="remove", type="tertiary"):
            with acting():
                traces.remove(me, trace.id)
                st.query_params.clear()


def _form(me: workflow.User, links: dict[str, Link], name: str, chain: list[str], trace_id: str | None) -> None:
    labels = distinct(
        {each.id: f"{each.name} ({each.labels.source} → {each.labels.target})" for each in links.values()}
    )
    chain = st.multiselect(_CHAIN, links, chain, labels.__getitem__, f"chain_{trace_id}")
    if chain and (onward := [e.name for e in links.values() if e.id not in chain and links[chain[-1]].leads_to(e)]):
        text.plain(f"Starts where this chain ends: {', '.join(onward)}.", quiet=True)
    name = st.text_input("Name of the trace", name, key=f"name_{trace_id}")
    if st.button("Save the trace", key="save"):
        _save(me, name, chain, trace_id)


def _save(me: workflow.User, name: str, chain: list[str], trace_id: str | None = None) -> None:
    with acting():
        st.query_params.from_dict({"trace": traces.save(me, name, chain, trace_id)})

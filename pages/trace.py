"""A chain of agreements: where it first breaks, and what becomes of one key along it."""

import streamlit as st

from pages._trace import chain, editing, following
from pages._ui import text
from pages._web import current_user
from recon_core.workflow import traces

me = current_user()
names = {each.id: each.name for each in traces.listed(me)}
chosen = st.query_params.get("trace") or next(iter(names), None)

if me.is_steward and (chosen is None or "new" in st.query_params):
    editing.new(me)
elif chosen is None:
    text.title("Trace")
    text.plain("No trace is shared with you yet. Ask a steward to chain the reconciliations that you can see.")
else:
    trace = traces.trace(me, chosen, st.query_params.get("period"))
    chain.top(me, trace, names)
    chain.draw(trace)
    following.form(me, trace)
    if trace.may_change:
        editing.change(me, trace)

"""A chain of agreements: where it first breaks, and what becomes of one key along it."""

import streamlit as st

from pages._parts.trace import chain, editing
from pages._ui import text
from pages._ui.choosing import ItemChooser
from pages._ui.session import current_user
from recon_core.workflow import traces

me = current_user()
chooser = ItemChooser(me, "trace.py", "trace", {each.id: each.name for each in traces.listed(me)})
if chooser.creating:
    editing.new(me)
elif chooser.chosen:
    trace = traces.trace(me, chooser.chosen, st.query_params.get("period"))
    chain.show(trace, chooser)
    chain.follow_key(me, trace)
    if trace.may_change:
        editing.change(me, trace)
else:
    text.title("Trace")
    text.plain("No trace is shared with you yet. Ask a steward to chain the reconciliations that you can see.")

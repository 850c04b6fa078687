"""New reconciliation. `?draft=` carries on with a draft, and `?edit=` opens that of a reconciliation."""

import streamlit as st

from pages._parts.terms import form, yaml_file
from pages._parts.terms.editor import open_editor
from pages._ui import address, showing_errors, text
from pages._ui.session import current_user
from recon_core import workflow
from recon_core.report import marks

me = current_user()
if not me.is_steward:
    text.title("New reconciliation", "Only stewards can write an agreement. Ask an admin to make you one.")
    st.stop()

editor = None
with showing_errors():
    editor = open_editor(me)
if editor is None:
    st.page_link("new.py", label="Start a new reconciliation", icon=":material/add:")
    st.stop()

stored = editor.stored
with st.container():
    address.follow_links()
    if stored and stored.reconciliation_id:
        text.title(f"Edit {stored.name}", "Your changes become a new version. Any agreed one stays in force meanwhile.")
        st.page_link(
            "agreement.py",
            label="See the agreement",
            query_params={"id": stored.reconciliation_id},
            icon=":material/contract:",
        )
    else:
        text.title(
            "New reconciliation", "Give Recon two tables. It pairs their columns, and finds how their rows match."
        )
    if stored and editor.changed_elsewhere:
        who = f"{stored.edited_by.name} changed this draft in another window"
        text.notice(f"{who}, and this is how it stands now. Check that your last change is in it.", marks.PARTLY)
    if stored and stored.outdated:
        newer = "A newer version was saved since this draft was started, and the draft does not have its changes."
        text.notice(newer, marks.PARTLY)
        if st.button("Discard the draft and start from that version", key="restart", type="primary"):
            with showing_errors():
                workflow.discard_draft(me, stored.id, stored.revision)
                address.leave_for("new", {"edit": stored.reconciliation_id or ""}, for_good=True)

with showing_errors():
    form.show(me, editor)

if stored is None:
    if drafts := [each for each in workflow.my_drafts(me) if not each.reconciliation_id]:
        text.heading("Or carry on with a draft")
        for each in drafts[:10]:
            label = text.escaped(f"{each.label}, last changed {text.when(each.edited_at)}")
            st.page_link("new.py", label=label, icon=":material/edit:", query_params={"draft": each.id})
    with st.expander("Or start from an agreement file", type="compact"):
        yaml_file.upload(me, None)

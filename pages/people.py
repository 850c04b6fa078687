"""For admins: accounts, invitations and resets, policies and successors."""

import streamlit as st

from pages._parts.admin import people, successors
from pages._ui import text
from pages._ui.session import current_user
from recon_core import workflow

me = current_user()
text.title("People")
if not me.is_admin:
    text.plain("Only admins manage people. Ask one if someone needs an account or another role.")
    st.stop()

everyone = {person.email: person for person in workflow.people(me)}
accounts_tab, policies_tab, leaving_tab, side_tab, tokens_tab = st.tabs(
    ["Accounts", "Policies", "Someone leaves", "Hand over one side", "API tokens"]
)
with accounts_tab:
    people.show(me, everyone)
with policies_tab:
    people.show_policies(me)
with leaving_tab:
    successors.leave(me, everyone)
with side_tab:
    successors.hand_over(me, everyone)
with tokens_tab:
    people.show_tokens(me)

"""For admins: accounts, invitations and resets, policies, successors, and the record of all that."""

import streamlit as st

from pages._ui import showing_errors, states, tables, text
from pages._web import current_user
from pages._web.account import password_url
from recon_core import workflow
from recon_core.agreement import SIDES
from recon_core.workflow import PasswordLink, Person, Policies, Role

_ROLES = {
    Role.VIEWER: "Viewer: reads, and approves and signs for a side they own",
    Role.STEWARD: "Steward: also writes agreements, runs and reviews them",
    Role.ADMIN: "Admin: also manages people, and sees everything",
}
_RECORDED = ("person.", "password.", "policies.", "side.")


def named(person: Person) -> str:
    return f"{person.name} ({person.email})"


def choose_role(label: str, current: Role, key: str) -> Role:
    return Role(st.selectbox(label, list(Role), list(Role).index(current), _ROLES.__getitem__, key) or current)


def hand_out(link: PasswordLink) -> None:
    """Show the link after a rerun, so that the list above it is fresh."""
    st.session_state["password-link"] = link
    st.rerun()


def show_link(link: PasswordLink) -> None:
    what = "invitation" if link.person.invited else "link for a new password"
    lasts = f"It works once, until {text.when(link.expires_at)}, and cannot be shown again."
    text.notice(f"Send this {what} to {named(link.person)}. {lasts}", states.DONE)
    st.code(password_url(me.home, link), language=None, wrap_lines=True)


def invite() -> None:
    with st.form("invite"):
        text.heading("Invite someone")
        name, email = st.text_input("Name"), st.text_input("Email")
        role = choose_role("Role", Role.VIEWER, "invited-role")
        if st.form_submit_button("Make an invitation link", type="primary"):
            with showing_errors():
                hand_out(workflow.invite(me, email, name, role))


def manage() -> None:
    text.heading("Change an account")
    email = st.selectbox("Person", everyone, None, lambda e: named(everyone[e]), placeholder="Choose a person")
    if email is None:
        return
    person = everyone[email]
    role = choose_role("Their role", person.role, f"role-{email}")
    with showing_errors():
        actions = st.container(horizontal=True)
        if actions.button("Save role", disabled=role == person.role):
            workflow.set_role(me, email, role)
            st.rerun()
        if actions.button("Invite again" if person.invited else "Reset password", disabled=not person.active):
            hand_out(workflow.reset_password(me, email))
        if actions.button("Log out everywhere", disabled=not person.active):
            workflow.end_logins(me, email)
            text.notice(f"{person.name} is logged out everywhere.", states.DONE)
        if actions.button("Deactivate" if person.active else "Restore"):
            workflow.set_active(me, email, not person.active)
            st.rerun()


def accounts() -> None:
    if link := st.session_state.pop("password-link", None):
        show_link(link)
    rows = [
        [p.name, p.email, p.role.capitalize(), "Deactivated" if not p.active else "Invited" if p.invited else "Active"]
        for p in everyone.values()
    ]
    tables.table(tables.Table(["Name", "Email", "Role", "Account"], rows, labels=4))
    left, right = st.columns(2)
    with left:
        invite()
    with right, st.container(border=True):
        manage()


def policies() -> None:
    current = workflow.policies(me)
    with st.form("policies"):
        chosen = Policies(
            st.checkbox("One person may not approve or sign for both sides", current.forbid_one_owner),
            st.checkbox("Whoever started a run or supplied its files may not sign it", current.forbid_preparer_signing),
        )
        text.plain("Approvals and signatures that were already given stand.", quiet=True)
        if st.form_submit_button("Save policies", type="primary"):
            with showing_errors():
                workflow.set_policies(me, chosen)
                text.notice("The policies are saved.", states.DONE)


def hand_over() -> None:
    text.plain("When an owner leaves, a successor takes their side and signs in their own name, earlier runs included.")
    names = {standing.id: standing.name for standing in workflow.overview(me)}
    chosen = st.selectbox("Reconciliation", names, None, names.__getitem__, placeholder="Choose a reconciliation")
    if chosen is None:
        return
    version = workflow.reconciliation(me, chosen).current
    held = {side: owner for side in SIDES if (owner := version.owners[side])}
    sides = {side: f"{version.agreement.label(side)}, held by {owner.name}" for side, owner in held.items()}
    if not sides:
        text.notice("It has no owners yet. Edit its agreement to name them.", states.NOTICE)
        return
    active = [email for email, person in everyone.items() if person.active]
    with st.form("hand-over"):
        side = st.selectbox("Side", sides, format_func=sides.__getitem__)
        successor = st.selectbox("Successor", active, None, lambda email: named(everyone[email]), required=True)
        reason = st.text_input("Reason")
        if st.form_submit_button("Hand over", type="primary") and successor:
            with showing_errors():
                workflow.hand_over(me, chosen, side, successor, reason, leaver=held[side].email)
                st.toast(text.escaped(f"{everyone[successor].name} now holds {version.agreement.label(side)}."))
                st.rerun()


def record() -> None:
    rows = [
        [
            text.when(event.at),
            event.actor or "Recon",
            event.action.replace(".", ": ").replace("_", " ").capitalize(),
            event.subject,
            "; ".join(f"{name.replace('_', ' ')}: {value}" for name, value in event.details.items()),
        ]
        for event in workflow.events(me, actions=_RECORDED, limit=500)
    ]
    text.plain("The latest 500 events on accounts, logins, policies and sides.", quiet=True)
    tables.grid(tables.Table(["When", "Who", "What", "About", "Details"], rows, labels=5))


me = current_user()
text.title("People")
if not me.is_admin:
    text.plain("Only admins manage people. Ask one if someone needs an account or another role.")
    st.stop()

everyone = {person.email: person for person in workflow.people(me)}
parts = {"Accounts": accounts, "Policies": policies, "Hand over a side": hand_over, "Record": record}
for tab, part in zip(st.tabs(list(parts)), parts.values(), strict=True):
    with tab:
        part()

"""For admins: accounts, invitations and resets, policies and successors."""

import streamlit as st

from pages._ui import showing_errors, states, tables, text
from pages._web import current_user
from recon_core import workflow
from recon_core.agreement import SIDES
from recon_core.report.wording import listed
from recon_core.result.numbers import counted
from recon_core.workflow import PasswordLink, Person, Policies, Role, leaving, sso
from recon_core.workflow.accounts import how_to_enter

_ROLES = {
    Role.VIEWER: "Viewer: reads, and approves and signs for a side they own",
    Role.STEWARD: "Steward: also writes agreements, runs and reviews them",
    Role.ADMIN: "Admin: also manages people, and sees everything",
}


def named(person: Person) -> str:
    return f"{person.name} ({person.email})"


def choose_role(label: str, current: Role, key: str) -> Role:
    return Role(st.selectbox(label, list(Role), list(Role).index(current), _ROLES.__getitem__, key) or current)


def hand_out(link: PasswordLink) -> None:
    """Show the link after a rerun, so that the list above it is fresh."""
    st.session_state["password-link"] = link
    st.rerun()


def show_link(link: PasswordLink) -> None:
    sentence, address = how_to_enter(me.home, link, text.zone())
    text.notice(sentence, states.DONE)
    st.code(address, language=None, wrap_lines=True)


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
        if email in sso.linked(me) and actions.button("Unlink single sign-on"):
            sso.unlink(me, email)
            st.rerun()
    if not person.active and leaving.holdings(me, email).sides:
        text.notice(f"{person.name} still owns a side. Name a successor under Someone leaves.", states.NOTICE)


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
    owners = {side: owner for side in SIDES if (owner := version.owners[side])}
    sides = {side: f"{version.agreement.label(side)}, held by {owner.name}" for side, owner in owners.items()}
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
                workflow.hand_over(me, chosen, side, successor, reason, leaver=owners[side].email)
                st.toast(text.escaped(f"{everyone[successor].name} now holds {version.agreement.label(side)}."))
                st.rerun()


def held(found: leaving.Holdings) -> list[tuple[str, str]]:
    facts = {
        "Owns": listed(f"{each.label} of {each.name}" for each in found.sides),
        "Author of": listed(found.authored),
        "Set the schedule of": listed(found.scheduled),
        "Gets new findings of": listed(found.assignee_of),
        "Assigned": counted(len(found.findings), "open finding") if found.findings else "",
        "Drafts": counted(found.drafts, "draft") if found.drafts else "",
    }
    return [(topic, what) for topic, what in facts.items() if what]


def leave() -> None:
    text.plain("Deactivate someone, and give all that they hold to a successor. What they approved and signed stands.")
    if done := st.session_state.pop("handed-over", None):
        text.notice(done[0], states.DONE)
        for sentence in done[1]:
            text.notice(sentence, states.NOTICE)
    others = [email for email in everyone if email != me.email]
    email = st.selectbox("Who is leaving", others, None, lambda e: named(everyone[e]), placeholder="Choose a person")
    if email is None:
        return
    facts = held(leaving.holdings(me, email))
    text.facts(facts or [("Holds", "Nothing")])
    heirs = [each for each, person in everyone.items() if person.active and each != email]
    with st.form("leave"):
        heir = st.selectbox("Their successor", heirs, None, lambda e: named(everyone[e]), required=True)
        reason = st.text_input("Reason for the record")
        if st.form_submit_button("Deactivate and hand over", type="primary") and heir:
            with showing_errors():
                left = leaving.hand_over_all(me, email, heir, reason)
                sentence = f"{everyone[email].name} is deactivated, and {everyone[heir].name} succeeds them."
                st.session_state["handed-over"] = sentence, left
                st.rerun()


me = current_user()
text.title("People")
if not me.is_admin:
    text.plain("Only admins manage people. Ask one if someone needs an account or another role.")
    st.stop()

everyone = {person.email: person for person in workflow.people(me)}
parts = {"Accounts": accounts, "Policies": policies, "Someone leaves": leave, "Hand over one side": hand_over}
for tab, part in zip(st.tabs(list(parts)), parts.values(), strict=True):
    with tab:
        part()

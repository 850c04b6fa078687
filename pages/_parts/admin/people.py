"""The Accounts, Policies and API tokens tabs of the People page."""

import streamlit as st

from pages._ui import choosing, showing_errors, tables, text
from recon_core import workflow
from recon_core.web import states
from recon_core.workflow import ApiToken, PasswordLink, Person, Policies, Role, User, login_instructions

_ROLES = {
    Role.VIEWER: "Viewer: reads, and approves and signs for a side they own",
    Role.STEWARD: "Steward: also writes agreements, runs and reviews them",
    Role.ADMIN: "Admin: also manages people, and sees everything",
}


def show(me: User, everyone: dict[str, Person]) -> None:
    if link := st.session_state.pop("password-link", None):
        _show_link(me, link)
    rows = [
        [p.name, p.email, p.role.capitalize(), "Deactivated" if not p.active else "Invited" if p.invited else "Active"]
        for p in everyone.values()
    ]
    tables.table(tables.TextTable(["Name", "Email", "Role", "Account"], rows, labels=4))
    left, right = st.columns(2)
    with left:
        _invite(me)
    with right, st.container(border=True):
        _manage(me, everyone)


def show_policies(me: User) -> None:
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


def show_tokens(me: User) -> None:
    if said := st.session_state.pop("token-revoked", None):
        text.notice(said, states.DONE)
    text.plain("Each person makes their own tokens, under their name at the top of the page.", quiet=True)
    tokens = workflow.all_tokens(me)
    if not tokens:
        text.plain("Nobody has a token.")
        return
    header = ["Token", "Acts as", "Made", "Last used", "Expires"]
    tables.table(tables.TextTable(header, list(map(_token_row, tokens)), labels=5), "rc-stack rc-even")
    names = choosing.distinct({each.id: f"{each.name} ({each.person.email})" for each in tokens})
    chosen = st.selectbox(
        "Token to revoke",
        names,
        None,
        names.__getitem__,
        placeholder="Choose a token",
        width=480,
        filter_mode="contains",
    )
    if st.button("Revoke the token", disabled=chosen is None) and chosen:
        with showing_errors():
            token = workflow.revoke_token(me, chosen)
            st.session_state["token-revoked"] = f"The token `{token.name}` of {token.person.name} no longer works."
            st.rerun()


def _token_row(token: ApiToken) -> list[str]:
    used, expires = (text.when(each) if each else "Never" for each in (token.used_at, token.expires_at))
    name = f"{token.name} (expired)" if token.expired else token.name
    return [name, f"{token.person.name} ({token.person.email})", text.when(token.created_at), used, expires]


def _role(label: str, current: Role, key: str) -> Role:
    return Role(st.selectbox(label, list(Role), list(Role).index(current), _ROLES.__getitem__, key) or current)


def _hand_out(link: PasswordLink) -> None:
    """Show the link after a rerun, so that the list above it is fresh."""
    st.session_state["password-link"] = link
    st.rerun()


def _show_link(me: User, link: PasswordLink) -> None:
    sentence, address = login_instructions(me.home, link, text.zone())
    text.notice(sentence, states.DONE)
    st.code(address, language=None, wrap_lines=True)


def _invite(me: User) -> None:
    with st.form("invite"):
        text.heading("Invite someone")
        name, email = st.text_input("Name"), st.text_input("Email")
        role = _role("Role", Role.VIEWER, "invited-role")
        if st.form_submit_button("Make an invitation link", type="primary"):
            with showing_errors():
                _hand_out(workflow.invite(me, email, name, role))


def _end_now(email: str) -> bool:
    advice = "For a password that someone else may know. Otherwise it works until the link for a new one is used."
    return st.checkbox(
        "On a reset, end their old password, logins and API tokens at once", key=f"end-{email}", help=advice
    )


def _manage(me: User, everyone: dict[str, Person]) -> None:
    text.heading("Change an account")
    email = choosing.person("Person", everyone.values())
    if email is None:
        return
    person = everyone[email]
    role = _role("Their role", person.role, f"role-{email}")
    end_now = person.active and not person.invited and _end_now(email)
    with showing_errors():
        actions = st.container(horizontal=True)
        if actions.button("Save role", disabled=role == person.role):
            workflow.set_role(me, email, role)
            st.rerun()
        if actions.button("Invite again" if person.invited else "Reset password", disabled=not person.active):
            _hand_out(workflow.reset_password(me, email, end_now=end_now))
        if actions.button("Log out everywhere", disabled=not person.active):
            workflow.end_logins(me, email)
            again = (
                "They can log in again, and keep any API tokens. To stop that, end their password or deactivate them."
            )
            text.notice(f"{person.name} is logged out everywhere. {again}", states.DONE)
        if actions.button("Deactivate" if person.active else "Restore"):
            workflow.set_active(me, email, not person.active)
            st.rerun()
        if email in workflow.sso_users(me) and actions.button("Unlink single sign-on"):
            workflow.unlink_sso(me, email)
            st.rerun()
    held = None if person.active else workflow.holdings(me, email)
    if held and (held.sides or held.group_sides):
        text.notice(f"{person.name} still owns a side. Name a successor under Someone leaves.", states.NOTICE)

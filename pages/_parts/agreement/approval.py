"""A version's approval: its state, its owners, and the buttons to approve or reject it."""

import streamlit as st

from pages._ui import acting, showing_errors, text
from recon_core import workflow
from recon_core.agreement import SIDES
from recon_core.report import marks
from recon_core.text import listed
from recon_core.web import states
from recon_core.workflow import Action, Reconciliation, Version, VersionState, connections


def default_version(reconciliation: Reconciliation) -> Version:
    """The version to show first: one that awaits approval, else the newest if rejected, else the one in force."""
    waiting = (version for version in reconciliation.versions if version.state == VersionState.AWAITING)
    rejected = reconciliation.latest.state == VersionState.REJECTED
    return next(waiting, reconciliation.latest if rejected else reconciliation.current)


def state(me: workflow.User, reconciliation: Reconciliation, version: Version) -> None:
    """Draw a notice of the version's state, with its warnings."""
    sentence = f"Version {version.number} {_state_text(me, version)}"
    if reconciliation.agreed and reconciliation.agreed is not version:
        standing = "can no longer run" if reconciliation.agreed.repointed else "is the one in force"
        sentence += f" Version {reconciliation.agreed.number} {standing}."
    if version.repointed:
        _repointed(me, reconciliation, version)
        text.prose(sentence, quiet=True)
    else:
        text.notice(sentence, states.VERSIONS[version.state])
    if version.rejection and version is reconciliation.latest and reconciliation.may_edit:
        text.plain(
            "The same terms cannot be put to the owners again. Edit them, or ask the owner who rejected them to "
            "approve them after all.",
            quiet=True,
        )
    for warning in (*version.shut_out, *(() if version.agreed else version.warnings)):
        text.notice(warning, marks.PARTLY)
    # An email's link names its version, which may have been corrected since.
    newer = default_version(reconciliation)
    if newer.number > version.number and newer.state == VersionState.AWAITING and not version.repointed:
        address = {"id": reconciliation.id, "version": str(newer.number)}
        label = f"See version {newer.number}, which is waiting for approval"
        st.page_link("agreement.py", label=label, icon=":material/arrow_forward:", query_params=address)


def owners(version: Version) -> None:
    lines = []
    for side in SIDES:
        owner, decision = version.owners[side], version.standing[side]
        if decision:
            line = decision_text(decision)
        elif owner is None:
            line = "No owner is named yet."
        elif owner.person is None:
            line = f"{owner.email} has no account yet. Ask an admin to invite them."
        else:
            asked = version.state in (VersionState.AWAITING, VersionState.REJECTED)
            line = f"{owner.name} has not answered." if asked else f"{owner.name} owns it."
        if owner and owner.succeeds:
            line += f" {owner.name} took this side over from {owner.succeeds}."
        lines.append((version.agreement.label(side), line))
    text.facts(lines)
    if version.one_person:
        text.plain("One person acts for both sides.", quiet=True)


def note_on_successors(version: Version) -> None:
    """Say where the YAML file names an earlier owner. It stays as written, so that a pipeline runs it as agreed."""
    for side in SIDES:
        if (owner := version.owners[side]) and owner.succeeds:
            text.plain(
                f"{owner.name} holds {version.agreement.label(side)} today. The file still names {owner.succeeds}, "
                "since a version never changes, and it runs as it is.",
                quiet=True,
            )


def decision_text(decision: workflow.Decision) -> str:
    comment = f": “{decision.comment}”" if decision.comment else "."
    return f"{decision.by.name} {decision.action} it on {text.when(decision.at)}{comment}"


def is_mine_to_decide(version: Version) -> bool:
    return not (version.cannot_approve and version.cannot_reject)


def explain(version: Version) -> None:
    """Explain what approving means, for an owner who has never seen Recon."""
    labels = list(map(version.agreement.label, SIDES))
    mine = listed(map(version.agreement.label, version.my_sides))
    text.heading("What you are asked to approve")
    text.plain(
        f"Recon checks whether {labels[0]} and {labels[1]} hold the same data, and you are named as the owner of "
        f"{mine}. The terms below say what will count as the same. Approving them does not say that the data is "
        "right: you will be asked to sign each result on its own. Nobody can change the terms without asking you again."
    )


def decide(me: workflow.User, version: Version) -> None:
    text.heading("Your decision")
    rejected = version.state == VersionState.REJECTED
    if rejected:
        text.plain("Nothing more is needed from you now. You will be asked again once the terms are corrected.")
    st.text_area("Comment, needed to reject", key="comment", height=80)
    # Callbacks hold the version that was on the screen, even if a newer one has been proposed since.
    with st.container(horizontal=True):
        if not version.cannot_approve:
            st.button(
                f"Approve version {version.number} after all" if rejected else f"Approve version {version.number}",
                key="approve",
                type="secondary" if rejected else "primary",
                on_click=_decide,
                args=(me, version, Action.APPROVED),
            )
        if not version.cannot_reject:
            st.button("Reject", key="reject", on_click=_decide, args=(me, version, Action.REJECTED))
    # Said here, since what a callback draws goes to the top of the page, which may be out of sight.
    if st.session_state.pop("reason_missing", False):
        st.error("Give your reason for rejecting in the comment, so that the terms can be corrected.")
    if reason := version.cannot_approve or version.cannot_reject:
        text.plain(reason, quiet=True)


def ask_owners(me: workflow.User, version: Version) -> None:
    if missing := version.agreement.missing_for_approval():
        text.plain(f"To be approved it needs {listed(missing)}. Edit the terms to fill that in.", quiet=True)
    else:
        st.button("Ask the owners to approve", key="propose", type="primary", on_click=_ask, args=(me, version))


def _repointed(me: workflow.User, reconciliation: Reconciliation, version: Version) -> None:
    """Say that the version cannot run, because a connection now leads to another database, and offer a new one."""
    remedy = "" if reconciliation.may_edit else "A steward can make a new version for the owners to approve."
    text.notice(" ".join([f"Version {version.number} cannot run.", *version.repointed, remedy]), marks.FAILED)
    latest = reconciliation.latest
    if not latest.repointed and latest.agreement == version.agreement:
        address = {"id": reconciliation.id, "version": str(latest.number)}
        st.page_link("agreement.py", label=f"See version {latest.number}, which takes its place", query_params=address)
    elif reconciliation.may_edit and version.number >= reconciliation.current.number:
        label = "Make the new version"
        if not version.agreement.missing_for_approval():
            label += " and ask the owners"
        if st.button(label, key="renew", type="primary"):
            with acting():
                made = connections.renew_version(me, reconciliation.id, version.number)
                st.query_params["version"] = str(made.number)


def _state_text(me: workflow.User, version: Version) -> str:
    if version.agreed_at:
        return f"was agreed on {text.when(version.agreed_at)}."
    if rejection := version.rejection:
        return f"was rejected by {rejection.by.name}: “{rejection.comment}”"
    if version.state == VersionState.AWAITING:
        owners = [owner for side in SIDES if not version.standing[side] and (owner := version.owners[side])]
        names = dict.fromkeys("you" if owner.email == me.email else owner.name for owner in owners)
        return f"is waiting for {listed(names)} to approve it."
    if version.state == VersionState.TRIAL:
        return "is a trial. Its owners have not been asked to approve it, so its results cannot be signed."
    return "was replaced before it was agreed."


def _decide(me: workflow.User, version: Version, action: Action) -> None:
    call = workflow.approve if action == Action.APPROVED else workflow.reject
    if action == Action.REJECTED and not st.session_state["comment"].strip():
        st.session_state["reason_missing"] = True
        return
    with showing_errors():
        call(me, version.reconciliation_id, version.number, st.session_state["comment"])
        st.session_state["comment"] = ""


def _ask(me: workflow.User, version: Version) -> None:
    with showing_errors():
        workflow.request_approval(me, version.reconciliation_id, version.number)

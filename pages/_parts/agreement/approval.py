"""Where a version stands with its owners, and an owner's yes or no."""

import streamlit as st

from pages._ui import acting, showing_errors, text
from recon_core import workflow
from recon_core.agreement import SIDES
from recon_core.report import marks
from recon_core.text import listed
from recon_core.web import states
from recon_core.workflow import Action, Reconciliation, Version, VersionState, connections


def foremost(reconciliation: Reconciliation) -> Version:
    """The version that most needs looking at: one that waits, a rejection yet to be answered, or the one in force."""
    waiting = (version for version in reconciliation.versions if version.state == VersionState.AWAITING)
    rejected = reconciliation.latest.state == VersionState.REJECTED
    return next(waiting, reconciliation.latest if rejected else reconciliation.current)


def state(me: workflow.User, reconciliation: Reconciliation, version: Version) -> None:
    sentence = f"Version {version.number} {_standing(me, version)}"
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
    newer = foremost(reconciliation)
    if newer.number > version.number and newer.state == VersionState.AWAITING and not version.repointed:
        address = {"id": reconciliation.id, "version": str(newer.number)}
        label = f"See version {newer.number}, which is waiting for approval"
        st.page_link("agreement.py", label=label, icon=":material/arrow_forward:", query_params=address)


def _repointed(me: workflow.User, reconciliation: Reconciliation, version: Version) -> None:
    remedy = "A steward can make a new version for the owners to approve." * (not reconciliation.may_edit)
    text.notice(" ".join([f"Version {version.number} cannot run.", *version.repointed, remedy]), marks.FAILED)
    latest = reconciliation.latest
    if not latest.repointed and latest.agreement == version.agreement:
        address = {"id": reconciliation.id, "version": str(latest.number)}
        st.page_link("agreement.py", label=f"See version {latest.number}, which takes its place", query_params=address)
    elif reconciliation.may_edit and version.number >= reconciliation.current.number:
        label = "Make the new version" + " and ask the owners" * (not version.agreement.missing_for_approval())
        if st.button(label, key="renew", type="primary"):
            with acting():
                made = connections.renew_version(me, reconciliation.id, version.number)
                st.query_params["version"] = str(made.number)


def _standing(me: workflow.User, version: Version) -> str:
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


def owners(version: Version) -> None:
    lines = []
    for side in SIDES:
        owner, decision = version.owners[side], version.standing[side]
        if decision:
            line = decided(decision)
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


def named_in_file(version: Version) -> None:
    """A version's file is its terms as they were written, which is what lets a pipeline run it as agreed."""
    for side in SIDES:
        if (owner := version.owners[side]) and owner.succeeds:
            text.plain(
                f"{owner.name} holds {version.agreement.label(side)} today. The file still names {owner.succeeds}, "
                "since a version never changes, and it runs as it is.",
                quiet=True,
            )


def decided(decision: workflow.Decision) -> str:
    comment = f": “{decision.comment}”" if decision.comment else "."
    return f"{decision.by.name} {decision.action} it on {text.when(decision.at)}{comment}"


def is_mine_to_decide(version: Version) -> bool:
    return not (version.cannot_approve and version.cannot_reject)


def explain(version: Version) -> None:
    """For an owner who has never seen Recon."""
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
                f"Approve version {version.number}{' after all' * rejected}",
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


def _decide(me: workflow.User, version: Version, action: Action) -> None:
    call = workflow.approve if action == Action.APPROVED else workflow.reject
    if action == Action.REJECTED and not st.session_state["comment"].strip():
        st.session_state["reason_missing"] = True
        return
    with showing_errors():
        call(me, version.reconciliation_id, version.number, st.session_state["comment"])
        st.session_state["comment"] = ""


def ask_owners(me: workflow.User, version: Version) -> None:
    if missing := version.agreement.missing_for_approval():
        text.plain(f"To be approved it needs {listed(missing)}. Edit the terms to fill that in.", quiet=True)
    else:
        st.button("Ask the owners to approve", key="propose", type="primary", on_click=_ask, args=(me, version))


def _ask(me: workflow.User, version: Version) -> None:
    with showing_errors():
        workflow.request_approval(me, version.reconciliation_id, version.number)

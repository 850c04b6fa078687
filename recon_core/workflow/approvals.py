"""Asking for approval, approving and rejecting."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES
from recon_core.store.tables import ApprovalRow, VersionRow, now
from recon_core.workflow import archive, decisions, grants, stored_connections
from recon_core.workflow.access import Visit, find_version, person_view, writing
from recon_core.workflow.entries import typed
from recon_core.workflow.errors import NotAllowed, Refused
from recon_core.workflow.recording import layout_of, warnings_of
from recon_core.workflow.trials import repeat_trial
from recon_core.workflow.versions import agreement_of, take_name
from recon_core.workflow.views.agreements import Action, Decision, Version, VersionState
from recon_core.workflow.views.people import User


def request_approval(me: User, reconciliation_id: str, number: int) -> Version:
    """Put a version that was only tried before its owners. One that an owner has rejected is refused."""
    with writing(me) as visit:
        visit.need_steward("ask for approval")
        version = find_version(visit.db, visit.reconciliation(reconciliation_id), number)
        ask_owners(visit, version)
        return version_view(visit, version)


def approve(me: User, reconciliation_id: str, number: int, comment: str = "") -> Version:
    """For each side that the person owns. The version is agreed once both sides have said yes."""
    return _decide(me, reconciliation_id, number, Action.APPROVED, typed(comment, "comment", required=False))


def reject(me: User, reconciliation_id: str, number: int, comment: str) -> Version:
    """An owner can change their mind until the version is agreed."""
    return _decide(me, reconciliation_id, number, Action.REJECTED, typed(comment, "reason for rejecting"))


def ask_owners(visit: Visit, version: VersionRow) -> None:
    propose(visit, version)
    repeat_trial(visit, version)


def propose(visit: Visit, version: VersionRow) -> None:
    """Put a version before its owners. Terms that were rejected are refused, since nobody would be asked."""
    last = decisions.standing(approvals_of(visit.db, version))
    if rejection := next((last[side] for side in decisions.sides_that(last, Action.REJECTED)), None):
        raise Refused(
            _closed(version)
            or f"{rejection.by.name} rejected these very terms as version {version.number} (“{rejection.comment}”). "
            "Change them and ask again, or ask that side's owner to approve them after all."
        )
    _put_forward(visit, version)


def _put_forward(visit: Visit, version: VersionRow) -> None:
    if version.agreed_at or version.reconciliation.proposed == version.number:
        return
    if reason := _closed(version):
        raise Refused(reason)
    if reasons := shut_out_owners(visit.db, version):
        raise Refused("\n".join(reasons))
    version.reconciliation.proposed = version.number
    visit.record("version.proposed", version.reconciliation_id, version=version.number, digest=version.digest)


def approvals_of(db: Session, version: VersionRow) -> tuple[Decision, ...]:
    rows = db.scalars(select(ApprovalRow).filter_by(version_id=version.id).order_by(ApprovalRow.id)).all()
    return decisions.decision_views(db, rows)


def version_state(db: Session, version: VersionRow) -> VersionState:
    if version.agreed_at:
        return VersionState.AGREED
    if decisions.sides_that(decisions.standing(approvals_of(db, version)), Action.REJECTED):
        return VersionState.REJECTED
    if version.number == version.reconciliation.proposed:
        return VersionState.AWAITING
    return VersionState.TRIAL if version.number == version.reconciliation.latest else VersionState.SUPERSEDED


def shut_out_owners(db: Session, version: VersionRow) -> tuple[str, ...]:
    return tuple(grants.shut_out(db, map(version.owner, SIDES), grants.used_by(db, version.reconciliation_id)))


def version_view(visit: Visit, version: VersionRow) -> Version:
    made = approvals_of(visit.db, version)
    last = decisions.standing(made)
    return Version(
        reconciliation_id=version.reconciliation_id,
        number=version.number,
        agreement=agreement_of(version),
        layout=layout_of(version),
        connections=stored_connections.recorded_identities(version),
        repointed=stored_connections.repointed(visit.home, visit.db, version),
        shut_out=shut_out_owners(visit.db, version),
        digest=version.digest,
        state=version_state(visit.db, version),
        author=person_view(version.author) if version.author else None,
        created_at=version.created_at,
        agreed_at=version.agreed_at,
        owners=decisions.owners(visit.db, version),
        standing=last,
        decisions=made,
        one_person=decisions.one_person(version, last),
        my_sides=visit.sides(version),
        cannot_approve=_obstacle(visit, version, last, Action.APPROVED),
        cannot_reject=_obstacle(visit, version, last, Action.REJECTED),
        warnings=warnings_of(version),
    )


def _decide(me: User, reconciliation_id: str, number: int, action: Action, comment: str) -> Version:
    with writing(me) as visit:
        reconciliation = visit.reconciliation(reconciliation_id)
        version = find_version(visit.db, reconciliation, number)
        made = approvals_of(visit.db, version)
        last = decisions.standing(made)
        if reason := _obstacle(visit, version, last, action):
            raise (Refused if visit.sides(version) else NotAllowed)(reason)
        _put_forward(visit, version)
        digests = {
            side: decisions.append_decision(
                visit, ApprovalRow, made, side, action, comment=comment, seen=version.digest, version_id=version.id
            )
            for side in visit.sides(version)
            if side not in decisions.sides_that(last, action)
        }
        visit.record(f"version.{action}", reconciliation.id, version=number, digest=version.digest, approvals=digests)
        if decisions.sides_that(decisions.standing(approvals_of(visit.db, version)), Action.APPROVED) == list(SIDES):
            version.agreed_at, reconciliation.agreed, reconciliation.proposed = now(), number, None
            take_name(visit.db, reconciliation, version.terms["name"])
            visit.record("version.agreed", reconciliation.id, version=number, digest=version.digest)
        return version_view(visit, version)


def _obstacle(visit: Visit, version: VersionRow, last: decisions.Standing, action: Action) -> str | None:
    if reason := _closed(version):
        return reason
    if not visit.sides(version):
        return decisions.only_owners(visit.db, version, "approve or reject a version")
    if set(visit.sides(version)) <= set(decisions.sides_that(last, action)):
        return f"Your side has already {action} this version."
    return decisions.policy_on_both_sides(visit, version, last) if action == Action.APPROVED else None


def _closed(version: VersionRow) -> str | None:
    """Why nobody can decide on this version."""
    reconciliation = version.reconciliation
    if reason := archive.obstacle(reconciliation):
        return reason
    if version.agreed_at:
        return f"Version {version.number} is already agreed. To change the terms, make a new version."
    if version.number not in (reconciliation.latest, reconciliation.proposed):
        return f"Version {version.number} was replaced. Look at version {reconciliation.latest}."
    if missing := agreement_of(version).missing_for_approval():
        return f"Before it can be approved, the agreement needs {' and '.join(missing)}. Edit it to fill that in."
    return None

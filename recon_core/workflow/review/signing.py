"""Signing a run, declining to, and withdrawing a signature. `seen` is the digest that the person was shown."""

from recon_core.agreement import SideName
from recon_core.store.tables import RunRow, SignatureRow, UploadRow
from recon_core.text import counted
from recon_core.workflow.base import decisions, match_decisions
from recon_core.workflow.base.access import UserTransaction, read_as, write_as
from recon_core.workflow.base.errors import NotAllowed, Refused
from recon_core.workflow.base.notes import note_rows
from recon_core.workflow.base.settings import policies_in
from recon_core.workflow.base.stored_runs import PURGED, evidence_of, statement
from recon_core.workflow.base.validation import clean_text
from recon_core.workflow.review.outcome import check_seen, finished_run, outcome, sign_off_of, signatures_of
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.agreements import Action
from recon_core.workflow.views.results import Outcome, SignOff


def sign_off(me: User, run_id: str, *, seen: str, note: str = "") -> SignOff:
    """Sign for each side that the person owns. Raises `Stale` if the run's digest is no longer `seen`."""
    with read_as(me) as tx:
        run = finished_run(tx, run_id)
        evidence = {} if run.purged_at else evidence_of(run)
    me.home.files.check_run(run_id, evidence)  # not by its stamp, and outside the write: it reads every difference
    return _decide(me, run_id, Action.SIGNED, seen, clean_text(note, "note", required=False))


def decline(me: User, run_id: str, *, seen: str, reason: str) -> SignOff:
    """Refuse to sign. The review stays open, and the run goes back to whoever prepared it until that changes."""
    return _decide(me, run_id, Action.DECLINED, seen, clean_text(reason, "reason for declining"))


def withdraw(me: User, run_id: str, *, seen: str, reason: str) -> SignOff:
    """Take back one's own signature, or a predecessor's. It stays on record, and links say that it was withdrawn."""
    return _decide(me, run_id, Action.WITHDRAWN, seen, clean_text(reason, "reason for withdrawing"))


def signing_obstacle(tx: UserTransaction, run: RunRow, shown: Outcome, action: Action) -> str | None:
    """Why this person cannot sign, decline or withdraw now, or None."""
    about = run.version.reconciliation
    if shown.summary.trial and run.version.number not in (about.latest, about.proposed):
        return (
            f"This run is a trial of version {run.version.number}, which was replaced, so it cannot be signed. "
            "Choose a later run under “All its runs”, or start one."
        )
    if shown.summary.trial:
        return f"This run is a trial. It can be signed once both owners have approved version {run.version.number}."
    if not _is_party(tx, run, shown):
        return decisions.only_owners_message(tx.db, run.version, "sign, decline or withdraw")
    if not _sides(tx, run, shown, action):
        if action == Action.WITHDRAWN:
            return "Your side has no signature to withdraw."
        if _sides(tx, run, shown, Action.WITHDRAWN):
            return "Your side has already signed. To change that, withdraw the signature."
        return "Your side has already declined."
    if action != Action.SIGNED:
        return None
    if run.purged_at:
        return PURGED
    return policy_on_signing(tx, run, shown.sign_off) or _unsettled(shown)


def policy_on_signing(tx: UserTransaction, run: RunRow, sign_off: SignOff) -> str | None:
    """Why a policy stops this person from signing, or None."""
    suppliers = [tx.db.get_one(UploadRow, upload_id).person_id for upload_id in run.upload_ids.values()]
    if policies_in(tx.db).forbid_preparer_signing and tx.person.id in (run.preparer_id, *suppliers):
        return (
            "You started this run or supplied one of its files, and whoever prepared a run may not sign it here. "
            "Ask someone else to upload the files and run it."
        )
    matchers = [row.person_id for row in match_decisions.applied(tx.db, run)]
    if policies_in(tx.db).forbid_preparer_signing and tx.person.id in matchers:
        return "You decided on this run's matches by hand, and whoever prepared a run may not sign it here."
    return decisions.policy_on_both_sides(tx, run.version, sign_off.standing)


def _decide(me: User, run_id: str, action: Action, seen: str, comment: str) -> SignOff:
    with write_as(me) as tx:
        run = finished_run(tx, run_id)
        shown = outcome(me.home, tx.db, run, rows=False)  # damage must not hold anyone to a signature
        party = _is_party(tx, run, shown)
        if party:
            check_seen(seen, shown.digest)
        if reason := signing_obstacle(tx, run, shown, action):
            raise (Refused if party else NotAllowed)(reason)
        earlier, signed = signatures_of(tx.db, run), statement(run, note_rows(tx.db, run))
        digests = {
            side: decisions.append_decision(
                tx, SignatureRow, earlier, side, action, comment=comment, seen=seen, run_id=run.id, statement=signed
            )
            for side in _sides(tx, run, shown, action)
        }
        tx.record(f"run.{action}", run.id, digest=seen, signatures=digests)
        after = sign_off_of(tx.db, run, signatures_of(tx.db, run))
        run.sign_off, run.one_signer = after.state, after.one_person
        return after


def _is_party(tx: UserTransaction, run: RunRow, shown: Outcome) -> bool:
    return bool(tx.sides(run.version) or _sides(tx, run, shown, Action.WITHDRAWN))


def _sides(tx: UserTransaction, run: RunRow, shown: Outcome, action: Action) -> list[SideName]:
    """The sides for which this action by this person would change something."""
    mine = tx.sides(run.version)
    if action == Action.WITHDRAWN:
        return [
            each.side for each in shown.sign_off.signatures if each.side in mine or each.by.email == tx.person.email
        ]
    done = [each.side for each in shown.sign_off.signatures]
    if action == Action.DECLINED:
        # A review that has changed can be declined afresh, which sends the run back again.
        done += [each.side for each in shown.sign_off.declines if each.digest == shown.digest]
    return [side for side in mine if side not in done]


def _unsettled(shown: Outcome) -> str | None:
    review, steps = shown.review, []
    if review.findings_to_settle:
        steps.append(f"accept or assign {counted(len(review.findings_to_settle), 'finding')}")
    if review.not_checked_to_accept:
        steps.append(f"accept {counted(len(review.not_checked_to_accept), 'thing')} not checked")
    if not steps:
        return None
    return f"This run is not reconciled, so it can only be signed with exceptions. First {' and '.join(steps)}."

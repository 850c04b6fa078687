"""Delivers the outbox. A notice is leased before it is sent, so that no second worker sends it meanwhile."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from urllib.parse import urlencode

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from recon_core.result.encoding import decode
from recon_core.store import Home
from recon_core.store.canonical import sha256
from recon_core.store.tables import ChannelRow, NoticeRow, PasswordLinkRow, now
from recon_core.workflow.accounts.managing import PASSWORD_PATH
from recon_core.workflow.base.access import find_person
from recon_core.workflow.base.settings import sso_provider
from recon_core.workflow.base.validation import storable
from recon_core.workflow.notices import sending
from recon_core.workflow.notices.composing import compose, reword
from recon_core.workflow.notices.sending import Message, Undelivered, Unreachable
from recon_core.workflow.views.admin import Channel, MailServer

LEASE = timedelta(minutes=10)
WAITS = tuple(timedelta(minutes=minutes) for minutes in (1, 5, 15, 60, 180, 360, 720))  # before each further attempt
KEPT = timedelta(days=90)
_WELCOME = (
    "Recon checks whether two tables hold the same data. You were invited to it, so the link first asks you to choose "
    "a password. Do not forward this email: whoever opens the link first gets your account."
)


def deliver_notices(home: Home, at: datetime | None = None, stopping: Callable[[], bool] = bool) -> None:
    """Compose what is new, and send what is due at `at`, which is now by default. What is no longer true is dropped."""
    compose(home)
    down: dict[str, str] = {}  # so that a silent server costs one wait, and not one for each notice
    while not stopping() and (leased := _lease(home, at or now())):
        notice_id, name, send = leased
        error = down.get(name)
        try:
            if error is None:
                send()
        except Undelivered as problem:
            error = str(problem)
            if isinstance(problem, Unreachable):
                down[name] = error
        _record(home, notice_id, error, at or now())


def make_sender(home: Home, channel: ChannelRow, recipient: str | None, message: Message) -> Callable[[], None]:
    """Return a function that sends the message, to be called once the transaction is over."""
    name, settings, sealed = channel.name, channel.settings, channel.secret

    def send() -> None:
        secret = _decrypt_secret(home, sealed) if sealed else ""
        if name == Channel.EMAIL:
            sending.by_email(decode(MailServer, settings), secret, recipient or "", message)
        else:
            sending.to_webhook(secret, message)

    return send


def encrypt_secret(home: Home, secret: str) -> str:
    return home.seal("notices", secret)


def with_invitation(home: Home, db: Session, recipient: str | None, message: Message) -> Message:
    """Route the message's link through a copy of the recipient's open invitation, which expires with the original."""
    person = find_person(db, recipient) if recipient else None
    if not (person and person.invited and person.active) or ((found := sso_provider()) and found.only):
        return message
    expires_at = db.scalar(select(func.max(PasswordLinkRow.expires_at)).where(PasswordLinkRow.person_id == person.id))
    if expires_at is None or expires_at <= now():
        return replace(message, body=f"{message.body}\n\nYou have no password yet. Ask an admin to invite you again.")
    token, onward = secrets.token_urlsafe(32), urlencode({"next": message.link.removeprefix(home.url)})
    db.add(PasswordLinkRow(token_hash=sha256(token), person_id=person.id, expires_at=expires_at))
    return replace(message, body=f"{message.body}\n\n{_WELCOME}", link=f"{home.url}{PASSWORD_PATH}/{token}?{onward}")


def _decrypt_secret(home: Home, sealed: str) -> str:
    if (secret := home.unseal("notices", sealed)) is None:
        raise Unreachable("The secret was not saved with this home's key. Enter it again.")
    return secret


def _lease(home: Home, at: datetime) -> tuple[str, str, Callable[[], None]] | None:
    due = (
        select(NoticeRow, ChannelRow)
        .join(ChannelRow, ChannelRow.name == NoticeRow.channel)
        .where(NoticeRow.next_at <= at)
        .order_by(NoticeRow.next_at)
        .limit(1)
    )
    with home.read() as db:
        if db.execute(due).first() is None:
            return None
    with home.write() as db:
        while (found := db.execute(due).first()) and not reword(home, db, found[0]):
            db.delete(found[0])
        if found is None:
            return None
        notice, channel = found
        # With no error it counts as on its way, so that the outbox adds nothing more to it.
        notice.next_at, notice.attempts, notice.error = at + LEASE, notice.attempts + 1, None
        message = Message(notice.id, notice.subject, notice.body, home.url + notice.path)
        message = with_invitation(home, db, notice.recipient, message)
        return notice.id, channel.name, make_sender(home, channel, notice.recipient, message)


def _record(home: Home, notice_id: str, error: str | None, at: datetime) -> None:
    with home.write() as db:
        if notice := db.get(NoticeRow, notice_id):
            again = error is not None and notice.attempts <= len(WAITS)
            notice.next_at = at + WAITS[max(notice.attempts - 1, 0)] if again else None
            notice.error, notice.sent_at = (storable(error), None) if error else (None, at)
        db.execute(delete(NoticeRow).where(NoticeRow.created_at < now() - KEPT, NoticeRow.next_at.is_(None)))

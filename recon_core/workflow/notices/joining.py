"""Lets someone who was invited, and has no password yet, get in by the link of their email."""

import secrets
from dataclasses import replace
from urllib.parse import urlencode

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from recon_core.store import Home
from recon_core.store.canonical import sha256
from recon_core.store.tables import PasswordLinkRow, now
from recon_core.workflow.access import find_person
from recon_core.workflow.accounts import PASSWORD_PATH
from recon_core.workflow.notices.sending import Message
from recon_core.workflow.provider import provider

_WELCOME = (
    "Recon checks whether two tables hold the same data. You were invited to it, so the link first asks you to choose "
    "a password. Do not forward this email: whoever opens the link first gets your account."
)


def with_invitation(home: Home, db: Session, recipient: str | None, message: Message) -> Message:
    """The message, leading through a copy of the recipient's open invitation. The copy ends when that does."""
    person = find_person(db, recipient) if recipient else None
    if not (person and person.invited and person.active) or ((found := provider()) and found.only):
        return message
    expires_at = db.scalar(select(func.max(PasswordLinkRow.expires_at)).where(PasswordLinkRow.person_id == person.id))
    if expires_at is None or expires_at <= now():
        return replace(message, body=f"{message.body}\n\nYou have no password yet. Ask an admin to invite you again.")
    token, onward = secrets.token_urlsafe(32), urlencode({"next": message.link.removeprefix(home.url)})
    db.add(PasswordLinkRow(token_hash=sha256(token), person_id=person.id, expires_at=expires_at))
    return replace(message, body=f"{message.body}\n\n{_WELCOME}", link=f"{home.url}{PASSWORD_PATH}/{token}?{onward}")

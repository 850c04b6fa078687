"""Setting up, testing and watching notices. Admins only."""

import re
from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlsplit

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from recon_core.result.encoding import decode, encode
from recon_core.store.tables import ChannelRow, Json, NoticeRow, new_id, now
from recon_core.workflow.base.access import UserTransaction, read_as, write_as
from recon_core.workflow.base.errors import Refused
from recon_core.workflow.base.settings import is_demo, is_loopback
from recon_core.workflow.base.validation import MAX_NAME, clean_text, email_address, one_of, storable, web_address
from recon_core.workflow.notices.composing import start_from_now
from recon_core.workflow.notices.delivering import encrypt_secret, make_sender
from recon_core.workflow.notices.sending import Message
from recon_core.workflow.views.admin import Channel, Delivery, Encryption, MailServer, Notices, User

_STUCK_AFTER = timedelta(minutes=15)


def notice_status(me: User, *, offset: int = 0, limit: int = 25) -> Notices:
    with read_as(me) as tx:
        tx.require_admin("see how notices are sent")
        db = tx.db
        mail, hook = db.get(ChannelRow, Channel.EMAIL), db.get(ChannelRow, Channel.WEBHOOK)
        listed = select(NoticeRow).order_by(NoticeRow.sent_at.is_not(None), NoticeRow.created_at.desc(), NoticeRow.id)
        return Notices(
            mail_server=decode(MailServer, mail.settings) if mail else None,
            webhook_host=hook.settings["host"] if hook else None,
            local_links=me.home.public_url is None,
            failing=failing_notices(db),
            total=db.scalars(select(func.count()).select_from(NoticeRow)).one(),
            deliveries=tuple(map(_delivery, db.scalars(listed.offset(max(offset, 0)).limit(max(limit, 0))))),
        )


def set_mail_server(me: User, server: MailServer, password: str = "") -> None:
    """Set the SMTP server. With no `password` the stored one stays, unless the server or the way to log in changed."""
    with write_as(me) as tx:
        _require_setter(tx)
        server = _validate_server(server)
        old = tx.db.get(ChannelRow, Channel.EMAIL)
        same = old and replace(decode(MailServer, old.settings), sender=server.sender) == server
        secret = encrypt_secret(me.home, storable(password)) if password else old.secret if old and same else None
        if server.username and secret is None:
            raise Refused("The password is missing. Enter it again whenever the server or the user name changes.")
        _save(tx, Channel.EMAIL, encode(server), secret if server.username else None)


def set_webhook(me: User, url: str) -> None:
    with write_as(me) as tx:
        _require_setter(tx)
        url = web_address(url, "webhook's address")
        _save(tx, Channel.WEBHOOK, {"host": urlsplit(url).hostname}, encrypt_secret(me.home, url))


def remove_channel(me: User, channel: Channel) -> None:
    """Delete a channel, with its secret and its unsent notices."""
    with write_as(me) as tx:
        row = _existing(tx, channel)
        tx.db.execute(delete(NoticeRow).filter_by(channel=row.name, sent_at=None))
        tx.record("channel.removed", row.name)
        tx.db.delete(row)


def send_test_notice(me: User, channel: Channel) -> None:
    """Send one now, by email to the admin themselves. Raises an error that says why it did not arrive."""
    with read_as(me) as tx:
        message = Message(new_id(), "A test from Recon", f"{tx.person.name} tested notices.", me.home.url)
        send = make_sender(me.home, _existing(tx, channel), tx.person.email, message)
    send()


def retry_notices(me: User) -> None:
    """Give every notice that failed a new round of attempts."""
    with write_as(me) as tx:
        tx.require_admin("send notices again")
        _retry(tx.db, list(Channel))


def failing_notices(db: Session) -> int:
    stuck = NoticeRow.error.is_not(None) | (NoticeRow.next_at < now() - _STUCK_AFTER)
    return db.scalars(select(func.count()).select_from(NoticeRow).where(stuck)).one()


def _retry(db: Session, channels: list[Channel]) -> None:
    failed = update(NoticeRow).where(NoticeRow.error.is_not(None), NoticeRow.channel.in_(channels))
    db.execute(failed.values(attempts=0, next_at=now(), error=None))


def _require_setter(tx: UserTransaction) -> None:
    tx.require_admin("set up notices")
    if is_demo(tx.home):
        raise Refused("A demo sends no notices, since its people do not exist. Use `recon serve` for a real home.")


def _existing(tx: UserTransaction, channel: Channel) -> ChannelRow:
    tx.require_admin("set up notices")
    row = tx.db.get(ChannelRow, one_of(Channel, channel, "channel"))
    if row is None:
        raise Refused(f"Notices by {channel} are not set up. Save their settings first.")
    return row


def _save(tx: UserTransaction, channel: Channel, settings: Json, secret: str | None) -> None:
    if tx.db.scalar(select(ChannelRow.name).limit(1)) is None:
        start_from_now(tx.db)
    tx.db.merge(ChannelRow(name=channel, settings=settings, secret=secret))
    _retry(tx.db, [channel])
    tx.record("channel.set", channel, **settings)


def _validate_server(server: MailServer) -> MailServer:
    host = clean_text(server.host, "mail server", limit=253)
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*\.?|[0-9A-Fa-f:]*::[0-9A-Fa-f:]*", host):
        raise Refused(f"`{host}` is not a server's name. Write it like mail.example.com, with no port.")
    if not 1 <= server.port <= 65_535:
        raise Refused("The port must be from 1 to 65535. It is usually 587.")
    encryption = one_of(Encryption, server.encryption, "kind of encryption")
    username = clean_text(server.username, "user name", required=False, limit=MAX_NAME)
    if username and encryption == Encryption.NONE and not is_loopback(host):
        raise Refused("A password is never sent unencrypted to another machine. Choose STARTTLS or TLS.")
    return MailServer(host, server.port, email_address(server.sender), encryption, username)


def _delivery(row: NoticeRow) -> Delivery:
    return Delivery(
        Channel(row.channel),
        row.recipient,
        row.subject,
        row.created_at,
        row.attempts,
        row.next_at,
        row.sent_at,
        row.error,
    )

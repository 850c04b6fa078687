"""How notices go out, and what became of them. No secret is ever part of these."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Channel(StrEnum):
    EMAIL = "email"
    WEBHOOK = "webhook"


class Encryption(StrEnum):
    STARTTLS = "starttls"
    TLS = "tls"
    NONE = "none"


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    sender: str
    encryption: Encryption = Encryption.STARTTLS
    username: str = ""


@dataclass(frozen=True)
class Delivery:
    channel: Channel
    recipient: str | None
    subject: str
    created_at: datetime
    attempts: int
    next_at: datetime | None  # None once it is sent or given up
    sent_at: datetime | None
    error: str | None  # of the last attempt


@dataclass(frozen=True)
class Notices:
    mail_server: MailServer | None
    webhook_host: str | None
    local_links: bool  # the server has no public address
    failing: int  # not delivered at the last attempt, or left waiting by the workers
    total: int
    deliveries: tuple[Delivery, ...]  # those not sent first, then the newest

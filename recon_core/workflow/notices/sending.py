"""Sends one message by SMTP or to a webhook. No error quotes a password or a webhook's address."""

import smtplib
import ssl
from contextlib import closing, suppress
from dataclasses import dataclass
from email.errors import MessageError
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate
from html import escape

from recon_core.errors import ReconError
from recon_core.workflow.base.settings import is_loopback
from recon_core.workflow.views.admin import Encryption, MailServer

TIMEOUT = 20  # seconds for each step
# Of Teams workflows, and of the connectors that they replace.
_TEAMS_HOSTS = (".logic.azure.com", ".api.powerplatform.com", ".webhook.office.com")


class Undelivered(ReconError):
    """A notice did not reach its server."""


class Unreachable(Undelivered):
    """The server cannot be used just now, so other notices would fail too."""


@dataclass(frozen=True)
class Message:
    id: str
    subject: str
    body: str
    link: str


def by_email(server: MailServer, password: str, recipient: str, message: Message) -> None:
    where = f"The mail server {server.host}, port {server.port},"
    try:
        mail = _mail(server.sender, recipient, message)
        with closing(_connect(server)) as smtp:
            if server.encryption == Encryption.STARTTLS:
                smtp.starttls(context=ssl.create_default_context())
            if server.username:
                smtp.login(server.username, password)
            smtp.send_message(mail, server.sender, [recipient])
            with suppress(OSError):  # it has the message, so a rough goodbye is no reason to send it again
                smtp.quit()
    except smtplib.SMTPAuthenticationError as problem:
        said = _words(problem).replace(password, "…") if password else _words(problem)
        raise Unreachable(
            f"{where} refused the user name or the password, with {problem.smtp_code} {said[:200]}. Enter them again. "
            "If it no longer takes passwords, as Microsoft 365 may not, send through a relay with no user name."
        ) from None
    except smtplib.SMTPRecipientsRefused:
        raise Undelivered(f"{where} refused the recipient. Check their address.") from None
    except smtplib.SMTPResponseException as problem:
        raise Undelivered(f"{where} answered {problem.smtp_code} {_words(problem)[:200]}. Check the sender.") from None
    except OSError as problem:
        cause = str(problem.strerror or problem).rstrip(".")
        raise Unreachable(f"{where} could not be used: {cause}. Check its address and encryption.") from None
    except (ValueError, MessageError):
        raise Undelivered("An address or the login has characters that mail cannot carry. Correct it.") from None


def to_webhook(url: str, message: Message) -> None:
    import httpx

    try:
        host = httpx.URL(url).host
        direct, payload = is_loopback(host), webhook_payload(host, message)
        # Streamed, so that the answer's body is never read. A redirect is not followed.
        with httpx.stream("POST", url, json=payload, timeout=TIMEOUT, trust_env=not direct) as response:
            status = response.status_code
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as problem:
        how = "did not answer in time" if isinstance(problem, httpx.TimeoutException) else "could not be reached"
        raise Unreachable(f"The webhook {how}. Check its address, and that this server may reach it.") from None
    if not 200 <= status < 300:
        raise Undelivered(f"The webhook answered with status {status}. Check that its address is still valid.")


def webhook_payload(host: str, message: Message) -> dict[str, object]:
    """An Adaptive Card for Teams, which accepts anything else and then shows nothing. Otherwise Slack's form."""
    if host.endswith(_TEAMS_HOSTS):
        # Unlike a TextBlock, a TextRun is not read as Markdown.
        lines = [(_one_line(message.subject), "Bolder"), *((line, "Default") for line in message.body.splitlines())]
        runs = ({"type": "TextRun", "text": text, "weight": weight} for text, weight in lines)
        card = {
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": [{"type": "RichTextBlock", "inlines": [each]} for each in runs],
            "actions": [{"type": "Action.OpenUrl", "title": "Open in Recon", "url": message.link}],
        }
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
        return {"type": "message", "attachments": [attachment]}
    subject, body, link = (_escape_for_chat(text) for text in (_one_line(message.subject), message.body, message.link))
    return {
        "text": f"{subject}\n{body}\n{link}",
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": f"{subject}\n{body}"[:3000], "emoji": False}},
            {"type": "section", "text": {"type": "mrkdwn", "text": f"<{link}|Open in Recon>", "verbatim": True}},
        ],
    }


def _words(answer: smtplib.SMTPResponseException) -> str:
    return answer.smtp_error.decode(errors="replace") if isinstance(answer.smtp_error, bytes) else ""


def _connect(server: MailServer) -> smtplib.SMTP:
    # Named here, since the library would otherwise look up this machine's name, which can take long.
    own = server.sender.rpartition("@")[2]
    if server.encryption == Encryption.TLS:
        return smtplib.SMTP_SSL(server.host, server.port, own, timeout=TIMEOUT, context=ssl.create_default_context())
    return smtplib.SMTP(server.host, server.port, own, TIMEOUT)


def _mail(sender: str, recipient: str, message: Message) -> EmailMessage:
    mail = EmailMessage()
    mail["From"], mail["To"] = Address("Recon", addr_spec=sender), Address(addr_spec=recipient)
    # The library would decode what looks like an encoded word, line breaks included.
    mail["Subject"] = _one_line(message.subject).replace("=?", "=\u200b?")
    mail["Date"], mail["Auto-Submitted"] = formatdate(), "auto-generated"
    # The same at each attempt, so that a mail program can drop a second copy.
    mail["Message-ID"] = f"<{message.id}@{sender.rpartition('@')[2]}>"
    mail.set_content(f"{message.subject}\n\n{message.body}\n\n{message.link}\n", cte="quoted-printable")
    return mail


def _one_line(text: str) -> str:
    return " ".join("".join(sign if sign.isprintable() else " " for sign in text).split())


def _escape_for_chat(text: str) -> str:
    """Escape chat markup.

    Slack reads only &, < and > in plain text, but compatible servers also read @channel and links.
    """
    return escape(text, quote=False).replace("@", "@\u200b").replace("](", "]\u200b(")

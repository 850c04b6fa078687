"""Cleans and validates what people type."""

import re
from contextlib import suppress
from enum import StrEnum
from typing import TypeVar
from urllib.parse import urlsplit

from recon_core.errors import did_you_mean
from recon_core.workflow.base.errors import Refused

MAX_TEXT = 10_000
MAX_NAME = 200
Choice = TypeVar("Choice", bound=StrEnum)


def storable(text: str) -> str:
    """Remove or replace the characters that a database cannot hold."""
    return text.replace("\0", "").encode(errors="replace").decode()


def clean_text(text: str, what: str, *, required: bool = True, limit: int = MAX_TEXT) -> str:
    """Trim a text, and refuse it if it is missing or too long. `what` names it in the message."""
    text = storable(text).strip()
    if required and not text:
        raise Refused(f"The {what} is missing. Fill it in.")
    if len(text) > limit:
        raise Refused(f"The {what} is longer than {limit:,} characters. Shorten it.")
    return text


def folded_email(text: str) -> str:
    return storable(text).strip().lower()


def email_address(text: str) -> str:
    email = folded_email(text)
    if len(email) > 254 or not re.fullmatch(r"[^@\s]+@[^@\s]+", email):
        raise Refused(f"`{email[:254]}` is not an email address. Write it like name@example.com.")
    return email


def web_address(text: str, what: str) -> str:
    """Validate an HTTP or HTTPS URL. The error does not quote it, since a URL can be a secret."""
    address = clean_text(text, what, limit=2000)
    with suppress(ValueError):
        parts = urlsplit(address)
        plain = address.isprintable() and " " not in address
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return address
    raise Refused(f"The {what} is not a web address. Copy it whole, starting with https://.")


def one_of(kind: type[Choice], value: str, what: str) -> Choice:
    """Parse `value` as a member of an enum, or refuse it with a suggestion."""
    try:
        return kind(value)
    except ValueError:
        raise Refused(f"`{value}` is not a {what}. {did_you_mean(str(value), map(str, kind))}") from None

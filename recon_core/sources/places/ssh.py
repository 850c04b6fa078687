"""The two keys of an SFTP login: the server's, which is checked before any secret is sent, and the user's."""

import base64
import hashlib
import io
import re
from contextlib import ExitStack, suppress
from typing import Any

import paramiko

from recon_core.errors import SourceError
from recon_core.sources.places.place import Place


class OnlyItsKey(paramiko.MissingHostKeyPolicy):  # type: ignore[misc]
    """fsspec loads no known hosts, so every server's key comes here. Its own policy would accept any."""

    def __init__(self, place: Place, stack: ExitStack) -> None:
        self._place, self._stack = place, stack

    def missing_host_key(self, client: Any, hostname: str, key: Any) -> None:
        self._stack.callback(client.close)  # also if the login fails, when fsspec hands no client back
        shown = _fingerprint(key.asbytes())
        if shown not in _fingerprints(self._place.values["host_key"]):
            raise SourceError(
                f"The server of the connection `{self._place.name}` showed the key `{shown}` ({key.get_name()}), "
                "which is not the one that was entered, so Recon did not log in. Ask whoever runs the server whether "
                "that is its key. Only then have an admin enter it."
            )


def private_key(place: Place) -> Any:
    text, passphrase = place.values["private_key"], place.values.get("private_key_passphrase")
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        with suppress(paramiko.SSHException, ValueError, TypeError, IndexError):
            return kind.from_private_key(io.StringIO(text), passphrase)
    raise SourceError(
        f"The private key of the connection `{place.name}` cannot be read. Ask an admin to check its passphrase, and "
        "that it is an Ed25519, ECDSA or RSA key as `ssh-keygen` writes it."
    )


def _fingerprints(entered: str) -> set[str]:
    """Of the fingerprints and the public keys in a text. There may be several, while a server changes its key."""
    found = set(re.findall(r"SHA256:[A-Za-z0-9+/]{43}", entered))
    for public in re.findall(r"AAAA[A-Za-z0-9+/]{40,}=*", entered):
        with suppress(ValueError):
            found.add(_fingerprint(base64.b64decode(public)))
    return found


def _fingerprint(key: bytes) -> str:
    return f"SHA256:{base64.b64encode(hashlib.sha256(key).digest()).decode().rstrip('=')}"

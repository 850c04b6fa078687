"""Where files arrive, and how to log in there."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

from recon_core.agreement.patterns import check_path
from recon_core.errors import SourceError, did_you_mean
from recon_core.sources.databases.connection import environment_url, without_secrets
from recon_core.sources.databases.fields import validated
from recon_core.sources.places.folder import Folder, plain_errors
from recon_core.sources.places.kinds import KINDS

_SHAPES = {
    "bucket": (r"[A-Za-z0-9$][\w.-]*", "Give only its name, and the rest under Folder"),
    "host": (r"[\w.:-]+", "Give only its name, with no user or folder"),
    "account": (r"[a-z0-9]+", "Give only its name"),
    "endpoint": (r"https?://[\w.:\[\]-]+(/[\w./-]*)?", "Write it like https://host:443, with no login in it"),
    "port": (r"[1-5]?[0-9]{1,4}|6[0-5][0-9]{3}", "Give a number up to 65535"),
}


@dataclass(frozen=True)
class Place:
    """A connection to files."""

    name: str
    kind: str  # a key of KINDS
    values: Mapping[str, str] = field(repr=False, hash=False)  # of its kind's fields, with the secrets

    @classmethod
    def from_fields(cls, name: str, kind: str, values: Mapping[str, str]) -> Self:
        given = validated(KINDS[kind].fields, values)
        for each in KINDS[kind].fields:
            shape, advice = _SHAPES.get(each.name, (None, ""))
            if shape and each.name in given and not re.fullmatch(shape, given[each.name]):
                raise SourceError(f"{each.label} of the connection `{name}` cannot be used. {advice}.")
        path = given.get("path", "")
        if kind == "folder" and not Path(path).is_absolute():
            raise SourceError(f"The folder of the connection `{name}` must be a full path, such as /data/incoming.")
        if kind != "folder" and path.strip("/"):
            try:
                check_path(path.strip("/"))
            except ValueError:
                raise SourceError(
                    f"The folder of the connection `{name}` cannot be used. Write it like /bank/statements."
                ) from None
        return cls(name, kind, given)

    @classmethod
    def from_environment(cls, name: str) -> Self | None:
        """None if its variable is not set, or leads to a database."""
        url = environment_url(name)
        kind = next((kind for kind, each in KINDS.items() if url.partition("://")[0].lower() in each.schemes), None)
        if kind is None:
            return None
        known = [each.name for each in KINDS[kind].fields]
        try:
            parts = urlsplit(url)
            # A + stays one, since keys are full of them.
            values = dict(parse_qsl(parts.query.replace("+", "%2B")))
            host = "host" if kind == "sftp" else "bucket"
            stated = {host: parts.hostname, "port": parts.port, "user": parts.username, "password": parts.password}
            values |= {part: unquote(str(value)) for part, value in (stated | {"path": parts.path}).items() if value}
            # After a bare / ? or # in a password, a part of it would pass for something else.
            is_readable = not parts.fragment and (kind == "folder" or "@" not in parts.path + parts.query)
        except ValueError:
            is_readable = False
        if not is_readable or (kind == "folder" and parts.netloc):
            raise SourceError(
                f"The URL of the connection `{name}` cannot be read. Write it like `file:///data/incoming` or "
                "`sftp://user:password@host/folder?host_key=SHA256:…`, with %2F for a / and %40 for an @ in a secret."
            )
        for option in values.keys() - set(known):
            raise SourceError(f"The URL of the connection `{name}` has a wrong option. {did_you_mean(option, known)}")
        implied = next((f.only_for[0] for f in KINDS[kind].fields if f.only_for and f.name in values), None)
        try:
            return cls.from_fields(name, kind, ({"auth": implied} if implied else {}) | values)
        except SourceError as problem:
            options = ", ".join(f"`{each}`" for each in known)
            raise SourceError(
                f"The URL of the connection `{name}` is not right. {problem} Its parts are {options}."
            ) from None

    @property
    def label(self) -> str:
        return KINDS[self.kind].label

    @property
    def path(self) -> Path | None:
        """The folder, if it is on this machine."""
        return Path(self.values["path"]).resolve() if self.kind == "folder" else None

    @property
    def root(self) -> str:
        """Its folder as its file system names it."""
        inside = self.values.get("path", "").strip("/")
        return str(self.path) if self.path else f"{self.values.get('bucket', '')}/{inside}".rstrip("/") or "/"

    @property
    def identity(self) -> str:
        """It changes when the connection is pointed at other files, and holds no secret."""
        own = self.values
        if self.kind == "sftp":
            return f"sftp://{own['user']}@{own['host']}{':' + own['port'] if 'port' in own else ''}{self.root}"
        pointing = ", ".join(f"{name}={own[name]}" for name in ("account", "endpoint") if name in own)
        return f"{KINDS[self.kind].schemes[0]}://{self.root}" + (f" ({pointing})" if pointing else "")

    def scrub(self, text: str) -> str:
        secrets = [self.values.get(each.name, "") for each in KINDS[self.kind].fields if each.secret]
        signatures = re.findall(r"sig=([^&]+)", self.values.get("sas_token", ""))
        return without_secrets(text, [*secrets, *signatures, *map(unquote, signatures)])

    @contextmanager
    def open(self) -> Iterator[Folder]:
        from recon_core.sources.places import clients

        with ExitStack() as stack:
            with plain_errors(self):
                folder = clients.connect(self, stack)
            yield folder

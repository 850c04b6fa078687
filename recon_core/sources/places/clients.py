"""The fsspec file system of each kind of place. None looks for a login of the machine's unless the admin chose that."""

import json
import os
from contextlib import ExitStack
from importlib import import_module
from types import ModuleType
from typing import Any

from recon_core.errors import SourceError
from recon_core.sources.places.folder import Folder
from recon_core.sources.places.kinds import KINDS
from recon_core.sources.places.place import Place

_CONNECT_SECONDS, _ANSWER_SECONDS = 15, 60
# fsspec would otherwise keep each client, with its secrets and its listings, for the life of the process.
_FRESH = {"skip_instance_cache": True, "use_listings_cache": False}


def connect(place: Place, stack: ExitStack) -> Folder:
    """`stack` closes whatever was opened."""
    if place.kind == "folder":
        from fsspec.implementations.local import LocalFileSystem

        return Folder(place, LocalFileSystem(), os.path.realpath)
    if place.kind == "sftp":
        return _sftp(place, stack)
    return Folder(place, {"s3": _s3, "gcs": _gcs, "azure": _azure}[place.kind](place))


def _library(place: Place, module: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise SourceError(
            f"The connection `{place.name}` needs a package that is not installed. Ask an admin to run "
            f"`pip install '.[{KINDS[place.kind].extra}]'` in Recon's folder, and to start Recon again."
        ) from None


def _sftp(place: Place, stack: ExitStack) -> Folder:
    from fsspec.implementations.sftp import SFTPFileSystem

    from recon_core.sources.places import ssh

    own = place.values
    files = SFTPFileSystem(
        own["host"],
        port=int(own.get("port", 22)),
        username=own["user"],
        password=own.get("password"),
        pkey=ssh.private_key(place) if "private_key" in own else None,
        host_key_policy=ssh.OnlyItsKey(place, stack),
        allow_agent=False,
        look_for_keys=False,
        timeout=_CONNECT_SECONDS,
        channel_timeout=_CONNECT_SECONDS,
        skip_instance_cache=True,
    )
    files.ftp.get_channel().settimeout(_ANSWER_SECONDS)
    return Folder(place, files, files.ftp.normalize)


def _s3(place: Place) -> Any:
    """Arrow's client, since s3fs needs a botocore that cannot be installed beside Recon's pinned packages."""
    from fsspec.implementations.arrow import ArrowFSWrapper
    from pyarrow.fs import AwsStandardS3RetryStrategy, S3FileSystem

    own = place.values
    scheme, _, server = own.get("endpoint", "https://").partition("://")
    client = S3FileSystem(
        access_key=own.get("user"),
        secret_key=own.get("password"),
        session_token=own.get("token"),
        region=own["region"],
        scheme=scheme,
        endpoint_override=server.rstrip("/") or None,
        connect_timeout=_CONNECT_SECONDS,
        request_timeout=_ANSWER_SECONDS,
        retry_strategy=AwsStandardS3RetryStrategy(max_attempts=2),
    )
    return ArrowFSWrapper(client, **_FRESH)


def _gcs(place: Place) -> Any:
    # Its telemetry would ask the cloud's metadata address what machine this is.
    os.environ.setdefault("GCSFS_NO_TELEMETRY", "true")
    own = place.values
    token: object = "anon" if own["auth"] == "none" else "google_default"
    if "service_account" in own:
        try:
            token = dict(json.loads(own["service_account"]))
        except (ValueError, TypeError):
            raise SourceError(
                f"The service account of the connection `{place.name}` is not a JSON key. Give the file from Google."
            ) from None
    # The class at the top of the package is an experimental one, which makes further calls over gRPC.
    return _library(place, "gcsfs.core").GCSFileSystem(
        project=token.get("project_id", "") if isinstance(token, dict) else "",
        access="read_only",
        token=token,
        endpoint_url=own.get("endpoint", "https://storage.googleapis.com").rstrip("/"),
        requests_timeout=_ANSWER_SECONDS,
        **_FRESH,
    )


def _azure(place: Place) -> Any:
    own = place.values
    endpoint = own.get("endpoint", f"https://{own['account']}.blob.core.windows.net")
    login = f"AccountKey={own['account_key']}" if "account_key" in own else None
    login = login or f"SharedAccessSignature={own['sas_token'].removeprefix('?')}"
    # As a connection string, since one in the environment would come before any other argument.
    return _library(place, "adlfs").AzureBlobFileSystem(
        connection_string=f"AccountName={own['account']};BlobEndpoint={endpoint};{login}",
        connection_timeout=_CONNECT_SECONDS,
        read_timeout=_ANSWER_SECONDS,
        **_FRESH,
    )

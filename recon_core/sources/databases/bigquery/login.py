"""Makes a BigQuery client. The URL is bigquery://project/dataset?location=…&maximum_bytes_billed=…"""

import json
import os
from pathlib import Path
from typing import Any

from recon_core.errors import SourceError, did_you_mean
from recon_core.sources.databases.connection import Connection
from recon_core.sources.databases.engines import BIGQUERY_LOGINS

_SCOPES = ["https://www.googleapis.com/auth/bigquery"]


def method(connection: Connection) -> str:
    options = connection.options
    named = options.get("auth") or (
        "service_account" if {"service_account", "credentials_path"} & options.keys() else "default"
    )
    if named not in BIGQUERY_LOGINS:
        raise SourceError(
            f"The connection `{connection.name}` cannot log in by `{named}`. {did_you_mean(named, BIGQUERY_LOGINS)}"
        )
    return named


def log_in(connection: Connection) -> Any:
    # Read when google-auth is imported. Without it, the search for default credentials probes a metadata address.
    os.environ["NO_GCE_CHECK"] = "true"
    from google.cloud import bigquery

    if not connection.address.host:
        raise SourceError(f"The connection `{connection.name}` names no project. Write `bigquery://project/dataset`.")
    options = connection.options
    return bigquery.Client(
        project=options.get("billing_project") or connection.address.host,
        credentials=_credentials(connection),
        location=options.get("location"),
        client_options={"api_endpoint": options["api_endpoint"]} if "api_endpoint" in options else None,
    )


def _credentials(connection: Connection) -> Any:
    import google.auth
    from google.auth import compute_engine, credentials
    from google.oauth2 import service_account

    library: Any
    match method(connection):
        case "default":
            return google.auth.default(_SCOPES)[0]
        case "workload_identity":
            library = compute_engine
            return library.Credentials(scopes=_SCOPES)
        case "none":
            library = credentials
            return library.AnonymousCredentials()
    options, library = connection.options, service_account
    try:
        text = options.get("service_account") or Path(options["credentials_path"]).expanduser().read_text()
        return library.Credentials.from_service_account_info(json.loads(text), scopes=_SCOPES)
    except (OSError, KeyError, ValueError, TypeError, AttributeError):  # whose words may quote the key
        raise SourceError(
            f"The service account of the connection `{connection.name}` cannot be read. "
            "Give the whole JSON key file, as Google Cloud downloads it."
        ) from None

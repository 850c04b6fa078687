"""What an admin fills in for each engine, and the way between those fields and a Connection."""

from collections.abc import Mapping
from dataclasses import dataclass

from recon_core.errors import SourceError, did_you_mean
from recon_core.sources.databases.bigquery import login
from recon_core.sources.databases.connection import Connection, Engine


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    help: str = ""
    required: bool = False
    secret: bool = False
    choices: tuple[str, ...] = ()  # the first is the default
    number: bool = False
    multiline: bool = False
    only_for: tuple[str, ...] = ()  # the choices of `auth` that use it

    def applies(self, values: Mapping[str, str]) -> bool:
        return not self.only_for or values.get("auth") in self.only_for


ENGINE_LABELS: dict[Engine, str] = {
    "postgresql": "PostgreSQL", "mysql": "MySQL or MariaDB", "snowflake": "Snowflake", "bigquery": "BigQuery",
    "duckdb": "DuckDB file", "sqlite": "SQLite file", "other": "Another database, by its SQLAlchemy URL",
}  # fmt: skip
_TIMEOUT = Field("statement_timeout", "Time limit", "Seconds that one statement may take", number=True)
_SERVER = (
    Field("host", "Host", required=True),
    Field("port", "Port", "Empty for the usual one", number=True),
    Field("database", "Database", required=True),
    Field("user", "User", "Best one that may only read", required=True),
    Field("password", "Password", secret=True),
)
_FILE = (Field("database", "Path", "Of the file, on the machine where Recon runs", required=True),)
FIELDS: dict[Engine, tuple[Field, ...]] = {
    "postgresql": (
        *_SERVER,
        Field("sslmode", "Encryption", choices=("prefer", "require", "verify-ca", "verify-full", "disable")),
        Field("sslrootcert", "Certificate authority", "The path of its certificate"),
        _TIMEOUT,
    ),
    "mysql": (
        *_SERVER,
        Field("ssl_ca", "Certificate authority", "The path of its certificate"),
        Field("ssl_verify_identity", "Check the server's name", choices=("false", "true")),
        _TIMEOUT,
    ),
    "snowflake": (
        Field("account", "Account", "Such as myorg-myaccount", required=True),
        Field("user", "User", required=True),
        Field("auth", "Log in by", choices=("key_pair", "password", "token", "oauth", "workload_identity")),
        Field("private_key", "Private key", "In PEM", True, True, multiline=True, only_for=("key_pair",)),
        Field("private_key_passphrase", "The key's passphrase", secret=True, only_for=("key_pair",)),
        Field("password", "Password", required=True, secret=True, only_for=("password",)),
        Field("token", "Token", required=True, secret=True, only_for=("token", "oauth")),
        Field("workload_identity_provider", "Cloud", choices=("AWS", "AZURE", "GCP"), only_for=("workload_identity",)),
        Field("role", "Role", "Best one that may only read"),
        Field("warehouse", "Warehouse"),
        Field("database", "Database"),
        Field("schema", "Schema"),
        Field("query_tag", "Query tag", "Marks Recon's statements in the query history"),
        _TIMEOUT,
        Field("endpoint", "Address", "Only for a private link or an emulator, such as https://host:443"),
    ),
    "bigquery": (
        Field("project", "Project", required=True),
        Field("database", "Dataset", "Where a table's name is looked for first"),
        Field("auth", "Log in by", choices=login.METHODS),
        Field(
            "service_account",
            "Service account",
            "Its JSON key",
            True,
            True,
            multiline=True,
            only_for=("service_account",),
        ),
        Field("location", "Location", "Such as EU or us-east1"),
        Field("billing_project", "Project to bill", "Empty for the project above"),
        Field("maximum_bytes_billed", "Cap on bytes billed", "For a whole run", number=True),
        Field("preview_bytes", "Cap on bytes for a preview", "1 GiB if empty", number=True),
        Field("labels", "Job labels", "Such as team:finance,env:prod"),
        _TIMEOUT,
        Field("api_endpoint", "Address", "Only for a private endpoint or an emulator"),
    ),
    "duckdb": _FILE,
    "sqlite": _FILE,
    "other": (
        Field("url", "URL", "Without the password, such as mssql+pyodbc://user@host/database", required=True),
        Field("password", "Password", secret=True),
    ),
}
_HOSTS = {"snowflake": "account", "bigquery": "project"}


def from_fields(name: str, engine: Engine, values: Mapping[str, str]) -> Connection:
    from sqlalchemy import URL

    given = _checked(engine, values)
    if engine == "other":
        return _from_url(name, given["url"], given.get("password"))
    password = given.pop("password", None)
    secrets = {field.name: given.pop(field.name) for field in FIELDS[engine] if field.secret and field.name in given}
    user, host, port = (given.pop(part, None) for part in ("user", _HOSTS.get(engine, "host"), "port"))
    if "@" in f"{host}{given.get('database') if host else ''}":
        raise SourceError("A host or a database cannot hold an @. Put the user and the password in their own fields.")
    if "schema" in given and "database" not in given:
        raise SourceError("A schema needs its database. Fill in Database, or empty Schema.")
    path = "/".join(given.pop(part) for part in ("database", "schema") if part in given)
    if endpoint := given.pop("endpoint", None):
        protocol, _, place = endpoint.rstrip("/").rpartition("://")
        server, _, server_port = place.partition(":")
        given |= {"protocol": protocol or "https", "host": server} | ({"port": server_port} if server_port else {})
    if host and host.startswith("/"):  # a socket, which has no place in the authority of a URL
        given["host" if engine == "postgresql" else "unix_socket"], host = host, None
    url = URL.create(engine, user, password, host, int(port) if port else None, path or None, given)
    return Connection(name, url.render_as_string(hide_password=False), secrets)


def _checked(engine: Engine, values: Mapping[str, str]) -> dict[str, str]:
    values = {field.name: field.choices[0] for field in FIELDS[engine] if field.choices} | {
        name: value for name, value in values.items() if value
    }
    given = {}
    for field in filter(lambda each: each.applies(values), FIELDS[engine]):
        value = values.get(field.name, "")
        value = value if field.secret else value.strip()  # a password may end in a space
        if field.required and not value:
            raise SourceError(f"{field.label} is empty. Fill it in.")
        if field.number and value and not value.isdecimal():
            raise SourceError(f"{field.label} must be a whole number. Write it in digits alone.")
        if field.choices and value not in field.choices:
            raise SourceError(f"{field.label} cannot be `{value}`. {did_you_mean(value, field.choices)}")
        if value:
            given[field.name] = value
    return given


def _from_url(name: str, url: str, password: str | None) -> Connection:
    bare = Connection(name, url)
    if bare.holds_secrets:
        raise SourceError("The URL holds a password, where others could see it. Move that to the Password field.")
    if password and not bare.address.username:
        raise SourceError("The URL names no user for the password. Write it as `engine://user@host/database`.")
    return Connection(name, bare.address.set(password=password).render_as_string(hide_password=False))

"""Adding, testing, changing, granting and removing connections. All of it is for admins."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select

from recon_core.errors import SourceError, did_you_mean
from recon_core.sources.databases import Connection
from recon_core.sources.databases.fields import FIELDS
from recon_core.store.home import STORE_FILE
from recon_core.store.tables import ConnectionRow, GrantRow, PersonRow, ReconciliationRow, UseRow, now
from recon_core.workflow import stored_connections
from recon_core.workflow.access import Visit, chosen_people, person_view, reading, writing
from recon_core.workflow.entries import typed
from recon_core.workflow.errors import NotFound, Refused
from recon_core.workflow.grants import folded
from recon_core.workflow.views.connections import Entry, Managed, Origin
from recon_core.workflow.views.people import User

_MANAGE = "manage connections"
# The fields that decide which server is given the secrets.
_ADDRESS = ("host", "port", "account", "endpoint", "api_endpoint", "url")


@dataclass(frozen=True, repr=False)
class _Parts:
    settings: dict[str, str]
    secrets: dict[str, str]
    variables: dict[str, str]
    connection: Connection


def listed(me: User) -> tuple[Managed, ...]:
    """Those that are stored, those in the environment, and those that only a reconciliation names."""
    with reading(me) as visit:
        visit.need_admin(_MANAGE)
        return tuple(_view(visit, name) for name in _known(visit))


def add(me: User, name: str, entry: Entry, *, everyone: bool = False, people: Sequence[str] = ()) -> Managed:
    """Store a connection without testing it. Only admins may use it, unless `everyone` or `people` say otherwise."""
    with writing(me) as visit:
        visit.need_admin(_MANAGE)
        name = _new_name(visit, name)
        parts = _parts(visit, name, entry, None)
        visit.db.add(_filled(visit, ConnectionRow(name=name), entry, parts))
        visit.record("connection.added", name, engine=entry.kind, identity=parts.connection.identity)
        _set_grants(visit, name, everyone, people)
        return _view(visit, name)


def change(me: User, name: str, entry: Entry) -> Managed:
    """If it then leads elsewhere, the versions that use it stop running until new ones are made."""
    with writing(me) as visit:
        visit.need_admin(_MANAGE)
        row = _stored(visit, name)
        parts, before = _parts(visit, row.name, entry, row), _view(visit, row.name)
        old, new = row.settings | row.variables, parts.settings | parts.variables
        changed = {field for field in old.keys() | new.keys() if old.get(field) != new.get(field)}
        changed |= {field for field in parts.secrets if entry.values.get(field)}
        changed |= set(before.saved_secrets) - parts.secrets.keys()
        if changed or entry.kind != row.kind:
            _filled(visit, row, entry, parts)
            identity = parts.connection.identity
            visit.record("connection.changed", row.name, fields=sorted(changed), identity=identity, was=before.identity)
        return _view(visit, row.name)


def check(me: User, name: str, entry: Entry | None = None) -> str:
    """Log in, and say what the login sees. With `entry`, try those values without saving them."""
    with reading(me) as visit:
        visit.need_admin(_MANAGE)
        if entry:
            name = folded(name.strip()) or "new"
            connection = _parts(visit, name, entry, visit.db.get(ConnectionRow, name)).connection
        else:
            connection = stored_connections.get(me.home, visit.db, name)
    with connection.open("recon test") as session:
        return session.check()


def grant(me: User, name: str, *, everyone: bool, people: Sequence[str] = ()) -> Managed:
    """Who may use it beside the admins. `people` are emails, and replace the list."""
    with writing(me) as visit:
        visit.need_admin(_MANAGE)
        if folded(name) not in (known := _known(visit)):
            raise NotFound(f"There is no connection `{name}`. {did_you_mean(name, known) or 'Add it first.'}")
        _set_grants(visit, folded(name), everyone, people)
        return _view(visit, folded(name))


def remove(me: User, name: str) -> None:
    """Forget its address and secrets. While a reconciliation names it, its grants still say who may see the runs."""
    with writing(me) as visit:
        visit.need_admin(_MANAGE)
        row = _stored(visit, name)
        before = _view(visit, row.name)
        visit.db.delete(row)
        if not before.used_by:
            visit.db.execute(delete(GrantRow).filter_by(connection=row.name))
        visit.record("connection.removed", row.name, identity=before.identity)


def _known(visit: Visit) -> list[str]:
    return sorted({*stored_connections.names(visit.db), *visit.db.scalars(select(UseRow.connection))})


def _stored(visit: Visit, name: str) -> ConnectionRow:
    if row := visit.db.get(ConnectionRow, folded(name)):
        return row
    if Connection.from_environment(name):
        raise Refused(f"`{name}` comes from the environment. Change RECON_CONNECTION_{folded(name).upper()} instead.")
    raise NotFound(f"There is no connection `{name}`. Reload the page to see those that there are.")


def _new_name(visit: Visit, name: str) -> str:
    name = re.sub(r"[\s-]+", "_", typed(name, "connection's name", limit=60).lower())
    if not re.fullmatch(r"[a-z0-9_]+", name):
        raise Refused("A connection's name may hold only the letters a to z, digits and underscores. Change it.")
    if name in stored_connections.names(visit.db):
        raise Refused(f"There is already a connection `{name}`. Change that one, or choose another name.")
    return name


def _parts(visit: Visit, name: str, entry: Entry, row: ConnectionRow | None) -> _Parts:
    engine = stored_connections.engine_named(entry.kind)
    given = {field.name: field.choices[0] for field in FIELDS[engine] if field.choices}
    given |= {field: value for field, value in entry.values.items() if value}
    fields = [field for field in FIELDS[engine] if field.applies(given)]
    settings = {
        f.name: typed(given[f.name], f.label, required=False) for f in fields if f.name in given and not f.secret
    }
    variables = {f.name: named.strip() for f in fields if f.secret and (named := entry.variables.get(f.name))}
    if not all(re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable) for variable in variables.values()):
        # Without quoting it, since it may be the secret itself.
        raise Refused("That is not the name of an environment variable. Write it in capitals, like BILLING_PASSWORD.")
    own = [field for field in fields if field.secret and field.name not in variables]
    secrets = {field.name: given[field.name] for field in own if field.name in given}
    if row and (left := [field for field in own if field.name not in (*secrets, *entry.forget)]):
        saved = _saved_secrets(visit, row)
        moved = row.kind != engine or any(row.settings.get(part) != settings.get(part) for part in _ADDRESS)
        for field in (field for field in left if field.name in saved):
            if moved:
                raise Refused(f"A saved secret is never sent to another server. Enter “{field.label}” again.")
            secrets[field.name] = saved[field.name]
    connection = stored_connections.assembled(name, engine, settings, secrets, variables)
    if connection.path == visit.home.path / STORE_FILE:
        raise Refused("That file is Recon's own store, which holds everyone's logins. Choose another.")
    return _Parts(settings, secrets, variables, connection)


def _saved_secrets(visit: Visit, row: ConnectionRow) -> dict[str, str]:
    """Secrets that cannot be read are as good as none, so that they can be entered again."""
    try:
        return stored_connections.unsealed(visit.home, row)
    except SourceError:
        return {}


def _filled(visit: Visit, row: ConnectionRow, entry: Entry, parts: _Parts) -> ConnectionRow:
    row.kind, row.settings, row.variables = entry.kind, parts.settings, parts.variables
    row.sealed, row.changed_at = stored_connections.sealed(visit.home, parts.secrets), now()
    return row


def _grantees(visit: Visit, name: str) -> tuple[bool, Sequence[PersonRow]]:
    everyone = visit.db.scalar(select(GrantRow.id).filter_by(connection=name, person_id=None)) is not None
    people = select(PersonRow).join(GrantRow).filter_by(connection=name).order_by(PersonRow.name)
    return everyone, visit.db.scalars(people).all()


def _set_grants(visit: Visit, name: str, everyone: bool, people: Sequence[str]) -> None:
    was_everyone, before = _grantees(visit, name)
    chosen = chosen_people(visit.db, people, before)
    if (everyone, set(chosen)) == (was_everyone, {person.email for person in before}):
        return
    visit.db.execute(delete(GrantRow).filter_by(connection=name))
    ids = [*(person.id for person in chosen.values()), *([None] if everyone else [])]
    visit.db.add_all(GrantRow(connection=name, person_id=each) for each in ids)
    visit.record("connection.granted", name, everyone=everyone, people=sorted(chosen))


def _view(visit: Visit, name: str) -> Managed:
    db, row = visit.db, visit.db.get(ConnectionRow, name)
    engine = identity = fault = None
    try:
        if connection := stored_connections.find(visit.home, db, name):
            engine, identity = stored_connections.engine_name(connection), connection.identity
    except SourceError as problem:
        fault = str(problem)
    everyone, people = _grantees(visit, name)
    users = select(ReconciliationRow.name).join(UseRow).filter_by(connection=name).order_by(ReconciliationRow.name)
    return Managed(
        name=name,
        origin=Origin.STORED if row else Origin.ENVIRONMENT if Connection.from_environment(name) else Origin.ABSENT,
        engine=engine,
        identity=identity,
        fault=fault,
        entry=Entry(row.kind, row.settings, row.variables) if row else None,
        saved_secrets=tuple(_saved_secrets(visit, row)) if row else (),
        everyone=everyone,
        people=tuple(map(person_view, people)),
        used_by=tuple(db.scalars(users)),
    )

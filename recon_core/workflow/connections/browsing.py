"""What a steward can see through a connection before choosing a side."""

from contextlib import suppress

from recon_core.engine import browsing
from recon_core.errors import SourceError
from recon_core.result import SideSurvey
from recon_core.sources.databases import Connection, Listed
from recon_core.workflow import grants, stored_connections
from recon_core.workflow.access import reading
from recon_core.workflow.views.connections import Usable
from recon_core.workflow.views.people import User

_TAG = "recon browsing"


def usable(me: User) -> tuple[Usable, ...]:
    """The connections that the person may use, by name. A broken one is listed, and says why when it is used."""
    with reading(me) as visit:
        visit.need_steward("look into a database")
        names = stored_connections.names(visit.db)
        withheld, found = grants.withheld(visit.db, visit.person, names), []
        for name in (name for name in names if name not in withheld):
            engine = "not working"
            with suppress(SourceError):
                engine = stored_connections.engine_name(stored_connections.get(me.home, visit.db, name))
            found.append(Usable(name, engine))
        return tuple(found)


def schemas(me: User, name: str) -> tuple[str, ...]:
    with _granted(me, name).open(_TAG) as session:
        return tuple(session.schemas())


def tables(me: User, name: str, schema: str | None = None, search: str | None = None) -> tuple[Listed, ...]:
    """The tables and views of one schema or of all, whose names hold `search`. Only the catalog is read."""
    with _granted(me, name).open(_TAG) as session:
        return tuple(session.tables(schema, search))


def preview(me: User, name: str, *, table: str | None = None, query: str | None = None) -> SideSurvey:
    """The columns and first rows of a table, a view or a query."""
    return browsing.preview(_granted(me, name), table=table, query=query)


def _granted(me: User, name: str) -> Connection:
    with reading(me) as visit:
        visit.need_steward("look into a database")
        grants.need(visit.db, visit.person, [name])
        return stored_connections.get(me.home, visit.db, name)

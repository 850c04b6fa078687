"""Opens the sides that are in a database. Nothing here is imported for a run of two files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from recon_core.agreement import SIDES, Agreement, Period, SideName
from recon_core.comparison.pairing import Pairing
from recon_core.engine import filling
from recon_core.engine.inputs import Inputs
from recon_core.errors import SourceError, did_you_mean
from recon_core.sources.databases import Connection, Relation, Session, environment_names
from recon_core.sources.sql_guard import check_query
from recon_core.strategies.remote import RemoteSide

Databases = dict[SideName, tuple[Session, Relation]]


@contextmanager
def open_databases(agreement: Agreement, inputs: Inputs) -> Iterator[Databases]:
    """Two sides behind one connection share a session, and so one point in time."""
    parameters = filling.stand_ins(agreement, inputs.parameters)
    with ExitStack() as stack:
        sessions: dict[str, Session] = {}
        opened: Databases = {}
        for side in SIDES:
            terms = agreement.side(side)
            if terms.connection is None:
                continue
            connection = find_connection(terms.connection, inputs)
            # Checked before any login, so that a mistake in it is reported as such.
            where = f"The query of {agreement.label(side)}"
            query = check_query(terms.query, connection.sql_dialect, where).sql(parameters) if terms.query else None
            if terms.connection not in sessions:
                sessions[terms.connection] = stack.enter_context(connection.open(interactive=inputs.interactive))
            session = sessions[terms.connection]
            opened[side] = session, session.query(query) if query else session.table(terms.table or "")
        yield opened


def find_connection(name: str, inputs: Inputs) -> Connection:
    found = inputs.connections.get(name) or (Connection.from_environment(name) if inputs.open_paths else None)
    if found is None:
        known = [*inputs.connections, *(environment_names() if inputs.open_paths else ())]
        hint = did_you_mean(name, known) or f"Have an admin add it, or set RECON_CONNECTION_{name.upper()} to its URL."
        raise SourceError(f"There is no connection called `{name}`. {hint}")
    return found


def remote_sides(
    databases: Databases, pairing: Pairing, period: Period | None, parameters: filling.Parameters
) -> dict[SideName, RemoteSide]:
    return {side: RemoteSide(side, *opened, pairing, period, parameters) for side, opened in databases.items()}

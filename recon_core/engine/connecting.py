"""Opens the sides that are in a database. Nothing here is imported for a run of two files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from recon_core.agreement import SIDES, Agreement, Period, SideName, other
from recon_core.comparison.pairing import Pairing, pair_columns
from recon_core.engine import filling
from recon_core.engine.inputs import Inputs
from recon_core.errors import SourceError, did_you_mean
from recon_core.result import Both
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
            connection = _connection(terms.connection, inputs)
            # Checked before any login, so that a mistake in it is reported as such.
            where = f"The query of {agreement.label(side)}"
            query = check_query(terms.query, connection.sql_dialect, where).sql(parameters) if terms.query else None
            if terms.connection not in sessions:
                sessions[terms.connection] = stack.enter_context(connection.open(interactive=inputs.interactive))
            session = sessions[terms.connection]
            opened[side] = session, session.query(query) if query else session.table(terms.table or "")
        yield opened


def _connection(name: str, inputs: Inputs) -> Connection:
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


def estimate_bytes(agreement: Agreement, inputs: Inputs) -> dict[SideName, int]:
    billed = [
        s for s in SIDES if (name := agreement.side(s).connection) and _connection(name, inputs).engine == "bigquery"
    ]
    if not billed:
        return {}
    period = filling.period(agreement, inputs, filling.moment(agreement, inputs))
    with open_databases(agreement, inputs) as databases:
        names = {side: [column.name for column in relation.columns] for side, (_, relation) in databases.items()}
        for side in (side for side in SIDES if side not in names):
            names[side] = _expected_names(agreement, inputs, side, names[other(side)])
        pairing = pair_columns(agreement, Both(**names), agreement.key or ())
        remotes = remote_sides(databases, pairing, period, filling.stand_ins(agreement, inputs.parameters))
        estimates = {}
        for side in billed:
            remote = remotes[side]
            values = ", ".join(f"{sql} AS v{at}" for at, (sql, _) in remote.values.items())
            estimates[side] = (
                remote.session.estimate(f"SELECT {values} {remote.rows_where(remote.within_reach())}") or 0
            )
        return estimates


def _expected_names(agreement: Agreement, inputs: Inputs, side: SideName, theirs: list[str]) -> list[str]:
    """The columns of a file that is not here yet: those recorded, or else the other side's under the agreed names."""
    if inputs.recorded:
        return [name for column in inputs.recorded.columns if (name := column.names[side])]
    renamed = {name: terms.target for name, terms in agreement.columns.items() if terms.target}
    renamed = renamed if side == "target" else {target: name for name, target in renamed.items()}
    named = [*agreement.columns, *(agreement.side(side).roll_up or ())] if side == "source" else []
    return list(dict.fromkeys([*(renamed.get(name, name) for name in theirs), *named]))

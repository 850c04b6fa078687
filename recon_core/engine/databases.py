"""Opens and previews the sides that are in a database. Nothing here is imported for a run of two files."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from recon_core import duck
from recon_core.agreement import SIDES, Agreement, Period, SideName
from recon_core.comparison.columns.pairing import Pairing
from recon_core.comparison.columns.parsing import as_text
from recon_core.comparison.tables import PREVIEW, raw_column
from recon_core.engine.inputs import Inputs, Parameters, placeholder_parameters
from recon_core.engine.surveying import PREVIEW_ROWS
from recon_core.errors import SourceError, did_you_mean
from recon_core.result import SideSurvey
from recon_core.sources.databases import Connection, RemoteTable, Session, environment_names
from recon_core.sources.sql.guard import check_query
from recon_core.strategies.remote import RemoteSide
from recon_core.survey.remote import recent

Databases = dict[SideName, tuple[Session, RemoteTable]]


@contextmanager
def open_databases(agreement: Agreement, inputs: Inputs) -> Iterator[Databases]:
    """Open each database side. Two sides behind one connection share a session, and so one point in time."""
    parameters = placeholder_parameters(agreement, inputs.parameters)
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
    databases: Databases, pairing: Pairing, period: Period | None, parameters: Parameters
) -> dict[SideName, RemoteSide]:
    return {side: RemoteSide(side, *opened, pairing, period, parameters) for side, opened in databases.items()}


def preview(connection: Connection, table: str | None = None, query: str | None = None) -> SideSurvey:
    """The columns and first rows of a table or query. Its `rows` are the catalog's estimate, if there is one."""
    side = {"connection": connection.name, "table": table, "query": query, "label": "this side"}
    agreement = Agreement.from_dict({"name": "Preview", "source": side, "target": {"file": "none"}})
    inputs = Inputs(connections={connection.name: connection}, open_paths=False)
    with open_databases(agreement, inputs) as databases, closing(duck.connect()) as db:
        session, relation = databases["source"]
        selected = [(session.dialect.quote(column.name), column) for column in relation.columns]
        first = f"SELECT {', '.join(sql for sql, _ in selected)} FROM {relation.sql} WHERE {recent(session, relation)}"
        rest = f"FROM ({session.dialect.limit(first, PREVIEW_ROWS)}) first_rows"
        columns, shortfall = session.preview(db, PREVIEW, selected, rest, relation, PREVIEW_ROWS)
        texts = ", ".join(as_text(column, raw_column(at)) for at, column in enumerate(columns))
        rows = tuple(db.execute(f"SELECT {texts} FROM {PREVIEW}").fetchall())
    types: dict[str, str] = {column.name: column.kind for column in relation.columns}
    name, dialect, estimate = relation.name, connection.sql_dialect, relation.estimated_rows
    return SideSurvey(name, dialect, None, types, estimate, None, rows, {}, (), shortfall=shortfall)

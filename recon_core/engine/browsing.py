"""A look at one table or query, before any terms exist."""

from contextlib import closing

from recon_core import duck
from recon_core.agreement import Agreement
from recon_core.comparison.readings import as_text
from recon_core.engine.connecting import open_databases
from recon_core.engine.inputs import Inputs
from recon_core.engine.surveying import PREVIEW_ROWS
from recon_core.result import SideSurvey
from recon_core.sources.databases import Connection
from recon_core.strategies.sample import recent


def preview(connection: Connection, table: str | None = None, query: str | None = None) -> SideSurvey:
    """Its `rows` are the catalog's estimate, if there is one."""
    side = {"connection": connection.name, "table": table, "query": query, "label": "this side"}
    agreement = Agreement.from_dict({"name": "Preview", "source": side, "target": {"file": "none"}})
    inputs = Inputs(connections={connection.name: connection}, open_paths=False)
    with open_databases(agreement, inputs) as databases, closing(duck.connect()) as db:
        session, relation = databases["source"]
        selected = [(session.dialect.quote(column.name), column) for column in relation.columns]
        first = f"SELECT {', '.join(sql for sql, _ in selected)} FROM {relation.sql} WHERE {recent(session, relation)}"
        rest = f"FROM ({session.dialect.limit(first, PREVIEW_ROWS)}) first_rows"
        columns, shortfall = session.preview(db, "first_rows", selected, rest, relation, PREVIEW_ROWS)
        texts = ", ".join(as_text(column, f"r{at}") for at, column in enumerate(columns))
        rows = tuple(db.execute(f"SELECT {texts} FROM first_rows").fetchall())
    types: dict[str, str] = {column.name: column.kind for column in relation.columns}
    name, dialect, estimate = relation.name, connection.sql_dialect, relation.estimated_rows
    return SideSurvey(name, dialect, None, types, estimate, None, rows, {}, (), shortfall=shortfall)

import pytest

from tests.support.analyzer import check_with_analyzer
from tests.support.databases import ENGINES


@pytest.fixture(params=ENGINES)
def db(request, database):
    return database(request.param)


@pytest.fixture
def table_of(db):
    """Loads one row for each value, and gives a session with the relation. Its columns are `id` and `v`."""
    opened = []

    def load(portable, values):
        if not db.supports(portable):
            pytest.skip(f"{db.engine} has no {portable}")
        columns = {"id": "int", "v": portable}
        name = db.load("values", columns, enumerate(values))
        session = db.connection.open()
        opened.append((session, relation := session.table(name), columns))
        return session, relation

    yield load
    for session, relation, columns in opened:
        session.close()
        for sent in session.statements if db.engine == "bigquery" else ():
            if not sent.sql.startswith("--"):
                check_with_analyzer(sent.sql, {relation.name: columns})

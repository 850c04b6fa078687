import pytest

from recon_core import Agreement
from recon_core.engine import Inputs
from recon_core.engine.api import run_unstored


@pytest.fixture
def reconcile_in():
    """Runs terms whose sides are (TestDatabase, table) or a path, with more terms for each side."""

    def run(source, target, terms=None, sides=None, **inputs):
        described, connections = {}, {}
        for side, place in (("source", source), ("target", target)):
            own = dict((sides or {}).get(side, {}))
            if isinstance(place, tuple):
                database, table = place
                connections[database.engine] = database.connection
                own |= {"connection": database.engine, "query" if " " in table else "table": table}
            else:
                own["file"] = str(place)
            described[side] = own
        agreement = Agreement.from_dict({"name": "Test", "key": ["id"], **(terms or {}), **described})
        return run_unstored(agreement, Inputs(connections=connections, **inputs))

    return run

import ast
import re
from pathlib import Path

import pytest

from recon_core.comparison import tables

CORE = Path(tables.__file__).parents[1]
TABLES = (tables.UNMATCHED_ROWS, tables.AMBIGUOUS_ROWS, tables.AMBIGUOUS_KEYS, tables.CHANGED_ROWS)
SPELLED = re.compile(
    rf"(?<![\w.])({'|'.join((*TABLES, tables.EXPLAINED_ROWS))})\b"
    rf"|(FROM|JOIN|INTO) ({'|'.join((*tables.RELEASED_NAMES.values(), tables.KEYS_ELSEWHERE))}|\{{\w+\}}_rows)\b"
    r"|\}_(all|raw|kept|keyed)\b"
    r"|\b[cstf]\{[\w.]+\.at\}"
)


def spelled_names(code):
    """The names of working tables and of their columns that the code's f-strings spell out."""
    strings = (ast.unparse(node) for node in ast.walk(ast.parse(code)) if isinstance(node, ast.JoinedStr))
    return [found[0] for each in strings for found in SPELLED.finditer(re.sub(r"\{\w+\}", "{name}", each))]


@pytest.mark.parametrize("sql", ["FROM lone {x}", "{x} changed_rows", "{side}_all", "FROM {side}_rows", "s{field.at}"])
def test_a_spelled_name_is_noticed(sql):
    assert spelled_names(f'f"{sql}"')


def test_only_one_module_spells_the_working_tables():
    packages = ("comparison", "engine", "explain", "strategies", "survey")
    paths = {path for package in packages for path in (CORE / package).rglob("*.py")}
    # The fingerprints have a `t{at}` of their own, inside the queries that they send to a database.
    paths -= {Path(tables.__file__), CORE / "strategies" / "fingerprints.py"}
    assert {path.name: found for path in paths if (found := spelled_names(path.read_text("utf-8")))} == {}

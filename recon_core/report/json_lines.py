"""The differences as JSON Lines. DuckDB writes each line, as building a `Difference` for each is far slower."""

import json
from collections.abc import Iterable, Mapping

from recon_core.agreement import SIDES, SideName
from recon_core.duck import Sql, literal, literals
from recon_core.result import Filter, Kind
from recon_core.result.differences import Differences

# JSON allows these inside a string, but some readers end a line at them.
_LINE_ENDS = "\x85\u2028\u2029"


def lines_query(rows: Differences, where: Filter | None) -> Sql:
    """A query for one text for each difference, with the fields that `Difference` has under the same names."""
    columns = list(enumerate(rows.layout.columns))
    keys = [(each.name, f"coalesce(source_{at}, target_{at})") for at, each in columns if each.role == "key"]
    cells = [(each.name, f"finding_{at}") for at, each in columns if each.role == "compare"]
    causes = {each.id: rows.changes.findings.get(each.id, each.cause) for each in rows.findings}
    own_cause = _looked_up("id", rows.changes.differences)

    def of_finding(fact: str) -> Sql:
        return _looked_up("finding", {each.id: getattr(each, fact) for each in rows.findings})

    def cell_cause(name: str, finding: Sql) -> Sql:
        cause = f"coalesce(own_cause, {_looked_up(finding, causes)})"
        return f"""if({finding} IS NULL, NULL, {_quoted(name)} || ':"' || {cause} || '"')"""

    names = _joined(f"if({finding} IS NULL, NULL, {_quoted(name)})" for name, finding in cells)
    cell_causes = _joined(cell_cause(*cell) for cell in cells)
    line = _object(
        [
            ("key", _object(keys)),
            ("kind", "kind"),
            ("cause", "cause"),
            ("basis", of_finding("basis")),
            ("rule", of_finding("rule")),
            ("columns", f"('[' || {names} || ']')::JSON"),
            ("cell_causes", f"('{{' || {cell_causes} || '}}')::JSON"),
            *((side, _values(rows, side)) for side in SIDES),
            ("computed_cause", of_finding("cause")),
            ("finding", "finding"),
            ("pending", "pending"),
        ]
    )
    ambiguous = f"kind IN ({literals([Kind.DUPLICATE_KEY, Kind.NULL_KEY])})"
    copies = _object((side, _copies(rows, side)) for side in SIDES)
    whole = f"""if({ambiguous}, left(line, -1) || ',"rows":' || {copies} || '}}', line)"""
    for end in _LINE_ENDS:
        whole = f"replace({whole}, {literal(end)}, {literal(json.dumps(end)[1:-1])})"
    found = f"SELECT *, {own_cause}::VARCHAR AS own_cause FROM ({rows.query(where)})"
    return f"SELECT {whole} FROM (SELECT *, {line}::VARCHAR AS line FROM ({found}))"


def _values(rows: Differences, side: SideName) -> Sql:
    values = _object(
        (each.name, f"{side}_{at}")
        for at, each in enumerate(rows.layout.columns)
        if each.role not in ("key", "ignore") and each.names[side] is not None
    )
    return f"if(kind IN ({literals([Kind.CHANGED, f'only_in_{side}'])}), {values}, NULL)"


def _copies(rows: Differences, side: SideName) -> Sql:
    shown = (each for each in rows.layout.columns if each.role != "ignore")
    row = _object((each.name, f"cells[{at}]") for at, each in enumerate(shown, 1) if each.names[side] is not None)
    return f"""list_transform(from_json(coalesce({side}_rows, '[]'), '[["VARCHAR"]]'), lambda cells: {row})"""


def _object(members: Iterable[tuple[str, Sql]]) -> Sql:
    return f"json_object({', '.join(f'{literal(name)}, {value}' for name, value in members)})"


def _joined(texts: Iterable[Sql]) -> Sql:
    """Those that are not NULL, with commas between."""
    return f"concat_ws(',', {', '.join(texts) or 'NULL'})"


def _quoted(name: str) -> Sql:
    return literal(json.dumps(name))


def _looked_up(subject: Sql, values: Mapping[str, object] | Mapping[int, object]) -> Sql:
    return f"[{literals(values.values())}][list_position([{literals(values)}], {subject})]" if values else "NULL"

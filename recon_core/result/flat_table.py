"""The differences as one flat table, for DataFrames and downloads. docs/commands.md describes it."""

from collections.abc import Iterator

from recon_core.agreement import SIDES, SideName, fold_name
from recon_core.duck import Sql, any_of, identifier, literal, literals
from recon_core.result.differences import Differences, Filter, lookup
from recon_core.result.values import TOLERANCE, Kind

Named = tuple[str, Sql]
_AMBIGUOUS = f"kind IN ({literals([Kind.DUPLICATE_KEY, Kind.NULL_KEY])})"
_COPY_SEPARATOR = " | "


def flat_query(rows: Differences, where: Filter | None) -> Sql:
    columns = list(enumerate(rows.layout.columns))
    rest = [*_facts(rows), *_values(rows), *((f"{side}_rows", f"{side}_rows") for side in SIDES)]
    rest += [(f"{side}_count", _count(side)) for side in SIDES]
    rest += _gaps(rows)
    taken = {fold_name(name) for name, _ in rest}
    keys = [
        (f"key.{each.name}" if fold_name(each.name) in taken else each.name, f"coalesce(source_{at}, target_{at})")
        for at, each in columns
        if each.role == "key"
    ]
    copies = ", ".join(f"""from_json({side}_rows, '[["VARCHAR"]]') AS {side}_copies""" for side in SIDES)
    found = f"SELECT *, {copies} FROM ({rows.query(where)})"
    values = [f"{_value(rows, at, side)} AS {side}_value_{at}" for at, side in _value_columns(rows)]
    selected = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in keys + rest)
    return f"SELECT {selected} FROM (SELECT {', '.join(['*', *values])} FROM ({found})) AS found"


def _facts(rows: Differences) -> Iterator[Named]:
    yield from (("kind", "kind"), ("cause", "cause"))
    for name, fact in (("computed_cause", "cause"), ("basis", "basis"), ("rule", "rule")):
        yield name, lookup("finding", {each.id: getattr(each, fact) for each in rows.findings})
    yield from (("finding", "finding"), ("pending", "pending"))
    changed = (
        f"if(finding_{at} IS NOT NULL, {literal(each.name)}, NULL)"
        for at, each in enumerate(rows.layout.columns)
        if each.role == "compare"
    )
    yield "columns", f"concat_ws(', ', {', '.join(changed) or 'NULL'})"


def _value_columns(rows: Differences) -> list[tuple[int, SideName]]:
    return [
        (at, side)
        for at, each in enumerate(rows.layout.columns)
        for side in SIDES
        if each.role not in ("key", "ignore") and each.names[side] is not None
    ]


def _values(rows: Differences) -> Iterator[Named]:
    for at, side in _value_columns(rows):
        yield f"{side}.{rows.layout.columns[at].name}", f"{side}_value_{at}"


def _value(rows: Differences, at: int, side: SideName) -> Sql:
    """The rows of an ambiguous key share a line: amounts are added up, and other values that differ are listed."""
    place = sum(each.role != "ignore" for each in rows.layout.columns[: at + 1])
    cells = f"list_transform({side}_copies, lambda cells: cells[{place}])"
    listed = f"array_to_string(list_transform({cells}, lambda cell: coalesce(cell, '')), '{_COPY_SEPARATOR}')"
    joined = f"if(list_min({cells}) IS NULL OR list_count({cells}) = len({side}_copies) AND list_unique({cells}) = 1, "
    joined += f"({cells})[1], {listed})"
    if rows.layout.columns[at].totalled:
        joined = f"coalesce({_exact_sum(cells)}, {joined})"
    return f"if({_AMBIGUOUS}, {joined}, {side}_{at})"


def _count(side: SideName) -> Sql:
    present = f"kind IN ({literals([Kind.CHANGED, f'only_in_{side}'])})"
    return f"if({_AMBIGUOUS}, coalesce(len({side}_copies), 0), ({present})::INTEGER)::VARCHAR"


def _gaps(rows: Differences) -> Iterator[Named]:
    """What each difference adds to each total, and the step of the bridge that it is part of."""
    causes = {each.id: rows.changes.findings.get(each.id, each.cause) for each in rows.findings}
    columns = rows.layout.columns
    regrouped = any_of(f"finding_{at} IS NOT NULL" for at in rows.grouping if columns[at].role == "compare")
    for at, column in enumerate(columns):
        if not column.totalled:
            continue
        source, target = (f"{side}_{'value_' if column.role != 'key' else ''}{at}" for side in SIDES)
        own = f"finding_{at}" if column.role == "compare" else "NULL"
        finding = f"if(kind <> '{Kind.CHANGED}' OR {regrouped}, coalesce({own}, finding), {own})"
        cause = f"coalesce({lookup('found.id', rows.changes.differences)}, {lookup(finding, causes)})"
        moves = f"({finding} IS NOT NULL OR {source} IS DISTINCT FROM {target})"
        negated = f"if({source}[1] = '-', substr({source}, 2), '-' || {source})"
        yield f"gap.{column.name}", f"if({moves}, {_exact_sum(f'[{target}, {negated}]')}, NULL)"
        yield f"cause.{column.name}", f"if({finding} IS NOT NULL, {cause}, if({moves}, '{TOLERANCE}', NULL))"


def _exact_sum(texts: Sql) -> Sql:
    """The sum of the numbers in a list of texts, as text with every digit. NULL if it holds no number."""

    def given(name: str, value: Sql, body: Sql) -> Sql:
        return f"list_transform([{value}], lambda {name}: {body})[1]"

    numbers = f"list_filter({texts}, lambda text: regexp_full_match(text, '-?[0-9]+([.][0-9]+)?'))"
    places = "list_max(list_transform(numbers, lambda number: length(split_part(number, '.', 2))))::INTEGER"
    whole = "(split_part(number, '.', 1) || rpad(split_part(number, '.', 2), places, '0'))::BIGNUM"
    total = f"list_sum(list_transform(numbers, lambda number: {whole}))::VARCHAR"
    digits = "repeat('0', places + 1 - length(ltrim(total, '-'))) || ltrim(total, '-')"
    pointed = "if(total[1] = '-', '-', '') || left(digits, -places) || '.' || right(digits, places)"
    text = f"if(places = 0, total, {given('digits', digits, pointed)})"
    return given("numbers", numbers, given("places", places, given("total", total, text)))

"""A spreadsheet took long keys for numbers, and saved only their first digits, as in 4.00012E+15."""

from collections.abc import Iterator

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import FINDING, FOUND_ROWS, SIDE, UNMATCHED_ROWS
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.moves import found_in, next_search
from recon_core.explain.wording import for_instance
from recon_core.result import Basis, Cause

_SHORTEST = 1e11  # Excel writes shorter numbers in full
_DECIMALS = (5, 2)  # of its formats General and Scientific


def rounded_key(context: RuleContext, side: SideName) -> Iterator[Claim]:
    if claim := context.once("rounded keys", lambda: _find(context)):
        yield claim


def _find(context: RuleContext) -> Claim | None:
    if not all(context.left[side] for side in SIDES):
        return None
    parts = (each for each in context.plan.key if each.form.kind in ("text", "number"))
    long = [each for each in parts if context.count_once(f"{UNMATCHED_ROWS} WHERE {_number(each)} >= {_SHORTEST}")]
    found = (_claim(context, each, side, decimals) for each in long for side in SIDES for decimals in _DECIMALS)
    return next(filter(None, found), None)


def _number(field: Field) -> str:
    text = f"replace({field.form.text(field.column_sql)}, ',', '.')"
    return f"if(regexp_full_match({text}, '[0-9.]{{1,40}}([eE][+]?[0-9]{{2}})?'), TRY_CAST({text} AS DOUBLE), NULL)"


def _claim(context: RuleContext, field: Field, damaged: SideName, decimals: int) -> Claim | None:
    number, text = _number(field), field.form.text(field.column_sql)
    rounded = f"printf('%.{decimals}e', {number})::DOUBLE"
    others = [each.column_sql for each in context.plan.key if each is not field]
    groups = f"""(
        SELECT list(rowid) AS members, min({text}) FILTER ({SIDE} = 'source') AS old,
            min({text}) FILTER ({SIDE} = 'target') AS new
        FROM {UNMATCHED_ROWS} WHERE {FINDING} = 0 AND {number} >= {_SHORTEST} GROUP BY {", ".join([rounded, *others])}
        HAVING count(*) = 2 AND min({SIDE}) <> max({SIDE})
            AND bool_and(({number} = {rounded}) = ({SIDE} = '{damaged}')))"""
    examples = context.rows(f"SELECT old, new FROM {groups} ORDER BY ALL LIMIT 1")
    if not examples:
        return None
    search = next_search(context)
    context.db.execute(f"INSERT INTO {FOUND_ROWS} SELECT {search}, '{UNMATCHED_ROWS}', unnest(members) FROM {groups}")
    label = context.label(damaged)
    return Claim(
        "rounded_key",
        Cause.TRANSFORMATION,
        Basis.INFERRED,
        found_in(search, UNMATCHED_ROWS),
        "Long keys lost their last digits",
        f"{label} has only the first digits of the keys in {context.label(other(damaged))}"
        f"{for_instance(field, *examples[0])}, as when a spreadsheet takes them for numbers.",
        f"Export {label} again with `{field.names[damaged]}` as text, and do not save it from a spreadsheet.",
        story="rounded keys",
    )

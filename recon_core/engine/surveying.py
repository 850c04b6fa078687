"""A look at both sides before any run: how they read, how their columns pair, and which keys would do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from recon_core.agreement import SIDES, Agreement, SideName
from recon_core.comparison.pairing import pair_columns
from recon_core.comparison.plan import Plan
from recon_core.comparison.planning import make_plan
from recon_core.comparison.prepare import Place, normalised
from recon_core.comparison.readings import as_text
from recon_core.comparison.resemblance import propose_pairs
from recon_core.duck import Database, Sql, one_row
from recon_core.engine import filling
from recon_core.engine.inputs import Inputs
from recon_core.engine.opening import open_sides
from recon_core.engine.reconciling import caveats_of, layout_of
from recon_core.explain.masking import MASK
from recon_core.result import Both, Caveat, KeyReport, SideSurvey, Survey

PREVIEW_ROWS = 20
MOST_CHOICES = 30
_ROWS_FOR_CHOICES = 100_000


def survey(agreement: Agreement, inputs: Inputs) -> Survey:
    """Read both sides under terms that need no key or period yet."""
    with _planned(agreement, inputs) as (db, plan):
        unchecked = (*plan.tables.source.not_checked, *plan.tables.target.not_checked, *plan.not_checked)
        caveats = (*caveats_of(plan), *(Caveat(each.id.partition(":")[0], each.text) for each in unchecked))
        sides = Both(_side(db, plan, "source"), _side(db, plan, "target"))
        return Survey(sides, layout_of(plan), tuple(propose_pairs(db, plan)), caveats)


def find_keys(agreement: Agreement, inputs: Inputs, patterns: Sequence[str] | None = None) -> KeyReport:
    """Check candidate keys among the paired columns. `patterns` are names with `*`, such as `*_id`."""
    from recon_core.comparison.keys import report_keys

    with _planned(agreement, inputs) as (db, plan):
        declared = filling.declared_key(agreement, Both(plan.tables.source.primary_key, plan.tables.target.primary_key))
        return report_keys(db, plan, declared, patterns)


@contextmanager
def _planned(agreement: Agreement, inputs: Inputs) -> Iterator[tuple[Database, Plan]]:
    """Also makes the views `{side}_kept`: the normalised rows of the population, with no window and no roll-up."""
    with open_sides(agreement, inputs, lambda step, done: None) as opened:
        db, tables = opened.db, opened.tables
        key = agreement.key
        if key is None:
            key = filling.declared_key(agreement, Both(tables.source.primary_key, tables.target.primary_key))
        pairing = pair_columns(agreement, Both(tables.source.names, tables.target.names), key)
        plan = make_plan(
            db,
            replace(pairing, reads_ignored=True),
            tables,
            parameters=filling.stand_ins(agreement, inputs.parameters),
            period=None,
            as_of=filling.moment(agreement, inputs),
            recorded=inputs.recorded,
        )
        for side in SIDES:
            rows = f"FROM ({normalised(plan, side, tables[side].relation)}) WHERE place = {Place.IN_SCOPE}"
            db.execute(f"CREATE {'TABLE' if tables[side].in_memory else 'VIEW'} {side}_kept AS {rows}")
        yield db, plan


def _side(db: Database, plan: Plan, side: SideName) -> SideSurvey:
    table = plan.tables[side]
    fields = {field.names[side]: field for field in plan.fields}
    types, shown, texts = {}, [], {}
    for at, column in enumerate(table.columns):
        field, text = fields.get(column.name), as_text(column, f"r{at}")
        types[column.name] = (field and field.types[side]) or column.kind
        if field and field.terms.sensitive:
            shown.append(f"if({text} IS NULL, NULL, '{MASK}')")
            continue
        as_read = field and not (field.terms.sql(side) or field.terms.map) and field.form.kind != "text"
        shown.append(field.form.text(field.values[side], side) if field and as_read else text)
        if types[column.name] in ("text", "boolean"):
            texts[column.name] = text
    preview = db.execute(f"SELECT {', '.join(shown)} FROM (FROM {table.relation} LIMIT {PREVIEW_ROWS})").fetchall()
    rows, kept = one_row(db, f"SELECT (SELECT count(*) FROM {table.relation}), (SELECT count(*) FROM {side}_kept)")
    questions = tuple(question for whose, question in plan.questions if whose == side)
    choices = _choices(db, table.relation, texts)
    return SideSurvey(table.name, "duckdb", table.reading, types, rows, kept, tuple(preview), choices, questions)


def _choices(db: Database, relation: Sql, texts: dict[str, Sql]) -> dict[str, tuple[str, ...]]:
    if not texts:
        return {}
    least = ", ".join(f"min(DISTINCT {text}, {MOST_CHOICES + 1})" for text in texts.values())
    found = one_row(db, f"SELECT {least} FROM (FROM {relation} LIMIT {_ROWS_FOR_CHOICES})")
    return {name: tuple(each) for name, each in zip(texts, found, strict=True) if each and len(each) <= MOST_CHOICES}

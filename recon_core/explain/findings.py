"""Turns stories into findings, each with a sentence, amounts and examples, the largest first."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from recon_core.comparison.plan import ComparisonPlan
from recon_core.comparison.tables import CHANGED_ROWS, ONE_SIDE, prefix_of, value_column
from recon_core.duck import Database
from recon_core.explain.assign import Assigned
from recon_core.explain.masking import MASK
from recon_core.explain.money import main_money
from recon_core.explain.sentences import Sentences
from recon_core.explain.stories import Story
from recon_core.result import Amount, Basis, Finding, Remedy
from recon_core.result.numbers import add
from recon_core.result.values import summed
from recon_core.text import counted

_EXAMPLES = 3


def make_findings(
    db: Database, plan: ComparisonPlan, stories: Sequence[Story], amounts: dict[int, tuple[Amount, ...]]
) -> tuple[Finding, ...]:
    """`amounts` holds what each claim adds to the totals, by its number."""
    changed_rows = _changed_rows(db, stories)
    findings = []
    for at, story in enumerate(stories):
        claim, fields = story.parts[0].claim, story.fields
        changed, shared = changed_rows.get(at, (sum(each.count for each in story.parts if each.field), 0))
        sentences = Sentences(db, plan, story, amounts, changed)
        findings.append(
            Finding(
                id=story.id,
                cause=claim.cause,
                basis=max((each.claim.basis for each in story.parts), key=list(Basis).index),
                rule=claim.rule,
                differences=changed + sum(each.count for each in story.parts if not each.field),
                title=sentences.title,
                text=sentences.text,
                next_step=claim.next_step,
                column=fields[0].name if fields else None,
                columns=tuple(each.name for each in fields),
                amounts=_in_order(plan, [each for part in story.parts for each in amounts.get(part.number, ())]),
                examples=_examples(db, plan, story.parts[0]),
                remedy=_remedy(story),
                shared=shared,
            )
        )
    return _ranked(plan, findings)


def _changed_rows(db: Database, stories: Sequence[Story]) -> dict[int, tuple[int, int]]:
    """By a story's position: its changed rows, and how many are in another story too. Empty if one column changed."""
    columns = sorted({field.finding_column for story in stories for field in story.fields})
    if len(columns) < 2:
        return {}
    places = {part.number: at for at, story in enumerate(stories) for part in story.parts}
    numbers = f"SELECT [{', '.join(columns)}] AS numbers, count(*) AS copies FROM {CHANGED_ROWS} GROUP BY ALL"
    placed = f"[{[places[number] for number in sorted(places)]}[number] FOR number IN numbers IF number > 0]"
    rows = f"SELECT list_distinct({placed}) AS places, copies FROM ({numbers})"
    each = f"SELECT unnest(places) AS place, copies, len(places) > 1 AS shared FROM ({rows})"
    found = db.execute(f"SELECT place, sum(copies), sum(if(shared, copies, 0)) FROM ({each}) GROUP BY 1").fetchall()
    return {place: (count, shared) for place, count, shared in found}


def _in_order(plan: ComparisonPlan, amounts: list[Amount]) -> tuple[Amount, ...]:
    """One amount for each column and group, the main money first."""
    money = main_money(plan)
    places = {field.name: (field is not money, field.at) for field in plan.totalled}
    return tuple(sorted(summed(amounts), key=lambda each: (places[each.column], each.group or "")))


def _remedy(story: Story) -> Remedy | None:
    """The first claim's remedy, together with those of the story's other columns."""
    first = story.parts[0].claim.remedy
    if first is None or first.changes.keys() != {"columns"}:
        return first
    columns: dict[str, Any] = {}
    for remedy in (each.claim.remedy for each in story.parts):
        for name, terms in remedy.changes.get("columns", {}).items() if remedy else ():
            columns.setdefault(name, terms)
    more = len(columns) - len(first.changes["columns"])
    return Remedy(f"{first.label}, and {counted(more, 'more column')}", {"columns": columns}) if more else first


def _ranked(plan: ComparisonPlan, findings: list[Finding]) -> tuple[Finding, ...]:
    """Sort by a finding's share of the gross difference in the main money, plus its share of the differences."""
    money = main_money(plan)

    def gross(finding: Finding) -> Decimal:
        return add(each.gross for each in finding.amounts if money and each.column == money.name)

    whole, count = add(map(gross, findings)) or 1, sum(each.differences for each in findings)
    return tuple(
        sorted(findings, key=lambda each: gross(each) / whole + Decimal(each.differences) / count, reverse=True)
    )


def _examples(db: Database, plan: ComparisonPlan, assigned: Assigned) -> tuple[dict[str, str | None], ...]:
    fields, prefix = plan.key or plan.compared[:4], prefix_of("source") if assigned.field else ONE_SIDE
    if plan.agreement.passes:
        side = assigned.side or "source"
        named = (*plan.key, *plan.ids, plan.dated_by(side), *plan.compared, *plan.shown)
        fields = [each for each in dict.fromkeys(named) if each and each.on(side) and each.role != "ignore"][:4]
    texts = ((field, field.form.text(value_column(field.at, prefix))) for field in fields)
    values = ", ".join(
        f"if({text} IS NULL, NULL, '{MASK}')" if field.terms.sensitive else text for field, text in texts
    )
    order = ", ".join(value_column(field.at, prefix) for field in fields)
    rows = f"{assigned.table} WHERE {assigned.finding_column} = {assigned.number}"
    query = f"SELECT {values} FROM (SELECT {order} FROM {rows} ORDER BY {order} LIMIT {_EXAMPLES})"
    return tuple({f.name: value for f, value in zip(fields, row, strict=True)} for row in db.execute(query).fetchall())

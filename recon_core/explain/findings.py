"""Turns the assigned claims into findings, each with a sentence, amounts and examples, the largest first."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from recon_core.comparison.plan import ComparisonPlan
from recon_core.comparison.tables import CHANGED_ROWS, ONE_SIDE, prefix_of, value_column
from recon_core.duck import Database
from recon_core.explain.assign import Assigned
from recon_core.explain.masking import MASK
from recon_core.result import Amount, Finding
from recon_core.result.numbers import add
from recon_core.text import counted, grouped

_EXAMPLES = 3
_MOST_GROUPS_SHOWN = 3


def finding_ids(assigned: Sequence[Assigned]) -> list[str]:
    """Digests of what each finding claims, so that no rewording and no new label of a side changes an id."""
    ids = []
    seen: Counter[str] = Counter()
    for each in assigned:
        identity = json.dumps([each.claim.rule, each.side, each.field and each.field.name, *map(str, each.claim.marks)])
        # Findings about sensitive values can have the same marks.
        numbered = f"{identity}{seen[identity]}" if seen[identity] else identity
        seen[identity] += 1
        ids.append(hashlib.sha256(numbered.encode()).hexdigest()[:12])
    return ids


def make_findings(
    db: Database, plan: ComparisonPlan, assigned: Sequence[Assigned], amounts: dict[int, tuple[Amount, ...]]
) -> tuple[Finding, ...]:
    shared = _shared_rows(db, assigned)
    findings = [
        Finding(
            id=finding_id,
            cause=each.claim.cause,
            basis=each.claim.basis,
            rule=each.claim.rule,
            differences=each.count,
            title=f"{each.claim.title} in `{each.field.name}`" if each.field else each.claim.title,
            text=f"{_first_sentence(plan, each, amounts.get(each.number, ()))} {_because(each)}",
            next_step=each.claim.next_step,
            column=each.field.name if each.field else None,
            amounts=amounts.get(each.number, ()),
            examples=_examples(db, plan, each),
            remedy=each.claim.remedy,
            shared=shared.get(each.number, 0),
        )
        for each, finding_id in zip(assigned, finding_ids(assigned), strict=True)
    ]
    return _ranked(findings)


def _shared_rows(db: Database, assigned: Sequence[Assigned]) -> dict[int, int]:
    """By finding number, how many of its rows also differ in another column."""
    columns = sorted({each.finding_column for each in assigned if each.field})
    if len(columns) < 2:
        return {}
    rows = f"SELECT list_filter([{', '.join(columns)}], lambda number: number > 0) AS numbers FROM {CHANGED_ROWS}"
    numbers = f"SELECT unnest(numbers) AS number FROM ({rows}) WHERE len(numbers) > 1"
    return dict(db.execute(f"SELECT number, count(*) FROM ({numbers}) GROUP BY 1").fetchall())


def _ranked(findings: list[Finding]) -> tuple[Finding, ...]:
    """Sort by a finding's largest share of any total's gross difference, plus its share of the differences."""
    gross: dict[str, Decimal] = {}
    for amount in (amount for finding in findings for amount in finding.amounts):
        gross[amount.column] = add([gross.get(amount.column, Decimal(0)), amount.gross])
    count = sum(finding.differences for finding in findings)

    def weight(finding: Finding) -> Decimal:
        shares = (
            add(amount.gross for amount in finding.amounts if amount.column == column) / gross[column]
            for column in {amount.column for amount in finding.amounts}
        )
        return max(shares, default=Decimal(0)) + Decimal(finding.differences) / count

    return tuple(sorted(findings, key=weight, reverse=True))


def _because(assigned: Assigned) -> str:
    return (assigned.count == 1 and assigned.claim.because_of_one) or assigned.claim.because


def _first_sentence(plan: ComparisonPlan, assigned: Assigned, amounts: Sequence[Amount]) -> str:
    count = assigned.count
    column = assigned.field.name if assigned.field else amounts[0].column if amounts else None
    own = [amount for amount in amounts if amount.column == column]
    figures = []
    for amount in own if len(own) <= _MOST_GROUPS_SHOWN else ():
        group = f" {amount.group}" if amount.group else ""
        if assigned.side:
            figures.append(grouped(amount.net if assigned.side == "target" else amount.net.copy_negate()) + group)
        else:
            gross = f", {grouped(amount.gross)} gross" if amount.gross != amount.net.copy_abs() else ""
            figures.append(f"{grouped(amount.net, signed=True)}{group}{' net' if gross else ''}{gross}")
    money = f" ({'; '.join(figures)}{'' if assigned.field else f' in `{column}`'})" if figures else ""
    verb = "is" if count == 1 else "are"
    if assigned.field:
        return f"`{column}` differs in {counted(count, 'row')}{money}."
    if assigned.side:
        return f"{counted(count, 'row')}{money} {verb} only in {plan.agreement.label(assigned.side)}."
    return f"{counted(count, 'key')}{money} could not be matched."


def _examples(db: Database, plan: ComparisonPlan, assigned: Assigned) -> tuple[dict[str, str | None], ...]:
    fields, prefix = plan.key or plan.compared[:4], prefix_of("source") if assigned.field else ONE_SIDE
    texts = ((field, field.form.text(value_column(field.at, prefix))) for field in fields)
    values = ", ".join(
        f"if({text} IS NULL, NULL, '{MASK}')" if field.terms.sensitive else text for field, text in texts
    )
    order = ", ".join(value_column(field.at, prefix) for field in fields)
    rows = f"{assigned.table} WHERE {assigned.finding_column} = {assigned.number}"
    query = f"SELECT {values} FROM (SELECT {order} FROM {rows} ORDER BY {order} LIMIT {_EXAMPLES})"
    return tuple({f.name: value for f, value in zip(fields, row, strict=True)} for row in db.execute(query).fetchall())

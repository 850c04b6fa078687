"""In the key, one side dates each month by its first day and the other by its last, so no row can match."""

from collections.abc import Iterator

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import SIDE, UNMATCHED_ROWS
from recon_core.duck import Sql, all_of
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.moves import Shift, moved_rows
from recon_core.explain.remedies import for_column, own_value
from recon_core.result import Basis, Cause, Remedy

_NEXT_DAY = (Shift(86_400, "second"), Shift(-86_400, "second"))


def month_ends(context: RuleContext, side: SideName) -> Iterator[Claim]:
    key = () if context.counts.matched else context.plan.key
    for part in (each for each in key if isinstance(each.form, TimeType)):
        # Where one month's last figure is the other side's first of the next month, the same month is no counterpart.
        if not (by_last := _dates_by_last_days(context, part)) or any(
            each.shift in _NEXT_DAY for each in moved_rows(context)
        ):
            continue
        alike = [f"own.{each.column_sql} IS NOT DISTINCT FROM theirs.{each.column_sql}" for each in key if each != part]
        alike.append(f"last_day({_day(part, 'own')}) = last_day({_day(part, 'theirs')})")
        theirs = f"(FROM {UNMATCHED_ROWS} WHERE {SIDE} = '{other(side)}') theirs"
        yield Claim(
            "renamed_key",
            Cause.DEFINITION,
            Basis.INFERRED,
            f"rowid IN (SELECT own.rowid FROM {UNMATCHED_ROWS} own SEMI JOIN {theirs} ON {all_of(alike)})",
            "The same periods have other dates",
            f"The keys are written differently: in `{part.name}`, {context.label(by_last)} dates each month by its "
            f"last day and {context.label(other(by_last))} by its first. So their values have not been compared.",
            "Agree which day stands for a month, and run again.",
            marks=(part.name,),
            remedy=_remedy(context, part, by_last),
            story=f"month ends {part.name}",
        )


def _day(part: Field, alias: str) -> Sql:
    return f"{part.form.typed(f'{alias}.{part.column_sql}')}::DATE"


def _dates_by_last_days(context: RuleContext, part: Field) -> SideName | None:
    """The side that has only last days of months, if the other has only first days."""
    day = _day(part, "own")
    query = f"SELECT {SIDE}, bool_and(day({day}) = 1), bool_and({day} = last_day({day})) FROM {UNMATCHED_ROWS} own"
    found = context.rows(f"{query} GROUP BY 1")
    firsts, lasts = ({row[0] for row in found if row[at]} for at in (1, 2))
    return next((side for side in SIDES if side in lasts and other(side) in firsts), None)


def _remedy(context: RuleContext, part: Field, by_last: SideName) -> Remedy | None:
    from recon_core.sources.sql.formulas import Formula, Operation

    plan = context.plan
    for side, operation in ((by_last, Operation.MONTH), (other(by_last), Operation.MONTH_END)):
        # A timestamp's month depends on the time zone.
        if part.types[side] == part.form.kind == "date" and own_value(plan, part, side) and not part.terms.sql(side):
            formula = Formula(operation, (part.names[side] or "",))
            changes = for_column(plan, part, {f"{side}_sql": formula.sql(plan.tables[side].dialect)})
            return Remedy(f"In {context.label(side)}, take {formula.text}", changes)
    return None

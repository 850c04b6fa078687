"""A lookup has no entry for some rows, so they lack a part of their key or a value that is compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from recon_core.agreement import SIDES, LookupStep, SideName, fold_name, other
from recon_core.comparison.plan import Field
from recon_core.comparison.prepare import rounded, same_row
from recon_core.comparison.tables import (
    AMBIGUOUS_KEYS,
    CHANGED_ROWS,
    ONE_SIDE,
    PENDING,
    SCOPE_STATUS,
    SIDE,
    UNMATCHED_ROWS,
    Prefix,
    ScopeStatus,
    lacking_column,
    normalised_table,
    prefix_of,
    row_count_column,
    value_column,
)
from recon_core.duck import Sql, all_of, any_of
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.money import main_money
from recon_core.explain.wording import some
from recon_core.result import Basis, Cause
from recon_core.text import counted, listed


def rows_with_no_entry(context: RuleContext, side: SideName) -> Iterator[Claim]:
    for each in _lacks(context):
        if each.side == side:
            yield each.claim(each.has_key(UNMATCHED_ROWS, each.spoiling(context.plan.identity)))
            continue
        if each.narrows_population:
            yield each.claim(each.has_key(UNMATCHED_ROWS, each.rows(ScopeStatus.POPULATION)))
        # Under `match`, only the passes say which rows belong together.
        if each.keyless and not context.plan.agreement.match:
            yield each.claim(each.counterparts(UNMATCHED_ROWS), Basis.INFERRED)


def rows_that_may_have_no_entry(context: RuleContext, side: SideName) -> Iterator[Claim]:
    """While rows of the other side have no key for want of an entry, any row that could be theirs has no sure cause."""
    for each in (each for each in _lacks(context) if each.side != side and each.keyless):
        theirs = context.label(each.side)
        doubt = f"{each.lacks}, and those rows could not be matched."
        yield replace(
            each.claim(
                f"NOT {PENDING} AND {each.has_key(UNMATCHED_ROWS, each.keyless or '', each.rest)}", Basis.DEFAULT
            ),
            rule="perhaps_no_entry",
            cause=Cause.MISSING,
            title=f"Not found in {theirs}, whose lookup lacks entries",
            because=f"{doubt} These may be among them.",
            because_of_one=f"{doubt} This may be one of them.",
            story=None,
        )


def keys_with_no_entry(context: RuleContext) -> Iterator[Claim]:
    plan = context.plan
    for each in _lacks(context):
        yield each.claim(each.has_key(AMBIGUOUS_KEYS, each.spoiling(plan.key)))
        if (combined := plan.pairing.roll_up(each.side)) is not None:
            # A roll-up keeps rows apart that differ in a compared column, as an empty value does from a filled one.
            rows = each.spoiling([field for field in plan.compared if field.at not in combined])
            yield each.claim(f"{row_count_column(each.side)} > 1 AND {each.has_key(AMBIGUOUS_KEYS, rows)}")


def cells_with_no_entry(context: RuleContext, field: Field) -> Iterator[Claim]:
    for each in _lacks(context):
        if field in each.fed:
            # A sum that leaves some rows out may differ for a second reason too.
            basis = Basis.INFERRED if field.at in (context.plan.pairing.roll_up(each.side) or ()) else Basis.PROVEN
            yield each.claim(each.has_key(CHANGED_ROWS, each.spoiling([field])), basis)
        if each.keyless and field is each.money:
            yield each.claim(each.counterparts(CHANGED_ROWS), Basis.INFERRED)


def _lacks(context: RuleContext) -> "list[_Lack]":
    def find() -> list[_Lack]:
        steps = (_Lack(context, side, at) for side in SIDES for at in range(len(context.plan.tables[side].looked_up)))
        return [each for each in steps if each.values]

    return context.once("lookups that lack entries", find)


@dataclass
class _Lack:
    """The rows for which one step of a side's `look_up` found no entry."""

    context: RuleContext
    side: SideName
    number: int

    @property
    def step(self) -> LookupStep:
        return self.context.plan.agreement.side(self.side).look_up[self.number]

    @cached_property
    def taken(self) -> set[str]:
        """The columns that the step takes, and those that later steps find by them."""
        names = set(map(fold_name, self.step.take))
        for later in self.context.plan.agreement.side(self.side).look_up[self.number + 1 :]:
            if not names.isdisjoint(map(fold_name, (*later.by, *later.as_of))):
                names.update(map(fold_name, later.take))
        return names

    @cached_property
    def fed(self) -> list[Field]:
        """The columns that are taken, or worked out from one that is."""
        plan, side = self.context.plan, self.side
        taken = [each for each in plan.fields if fold_name(each.names[side] or "") in self.taken]
        return [each for each in plan.shown if each in taken or (each.terms.sql(side) and any(map(each.uses, taken)))]

    @property
    def narrows_population(self) -> bool:
        population = (self.context.plan.agreement.side(self.side).population or "").casefold()
        # Under `when_absent: empty`, it is agreed that such rows may drop out.
        return self.step.when_absent != "empty" and any(name in population for name in self.taken)

    def rows(self, *places: ScopeStatus) -> Sql:
        among = any_of(f"{SCOPE_STATUS} = {each}" for each in places)
        return f"{normalised_table(self.side)} WHERE {lacking_column(self.number)} IS NOT NULL AND {among}"

    def spoiling(self, fields: Sequence[Field]) -> Sql:
        """The rows in scope in which one of these columns is empty for it."""
        empty = any_of(f"{each.column_sql} IS NULL" for each in fields if each in self.fed)
        return f"{self.rows(ScopeStatus.IN_SCOPE)} AND {empty}"

    @cached_property
    def values(self) -> list[str]:
        """What has no entry, the commonest first."""
        rows = self.rows(ScopeStatus.IN_SCOPE, *[ScopeStatus.POPULATION] * self.narrows_population)
        query = f"SELECT {lacking_column(self.number)} FROM {rows} GROUP BY 1 ORDER BY count(*) DESC, 1"
        return [value for (value,) in self.context.rows(query)]

    @cached_property
    def keyless(self) -> Sql | None:
        """The rows that cannot be matched for it, if there are any."""
        plan = self.context.plan
        rows = self.spoiling(plan.key or plan.compared)
        return rows if self.context.count_once(rows) else None

    @property
    def rest(self) -> list[Field]:
        """What is left of those rows' keys."""
        plan = self.context.plan
        return [each for each in plan.key or plan.compared if each not in self.fed]

    @cached_property
    def money(self) -> Field | None:
        plan = self.context.plan
        combined = plan.pairing.roll_up(self.side) or {}
        sums = (each for each in (main_money(plan), *plan.totalled) if each and each in plan.compared)
        return next((each for each in sums if combined.get(each.at, "sum") == "sum" and not each.terms.sensitive), None)

    def has_key(self, table: str, rows: Sql, parts: Sequence[Field] | None = None) -> Sql:
        """A condition for the differences that have the key of one of `rows`, or those `parts` of it."""
        plan, prefix = self.context.plan, prefix_of(self.side) if table == CHANGED_ROWS else ONE_SIDE
        alike = all_of(
            f"own.{value_column(each.at, prefix)} IS NOT DISTINCT FROM {rounded(plan, each, f'lack.{each.column_sql}')}"
            for each in (plan.identity if parts is None else parts)
        )
        return f"rowid IN (SELECT own.rowid FROM {table} own SEMI JOIN (FROM {rows}) lack ON {alike})"

    def counterparts(self, table: str) -> Sql:
        """A condition for the differences in which the other side has the amounts of the rows with no key.

        Among those that share the rest of the key, either all add up to these amounts, or one alone has the amount of
        one value with no entry.
        """
        plan, money, theirs = self.context.plan, self.money, other(self.side)
        if not plan.key:
            return self._as_many_alike() if self.rest else "false"
        if money is None or money.number.wide:
            return "false"

        def place(prefix: Prefix) -> Sql:
            parts = (rounded(plan, each, value_column(each.at, prefix)) for each in self.rest)
            return f"[{', '.join(f'{each}::VARCHAR' for each in parts)}]::VARCHAR[] AS place"

        amount = money.number.summable
        total = f"sum({amount(money.column_sql)})"
        total = total if money.terms.round is None else f"round({total}, {money.terms.round})"
        return f"""rowid IN (
            WITH gaps AS (
                SELECT '{UNMATCHED_ROWS}' AS origin, rowid AS line, {place(ONE_SIDE)}, {amount(money.column_sql)} AS gap
                FROM {UNMATCHED_ROWS} WHERE {SIDE} = '{theirs}'
                UNION ALL
                SELECT '{CHANGED_ROWS}', rowid, {place(prefix_of(theirs))},
                    {amount(money.cell(theirs))} - {amount(money.cell(self.side))}
                FROM {CHANGED_ROWS} WHERE {money.finding_column} >= 0
            ), lacks AS (
                SELECT place, {total} AS gap, grouping(lack) = 1 AS whole
                FROM (SELECT {place(ONE_SIDE)}, {lacking_column(self.number)} AS lack, * FROM {self.keyless})
                GROUP BY GROUPING SETS ((place), (place, lack)) HAVING gap <> 0
            ), weighed AS (
                SELECT *, sum(gap) OVER (PARTITION BY place) AS together,
                    count(*) OVER (PARTITION BY place, gap) AS alike
                FROM gaps WHERE gap <> 0
            )
            SELECT line FROM weighed own WHERE origin = '{table}' AND (
                EXISTS (FROM lacks WHERE place = own.place AND whole AND gap = own.together)
                OR (alike = 1 AND EXISTS (FROM lacks WHERE place = own.place AND gap = own.gap))
            ))"""

    def _as_many_alike(self) -> Sql:
        """With no key: the other side's rows that are like these in all else, unless there are more of them."""
        plan, columns = self.context.plan, ", ".join(each.column_sql for each in self.rest)
        values = ", ".join(f"{rounded(plan, each, each.column_sql)} AS {each.column_sql}" for each in self.rest)
        lack = f"SELECT {values}, count(*) AS copies FROM {self.keyless} GROUP BY ALL"
        own = (
            f"SELECT rowid AS line, *, count(*) OVER (PARTITION BY {columns}) AS copies FROM {UNMATCHED_ROWS} "
            f"WHERE {SIDE} = '{other(self.side)}'"
        )
        alike = f"{same_row(self.rest, 'own', 'lack')} AND own.copies <= lack.copies"
        return f"rowid IN (SELECT line FROM ({own}) own JOIN ({lack}) lack ON {alike})"

    @property
    def lacks(self) -> str:
        names, plan = (*self.step.by, *self.step.as_of), self.context.plan
        sensitive = {fold_name(each.names[self.side] or "") for each in plan.fields if each.terms.sensitive}
        columns = f"{listed(f'`{each}`' for each in names)} in {self.context.label(self.side)}"
        what = f"{some([f'“{each}”' for each in self.values])} ({columns})"
        if not sensitive.isdisjoint(map(fold_name, names)):
            what = f"{counted(len(self.values), 'value')} of {columns}"
        return f"The lookup `{self.step.table}` has no entry for {what}"

    def claim(self, where: Sql, basis: Basis = Basis.PROVEN) -> Claim:
        taken = listed((f"`{each}`" for each in self.step.take), "or")
        return Claim(
            "no_entry",
            Cause.TRANSFORMATION,
            basis,
            where,
            f"No value from the lookup `{self.step.table}`",
            f"{self.lacks}, so such rows have no {taken} there.",
            f"Add {'these entries' if self.values[1:] else 'this entry'} to the lookup, and run again.",
            marks=(self.side, self.step.table),
            group=f"{self.side} {self.number} {basis}",
            story=f"no entry {self.side} {self.number}",
        )

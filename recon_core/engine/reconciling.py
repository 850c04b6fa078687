"""One run, from the agreement to the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from recon_core.agreement import SIDES, Agreement, SideName, lookup_input
from recon_core.comparison import totals
from recon_core.comparison.aggregates import Bucket, local_buckets
from recon_core.comparison.match import match_rows
from recon_core.comparison.plan import ComparisonPlan
from recon_core.comparison.planning import make_plan
from recon_core.comparison.tables import ABSORBED, AMBIGUOUS_ROWS, UNMATCHED_ROWS, ScopeStatus
from recon_core.duck import at_once, one_row
from recon_core.engine import verdict
from recon_core.engine.balances import unequal_balances
from recon_core.engine.caveats import equal_only_as_numbers, lagging_tables, schema_notes
from recon_core.engine.inputs import Inputs, Parameters, Progress, run_key, run_moment, run_parameters, run_period
from recon_core.engine.masked_columns import masked_columns, single_values
from recon_core.engine.matching import MatchRun, brought_buckets
from recon_core.engine.shaping import (
    ENTRIES_FILE,
    OpenedLookup,
    lookup_caveats,
    lookup_layout,
    unapproved_lookups,
    write_entries,
)
from recon_core.engine.sides import OpenedSides, open_sides
from recon_core.engine.swapped import SwapCheck
from recon_core.engine.unequal_sums import naming_the_cause
from recon_core.errors import AgreementError, UnequalSums
from recon_core.explain.amounts import amounts_by_finding
from recon_core.explain.assign import assign
from recon_core.explain.context import RuleContext
from recon_core.explain.differences_writer import write_differences, write_no_differences
from recon_core.explain.findings import make_findings
from recon_core.explain.masking import Mask
from recon_core.explain.money import main_money
from recon_core.explain.stories import join_stories
from recon_core.result import (
    Both,
    Cause,
    Caveat,
    Counts,
    Layout,
    LeftOut,
    LookupScope,
    Result,
    RunWindow,
    Scope,
    SideScope,
    Statement,
    Transfer,
)
from recon_core.result.matches import MATCHES_FILE
from recon_core.result.numbers import add
from recon_core.shaping.absent_entries import lookup_doubts
from recon_core.sources.table import Table
from recon_core.strategies.candidates import Candidates, all_rows

if TYPE_CHECKING:
    from recon_core.strategies.remote import RemoteSide

DIFFERENCES_FILE = "differences.parquet"


def run(agreement: Agreement, inputs: Inputs, folder: Path, progress: Progress | None = None) -> Result:
    """Compare the sides, and leave every difference in `folder / "differences.parquet"`, which the result reads."""
    progress = progress or (lambda step, done: None)
    as_of = run_moment(agreement, inputs)
    period = run_period(agreement, inputs, as_of)
    parameters = run_parameters(agreement, inputs.parameters)
    folder.mkdir(parents=True, exist_ok=True)
    swap = SwapCheck(agreement, inputs)
    with swap.reporting_a_swap(), open_sides(agreement, replace(inputs, as_of=as_of), progress, folder) as opened:
        swap.columns = opened.names()
        pairing = opened.pair(agreement, run_key(agreement, opened.primary_keys()), inputs.recorded)

        matching = MatchRun(opened, inputs, pairing) if agreement.match else None
        if matching and inputs.strategy not in (None, "copy"):
            raise AgreementError(f"`match` needs every row at hand, so the `{inputs.strategy}` strategy cannot run it.")

        def planner(tables: Both[Table]) -> ComparisonPlan:
            make = partial(
                make_plan,
                opened.db,
                pairing,
                tables,
                parameters=parameters,
                period=period,
                as_of=inputs.settle_from or as_of,
                recorded=inputs.recorded,
                approved=inputs.layout_approved,
            )
            plan = matching.plan(lambda brought: make(brought=brought)) if matching else make()
            doubts = (*plan.not_checked, *lookup_doubts(opened.db, plan, main_money(plan)))
            return replace(plan, not_checked=tuple({each.id: each for each in doubts}.values()))

        remotes: Mapping[SideName, RemoteSide] = {}
        was_copied = any(side in opened.connected for side in opened.tables)
        if opened.databases:
            from recon_core.engine.databases import remote_sides
            from recon_core.strategies.choice import select_candidates
            from recon_core.strategies.copy import copied
            from recon_core.strategies.sides import Sides

            remotes = remote_sides(opened.databases, pairing, period, parameters)
            asked = None if inputs.strategy == "join" and was_copied else inputs.strategy
            sides = Sides(opened.db, opened.tables, remotes, planner, progress)
            copy = "`match` needs every row at hand, so the rows in scope were copied."
            candidates = copied(sides, copy) if matching else select_candidates(sides, asked)
        elif inputs.strategy in (None, "copy") or was_copied:
            progress("Working out what each column holds", 0.22)
            reason = "A side that is shaped is copied." if was_copied else "Both sides are files."
            candidates = all_rows(opened.db, planner(Both(**opened.tables)), reason)
        else:
            raise AgreementError(f"The `{inputs.strategy}` strategy needs a database. Files are compared by `copy`.")
        if unreadable := [each for each in candidates.plan.ambiguities if each.blocking and each.guess is None]:
            raise AgreementError(unreadable[0].question(agreement).text)
        with naming_the_cause(agreement, opened, candidates.strategy):
            result = _Run(opened, candidates, inputs, parameters, as_of, progress, remotes, matching).result()
        if result.counts.differences:
            rows = result.with_rows(opened.scratch / DIFFERENCES_FILE).rows
            result = replace(result, causes=rows.by_cause(opened.db), days=rows.by_day(opened.db))
        write_entries(opened.db, candidates.plan, opened.lookups, opened.scratch / ENTRIES_FILE)
        for name in (
            name for name in (DIFFERENCES_FILE, ENTRIES_FILE, MATCHES_FILE) if (opened.scratch / name).exists()
        ):
            (opened.scratch / name).replace(folder / name)
    result = replace(result, not_checked=(*swap.doubts(), *result.not_checked))
    result = result.with_rows(folder.resolve() / DIFFERENCES_FILE)
    result = replace(result, unexplained_causes=result.unexplained.causes)
    with naming_the_cause(agreement, opened, candidates.strategy):
        _check_sums(result)
    return result


def layout_of(plan: ComparisonPlan, opened: OpenedSides) -> Layout:
    readings = Both(plan.tables.source.reading, plan.tables.target.reading)
    lookups = tuple(lookup_layout(plan.agreement, each) for each in opened.lookups.values())
    return Layout(tuple(field.layout for field in plan.fields), readings, opened.connections(), plan.guessed, lookups)


def caveats_of(plan: ComparisonPlan, opened: OpenedSides) -> tuple[Caveat, ...]:
    of_tables = (*plan.tables.source.caveats, *plan.tables.target.caveats, *lookup_caveats(opened.lookups))
    return tuple(dict.fromkeys((*of_tables, *lagging_tables(plan, opened), *plan.caveats)))


@dataclass(frozen=True)
class _Run:
    opened: OpenedSides
    candidates: Candidates
    inputs: Inputs
    parameters: Parameters
    as_of: datetime
    progress: Progress
    remotes: "Mapping[SideName, RemoteSide]"
    matching: MatchRun | None

    def result(self) -> Result:
        plan, aggregates = self.candidates.plan, self.candidates.aggregates
        self.progress("Adding up totals", 0.35)
        in_scope = self._in_scope()
        left_out = Both(aggregates.source.left_out(), aggregates.target.left_out())
        rows = totals.rows(in_scope)
        schema = schema_notes(plan, self.inputs.recorded)
        changes = [Caveat("schema_changed", note.text) for note in schema if note.code == "changed_since_agreed"]
        partitions = totals.partitions(plan, in_scope)
        dated = plan.partition_by or (plan.dated_by("source") if plan.period and plan.dated_by("target") else None)
        # As far as totals go. No row has been matched yet, so each counts as ambiguous.
        result = Result(
            counts=Counts(rows.source, rows.target, source_set_aside=rows.source, target_set_aside=rows.target),
            changed_by_column={},
            causes=dict.fromkeys(Cause, 0),
            totals=totals.levels(plan, in_scope, in_scope, totals.NOTHING),
            findings=(),
            caveats=(*caveats_of(plan, self.opened), *changes[:10]),
            strategy=self.candidates.strategy,
            scope=self._scope(in_scope, left_out),
            failing=tuple(verdict.failing_totals(plan, partitions)),
            not_checked=(
                *verdict.unchecked_columns(plan),
                *plan.not_checked,
                *unapproved_lookups(
                    plan.agreement, self.opened.lookups, self.inputs.recorded, seen=not self.inputs.from_first_run
                ),
                *verdict.lost_values(self.opened.db, plan, self.remotes),
                *verdict.unchecked_rows(plan, left_out, self.opened.origins, self.inputs.recorded),
            ),
            schema=schema,
            partition_by=dated.name if dated else None,
            partitions=partitions if dated else (),
            groups=totals.groups(plan, in_scope, in_scope, totals.NOTHING),
            absorbed=(),
            days=(),
            transfer=Transfer(""),
        )
        if plan.agreement.compare != "totals":
            result = self._with_rows(result, in_scope)
        else:
            write_no_differences(self.opened.db, plan, self.opened.scratch / DIFFERENCES_FILE)
            result = replace(result, not_checked=(verdict.TOTALS_ONLY, *result.not_checked))
        result = replace(result, scope=self._with_digests(result.scope))
        unsure = (*verdict.replaced_tables(plan, self.opened), *masked_columns(plan, self.opened))
        result = replace(result, caveats=(*result.caveats, *single_values(plan, self.opened, self.remotes, result)))
        closing = self.candidates.close()
        moved = (*closing.not_checked, *unsure, *verdict.moved_files(plan, self.opened.origins))
        balances = tuple(unequal_balances(plan, in_scope, left_out, result.matching))
        caveats, not_checked = result.caveats + closing.caveats, moved + result.not_checked + balances
        return replace(result, transfer=self._with_copies(closing.transfer), caveats=caveats, not_checked=not_checked)

    def _with_digests(self, scope: Scope) -> Scope:
        """Asked for last, so that the files are hashed while the rows are matched."""
        digests = {side: each.result() for side in SIDES if (each := self.opened.origins[side].digest)}
        return replace(scope, sides=Both(*(replace(scope.sides[side], sha256=digests.get(side)) for side in SIDES)))

    def _with_copies(self, transfer: Transfer) -> Transfer:
        """Add what was asked of the databases of shaped sides and lookups, which no strategy has seen."""
        opened, listed = self.opened, {id(each.session) for each in self.remotes.values()}
        statements, rows = list(transfer.statements), transfer.data_rows
        for name, (session, _) in opened.connected.items():
            side: SideName = "target" if name == "target" else "source"
            if id(session) not in listed:
                statements += (
                    Statement(side, sent.purpose, sent.sql, sent.rows, sent.bytes) for sent in session.statements
                )
                listed.add(id(session))
            if name == side and side not in self.remotes:
                rows += opened.tables[side].steps[0].rows
        rows += sum(each.rows for name, each in opened.lookups.items() if lookup_input(name) in opened.connected)
        return Transfer(transfer.reason, tuple(statements), rows)

    def _in_scope(self) -> totals.Buckets:
        plan, aggregates = self.candidates.plan, self.candidates.aggregates
        if self.candidates.strategy == "copy":
            return Both(*at_once(self.opened.db, SIDES, lambda cursor, side: local_buckets(cursor, plan, side)))
        return Both(aggregates.source.buckets(), aggregates.target.buckets())

    def _with_rows(self, result: Result, in_scope: totals.Buckets) -> Result:
        db, candidates, plan = self.opened.db, self.candidates, self.candidates.plan
        rows = totals.rows(in_scope)
        sizes = rows
        if candidates.strategy != "copy":
            sizes = Both(*(one_row(db, f"SELECT count(*) FROM {candidates.suspects[side]}")[0] for side in SIDES))
        mask = Mask(self.inputs.mask_key, self.inputs.token_salt) if self.inputs.mask_key else Mask()
        self.progress("Matching rows", 0.45)
        if self.matching:
            matches, matching = self.matching.match(plan, in_scope, mask, self.progress)
            candidates = replace(candidates, count_updated=cache(partial(self.matching.count_updated, plan)))
            result = replace(result, matching=matching, not_checked=(*result.not_checked, *self.matching.doubts))
        else:
            matches = match_rows(
                db,
                plan,
                candidates.suspects,
                sizes,
                rows,
                lambda done: self.progress("Matching rows", 0.45 + 0.3 * done),
            )
        if matches.zeros.source or matches.zeros.target:
            in_scope = totals.without_zeros(db, plan, in_scope)
            result = replace(result, partitions=totals.partitions(plan, in_scope) if result.partition_by else ())
        self.progress("Finding causes", 0.78)
        context = RuleContext(db, plan, matches.counts, candidates.aggregates, candidates.count_updated)
        stories = join_stories(context, assign(context, matches.changed_by_column))
        amounts = amounts_by_finding(db, plan, [*matches.changed_by_column, *matches.absorbed_fields])
        self.progress("Writing the differences", 0.9)
        write_differences(db, plan, stories, mask, self.opened.scratch / DIFFERENCES_FILE)
        ambiguous, unmatched = (totals.buckets_of(db, plan, table) for table in (AMBIGUOUS_ROWS, UNMATCHED_ROWS))
        brought = brought_buckets(result.matching)
        return replace(
            result,
            counts=matches.counts,
            changed_by_column={field.name: count for field, count in matches.changed_by_column.items()},
            totals=totals.levels(plan, in_scope, ambiguous, unmatched, brought),
            caveats=(*result.caveats, *equal_only_as_numbers(db, plan)),
            findings=make_findings(db, plan, stories, amounts),
            failing=(*verdict.failing(db, plan, matches), *(self.matching.failing if self.matching else ())),
            not_checked=(
                *result.not_checked,
                *verdict.unchecked_differences(db, plan, matches, candidates.aggregates.source),
            ),
            groups=totals.groups(plan, in_scope, ambiguous, unmatched, brought),
            absorbed=amounts.get(ABSORBED, ()),
        )

    def _scope(self, in_scope: totals.Buckets, left_out: Both[dict[ScopeStatus, Bucket]]) -> Scope:
        plan, agreement = self.candidates.plan, self.candidates.plan.agreement
        window = None
        if agreement.window and plan.period:
            window = RunWindow(agreement.window.column, plan.period.start, plan.period.end, agreement.timezone)
        return Scope(
            terms=agreement.to_dict(),
            key=plan.pairing.key,
            window=window,
            parameters={name: str(value) for name, value in self.parameters.items()},
            as_of=self.as_of,
            sides=Both(*(self._side(side, in_scope[side], left_out[side]) for side in SIDES)),
            layout=layout_of(plan, self.opened),
            version=self.inputs.version,
            agreed=self.inputs.agreed,
            token_salt=self.inputs.token_salt if self.inputs.mask_key else None,
            lookups=tuple(map(self._lookup, self.opened.lookups.values())),
        )

    def _lookup(self, lookup: OpenedLookup) -> LookupScope:
        origin = self.opened.origins[lookup_input(lookup.name)]
        sha256 = origin.digest.result() if origin.digest else None
        return LookupScope(lookup.name, lookup.table.name, lookup.rows, lookup.entries, sha256, origin.supplied_by)

    def _side(self, side: SideName, in_scope: Sequence[Bucket], left_out: dict[ScopeStatus, Bucket]) -> SideScope:
        plan, origin = self.candidates.plan, self.opened.origins[side]

        def left(*places: ScopeStatus) -> LeftOut:
            found = [left_out[place] for place in places if place in left_out]
            known = (field.name for field in plan.totalled if all(field.name in each.sums for each in found))
            sums = {name: add(each.sums[name] for each in found) for name in known}
            return LeftOut(sum(each.rows for each in found), sums)

        return SideScope(
            label=plan.agreement.label(side),
            name=plan.tables[side].name,
            read_at=origin.read_at,
            sha256=None,  # until `_with_digests`
            supplied_by=origin.supplied_by,
            first_day=min((each.first_day for each in in_scope if each.first_day), default=None),
            last_day=max((each.last_day for each in in_scope if each.last_day), default=None),
            left_by_population=left(ScopeStatus.POPULATION),
            left_by_window=left(ScopeStatus.WINDOW, ScopeStatus.UNDATED),
            files=plan.tables[side].parts,
            steps=tuple(plan.tables[side].steps),
        )


def _check_sums(result: Result) -> None:
    """The totals come from whole sides and the bridge from the differences, so each checks the other."""
    unbridged = [
        name
        for name, steps in result.bridge.items()
        if add([result.totals[name].in_scope.source, *steps.values()]) != result.totals[name].in_scope.target
    ]
    if unbridged or sum(result.causes.values()) != result.counts.differences:
        raise UnequalSums

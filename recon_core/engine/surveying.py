"""Surveys both sides before any run: how they parse, how their columns pair, their keys, and what a run would cost."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from recon_core.agreement import SIDES, Agreement, InputName, Period, SideName, fold_name, other
from recon_core.comparison.columns.pairing import pair_columns
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.planning import make_plan
from recon_core.comparison.prepare import normalised
from recon_core.comparison.tables import SCOPE_STATUS, ScopeStatus, key_values_table, population_table
from recon_core.duck import Sql
from recon_core.engine import verdict
from recon_core.engine.describing import describe_lookup, describe_side
from recon_core.engine.inputs import (
    Inputs,
    declared_key,
    placeholder_parameters,
    run_moment,
    run_period,
)
from recon_core.engine.reconciling import caveats_of, layout_of
from recon_core.engine.sides import OpenedSides, open_sides
from recon_core.engine.swapped import SwapCheck
from recon_core.errors import AgreementError
from recon_core.explain.money import currency_of, main_money
from recon_core.result import Both, Caveat, KeyReport, NotChecked, PassReport, Reshaping, Survey
from recon_core.shaping.absent_entries import lookup_doubts
from recon_core.survey.pairs import propose_pairs

if TYPE_CHECKING:
    from recon_core.survey.remote import RemoteSample

_MOST_LOOKS = 6  # for the amount, the type of a date, its pair, two for parts of texts, and the passes


@dataclass(frozen=True)
class _Inspection:
    """Both sides, opened and planned, with a `population_table` and a `key_values_table` each."""

    opened: OpenedSides
    plan: ComparisonPlan
    samples: "dict[SideName, RemoteSample]"  # of the sides that are in a database
    swapped: tuple[NotChecked, ...]


def survey(agreement: Agreement, inputs: Inputs) -> Survey:
    """Read both sides under terms that need no key or period yet. A large database side is only sampled."""
    from recon_core.engine.cautions import cautions
    from recon_core.survey.reshaping import propose_reshaping

    with _inspecting(agreement, inputs) as inspection:
        db, plan = inspection.opened.db, inspection.plan
        unchecked = (*plan.tables.source.not_checked, *plan.tables.target.not_checked, *plan.not_checked)
        caveats = (
            *caveats_of(plan, inspection.opened),
            *(Caveat(each.id.partition(":")[0], each.text) for each in unchecked),
        )
        opened = inspection.opened
        sides = {side: describe_side(db, plan, side, set(opened.names()[side])) for side in SIDES}
        for side, sample in inspection.samples.items():
            rows, kept = sample.counts()
            columns = {
                each.name: sides[side].columns.get(each.name, each.kind) for each in sample.remote.relation.columns
            }
            sides[side] = replace(sides[side], rows=rows, kept=kept, columns=columns, days={}, usual_days={})
        for side in (side for side in SIDES if side in opened.connected and side in opened.tables):
            unknown: dict[str, Any] = {"rows": None, "kept": None, "steps": ()} if side in opened.sampled else {}
            sides[side] = replace(sides[side], days={}, usual_days={}, **unknown)
        pairs = list(propose_pairs(db, plan))
        reshaping = list(propose_reshaping(db, plan, {name: each.table for name, each in opened.lookups.items()}))
        doubts = {each.id: each for each in lookup_doubts(db, plan, main_money(plan))}
        return Survey(
            Both(**sides),
            layout_of(plan, opened),
            tuple(each for each in pairs if not isinstance(each, str)),
            caveats,
            tuple(verdict.vanished_columns(plan)),
            inspection.swapped,
            lookups={name: describe_lookup(db, plan, each) for name, each in opened.lookups.items()},
            lacking=tuple(doubts.values()),
            reshaping=tuple(each for each in reshaping if not isinstance(each, str)),
            unsettled=tuple(each for each in (*reshaping, *pairs, *cautions(db, plan)) if isinstance(each, str)),
            currency=_currency(plan),
        )


def _currency(plan: ComparisonPlan) -> str | None:
    money = main_money(plan) or next(iter(plan.totalled), None)
    found = currency_of(plan, money) if money else None
    return found.name if found and found.role in ("key", "compare") else None


def find_keys(agreement: Agreement, inputs: Inputs, patterns: Sequence[str] | None = None) -> KeyReport:
    """Check candidate keys among the paired columns. `patterns` are names with `*`, such as `*_id`."""
    from recon_core.engine.cautions import currency_to_keep
    from recon_core.survey.keys import report_keys

    with _inspecting(agreement, inputs, checks_keys=True) as inspection:
        db, probe = inspection.opened.db, None
        if partial := {side: sample.remote for side, sample in inspection.samples.items() if not sample.whole}:
            from recon_core.survey.remote import RemoteProbe

            probe = RemoteProbe(db, inspection.plan, partial)
        plan, declared = inspection.plan, _declared_key(agreement, inspection.opened)
        report = report_keys(db, plan, declared, patterns, probe, currency_to_keep(plan))
        return replace(report, notes=tuple(each.note for each in inspection.samples.values() if each.note))


def propose_passes(agreement: Agreement, inputs: Inputs) -> Reshaping | None:
    """The terms for matching by passes, or None if the agreement's key, or having none, does about as well."""
    from recon_core.survey.matching import propose_matching, take_rows

    key, terms = agreement.key or (), agreement.amended({"key": []})
    for _ in range(_MOST_LOOKS):
        with _inspecting(terms, inputs, adds_rows=True) as inspection:
            take_rows(inspection.opened.db, inspection.plan)
            changes, is_last, notes = propose_matching(inspection.opened.db, inspection.plan, key)
        terms = terms.amended(changes)
        if is_last and changes:
            found = _changes(agreement.to_dict(), terms.amended({"key": None}).to_dict())
            return Reshaping("Match the rows in passes", found, " ".join(notes) or None)
        if is_last:
            break
    return None


def try_passes(agreement: Agreement, inputs: Inputs) -> PassReport:
    """How many rows each pass of the agreement takes."""
    from recon_core.survey.matching import count_passes, take_rows

    with _inspecting(agreement, inputs) as inspection:
        opened, sampled = inspection.opened, any(not each.whole for each in inspection.samples.values())
        whole = take_rows(opened.db, inspection.plan) and not (sampled or opened.sampled)
        return count_passes(opened.db, inspection.plan, whole=whole)


def _changes(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """What `Agreement.amended` needs to make the new terms of the old."""
    found: dict[str, Any] = {}
    for name in {**old, **new}:
        if isinstance(before := old.get(name), dict) and isinstance(after := new.get(name, {}), dict):
            found |= {name: inner} if (inner := _changes(before, after)) else {}
        elif old.get(name) != new.get(name):
            found[name] = new.get(name)
    return found


def estimate(agreement: Agreement, inputs: Inputs) -> dict[InputName, int | None]:
    """For each input whose database bills by bytes, the most that a run would bill. It needs no file.

    None where the database does not say.
    """
    from recon_core.engine.databases import CopiedInput, find_connection, open_databases, remote_sides

    named = {name: terms.connection for name, terms in agreement.inputs.items() if terms.connection and not terms.file}
    billed = [name for name, connection in named.items() if find_connection(connection, inputs).bills_bytes]
    if not billed:
        return {}
    period = run_period(agreement, inputs, run_moment(agreement, inputs))
    with open_databases(agreement, inputs) as connected:
        shaped = [side for side in SIDES if side in connected and agreement.side(side).is_shaped]
        copied = [name for name in billed if name in shaped or name not in SIDES]
        remotes = {name: CopiedInput(agreement, inputs, name, *connected[name]).remote() for name in copied}
        estimates = {name: remote.allowance.reading_bytes for name, remote in remotes.items()}
        if databases := {side: connected[side] for side in SIDES if side in connected and side not in shaped}:
            names = {side: [column.name for column in relation.columns] for side, (_, relation) in databases.items()}
            for side in (side for side in SIDES if side not in names):
                names[side] = _expected_names(agreement, inputs, side, names[other(side)])
            pairing = pair_columns(agreement, Both(**names), agreement.key or ())
            parameters = placeholder_parameters(agreement, inputs.parameters)
            for side, remote in remote_sides(databases, pairing, period, parameters).items():
                reading = remote.allowance.reading_bytes
                estimates[side] = reading and remote.most_readings * reading + remote.allowance.most_bytes
        return {name: estimates[name] for name in billed}


def _period_if_known(agreement: Agreement, inputs: Inputs) -> Period | None:
    try:
        return run_period(agreement, inputs, run_moment(agreement, inputs))
    except AgreementError:  # each run chooses its own
        return None


@contextmanager
def _inspecting(
    agreement: Agreement, inputs: Inputs, *, adds_rows: bool = False, checks_keys: bool = False
) -> Iterator[_Inspection]:
    swap = SwapCheck(agreement, inputs)
    progress = inputs.progress or (lambda step, done: None)
    with swap.reporting_a_swap(), open_sides(agreement, inputs, progress, survey=True) as opened:
        progress("Working out what each column holds", 0.4)
        swap.columns = opened.names()
        db, tables = opened.db, dict(opened.tables)
        key = (
            _declared_key(agreement, opened) if agreement.key is None and not agreement.passes else agreement.key or ()
        )
        pairing = replace(opened.pair(agreement, key, inputs.recorded), reads_ignored=True, adds_rows=adds_rows)
        parameters, samples = placeholder_parameters(agreement, inputs.parameters), {}
        if opened.databases:
            from recon_core.engine.databases import remote_sides
            from recon_core.survey.remote import RemoteSample

            for side, remote in remote_sides(opened.databases, pairing, None, parameters).items():
                samples[side] = RemoteSample.take(db, remote)
                if checks_keys:
                    samples[side] = samples[side].for_keys(db, lambda: _period_if_known(agreement, inputs))
                tables[side] = samples[side].table
        as_of = run_moment(agreement, inputs)
        plan = make_plan(
            db,
            pairing,
            Both(**tables),
            parameters=parameters,
            period=None,
            as_of=as_of,
            recorded=inputs.recorded,
            approved=inputs.layout_approved,
        )
        for side in SIDES:
            rows = (
                f"FROM ({normalised(plan, side, tables[side].relation)}) WHERE {SCOPE_STATUS} = {ScopeStatus.IN_SCOPE}"
            )
            db.execute(f"CREATE VIEW {population_table(side)} AS {rows}")
            db.execute(f"CREATE VIEW {key_values_table(side)} AS {_as_keys(plan, side)}")
        progress("Going through the rows", 0.7)
        yield _Inspection(opened, plan, samples, swap.doubts())


def _declared_key(agreement: Agreement, opened: OpenedSides) -> tuple[str, ...]:
    """The declared primary key, once all its columns are paired."""
    declared = declared_key(agreement, opened.primary_keys())
    paired = {fold_name(p.name) for p in pair_columns(agreement, opened.names(), ()).pairs if all(map(p.on, SIDES))}
    return declared if paired.issuperset(map(fold_name, declared)) else ()


def _as_keys(plan: ComparisonPlan, side: SideName) -> Sql:
    """The query of `key_values_table`.

    Numbers that both sides hold as text stay text in a key, so 1.0 and 1 are two keys.
    """

    def spelled(field: Field) -> bool:
        columns = (
            plan.tables[s].columns[at] for s in SIDES if (at := plan.tables[s].find(field.names[s] or "")) is not None
        )
        return field.form.kind == "number" and not field.terms.type and all(each.kind == "text" for each in columns)

    parsed = ((field, field.parsed[side]) for field in plan.fields)
    values = (f"{own.written if own and spelled(f) else f.values[side]} AS {f.column_sql}" for f, own in parsed)
    return f"SELECT {', '.join(values)} FROM {plan.tables[side].relation} WHERE {plan.populations[side] or 'true'}"


def _expected_names(agreement: Agreement, inputs: Inputs, side: SideName, theirs: list[str]) -> list[str]:
    """The columns of a file that is not here yet: those recorded, or else the other side's under the agreed names."""
    if inputs.recorded:
        return [name for column in inputs.recorded.columns if (name := column.names[side])]
    renamed = {name: terms.target for name, terms in agreement.columns.items() if terms.target}
    renamed = renamed if side == "target" else {target: name for name, target in renamed.items()}
    named = [*agreement.columns, *(agreement.side(side).roll_up or ())] if side == "source" else []
    return list(dict.fromkeys([*(renamed.get(name, name) for name in theirs), *named]))

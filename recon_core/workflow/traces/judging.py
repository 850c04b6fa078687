"""Which run speaks for each boundary of a trace, and whether it clears it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from recon_core.errors import ReconError
from recon_core.report.wording import headline
from recon_core.result import Verdict
from recon_core.store.tables import ReconciliationRow, RunRow, VersionRow
from recon_core.workflow import current, queue
from recon_core.workflow.access import Visit, find_version, reading, sees
from recon_core.workflow.errors import NotFound
from recon_core.workflow.notes import note_rows
from recon_core.workflow.outcome import reviewed_result
from recon_core.workflow.summaries import newest_runs, summary_view
from recon_core.workflow.traces import chains
from recon_core.workflow.traces.keys import key_parts
from recon_core.workflow.traces.values import Boundary, Span, State, Trace
from recon_core.workflow.views.people import User
from recon_core.workflow.views.runs import RunState, RunSummary

_RECENT_RUNS = 200
_HIDDEN = Boundary(None, State.HIDDEN, "You may not see this reconciliation, so nothing is said of it.")
_BY_VERDICT = {
    Verdict.RECONCILED: State.CLEARED,
    Verdict.DIFFERENT: State.BREAKS,
    Verdict.INCOMPLETE: State.INCOMPLETE,
}


def trace(me: User, trace_id: str, period: str | None = None) -> Trace:
    """The chain as it stands for one period, named as `str` gives one of `Trace.periods`; by default the newest."""
    queue.fail_abandoned(me.home)
    with reading(me) as visit:
        db, row = visit.db, chains.find_trace(visit, trace_id)
        chain = chains.chain_of(db, row.id)
        runs = {each: _runs(visit, each) for each in chain if sees(db, visit.person, each)}
        periods = _periods([run for own in runs.values() for run in own])
        chosen = next((each for each in periods if period in (None, str(each))), None)
        if period and not chosen:
            raise NotFound(f"No recent run of this chain covers {period}. Choose another period.")
        found = [
            _boundary(visit, find_version(db, db.get_one(ReconciliationRow, each)), runs[each], chosen)
            if each in runs
            else _HIDDEN
            for each in chain
        ]
        boundaries = (found[0], *(replace(after, gap=_gap(before, after)) for before, after in pairwise(found)))
        return Trace(
            row.id, row.name, chosen, periods, boundaries, key_parts(boundaries), chains.may_change(visit, row)
        )


def _runs(visit: Visit, reconciliation_id: str) -> list[RunSummary]:
    ended = RunRow.state.in_([RunState.FINISHED, RunState.FAILED])
    recent = newest_runs(RunRow.reconciliation_id == reconciliation_id, ended, ~current.REPLACED).limit(_RECENT_RUNS)
    return [summary_view(run) for run in visit.db.scalars(recent)]


def _periods(runs: Sequence[RunSummary]) -> tuple[Span, ...]:
    """Windows come before whole tables, since a run of a whole table can speak for a window but not the reverse."""
    spans = {str(span): span for span in map(Span.of, [run for run in runs if not run.trial] or runs)}
    return tuple(sorted(spans.values(), key=lambda span: (span.window is not None, span.day), reverse=True))


def _boundary(visit: Visit, version: VersionRow, runs: Sequence[RunSummary], period: Span | None) -> Boundary:
    link = chains.link_of(version)
    if not runs or period is None:
        return Boundary(link, State.NOT_RUN, "It has no finished run under the terms in force yet.")
    fitting = [run for run in runs if Span.of(run).covers(period)]
    by_id = {run.id: run for run in fitting or runs}
    counting = current.worst(current.latest(current.candidates(visit.db, by_id)))
    run = by_id[counting.id] if counting else min(by_id.values(), key=lambda each: each.trial)
    if run.verdict is None:
        state = State.FAILED if fitting else State.OTHER_PERIOD
        return Boundary(link, state, f"Its run for {Span.of(run)} failed. {run.error}", run)
    row = visit.db.get_one(RunRow, run.id)
    try:
        result = reviewed_result(visit.home, row, note_rows(visit.db, row))
    except ReconError as problem:
        return Boundary(link, State.FAILED, str(problem), run)
    if not fitting:
        state, lead = State.OTHER_PERIOD, f"It has no run for this period. Its latest covers {Span.of(run)}: "
    elif run.trial:
        state, lead = State.TRIAL, "Its terms are not agreed. In a trial, "
    elif run.version != version.number and run.verdict == Verdict.RECONCILED:
        state, lead = State.OLDER_TERMS, f"Version {version.number} is in force. Under version {run.version}, "
    else:
        state = _BY_VERDICT[run.verdict]
        wider = period.window and not Span.of(run).window
        lead = f"Over all dates as of {run.day}, not this period alone, " if wider else ""
    return Boundary(link, state, lead + headline(result), run, result)


def _gap(before: Boundary, after: Boundary) -> str | None:
    if not (before.link and after.link):
        return None
    if before.result and after.result:
        handed, taken = before.result.scope.sides.target, after.result.scope.sides.source
        if handed.sha256 and taken.sha256:
            if handed.sha256 == taken.sha256:
                return None
            return f"The two runs read different files here, `{handed.name}` and `{taken.name}`. Nothing compares them."
        # A run records a table's full name, which an agreement may leave short.
        same_connection = before.link.places.target[0] == after.link.places.source[0]
        named = before.result.scope.agreement.target.table and after.result.scope.agreement.source.table
        if named and same_connection and handed.name == taken.name:
            return None
    if before.link.leads_to(after.link):
        return None
    return (
        f"One agreement ends at `{before.link.tables.target}` and the next starts from `{after.link.tables.source}`. "
        "Nothing compares the two."
    )

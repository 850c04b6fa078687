"""Picks the run for each boundary of a trace, decides whether it clears the boundary, and looks up one key in it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

from recon_core import duck
from recon_core.agreement import SIDES
from recon_core.errors import ReconError
from recon_core.report import wording
from recon_core.report.wording import headline
from recon_core.result import Difference, Filter, Kind, Result, Verdict
from recon_core.store.tables import ReconciliationRow, RunRow, VersionRow
from recon_core.workflow.base import current_run
from recon_core.workflow.base.access import UserTransaction, can_see, find_version, read_as
from recon_core.workflow.base.errors import NotFound, Refused, Stale
from recon_core.workflow.base.notes import note_rows
from recon_core.workflow.base.stored_runs import newest_runs, summary_view
from recon_core.workflow.base.validation import MAX_NAME, clean_text
from recon_core.workflow.review.outcome import reviewed_result
from recon_core.workflow.runs import queue
from recon_core.workflow.traces import chains
from recon_core.workflow.traces.values import Boundary, KeyAtBoundary, KeyStatus, Span, State, Trace, key_parts
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.runs import RunState, RunSummary

_RECENT_RUNS = 200
_HIDDEN = Boundary(None, State.HIDDEN, "You may not see this reconciliation, so nothing is said of it.")
_BY_VERDICT = {
    Verdict.RECONCILED: State.CLEARED,
    Verdict.DIFFERENT: State.BREAKS,
    Verdict.INCOMPLETE: State.INCOMPLETE,
}
_MOST_FOUND = 10


def trace(me: User, trace_id: str, period: str | None = None) -> Trace:
    """The chain as it stands for one period, named as `str` gives one of `Trace.periods`; by default the newest."""
    queue.fail_abandoned(me.home)
    with read_as(me) as tx:
        db, row = tx.db, chains.find_trace(tx, trace_id)
        chain = chains.chain_of(db, row.id)
        runs = {each: _runs(tx, each) for each in chain if can_see(db, tx.person, each)}
        periods = _periods([run for own in runs.values() for run in own])
        chosen = next((each for each in periods if period in (None, str(each))), None)
        if period and not chosen:
            raise NotFound(f"No recent run of this chain covers {period}. Choose another period.")
        found = [
            _boundary(tx, find_version(db, db.get_one(ReconciliationRow, each)), runs[each], chosen)
            if each in runs
            else _HIDDEN
            for each in chain
        ]
        boundaries = (found[0], *(replace(after, gap=_gap(before, after)) for before, after in pairwise(found)))
        return Trace(row.id, row.name, chosen, periods, boundaries, key_parts(boundaries), chains.may_change(tx, row))


def follow(me: User, trace_id: str, values: Sequence[str], period: str | None = None) -> list[KeyAtBoundary]:
    """Look one key up at every boundary. `values` has one text for each of `Trace.key_parts`, empty if not known."""
    chain = trace(me, trace_id, period)
    if len(values) != len(chain.key_parts):
        raise Stale("The keys of this chain have changed. Reload the page.")
    given = [clean_text(value, "key", required=False, limit=MAX_NAME) for value in values]
    if not any(given):
        raise Refused("The key is missing. Type it stands in the tables.")
    found: list[KeyAtBoundary] = []
    for at, boundary in enumerate(chain.boundaries):
        key = {part.columns[at]: v for part, v in zip(chain.key_parts, given, strict=True) if at in part.columns}
        found.append(_key_at(boundary, key, found[-1] if found else None))
    return found


def _runs(tx: UserTransaction, reconciliation_id: str) -> list[RunSummary]:
    ended = RunRow.state.in_([RunState.FINISHED, RunState.FAILED])
    recent = newest_runs(RunRow.reconciliation_id == reconciliation_id, ended, ~current_run.REPLACED).limit(
        _RECENT_RUNS
    )
    return [summary_view(run) for run in tx.db.scalars(recent)]


def _periods(runs: Sequence[RunSummary]) -> tuple[Span, ...]:
    """The periods that the runs cover. Windows come first, since a run of a whole table can serve for a window too."""
    spans = {str(span): span for span in map(Span.of, [run for run in runs if not run.trial] or runs)}
    return tuple(sorted(spans.values(), key=lambda span: (span.window is not None, span.day), reverse=True))


def _boundary(tx: UserTransaction, version: VersionRow, runs: Sequence[RunSummary], period: Span | None) -> Boundary:
    link = chains.link_of(version)
    if not runs or period is None:
        return Boundary(link, State.NOT_RUN, "It has no finished run under the terms in force yet.")
    fitting = [run for run in runs if Span.of(run).covers(period)]
    by_id = {run.id: run for run in fitting or runs}
    counting = current_run.worst(current_run.latest(current_run.candidates(tx.db, by_id)))
    run = by_id[counting.id] if counting else min(by_id.values(), key=lambda each: each.trial)
    if run.verdict is None:
        state = State.FAILED if fitting else State.OTHER_PERIOD
        return Boundary(link, state, f"Its run for {Span.of(run)} failed. {run.error}", run)
    row = tx.db.get_one(RunRow, run.id)
    try:
        result = reviewed_result(tx.home, row, note_rows(tx.db, row))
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
    """Why one boundary's target may not be the next one's source, or None."""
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


def _key_at(boundary: Boundary, key: dict[str, str], before: KeyAtBoundary | None) -> KeyAtBoundary:
    result = boundary.result
    if result is None:
        return KeyAtBoundary(boundary, KeyStatus.UNKNOWN, boundary.why)
    if obstacle := _obstacle(result, key):
        return KeyAtBoundary(boundary, KeyStatus.UNKNOWN, obstacle)
    found = _similar_keys(result, key)
    if exact := tuple(each for each in found if _same_key(result, each, key)):
        kinds = wording.listed(dict.fromkeys(wording.kind_name(each.kind, result.scope) for each in exact))
        columns = f" in {wording.names(exact[0].columns)}" if exact[0].columns else ""
        return KeyAtBoundary(boundary, KeyStatus.DIFFERS, f"{kinds}{columns}.", key, found)
    if found:
        text = "This run holds no difference for the key as typed, but does for one that is spelled nearly alike."
        return KeyAtBoundary(boundary, KeyStatus.UNKNOWN, text, key, found)
    return KeyAtBoundary(boundary, KeyStatus.NO_DIFFERENCE, _no_difference_text(result, before), key)


def _obstacle(result: Result, key: dict[str, str]) -> str | None:
    """Why the key cannot be looked up in this run, or None."""
    if wording.only_totals(result):
        return "This agreement compares only totals, so its run says nothing of one key."
    if not result.has_rows:
        return "This run's rows are no longer kept."
    if not key:
        return "This agreement compares whole rows, with no key."
    if masked := [each.name for each in result.scope.layout.columns if each.role == "key" and each.sensitive]:
        return f"{wording.names(masked)} is sensitive, so this run keeps no key that could be looked up."
    if lacking := [name for name, value in key.items() if not value]:
        return f"Rows are matched here by {wording.names(key)}. Fill in {wording.names(lacking)} to look it up."
    return None


def _similar_keys(result: Result, key: dict[str, str]) -> tuple[Difference, ...]:
    """The differences with this key, or with one that differs only in case, spaces or number format, a common fault."""
    conditions = []
    for at, column in enumerate(result.scope.layout.columns):
        if column.role == "key":
            held, wanted = f"coalesce(source_{at}, target_{at})", duck.literal(key[column.name])
            normalisations = ["lower(trim({}))", "TRY_CAST({} AS DECIMAL(38, 10))"]
            if column.types.source in ("date", "timestamp"):
                normalisations.append("TRY_CAST({} AS TIMESTAMP)")
            conditions.append(
                f"({duck.any_of(f'{each.format(held)} = {each.format(wanted)}' for each in normalisations)})"
            )
    query = f"SELECT id FROM {result.rows.relation()} WHERE {duck.all_of(conditions)} LIMIT {_MOST_FOUND}"
    with closing(duck.connect(files=[result.rows.path])) as db:
        ids = [row[0] for row in db.execute(query).fetchall()]
    return tuple(result.rows.stream(Filter(ids=ids))) if ids else ()


def _same_key(result: Result, difference: Difference, key: dict[str, str]) -> bool:
    """Whether the key of a difference that `_similar_keys` found equals `key` under the run's terms."""
    agreement = result.scope.agreement
    for column in result.scope.layout.columns:
        if column.role == "key" and column.types.source == "text":
            terms, held, wanted = agreement.terms(column.name), difference.key[column.name] or "", key[column.name]
            held = held.strip() if terms.trim else held
            if held != wanted and not (terms.ignore_case and held.casefold() == wanted.casefold()):
                return False
    return True


def _no_difference_text(result: Result, before: KeyAtBoundary | None) -> str:
    scope = result.scope
    sentences = ["This run holds no difference for the key, but cannot show that the key was in scope."]
    if before and before.seen == KeyStatus.DIFFERS and before.differences[0].kind == Kind.ONLY_IN_SOURCE:
        sentences.append("It was lost at the boundary before, so it is probably on neither side here.")
    else:
        sentences.append("Either both sides agree on it, or neither has it.")
    limits = [f"the population of {scope.label(side)}" for side in SIDES if scope.agreement.side(side).population]
    if scope.window:
        limits.append("the window")
    if limits:
        sentences.append(f"It may also lie outside {' or '.join(limits)}.")
    return " ".join(sentences)

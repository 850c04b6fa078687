"""One key along a chain. A run keeps only its differences, so it can never show that a key was there and agreed."""

from collections.abc import Sequence
from contextlib import closing

from recon_core import duck
from recon_core.agreement import SIDES
from recon_core.report import wording
from recon_core.result import Difference, Filter, Kind, Result
from recon_core.workflow.entries import MAX_NAME, typed
from recon_core.workflow.errors import Refused, Stale
from recon_core.workflow.traces.judging import trace
from recon_core.workflow.traces.values import Boundary, Seen, Sighting
from recon_core.workflow.views.people import User

_MOST_FOUND = 10


def follow(me: User, trace_id: str, values: Sequence[str], period: str | None = None) -> list[Sighting]:
    """`values` has one text for each of `Trace.key_parts`. An empty one is not known."""
    chain = trace(me, trace_id, period)
    if len(values) != len(chain.key_parts):
        raise Stale("The keys of this chain have changed. Reload the page.")
    given = [typed(value, "key", required=False, limit=MAX_NAME) for value in values]
    if not any(given):
        raise Refused("The key is missing. Type it as it stands in the tables.")
    sightings: list[Sighting] = []
    for at, boundary in enumerate(chain.boundaries):
        key = {part.columns[at]: v for part, v in zip(chain.key_parts, given, strict=True) if at in part.columns}
        sightings.append(_sighting(boundary, key, sightings[-1] if sightings else None))
    return sightings


def _sighting(boundary: Boundary, key: dict[str, str], before: Sighting | None) -> Sighting:
    result = boundary.result
    if result is None:
        return Sighting(boundary, Seen.UNKNOWN, boundary.why)
    if obstacle := _obstacle(result, key):
        return Sighting(boundary, Seen.UNKNOWN, obstacle)
    found = _near(result, key)
    if exact := tuple(each for each in found if _is(result, each, key)):
        kinds = wording.listed(dict.fromkeys(wording.kind_name(each.kind, result.scope) for each in exact))
        columns = f" in {wording.names(exact[0].columns)}" if exact[0].columns else ""
        return Sighting(boundary, Seen.DIFFERS, f"{kinds}{columns}.", key, found)
    if found:
        text = "This run holds no difference for the key as typed, but does for one that is spelled nearly alike."
        return Sighting(boundary, Seen.UNKNOWN, text, key, found)
    return Sighting(boundary, Seen.NO_DIFFERENCE, _nothing(result, before), key)


def _obstacle(result: Result, key: dict[str, str]) -> str | None:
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


def _near(result: Result, key: dict[str, str]) -> tuple[Difference, ...]:
    """Also keys that differ in case, spaces or the way a number is written, since that is a common fault."""
    conditions = []
    for at, column in enumerate(result.scope.layout.columns):
        if column.role == "key":
            held, wanted = f"coalesce(source_{at}, target_{at})", duck.literal(key[column.name])
            forms = ["lower(trim({}))", "TRY_CAST({} AS DECIMAL(38, 10))"]
            if column.types.source in ("date", "timestamp"):
                forms.append("TRY_CAST({} AS TIMESTAMP)")
            conditions.append(f"({duck.any_of(f'{form.format(held)} = {form.format(wanted)}' for form in forms)})")
    query = f"SELECT id FROM {result.rows.relation()} WHERE {duck.all_of(conditions)} LIMIT {_MOST_FOUND}"
    with closing(duck.connect(files=[result.rows.path])) as db:
        ids = [row[0] for row in db.execute(query).fetchall()]
    return tuple(result.rows.stream(Filter(ids=ids))) if ids else ()


def _is(result: Result, difference: Difference, key: dict[str, str]) -> bool:
    """Whether a key that is near counts as the same under the run's terms."""
    agreement = result.scope.agreement
    for column in result.scope.layout.columns:
        if column.role == "key" and column.types.source == "text":
            terms, held, wanted = agreement.terms(column.name), difference.key[column.name] or "", key[column.name]
            held = held.strip() if terms.trim else held
            if held != wanted and not (terms.ignore_case and held.casefold() == wanted.casefold()):
                return False
    return True


def _nothing(result: Result, before: Sighting | None) -> str:
    scope = result.scope
    sentences = ["This run holds no difference for the key, but cannot show that the key was in scope."]
    if before and before.seen == Seen.DIFFERS and before.differences[0].kind == Kind.ONLY_IN_SOURCE:
        sentences.append("It was lost at the boundary before, so it is probably on neither side here.")
    else:
        sentences.append("Either both sides agree on it, or neither has it.")
    limits = [f"the population of {scope.label(side)}" for side in SIDES if scope.agreement.side(side).population]
    if limits := limits + ["the window"] * bool(scope.window):
        sentences.append(f"It may also lie outside {' or '.join(limits)}.")
    return " ".join(sentences)

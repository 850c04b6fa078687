"""The sentences about a result that the terminal, the pages and the share page have in common."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from recon_core.agreement import SIDES, Agreement, SideName
from recon_core.result import Amount, FileReading, Kind, Result, RunWindow, Scope, Verdict
from recon_core.text import counted, grouped
from recon_core.text import listed as listed

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


def moment(when: datetime, zone: str = "UTC") -> str:
    """A time with its zone: 2026-09-01 14:05 CEST."""
    aware = when if when.tzinfo else when.replace(tzinfo=UTC)
    return f"{aware.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M %Z}"


def names(columns: Iterable[str], most: int | None = 8) -> str:
    return listed((f"`{column}`" for column in columns), most=most)


def period(window: RunWindow | None) -> str:
    """The window with its zone. Whole days are named by the first and the last that count."""
    if window is None:
        return "All dates"
    zone = ZoneInfo(window.timezone)
    start, end = (bound and bound.astimezone(zone) for bound in (window.start, window.end))
    if all(bound is None or bound.time() == time() for bound in (start, end)):
        first, last, until = start and str(start.date()), end and str(end.date() - timedelta(days=1)), "to"
    else:
        first, last = (bound and str(bound.replace(tzinfo=None)) for bound in (start, end))
        until = "to just before"
    if first and last:
        span = first if first == last else f"{first} {until} {last}"
    else:
        span = f"From {first}" if first else f"Up {until} {last}"
    return f"{span} ({window.timezone})"


def only_totals(result: Result) -> bool:
    return result.scope.terms.get("compare") == "totals"


def by_passes(scope: Scope) -> bool:
    return "passes" in scope.terms.get("match", {})


def difference_noun(result: Result) -> str:
    """What one difference is about."""
    return "item" if by_passes(result.scope) else "key" if result.scope.key else "row"


def headline(result: Result) -> str:
    """The verdict in one sentence. It holds nothing drawn from rows."""
    counts, sides = result.counts, listed(map(result.scope.label, SIDES))
    noun = difference_noun(result)
    if result.verdict == Verdict.INCOMPLETE:
        gaps = counted(sum(each.blocking for each in result.not_checked), "thing")
        return f"{sides} cannot be called reconciled: {gaps} could not be checked."
    if result.verdict == Verdict.DIFFERENT:
        if not counts.differences:
            return f"{sides} differ: {listed(result.failing)}."
        keys = counts.differences + counts.equal
        return f"{sides} differ on {counts.differences:,} of {counted(keys, noun)}."
    every = "all " if not counts.differences and counts.equal > 1 else ""
    agreed = f"{sides} agree on {every}{counted(counts.equal, noun)}"
    if counts.within_tolerance:
        agreed += f", {counts.within_tolerance:,} of them within tolerance"
    if counts.differences:
        agreed += f", and the terms let {counted(counts.differences, 'difference')} pass"
    return f"{agreed}."


def unexplained(result: Result) -> str | None:
    """How much has no known cause, where there are differences. It holds nothing drawn from rows."""
    count, total = result.unexplained.differences, result.counts.differences
    if not total:
        return None
    if not count:
        return "The difference has a cause." if total == 1 else "Every difference has a cause."
    if count == total:
        return "No cause was found for it." if total == 1 else "No cause was found for any of them."
    explained = f"{total - count:,} of the differences {'has' if total - count == 1 else 'have'} a cause"
    return f"{explained}, and {counted(count, 'is', 'are')} unexplained."


def coverage(scope: Scope) -> str:
    """What the verdict covers, in one sentence."""
    agreement, compared = scope.agreement, scope.layout.named("compare")
    parts = [f"{scope.sides.source.name} against {scope.sides.target.name}"]
    if agreement.compare == "totals":
        parts.append("by totals only")
    else:
        matching = f"matched by {names(scope.key)}" if scope.key else "as whole rows with no key"
        if passes := agreement.passes:
            matching = f"{f'{matching} and' if scope.key else 'matched'} in {counted(len(passes), 'pass', 'passes')}"
        nothing = "comparing no values" if passes else "comparing keys only"
        parts += [matching, f"comparing {counted(len(compared), 'column')}" if compared else nothing]
    if scope.window:
        dates = period(scope.window)
        parts.append(f"for `{scope.window.column}` {dates[0].lower()}{dates[1:]}")
    if limited := [scope.label(side) for side in SIDES if agreement.side(side).population]:
        parts.append(f"within the stated population of {listed(limited)}")
    return " ".join([f"Covers {', '.join(parts)}.", *_rewritten(agreement)])


def _rewritten(agreement: Agreement) -> Iterator[str]:
    """Names every lookup, expression and map, since what they change was not compared as the side holds it."""
    columns = {name: terms for name, terms in agreement.columns.items() if terms.role == "compare"}
    for side in SIDES:
        for step in agreement.side(side).look_up:
            yield f"In {agreement.label(side)}, the lookup `{step.table}` gave {names(step.take, None)}."
        if worked_out := [name for name, terms in columns.items() if terms.sql(side)]:
            verb = "were" if worked_out[1:] else "was"
            yield f"In {agreement.label(side)}, {names(worked_out, None)} {verb} worked out first."
    if mapped := [name for name, terms in columns.items() if terms.map]:
        yield f"In {agreement.label('source')}, a map first translated {names(mapped, None)}."


def standing(scope: Scope) -> str:
    """Says whether a run's terms had been agreed."""
    if scope.version is None:
        return "These terms have not been approved by the owners."
    if scope.agreed:
        return f"Run under version {scope.version}, which both owners had approved."
    return f"A trial: version {scope.version} had not been approved by both owners when it ran."


def kind_name(kind: Kind, scope: Scope) -> str:
    return {
        Kind.ONLY_IN_SOURCE: f"Only in {scope.label('source')}",
        Kind.ONLY_IN_TARGET: f"Only in {scope.label('target')}",
        Kind.CHANGED: "Changed",
        Kind.DUPLICATE_KEY: "Key repeats",
        Kind.NULL_KEY: "Key is empty",
    }[kind]


def key_text(key: Mapping[str, str | None]) -> str:
    return " · ".join("NULL" if part is None else part for part in key.values())


def overlap(result: Result) -> str | None:
    """Explains why the findings' counts add up to more than the differences, where they do."""
    if not result.findings_overlap:
        return None
    return (
        f"The findings' counts add up to {sum(each.differences for each in result.findings):,}, not "
        f"{result.counts.differences:,}, because a row that differs in several columns is in a finding for each. "
        "By cause, each row counts once."
    )


def bridge_note(result: Result) -> str:
    filed = " Downloads file an unexplained change under transformation, and an unexplained row under missing."
    return (
        f"Gross ignores signs, so that errors which cancel stay visible.{filed if result.unexplained.amounts else ''}"
    )


def amount_text(amount: Amount) -> str:
    """An amount as text, such as "`amount` (EUR): -18,230.50", with the gross amount where some of it cancels."""
    subject = f"`{amount.column}`" + (f" ({amount.group})" if amount.group is not None else "")
    gross = "" if amount.gross == amount.net.copy_abs() else f" net, {grouped(amount.gross)} gross"
    return f"{subject} {grouped(amount.net, signed=True)}{gross}"


def amounts_text(amounts: Iterable[Amount]) -> str:
    return "; ".join(amount_text(amount) for amount in amounts if amount.gross)


def reading_text(reading: FileReading) -> str:
    """How a file was read."""
    parts = [
        reading.format.upper() if len(reading.format) <= 4 else reading.format.capitalize(),
        reading.sheet and f"sheet `{reading.sheet}`",
        reading.encoding,
        reading.delimiter and f"split by {_DELIMITERS.get(reading.delimiter, f'`{reading.delimiter}`')}",
        reading.header_row and f"header in row {reading.header_row}",
        reading.decimal and ("decimal comma" if reading.decimal == "," else "decimal point"),
        reading.day_first is not None and ("day before month" if reading.day_first else "month before day"),
        reading.total_row and "last row is a total",
    ]
    return ", ".join(part for part in parts if isinstance(part, str) and part)


def left_out_text(scope: Scope, side: SideName, by: str) -> str:
    """The rows and amounts that a side's population or window kept out of the comparison."""
    left = scope.sides[side].left_by_population if by == "population" else scope.sides[side].left_by_window
    # Where totals are split, a sum over all groups would add euros to yen.
    sums = {} if scope.terms.get("total_by") else left.totals
    totals = "; ".join(f"{column} {grouped(total)}" for column, total in sums.items())
    return f"{counted(left.rows, 'row')}{f' ({totals})' if totals else ''}" if left.rows else "None"

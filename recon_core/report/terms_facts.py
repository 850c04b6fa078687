"""An agreement as a list of facts, one sentence each, from which every account of its terms is drawn."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal

from recon_core.agreement import SIDES, Agreement, ColumnTerms, SideName, Tolerance, fold_name, other
from recon_core.agreement.fields import LAST_DAYS
from recon_core.agreement.model import ALL_KINDS, FailingKind
from recon_core.report.input_facts import Fact, duration_words, named, place, reading_facts, shaping_facts
from recon_core.report.matching import match_facts
from recon_core.report.wording import listed
from recon_core.result.numbers import EXACT
from recon_core.sources.sql import conditions, formulas
from recon_core.text import counted, exact_duration, grouped

PERIOD_WORDS = {
    "previous_month": "the previous month",
    "previous_quarter": "the previous quarter",
    "previous_week": "the previous week, Monday to Sunday",
    "previous_day": "the previous day",
    "today": "the day of the run",
    "month_to_date": "the month so far",
    "before_today": "any day before the run",
    "chosen": "a period chosen for each run",
}
ROLL_UP_WORDS = {"sum": "added up", "min": "the lowest", "max": "the highest", "count": "counted"}
TYPE_WORDS = {
    "text": "text",
    "number": "a number",
    "date": "a date",
    "timestamp": "a date and time",
    "boolean": "true or false",
    "json": "JSON",
}
_COUNTS = {True: "counts as equal", False: "is a difference"}


def _kind_words(agreement: Agreement, kind: FailingKind) -> str:
    if kind == "changed":
        return "changed values"
    return f"rows only in {agreement.label('source' if kind == 'only_in_source' else 'target')}"


def facts(agreement: Agreement) -> list[Fact]:
    found = [
        *_subject(agreement),
        *shaping_facts(agreement),
        *_identity(agreement),
        *match_facts(agreement),
        *_rows(agreement),
        *_window(agreement),
        *_extent(agreement),
    ]
    for name, terms in agreement.columns.items():
        found += _column(agreement, name, terms)
    return [*found, *_verdict(agreement), *_housekeeping(agreement)]


def _subject(agreement: Agreement) -> Iterator[Fact]:
    yield Fact("name", "Name", f"It is called “{agreement.name}”.")
    if agreement.description:
        yield Fact("description", "Purpose", agreement.description)
    for name in SIDES:
        side, label = agreement.side(name), agreement.label(name)
        journey = "starts in" if name == "source" else "should arrive in"
        yield Fact(f"{name}.place", "Sides", f"The data {journey} {label}, {place(side)}.", bool(side.query))
    yield from reading_facts(agreement)
    for name in SIDES:
        owner, label = agreement.side(name).owner, agreement.label(name)
        yield Fact(
            f"{name}.owner", "Owners", f"{label} is owned by {owner}." if owner else f"{label} has no owner yet."
        )
    if agreement.source.owner and agreement.source.owner == agreement.target.owner:
        yield Fact("one owner", "Owners", "One person owns both sides, and so approves and signs alone.")


def _identity(agreement: Agreement) -> Iterator[Fact]:
    if agreement.grain:
        yield Fact("grain", "Grain", agreement.grain.rstrip(".") + ".")
    for name in SIDES:
        if (roll_up := agreement.side(name).roll_up) is not None:
            how = listed(f"`{column}` is {ROLL_UP_WORDS[function]}" for column, function in roll_up.items())
            text = f"Rows of {agreement.label(name)} that share a key are rolled up into one{how and ', where '}{how}."
            yield Fact(f"{name}.roll_up", "Roll-up", f"{text} The rows are not checked one by one.", True)
    if agreement.key:
        yield Fact("key", "Key", f"Rows are matched by {named(agreement.key)}.")
    elif agreement.passes:
        yield Fact("key", "Key", "The sides share no key.")
    elif agreement.key is None:
        yield Fact("key", "Key", "Rows are matched by the table's declared primary key.")
    else:
        yield Fact("key", "Key", "There is no key: whole rows are compared, and each surplus copy is a difference.")


def _rows(agreement: Agreement) -> Iterator[Fact]:
    for name in SIDES:
        side, label = agreement.side(name), agreement.label(name)
        if not side.population:
            beyond = " beyond those in its query" if side.query else ""
            yield Fact(f"{name}.population", "Population", f"No condition{beyond} leaves out rows of {label}.")
            continue
        # A connection's dialect is not among the terms, and a guess could misstate its SQL.
        rows = conditions.from_sql(side.population, "duckdb") if side.file else None
        rule = listed(row.text for row in rows) if rows else f"`{side.population}`"
        yield Fact(f"{name}.population", "Population", f"Rows of {label} are compared only where {rule}.", True)


def _moment(moment: date | datetime) -> str:
    return moment.isoformat(" ") if isinstance(moment, datetime) else moment.isoformat()


def _window(agreement: Agreement) -> Iterator[Fact]:
    if window := agreement.window:
        if last := LAST_DAYS.fullmatch(window.period or ""):
            when = f"in the {counted(int(last[1]), 'day')} before the day of the run"
        elif window.period:
            when = f"in {PERIOD_WORDS[window.period]}"
        else:
            bounds = (("on or after", window.start), ("before", window.end))
            when = listed(f"{word} {_moment(bound)}" for word, bound in bounds if bound)
        column = f"`{window.column}`"
        if window.target_column:
            column += f" (`{window.target_column}` in {agreement.label('target')})"
        yield Fact("window", "Window", f"Rows are compared only where {column} falls {when}.", True)
        if window.applies_to != "both":
            own, rest = agreement.label(window.applies_to), agreement.label(other(window.applies_to))
            text = f"The window applies to {own} alone. Rows that only {rest} has are not reported."
            yield Fact("window.applies_to", "Window", text, True)
        if window.undated == "exclude":
            yield Fact("window.undated", "Window", f"Rows with no `{window.column}` are left out.", True)
        if "reach" in window.model_dump(exclude_defaults=True) or not all(agreement.side(s).file for s in SIDES):
            text = f"A database is searched up to {duration_words(window.reach)} outside the window for a missing key."
            yield Fact("window.reach", "Window", text)
    else:
        yield Fact("window", "Window", "Rows of every date are compared.")
    yield Fact("timezone", "Window", f"Days and times are those of {agreement.timezone}.")
    for name in SIDES:
        if zone := agreement.side(name).timezone:
            text = f"Times in {agreement.label(name)} that carry no zone are taken as {zone}."
            yield Fact(f"{name}.timezone", "Window", text)


def _extent(agreement: Agreement) -> Iterator[Fact]:
    if agreement.compare == "totals":
        yield Fact("compare", "Columns", "Only totals are compared, not rows, so no run can be reconciled.", True)
    elif agreement.compare == "listed":
        chosen = named(name for name, terms in agreement.columns.items() if terms.role == "compare")
        but = f"the key{chosen and ' and these: '}{chosen}" if agreement.key or not agreement.passes else chosen
        yield Fact("compare", "Columns", f"No column is compared{but and ' but '}{but}.", True)
    else:
        yield Fact("compare", "Columns", "Every column is compared exactly, unless these terms say otherwise.")


def _column(agreement: Agreement, name: str, terms: ColumnTerms) -> Iterator[Fact]:
    def fact(term: str, text: str, *, lenient: bool = True, topic: str = "Column rules") -> Fact:
        return Fact(f"column.{term}.{fold_name(name)}", topic, text, lenient)

    column, source, target = f"`{name}`", agreement.label("source"), agreement.label("target")
    if terms.target:
        yield fact("target", f"{column} is called `{terms.target}` in {target}.", lenient=False, topic="Columns")
    if terms.role != "compare":
        text = "is ignored" if terms.role == "ignore" else "is shown as context, and never compared"
        yield fact("role", f"{column} {text}.", topic="Columns")
    if terms.type:
        yield fact("type", f"{column} is read as {TYPE_WORDS[terms.type]}.", lenient=terms.type != "text")
    side: SideName
    for side in SIDES:
        if sql := terms.sql(side):
            how = formula.text if (formula := formulas.from_sql(sql)) else f"`{sql}`"
            yield fact(f"{side}_sql", f"In {agreement.label(side)}, {column} is worked out as {how}.")
    if terms.trim:
        yield fact("trim", f"Spaces at the ends of {column} do not count.")
    if terms.ignore_case:
        yield fact("ignore_case", f"Upper and lower case count as the same in {column}.")
    if terms.map:
        pairs = (f"“{old}” as {'empty' if new is None else f'“{new}”'}" for old, new in sorted(terms.map.items()))
        yield fact("map", f"In {source}, {column} is translated first: {listed(pairs)}.")
    if terms.round is not None:
        step = counted(terms.round, "decimal") if terms.round > 0 else f"the nearest {10**-terms.round:,}"
        yield fact("round", f"{column} is rounded to {step} before it is compared.")
    if terms.truncate:
        yield fact("truncate", f"{column} is compared only to the {terms.truncate}.")
    if terms.tolerance:
        yield fact("tolerance", _tolerance(column, terms.tolerance, source), topic="Tolerances")
    if terms.total is not None:
        yield fact("total", f"{column} is {'' if terms.total else 'not '}totalled.", lenient=False, topic="Totals")
    if terms.sensitive:
        yield fact("sensitive", f"{column} is sensitive: its values are masked in every result.", lenient=False)


def percent(fraction: Decimal) -> str:
    return f"{fraction.scaleb(2, EXACT):f}"


def _tolerance(column: str, tolerance: Tolerance, source: str) -> str:
    bounds = []
    if tolerance.absolute is not None:
        bounds.append(grouped(tolerance.absolute))
    if tolerance.relative is not None:
        bounds.append(f"{percent(tolerance.relative)}% of its value in {source}")
    if tolerance.seconds is not None:
        whole = tolerance.seconds < 10**12 and tolerance.seconds % 1 == 0
        span = timedelta(seconds=int(tolerance.seconds)) if whole else None
        bounds.append(f"{grouped(tolerance.seconds)} seconds" if span is None else exact_duration(span))
    whichever = ", whichever is more," if len(bounds) > 1 else ""
    text = f"{column} may differ by up to {' or '.join(bounds)}{whichever} in each row"
    if tolerance.total is not None:
        text += f", and by {grouped(tolerance.total)} in a whole run"
    elif tolerance.seconds is None:
        text += ", with no limit for a whole run"
    return f"{text}. Agreed by {tolerance.agreed_by}, for this reason: {tolerance.reason.rstrip('.')}."


def _verdict(agreement: Agreement) -> Iterator[Fact]:
    if agreement.total_by:
        yield Fact("total_by", "Totals", f"Totals are kept apart for each {named(agreement.total_by)}.")
    if agreement.partition_by:
        yield Fact("partition_by", "Totals", f"Totals are broken down by `{agreement.partition_by}`.")
    both, one = agreement.nulls.both == "equal", agreement.nulls.one == "equal"
    yield Fact("nulls.both", "Empty values", f"A value that is empty on both sides {_COUNTS[both]}.")
    yield Fact("nulls.one", "Empty values", f"A value that is empty on one side only {_COUNTS[one]}.", one)
    if agreement.nulls.in_key == "value":
        text = "An empty part of the key is matched like any other value, unless every part is empty."
        yield Fact("nulls.in_key", "Empty values", text)
    if passing := [_kind_words(agreement, kind) for kind in ALL_KINDS if kind not in agreement.fail_on]:
        yield Fact("fail_on", "Verdict", f"A run lists {listed(passing)}, but is not failed by them.", True)
    else:
        yield Fact("fail_on", "Verdict", "Every kind of difference fails a run.")
    if agreement.allow_empty:
        yield Fact("allow_empty", "Verdict", "A run in which neither side has a row counts as reconciled.", True)
    if agreement.absent_is_zero:
        text = "A key that only one side has is left out if its compared numbers are all zero."
        yield Fact("absent_is_zero", "Verdict", text, True)
    if agreement.settle:
        age = agreement.updated_at or (agreement.window.column if agreement.window else "")
        text = f"A difference in a row younger than {duration_words(agreement.settle)}, by `{age}`, is pending"
        yield Fact("settle", "Verdict", f"{text}: it is listed, but does not fail the run.", True)
    if agreement.updated_at:
        compared = fold_name(agreement.updated_at) in map(fold_name, [*agreement.columns, *(agreement.key or ())])
        text = f"`{agreement.updated_at}` tells when a row last changed{'' if compared else ', and is not compared'}."
        yield Fact("updated_at", "Verdict", text, not compared)


def _housekeeping(agreement: Agreement) -> Iterator[Fact]:
    for name, kind in agreement.parameters.items():
        text = f"Whoever starts a run gives `{name}`, {TYPE_WORDS[kind]}, with no further approval."
        yield Fact(f"parameter.{name}", "Parameters", text, True)
    if agreement.assignee:
        yield Fact("assignee", "Follow-up", f"New findings go to {agreement.assignee}.")
    if agreement.due:
        yield Fact("due", "Follow-up", f"A signed run is due {agreement.due} after each period ends.")
    if agreement.currency:
        yield Fact("currency", "Follow-up", f"Its amounts are in {agreement.currency}.")
    if agreement.tags:
        yield Fact("tags", "Follow-up", f"It is tagged {listed(f'“{tag}”' for tag in agreement.tags)}.")
    for name, value in agreement.metadata.items():
        yield Fact(f"metadata.{name}", "Follow-up", f"{name}: {value}")

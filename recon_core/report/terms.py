"""An agreement in plain sentences: its terms, what it lets pass, and what changed between two versions.

The sentences are plain text. Names of columns and SQL stand between backticks.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from recon_core.agreement import SIDES, Agreement, SideName, fold_name
from recon_core.comparison.columns.ambiguity import READ_WITH
from recon_core.report import wording
from recon_core.report.input_facts import Fact
from recon_core.report.terms_facts import facts
from recon_core.report.wording import names, reading_text
from recon_core.result import ColumnLayout, Layout, Scope

TOPICS = (
    "Name",
    "Purpose",
    "Sides",
    "Lookups",
    "Shape",
    "Owners",
    "Grain",
    "Key",
    "Matching",
    "Roll-up",
    "Population",
    "Window",
    "Columns",
    "Column rules",
    "Tolerances",
    "Totals",
    "Empty values",
    "Verdict",
    "Parameters",
    "Follow-up",
)
_MOST_NAMED = 30


@dataclass(frozen=True)
class Change:
    """One term that differs between two versions. A version that lacks the term has None."""

    topic: str
    before: str | None
    after: str | None


def describe_terms(agreement: Agreement, layout: Layout | None = None) -> list[tuple[str, str]]:
    """Every term as a topic and a sentence, with the sentences of one topic together. The name is left to headings."""
    found = [*facts(agreement), *(_summary(agreement, layout) if layout else ())]
    found.sort(key=lambda fact: TOPICS.index(fact.topic))
    return [(fact.topic, fact.text) for fact in found if fact.id != "name"]


def lets_pass(agreement: Agreement) -> list[str]:
    """Everything that these terms let pass and an exact comparison of every row would not. It is never cut short."""
    lenient = [fact for fact in facts(agreement) if fact.lenient]
    return [fact.text for fact in sorted(lenient, key=lambda fact: fact.topic != "Tolerances")]


def describe_changes(
    old: Agreement, new: Agreement, old_layout: Layout | None = None, new_layout: Layout | None = None
) -> list[Change]:
    """What changed in the terms, and in what the versions recorded of their sides where both recorded it."""
    before, after = facts(old), facts(new)
    if old_layout and new_layout:
        before += _recorded(old, old_layout)
        after += _recorded(new, new_layout)
    was, now = ({fact.id: fact.text for fact in version} for version in (before, after))
    topics = {fact.id: fact.topic for fact in (*before, *after)}
    changes = [Change(topic, was.get(term), now.get(term)) for term, topic in topics.items()]
    changes = [change for change in changes if change.before != change.after]
    if not changes and old.digest != new.digest:
        return [Change("Name", None, "The terms are written differently. Compare the two as YAML to see where.")]
    return sorted(changes, key=lambda change: TOPICS.index(change.topic))


def _summary(agreement: Agreement, layout: Layout) -> Iterator[Fact]:
    if agreement.compare != "totals":
        compared = layout.named("compare")
        text = (
            f"Values are compared in {names(compared, _MOST_NAMED)}."
            if compared
            else "No values are compared, only keys."
        )
        yield Fact("compared", "Columns", text)
    for side in SIDES:
        if alone := [column.name for column in layout.columns if column.role == "unpaired" and column.names[side]]:
            text = f"Only {agreement.label(side)} has {names(alone, _MOST_NAMED)}, so no run can be reconciled."
            yield Fact(f"{side}.unpaired", "Columns", text)
        if connection := layout.connections[side]:
            yield Fact(f"{side}.connection", "Sides", f"{agreement.label(side)} is read from {connection}.")
        yield from _readings(agreement, layout, side)
    if totalled := [column.name for column in layout.columns if column.totalled]:
        yield Fact("totalled", "Totals", f"Each run adds up {names(totalled, _MOST_NAMED)} on both sides.")


def _readings(agreement: Agreement, layout: Layout, side: SideName) -> Iterator[Fact]:
    """The formats that the owners agree to for ambiguous numbers and dates."""
    reading, label = layout.readings[side], agreement.label(side)
    for setting, example in (("day_first", "a date such as 04/09"), ("decimal", "a number such as 1,105")):
        value = getattr(reading, setting, None)
        if value is None or getattr(agreement.side(side).read, setting) is not None:
            continue
        guessed = f"{side}.{setting}" in layout.guessed
        if guessed or value != ".":
            why = (
                f"That is a guess, since nothing in {label} showed it: check it" if guessed else "Its file showed that"
            )
            text = f"In {label}, {example} is read with {READ_WITH[value]}. {why}."
            yield Fact(f"{side}.{setting}", "Sides", text, lenient=guessed)


def guesses(agreement: Agreement, layout: Layout) -> list[str]:
    """The guessed number and date formats that an approval would confirm, since nothing in the files proves them."""
    return [fact.text for side in SIDES for fact in _readings(agreement, layout, side) if fact.lenient]


def _recorded(agreement: Agreement, layout: Layout) -> Iterator[Fact]:
    """The facts of the recorded layout.

    They say source and target, so that a new label does not show as a change to each.
    """
    for side in SIDES:
        if reading := layout.readings[side]:
            yield Fact(f"{side}.reading", "Sides", f"The {side} file was read as {reading_text(reading)}.")
        if connection := layout.connections[side]:
            yield Fact(f"{side}.connection", "Sides", f"The {side} is read from {connection}.")
    for lookup in layout.lookups:
        if lookup.connection:
            text = f"The lookup `{lookup.name}` is read from {lookup.connection}."
            yield Fact(f"lookup:{lookup.name}.connection", "Lookups", text)
        if lookup.pinned:
            text = f"The entries of `{lookup.name}` have the fingerprint `{lookup.pinned[:12]}`."
            yield Fact(f"lookup:{lookup.name}.entries", "Lookups", text)
    for column in layout.columns:
        yield Fact(f"recorded.{fold_name(column.name)}", "Columns", _recorded_column(agreement, column))


def _recorded_column(agreement: Agreement, column: ColumnLayout) -> str:
    held = [
        f"{column.types[side]} in the {side}" if column.names[side] else f"absent from the {side}" for side in SIDES
    ]
    # Where a term gives the role, that term's own sentence already reports it.
    unstated = column.role in ("context", "ignore") and agreement.terms(column.name).role == "compare"
    return f"`{column.name}` is {' and '.join(held)}{', and is not compared' if unstated else ''}."


def run_terms(scope: Scope) -> list[tuple[str, str]]:
    filled = [("Period", wording.period(scope.window))]
    filled += [(f"Value of {name}", f"`{value}`") for name, value in scope.parameters.items()]
    return filled + describe_terms(scope.agreement, scope.layout)

"""How many differences, and what amounts, the terms keep out of a verdict, measured from runs."""

from collections.abc import Iterator
from decimal import Decimal

from recon_core.agreement import SIDES, SideName
from recon_core.report.matching import pass_text
from recon_core.report.wording import amounts_text, left_out_text, listed, moment
from recon_core.result import Both, Cause, Result, Scope
from recon_core.result.numbers import add, subtract
from recon_core.text import counted, grouped


def same_inputs(first: Result, second: Result) -> bool:
    """Whether two results read the same inputs, so that only their terms (or rows changed in a database) set them
    apart.
    """
    one, two = first.scope, second.scope
    entries = {each.name: each.sha256 or each.origin for each in one.lookups}
    sides = all(_input(one, side) == _input(two, side) for side in SIDES) and all(
        entries.get(each.name) in (None, each.sha256 or each.origin) for each in two.lookups
    )
    given = all(two.parameters.get(name, value) == value for name, value in one.parameters.items())
    return sides and given and (one.window == two.window or one.terms.get("window") != two.terms.get("window"))


def _input(scope: Scope, side: SideName) -> object:
    terms = scope.agreement.side(side)
    return scope.sides[side].sha256 or (scope.layout.connections[side], terms.table, terms.query)


def effect_of_change(before: Result, after: Result) -> list[str]:
    """What changed between two results of the same inputs."""
    was, now = before.counts.differences, after.counts.differences
    if now < was:
        sentences = [f"It takes {counted(was - now, 'difference')} out of sight: {was:,} before, {now:,} now."]
    elif now > was:
        sentences = [f"It shows {counted(now - was, 'more difference')}: {was:,} before, {now:,} now."]
    else:
        sentences = [f"The number of differences stays at {was:,}."]
    split = before.scope.agreement.total_by == after.scope.agreement.total_by
    groups: list[str | None] = [each.name for each in before.groups if split]
    for group in groups or [None]:
        old, new = _gross_difference_by_column(before, group), _gross_difference_by_column(after, group)
        for column, amount in old.items():
            subject = f"`{column}`" + (f" ({group})" if group else "")
            if column not in new and amount:
                sentences.append(f"Differences of {grouped(amount)} in {subject} are no longer totalled.")
            elif column in new and new[column] < amount:
                gone, left = grouped(subtract(amount, new[column])), grouped(new[column])
                sentences.append(f"It takes {gone} of {subject} out of sight, whatever the signs, and leaves {left}.")
    if before.verdict != after.verdict:
        sentences.append(f"The verdict goes from {before.verdict} to {after.verdict}.")
    for side in SIDES:
        if not after.scope.sides[side].sha256:
            times = (moment(each.scope.sides[side].read_at, after.scope.agreement.timezone) for each in (before, after))
            sentences.append(
                f"{after.scope.label(side)} was read twice ({listed(times)}), so any change to its rows counts too."
            )
    return sentences


def passed_in(result: Result) -> list[str]:
    """The differences and amounts that the terms let pass in one run."""
    scope, sentences = result.scope, []
    for side in SIDES:
        left = {"population": scope.sides[side].left_by_population, "window": scope.sides[side].left_by_window}
        sentences += [
            f"The {by} left out {left_out_text(scope, side, by)} of {scope.label(side)}."
            for by in left
            if left[by].rows
        ]
    sentences += _taken_by_passes(result)
    if rows := result.counts.within_tolerance:
        amounts = amounts_text(result.absorbed)
        sentences.append(f"{counted(rows, 'row')} passed within tolerance{amounts and ': '}{amounts}.")
    if result.counts.pending:
        sentences.append(f"{counted(result.counts.pending, 'difference')} passed as pending.")
    return sentences


def _taken_by_passes(result: Result) -> Iterator[str]:
    labels, money = Both(*map(result.scope.label, SIDES)), result.matching.money if result.matching else None
    for each in result.matching.passes if result.matching and result.scope.agreement.passes else ():
        own = [tally for tally in each.taken if tally.side == "source" and money]
        sums = listed(f"{grouped(tally.totals[money or ''])} {tally.group or ''}".strip() for tally in own)
        yield pass_text(each, labels).removesuffix(".") + (
            f", with {sums} of `{money}` in {labels.source}." if own else "."
        )


def _gross_difference_by_column(result: Result, group: str | None) -> dict[str, Decimal]:
    gross = result.bridge_of(group, gross=True)
    return {column: add(steps[cause] for cause in Cause) for column, steps in gross.items()}

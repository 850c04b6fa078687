"""Matching in words and tables: the passes as terms, what they took, the open items, and the statement."""

from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal

from recon_core.agreement import SIDES, Agreement, MatchPass, SideName, other
from recon_core.agreement.matching import parse_bounds
from recon_core.report.input_facts import Fact, duration_words, named
from recon_core.report.tables import TextTable, total_title
from recon_core.result import Both, Result
from recon_core.result.matching import AgeBand, HandAction, Matching, PassOutcome, Tallies, rows_in, total_of
from recon_core.result.numbers import EXACT, add, subtract
from recon_core.text import counted, exact_duration, grouped, listed

Labels = Both[str]
STATEMENT = "Reconciliation statement"


def match_facts(agreement: Agreement) -> Iterator[Fact]:
    if not (match := agreement.match):
        return
    labels = Both(*map(agreement.label, SIDES))
    if match.passes:
        rows = "The rows that the key leaves" if agreement.key else "Rows"
        text = (
            f"{rows} are matched in passes, each among the rows left, and only where each is the other's one candidate."
        )
        yield Fact("match", "Matching", text)
    for at, each in enumerate(match.passes, 1):
        yield Fact(f"match.pass.{at}", "Matching", f"Pass {at}, “{each.name}”: {pass_words(each, labels)}", True)
    if ids := [f"`{match.ids[side]}` in {labels[side]}" for side in SIDES if side in match.ids]:
        yield Fact("match.ids", "Matching", f"A row is named by {listed(ids)}.")
    if match.carry_forward:
        text = (
            "A row with no partner is carried into the next period's run, and clears when its partner comes within "
            f"{duration_words(match.carry_forward)}. An older one stays a difference until a person matches it."
        )
        yield Fact("match.carry_forward", "Matching", text, True)


def pass_words(terms: MatchPass, labels: Labels) -> str:
    """What a pass asks of two rows, as the rest of a sentence."""
    rules = [f"{named(terms.same)} {'are' if terms.same[1:] else 'is'} the same"] if terms.same else []
    rules += [f"`{name}` in {labels.target} is {_bounds(written)}" for name, written in terms.near.items()]
    if side := terms.mentioned_side:
        rules.append(
            f"`{terms.mentions[side]}` of {labels[side]} stands in `{terms.mentions['in']}` of {labels[other(side)]}"
        )
    rules += [f"`{name}` is at least {least.scaleb(2, EXACT):f}% alike" for name, least in terms.similar.items()]
    first = [f"rows of {labels[own]} are added up by {named(by)}" for own, by in terms.group.items()]
    first += [f"up to {most} rows of {labels[own]} may add up to one" for own, most in terms.parts.items()]
    verb = "are suggested to a person" if terms.suggests else "match"
    return f"{listed(first)}{', and they' if first else 'rows'} {verb} where {listed(rules)}."


def _bounds(written: tuple[str, str]) -> str:
    low, high = parse_bounds(written)

    def gap(bound: timedelta | Decimal) -> str:
        if isinstance(bound, timedelta):
            return f"{exact_duration(bound)} {'later' if bound > timedelta() else 'earlier'}" if bound else "the same"
        return f"{grouped(bound.copy_abs())} {'more' if bound > 0 else 'less'}" if bound else "the same"

    if low == high:
        return gap(low)
    return f"the same or up to {gap(low or high)}" if not (low and high) else f"from {gap(low)} to {gap(high)}"


def pass_text(outcome: PassOutcome, labels: Labels) -> str:
    return f"“{outcome.name}” {taken_text(outcome, labels)}."


def taken_text(outcome: PassOutcome, labels: Labels) -> str:
    if outcome.stopped or not rows_in(outcome.taken):
        return "did not run" if outcome.stopped else "takes no row"
    rows = listed(f"{counted(rows_in(outcome.taken, side), 'row')} of {labels[side]}" for side in SIDES)
    return f"{'takes' if outcome.matched else 'suggests partners for'} {rows}"


def passes_table(result: Result) -> TextTable:
    """Each pass with its matches, rows and money, and last the rows that none took."""
    matching, labels = _matching(result), _labels(result)
    money = matching.money if not result.groups else None
    header = ["Pass", "Matches", "Suggested", *(f"Rows of {labels[side]}" for side in SIDES)]
    rows: list[list[str]] = []
    for each in matching.passes:
        counts = ["Did not run", ""] if each.stopped else [grouped(each.matched), grouped(each.suggested)]
        sums = [_amount(result, each.taken, money, side) for side in SIDES if money]
        rows.append([each.name, *counts, *(grouped(rows_in(each.taken, side)) for side in SIDES), *sums])
    every = Both(result.counts.source_rows, result.counts.target_rows)
    taken = [tally for each in matching.passes for tally in each.taken]
    left = [grouped(every[side] - rows_in(taken, side)) for side in SIDES]
    if money:
        header += [f"{money} in {labels[side]}" for side in SIDES]
        whole = (
            add([result.totals[money].in_scope[side], total_of(matching.open_items.brought, money, side)])
            for side in SIDES
        )
        left += [grouped(subtract(own, total_of(taken, money, side))) for side, own in zip(SIDES, whole, strict=True)]
    return TextTable(header, [*rows, ["No partner", "", "", *left]])


def open_items_tables(result: Result) -> list[TextTable]:
    """How the open items moved in this period, for each `total_by` group. None without `carry_forward`."""
    matching, labels = _matching(result), _labels(result)
    items, money = matching.open_items, matching.money
    lines = {
        "Brought forward": items.brought,
        "Cleared": items.cleared,
        "New": items.new,
        "Carried forward": items.carried,
    }

    def figures(tallies: Tallies, side: SideName, group: str | None) -> list[str]:
        return [
            grouped(rows_in(tallies, side, group)),
            *([_amount(result, tallies, money, side, group)] if money else []),
        ]

    titles = [title for side in SIDES for title in (f"Rows only in {labels[side]}", *filter(None, [money]))]
    return [
        TextTable(
            [total_title("Open items", group), *titles],
            [[name, *(cell for side in SIDES for cell in figures(own, side, group))] for name, own in lines.items()],
        )
        for group in (_groups(result) if result.carries_forward else ())
    ]


def statements(result: Result) -> list[TextTable]:
    """From the target's balance or total, by the open items and their ages, to the source's. One for each group."""
    money = _matching(result).money
    return [_statement(result, money, group) for group in _groups(result)] if money else []


def _statement(result: Result, money: str, group: str | None) -> TextTable:
    matching, labels = _matching(result), _labels(result)
    totals = next((each.totals for each in result.groups if each.name == group), result.totals)[money]
    items, balances = matching.open_items, matching.balances
    lines: list[tuple[str, int, Decimal]] = []

    def add_line(words: str, tallies: Tallies, side: SideName, *, plus: bool) -> None:
        if rows := rows_in(tallies, side, group):
            total = total_of(tallies, money, side, group)
            lines.append((words, rows, total if plus else total.copy_negate()))

    for side in SIDES:
        for band in items.ages:
            add_line(
                f"{'Add' if side == 'source' else 'Take out'} what only {labels[side]} has, {age_text(band)}",
                band.items,
                side,
                plus=side == "source",
            )
        add_line(
            f"{'Add' if side == 'source' else 'Take out'} the repeated keys of {labels[side]}",
            matching.repeated,
            side,
            plus=side == "source",
        )
    if gap := subtract(totals.matched.source, totals.matched.target):
        lines.append(("Differences in matched rows", 0, gap))
    # A balance holds the items of earlier periods already, and a period's total does not.
    brought = subtract(*(total_of(items.brought, money, side, group) for side in SIDES))
    if balances.target is None:
        for side in SIDES:
            words = f"{'Add back' if side == 'target' else 'Take out'} what {labels[side]} had in earlier periods"
            add_line(words, items.brought, side, plus=side == "target")
        first, last = ((f"Total in {labels[side]}", totals.in_scope[side]) for side in reversed(SIDES))
    else:
        first = f"Closing balance in {labels.target}", balances.target.closing
        last = f"Balance that {labels.source} should show", add([first[1], *(each[2] for each in lines)])
        if balances.source:
            opening = subtract(subtract(balances.source.opening, balances.target.opening), brought)
            lines += [("Difference in the opening balances that no open item explains", 0, opening)] if opening else []
            last = f"Closing balance in {labels.source}", balances.source.closing
    steps = [[words, grouped(rows) if rows else "", grouped(amount, signed=True)] for words, rows, amount in lines]
    rows = [[first[0], "", grouped(first[1])], *steps, [last[0], "", grouped(last[1])]]
    return TextTable([f"At {items.aged_at}", "Rows", total_title(money, group)], rows)


def age_text(band: AgeBand) -> str:
    if band.most is None:
        return f"over {band.least - 1} days old"
    return f"{band.least} to {band.most} days old" if band.least else f"up to {band.most} days old"


def decision_words(action: str, rows: Both[int], result: Result) -> str:
    """`action` is a `HandAction`, or else a withdrawal."""
    parts = listed(f"{counted(rows[side], 'row')} of {_labels(result)[side]}" for side in SIDES if rows[side])
    words: dict[str, str] = {HandAction.MATCH: "Matched {}", HandAction.KEEP_APART: "Kept {} apart"}
    return words.get(action, "Took back a decision on {}").format(parts)


def matching_tables(result: Result) -> dict[str, list[TextTable]]:
    """All that is shown of matching, by heading. It holds nothing drawn from rows but the names of groups."""
    if result.matching is None:
        return {}
    found = {STATEMENT: statements(result), "Open items": open_items_tables(result), "Passes": [passes_table(result)]}
    return {heading: tables for heading, tables in found.items() if tables}


def _amount(result: Result, tallies: Tallies, money: str, side: SideName, group: str | None = None) -> str:
    """With as many decimals as the side's total, also where it is nothing."""
    whole = result.totals[money].in_scope[side]
    return grouped(add([total_of(tallies, money, side, group), subtract(whole, whole)]))


def _groups(result: Result) -> list[str | None]:
    return [each.name for each in result.groups] or [None]


def _labels(result: Result) -> Labels:
    return Both(*map(result.scope.label, SIDES))


def _matching(result: Result) -> Matching:
    assert result.matching
    return result.matching

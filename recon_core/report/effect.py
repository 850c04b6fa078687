"""How many differences and how much money a change of terms takes out of sight, from a run before and one after."""

from collections import defaultdict
from decimal import Decimal

from recon_core.report.tables import Table, total_title
from recon_core.result import Result
from recon_core.result.numbers import ZERO, add, counted, grouped, subtract


def effect_sentence(before: Result, after: Result) -> str:
    was, now = before.counts.differences, after.counts.differences
    if now < was:
        return f"The change leaves {counted(was - now, 'difference')} fewer: {now:,} of {was:,} remain."
    if now > was:
        return f"The change brings {counted(now - was, 'more difference')} to light: {now:,} in place of {was:,}."
    return f"The change leaves the number of differences at {now:,}."


def effect_table(before: Result, after: Result) -> Table:
    was, now = _in_sight(before), _in_sight(after)
    rows = [
        [name, grouped(was[name]), grouped(now[name]), grouped(subtract(was[name], now[name]))] for name in was | now
    ]
    return Table(["", "Before", "After", "Out of sight"], rows)


def _in_sight(result: Result) -> dict[str, Decimal]:
    figures = defaultdict(lambda: ZERO, {"Differences": Decimal(result.counts.differences)})
    for amount in (amount for finding in result.findings for amount in finding.amounts):
        name = f"Gross amount of {total_title(amount.column, amount.group)}"
        figures[name] = add([figures[name], amount.gross])
    return figures

"""The four checks that a result answers, in the order a steward asks them. They hold nothing drawn from rows."""

from dataclasses import dataclass
from decimal import Decimal

from recon_core.agreement import SIDES
from recon_core.report.marks import FAILED, PARTLY, PASSED, SKIPPED, Mark
from recon_core.report.wording import by_passes, listed, names, only_totals
from recon_core.result import Both, Result
from recon_core.result.numbers import subtract
from recon_core.text import counted, grouped, rate

_MOST_TOTALS = 3


@dataclass(frozen=True)
class Check:
    question: str
    mark: Mark
    answer: str


def checks(result: Result) -> list[Check]:
    return [
        Check("Can the sides be compared?", *_comparable(result)),
        Check("Do the totals agree?", *_totals(result)),
        Check("Does every row have a partner?", *_partners(result))
        if by_passes(result.scope)
        else Check(f"Do they hold the same {'keys' if result.scope.key else 'rows'}?", *_keys(result)),
        Check("Do the values agree?", *_values(result)),
    ]


def _comparable(result: Result) -> tuple[Mark, str]:
    gaps = sum(each.blocking for each in result.not_checked)
    doubts = [f"{counted(gaps, 'thing')} could not be checked"] if gaps else []
    if ambiguous := result.counts.ambiguous_keys:
        doubts.append(f"{counted(ambiguous, 'key is', 'keys are')} repeated or empty")
    paired = f"{counted(len(result.scope.layout.named('key', 'compare')), 'column is', 'columns are')} paired"
    if result.schema:
        paired += f", with {counted(len(result.schema), 'note')} on the schema"
    if doubts:
        return PARTLY, f"{paired}, but {listed(doubts)}."
    by_key = result.scope.key and not (only_totals(result) or by_passes(result.scope))
    return PASSED, f"{paired}{', and every key is unique' if by_key else ''}."


def _totals(result: Result) -> tuple[Mark, str]:
    counts, target = result.counts, result.scope.label("target")
    gaps = []
    # Under `match`, one row may stand for several.
    if not result.matching and (surplus := counts.target_rows - counts.source_rows):
        gaps.append(f"{target} has {counted(abs(surplus), 'more row' if surplus > 0 else 'fewer row')}")
    # Where totals are split, a sum over all groups would add euros to yen.
    splits = [group.totals for group in result.groups] or [result.totals]
    unequal = [name for name in result.totals if any(_gap(split[name].in_scope) for split in splits)]
    if (result.groups and unequal) or len(unequal) > _MOST_TOTALS:
        gaps.append(f"the totals of {names(unequal, _MOST_TOTALS)} differ")
    else:
        for name in unequal:
            gap = _gap(result.totals[name].in_scope)
            gaps.append(f"`{name}` is {grouped(gap.copy_abs())} {'higher' if gap > 0 else 'lower'} in {target}")
    if gaps:
        sentence = listed(gaps)
        sentence = "T" + sentence[1:] if sentence.startswith("the totals") else sentence
        if result.matching and result.matching.open_items.brought and not counts.differences:
            return PARTLY, f"{sentence}, since open items of an earlier period have cleared in this one."
        return FAILED, f"{sentence}."
    if result.matching:
        same = f"Both have the same total of {names(result.totals, _MOST_TOTALS)}."
        return (PASSED, same) if result.totals else (SKIPPED, "No column is totalled.")
    agreed = f"Both have {counted(counts.source_rows, 'row')}"
    agreed += f" and the same total of {names(result.totals, _MOST_TOTALS)}" if result.totals else ""
    if apart := sum(not partition.agrees for partition in result.partitions):
        return PARTLY, f"{agreed}, but {counted(apart, 'partition differs', 'partitions differ')}."
    return PASSED, f"{agreed}."


def _gap(totals: Both[Decimal]) -> Decimal:
    return subtract(totals.target, totals.source)


def _keys(result: Result) -> tuple[Mark, str]:
    if only_totals(result):
        return SKIPPED, "Only totals were compared."
    counts, noun = result.counts, "key" if result.scope.key else "row"
    one_sided = zip((counts.only_in_source, counts.only_in_target), map(result.scope.label, SIDES), strict=True)
    faults = [f"{count:,} only in {label}" for count, label in one_sided if count]
    shared = f"{counted(counts.matched, f'{noun} is', f'{noun}s are')} in both"
    if counts.ambiguous_keys:
        aside = f"{counts.ambiguous_keys:,} set aside as ambiguous"
        return FAILED if faults else PARTLY, f"{listed([shared, *faults, aside])}."
    if faults:
        return FAILED, f"{listed([shared, *faults])}."
    return (PASSED, f"{shared}, and none in only one.") if counts.matched else (SKIPPED, "Neither side has a row.")


def _partners(result: Result) -> tuple[Mark, str]:
    counts, labels = result.counts, list(map(result.scope.label, SIDES))
    rows = (counts.matched_source_rows, counts.matched_target_rows)
    held = listed(f"{counted(count, 'row')} of {label}" for count, label in zip(rows, labels, strict=True))
    matched = f"{held} are in {counted(counts.matched, 'match', 'matches')}"
    alone = zip((counts.only_in_source, counts.only_in_target), labels, strict=True)
    if not (left := [f"{count:,} in {label}" for count, label in alone if count]):
        return (PASSED, f"{matched}.") if counts.matched else (SKIPPED, "Neither side has a row.")
    suggested = result.matching.suggested if result.matching else 0
    waiting = f", with {counted(suggested, 'suggestion')} to confirm" if suggested else ""
    return FAILED, f"{matched}. That leaves {listed(left)}{waiting}."


def _values(result: Result) -> tuple[Mark, str]:
    counts = result.counts
    if only_totals(result):
        return SKIPPED, "Only totals were compared."
    if not (result.scope.key or result.matching):
        return SKIPPED, "With no key, a changed row counts as one row only in each side."
    if not counts.matched:
        return SKIPPED, f"No {'row' if by_passes(result.scope) else 'key'} matched, so no values were compared."
    if not result.scope.layout.named("compare"):
        return SKIPPED, f"No column is compared{' beside the key' if result.scope.key else ''}."
    tolerated = f", {counts.within_tolerance:,} of them within tolerance" if counts.within_tolerance else ""
    if not counts.changed:
        return PASSED, f"{counted(counts.equal, 'matched row is', 'matched rows are')} equal{tolerated}."
    changed = sorted((n for n, c in result.changed_by_column.items() if c), key=lambda n: -result.changed_by_column[n])
    return FAILED, (
        f"{counted(counts.changed, 'matched row differs', 'matched rows differ')} in {names(changed, 4)}. "
        f"{rate(counts.equal, counts.matched)} are equal{tolerated}."
    )

"""Proposes pairs among the columns that were not paired by name: by similar names first, then by content."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.columns.types import NumberType, TimeType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import population_table
from recon_core.duck import Database, in_batches, literal, one_row
from recon_core.result import ProposedPair
from recon_core.sources.table import FILE_COLUMN
from recon_core.survey.key_names import words
from recon_core.text import listed

_SKETCH = 128
_MOST_BY_CONTENT = 300
# What the two columns of a ledger or a statement are called, as `words` spells them.
DEBIT = re.compile(r"(^|_)(debits?|dr|soll|débit|debet|debe|dare|withdrawals?|(paid|money)_out|outflow)(_|$)")
CREDIT = re.compile(r"(^|_)(credits?|cr|haben|crédit|kredit|haber|avere|deposits?|(paid|money)_in|inflow)(_|$)")
PHONE = r"\+?\(?[0-9]{1,4}\)?[ -][0-9]{3,4}[ -][0-9]{3,4}(?:[ -][0-9]{2,4})?"
_AT_A_BANK = re.compile(r"withdrawal|deposit|(paid|money)_|flow")


@dataclass(frozen=True)
class _Content:
    field: Field
    name: str
    family: str
    sketch: frozenset[int]  # the least hashes of its distinct values, which sample alike on both sides
    total: float | None
    half: str | None  # "debit" or "credit", if its side splits an amount into both


@dataclass(frozen=True)
class _Candidate:
    ours: _Content
    theirs: _Content
    evidence: float  # of the values
    names: float  # how alike they are, from 0 to 1
    reason: str

    @property
    def fields(self) -> set[Field]:
        return {self.ours.field, self.theirs.field}

    def beats(self, rival: "_Candidate") -> bool:
        return self.evidence - rival.evidence >= 0.1 or (self.names >= 0.5 and self.names - rival.names >= 0.1)


def free_fields(plan: ComparisonPlan, side: SideName) -> list[Field]:
    """The columns that only this side has, and that could still be paired."""
    alone = (each for each in plan.fields if not each.on(other(side)) and each.role in ("unpaired", "context"))
    return [each for each in alone if not (plan.tables[side].parts and each.names[side] == FILE_COLUMN)]


def halves(fields: Sequence[Field], side: SideName) -> tuple[Field, Field] | None:
    """The debit and the credit column among `fields`, if there is one of each."""
    amounts = [each for each in fields if each.types[side] in ("number", "empty")]
    debits, credits = ([f for f in amounts if name.search(words(f.names[side] or ""))] for name in (DEBIT, CREDIT))
    return (debits[0], credits[0]) if len(debits) == len(credits) == 1 and debits != credits else None


def half_of(name: str) -> str | None:
    found = [half for half, called in (("debit", DEBIT), ("credit", CREDIT)) if called.search(words(name))]
    return found[0] if len(found) == 1 else None


def in_ledger_words(name: str) -> bool:
    """Money that is paid in is a credit at the bank and a debit in the books, so such a name fits either."""
    return not _AT_A_BANK.search(words(name))


def crossed_halves(db: Database, plan: ComparisonPlan) -> Iterator[str]:
    """A sentence if debits are paired with credits, or hold their values."""
    ours, theirs = (halves([each for each in plan.compared if each.on(side)], side) for side in SIDES)
    if not (ours and theirs and set(ours) == set(theirs)):
        return
    source, target = map(plan.agreement.label, SIDES)
    debit, credit = f"`{ours[0].names.source}` of {source}", f"`{theirs[1].names.target}` of {target}"
    if ours != theirs:
        yield (
            f"{debit} is paired with {credit}, and the other way round. Check that one side is meant to mirror the "
            "other, as a bank mirrors the books, since that would also hide swapped postings."
        )
        return
    debits, credits = zip(*(_contents(db, side, None, ours) for side in SIDES), strict=True)
    straight = len(debits[0].sketch & debits[1].sketch) + len(credits[0].sketch & credits[1].sketch)
    if len(debits[0].sketch & credits[1].sketch) + len(credits[0].sketch & debits[1].sketch) > 2 * straight:
        yield (
            f"{debit} holds the values of {credit}, so the postings may be swapped. The columns are paired by name. "
            "If one side is meant to mirror the other, as a bank mirrors the books, pair them crosswise by hand."
        )


def propose_pairs(db: Database, plan: ComparisonPlan) -> Iterator[ProposedPair | str]:
    """A sentence names columns that fit equally well, of which none is proposed."""
    free = {side: free_fields(plan, side) for side in SIDES}
    by_name = {_bare(field.names.target or ""): field for field in free["target"]}
    for source in list(free["source"]):
        if target := by_name.pop(_bare(source.name), None):
            free["source"].remove(source)
            free["target"].remove(target)
            yield ProposedPair(source.name, target.names.target or "", "The names differ only in spelling.")
    ours, theirs = (halves(free[side], side) for side in SIDES)
    named = [each.names[side] or "" for side, own in zip(SIDES, (ours, theirs), strict=True) for each in own or ()]
    # Pairing these by their values would hide postings that were made the wrong way round.
    if ours and theirs and all(map(in_ledger_words, named)):
        for source, target in zip(ours, theirs, strict=True):
            free["source"].remove(source)
            free["target"].remove(target)
            yield ProposedPair(source.name, target.names.target or "", "The names mean the same.")
    if not all(free.values()):
        return
    sources, targets = (
        in_batches(free[side][:_MOST_BY_CONTENT], partial(_contents, db, side, halves(free[side], side)))
        for side in SIDES
    )
    found = [each for one in sources for two in targets if (each := _candidate(one, two))]
    found.sort(key=lambda each: -each.evidence - each.names / 2)
    while found:
        best, *others = found
        equals = [each for each in others if each.fields & best.fields and not best.beats(each)]
        yield (
            _undecided(plan, best, equals)
            if equals
            else ProposedPair(best.ours.field.name, best.theirs.name, best.reason)
        )
        found = [each for each in others if not each.fields & best.fields and each not in equals]


def _undecided(plan: ComparisonPlan, best: _Candidate, equals: Sequence[_Candidate]) -> str:
    if rivals := [each.theirs.name for each in equals if each.ours is best.ours]:
        name, choices, label = best.ours.name, [best.theirs.name, *rivals], plan.agreement.label("target")
    else:
        name, choices = best.theirs.name, [each.ours.name for each in (best, *equals)]
        label = plan.agreement.label("source")
    return (
        f"`{name}` fits {listed((f'`{each}`' for each in choices), most=6)} of {label} equally well. Pair it by hand."
    )


def _share_a_word(ours: _Content, theirs: _Content) -> bool:
    return not set(words(ours.name).split("_")).isdisjoint(words(theirs.name).split("_"))


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name


def _contents(
    db: Database, side: SideName, split: tuple[Field, Field] | None, fields: Sequence[Field]
) -> list[_Content]:
    measures = []
    for field in fields:
        text = f"lower(trim({field.form.text(field.column_sql)}))"
        text = f"replace({text}, ' 00:00:00', '')" if isinstance(field.form, TimeType) else text
        if field.form.kind == "text":
            text = f"if(regexp_full_match({text}, {literal(PHONE)}), regexp_replace({text}, '[^0-9]', '', 'g'), {text})"
        total = f"sum({field.form.approximate(field.column_sql)})" if isinstance(field.form, NumberType) else "NULL"
        measures += [f"min(DISTINCT hash({text}), {_SKETCH}) FILTER ({field.column_sql} IS NOT NULL)", total]
    found = one_row(db, f"SELECT {', '.join(measures)} FROM {population_table(side)}")
    half = dict(zip(split, ("debit", "credit"), strict=True)) if split else {}
    return [
        _Content(
            field,
            field.names[side] or "",
            "time" if isinstance(field.form, TimeType) else field.form.kind,
            frozenset(sketch or ()),
            total,
            half.get(field),
        )
        for field, sketch, total in zip(fields, found[::2], found[1::2], strict=True)
    ]


def _candidate(ours: _Content, theirs: _Content) -> _Candidate | None:
    least = sorted(ours.sketch | theirs.sketch)[:_SKETCH]
    both = ours.sketch & theirs.sketch
    shared = sum(each in both for each in least)
    if (not shared and ours.family != theirs.family) or (ours.half is None) != (theirs.half is None):
        return None
    overlap = shared / len(least) if least else 0
    within = shared / max(min(sum(each in own.sketch for each in least) for own in (ours, theirs)), 1)
    names = SequenceMatcher(None, _bare(ours.name), _bare(theirs.name)).ratio()
    names = max(names, 0.7) if ours.half and ours.half == theirs.half else names
    gap = abs(ours.total - theirs.total) / max(abs(ours.total), abs(theirs.total)) if ours.total and theirs.total else 1
    if overlap >= 0.5 or (within >= 0.8 and shared >= 8):
        return _Candidate(ours, theirs, 2 + overlap - gap / 4, names, "They hold mostly the same values.")
    # Names that two systems keep are often spelled in other ways.
    if within >= 0.3 and shared >= 8 and ours.family == theirs.family == "text" and _share_a_word(ours, theirs):
        return _Candidate(ours, theirs, 1 + overlap, names, "Their names share a word, and many values are the same.")
    # Lines and the orders that they add up to share few values, but nearly the same total.
    if gap <= 0.1:
        return _Candidate(ours, theirs, 1.5 - 5 * gap, names, "They add up to nearly the same total.")
    if names >= 0.7 and ours.family == theirs.family:
        return _Candidate(ours, theirs, 0, names, "Their names are alike, and they hold the same kind of value.")
    return None

"""Lets proposed relations compete for a column's changed cells, and words the ones that hold as findings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from recon_core.comparison.forms import TimeForm
from recon_core.comparison.plan import Field
from recon_core.explain.cells import Cells, Proposer, Relation
from recon_core.explain.chance import MIN_INFERRED
from recon_core.explain.evidence import ChangedRule, Claim, Evidence
from recon_core.explain.locating import Located, locate
from recon_core.explain.remedies import expression
from recon_core.explain.segments import Among, Segment
from recon_core.explain.wording import some
from recon_core.result import Basis, Remedy

_MOST_CHECKS = 120  # for one column
_CHECKS_PER_SAMPLE = 8

Found = tuple[Relation, Located]


def relations(*proposers: Proposer, failing_those: Sequence[Proposer] = ()) -> ChangedRule:
    """The relation that fits most cells is checked first. Among equals, the order of `proposers` decides."""

    def rule(evidence: Evidence, field: Field) -> Iterator[Claim]:
        groups: dict[str, list[Found]] = {}
        for relation, place in _confirmed(evidence, field, (proposers, failing_those)):
            group = repr((relation.rule, relation.opening, place.side, place.segment.columns))
            groups.setdefault(group, []).append((relation, place))
            yield replace(_claim(evidence, field, groups[group]), group=group)

    return rule


def _confirmed(evidence: Evidence, field: Field, tiers: Sequence[Sequence[Proposer]]) -> Iterator[Found]:
    """Each is claimed before the next is looked for, so that a fresh sample shows what the last one hid."""
    confirmed: list[Relation] = []
    checked: list[str] = []
    while evidence.changed[field] >= MIN_INFERRED and len(checked) < _MOST_CHECKS:
        cells = Cells(evidence, field, confirmed=confirmed)
        for relation in _proposed(cells, tiers, set(checked)):
            checked.append(relation.holds)
            if place := locate(cells, relation):
                break
        else:
            return
        if relation.refit and (place.segment.parts or not cells.complete):
            relation = relation.refit(place.segment.sql(evidence.plan, place.side[0]))
        confirmed.append(relation)
        yield relation, place


def _proposed(cells: Cells, tiers: Sequence[Sequence[Proposer]], checked: set[str]) -> Iterator[Relation]:
    for proposers in tiers:
        proposed = [each for propose in proposers for each in propose(cells) if _worth_checking(cells, each)]
        # One that was refused may hold once the rows of an overlapping relation are out of its way.
        yield from sorted(proposed, key=lambda each: (each.holds in checked, -len(each.fitting)))[:_CHECKS_PER_SAMPLE]


def _worth_checking(cells: Cells, relation: Relation) -> bool:
    if len(relation.fitting) < cells.enough:
        return False
    # Many relations give zero for some values. Where the target holds nothing else, a default took their place.
    targets = cells.columns([cells.text("target")])[0]
    return not cells.numeric or any(targets[row] != "0" for row in relation.fitting)


def _claim(evidence: Evidence, field: Field, found: list[Found]) -> Claim:
    relation, place = found[-1]
    hidden = field.terms.sensitive
    if hidden:
        because = f"{relation.title} accounts for it{f' where {place.segment.words}' * bool(place.segment.parts)}."
    elif all(at.segment == place.segment for _, at in found):
        figures = some([each.figure for each, _ in found])
        sentence = f"{relation.opening} {figures}".rstrip() + relation.gloss * (len(found) == 1)
        because = f"Where {place.segment.words}, {sentence}." if place.segment.parts else f"{sentence}."
    else:
        each_case = [
            f"{each.figure} where {at.segment.words}" if at.segment.parts else each.figure for each, at in found
        ]
        because = f"{relation.opening} {some(each_case)}."
    return Claim(
        relation.rule,
        relation.cause,
        Basis.INFERRED,
        f"{relation.holds} AND {place.segment.sql(evidence.plan, place.side[0])}",
        relation.title,
        because,
        relation.next_step,
        # A sensitive column's figures stay out of the id, from which they could be guessed.
        marks=tuple(sorted(repr((() if hidden else each.marks, at.segment.marks)) for each, at in found)),
        remedy=None if hidden else _remedy(evidence, field, found),
    )


def _scope(field: Field, relation: Relation, place: Located) -> Segment:
    """Its segment, narrowed to the values that it changes, so that another relation there still has its turn."""
    own = (test for test in relation.needs if isinstance(test, Among) and not isinstance(field.form, TimeForm))
    return Segment((*place.segment.parts, *own))


def _remedy(evidence: Evidence, field: Field, found: list[Found]) -> Remedy | None:
    relation, place = found[-1]
    if len(found) == 1 and relation.terms and not place.segment.parts:
        return Remedy(relation.remedy, relation.terms)
    cases = [(_scope(field, each, at), each.formula[1]) for each, at in found if each.formula]
    if relation.formula is None or len(cases) < len(found):
        return None
    side = relation.formula[0]
    if not all(part.field.on(side) for segment, _ in cases for part in segment.parts):
        return None
    changes = expression(evidence.plan, field, side, cases)
    return Remedy(relation.remedy, changes) if changes else None

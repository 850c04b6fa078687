"""Checks proposed relations against a column's changed cells, finds the segment where each holds, and makes claims."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from recon_core.agreement import SideName
from recon_core.comparison.aggregates import NotNull
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS, Prefix, prefix_of
from recon_core.duck import Sql, literals
from recon_core.explain.context import ChangedRule, Claim, RuleContext
from recon_core.explain.patterns.cells import Cells, Proposer, Relation
from recon_core.explain.patterns.chance import MIN_INFERRED, hypergeometric_tail, is_significant, log_choose
from recon_core.explain.patterns.clusters import fetch_tallies, groupings
from recon_core.explain.patterns.samples import descriptive_columns
from recon_core.explain.patterns.segments import Among, Label, Segment, in_order
from recon_core.explain.patterns.tallies import Grouping, Values
from recon_core.explain.remedies import expression
from recon_core.explain.wording import some
from recon_core.result import Basis, Remedy

_MOST_CHECKS = 120  # for one column
_CHECKS_PER_SAMPLE = 8
_MOST_GROUPINGS = 16
_COLUMNS_SCREENED = 5


@dataclass(frozen=True)
class Score:
    """Counts of the matched rows that test a relation, and of those that it fits.

    Three kinds of row count neither for nor against it. The first are rows that it would leave as they are, such as
    NULLs or zeros under a factor: otherwise a few flipped signs in a column of mostly zeros would pass as a definition.
    The second are older versions. The third, within a segment, are rows that follow another relation, as long as this
    one fits more than half of the segment.
    """

    rows: int = 0  # that test it
    fits: int = 0
    open: int = 0  # of those that fit, the ones with no finding yet
    taken: int = 0  # that do not fit, but follow another relation

    def __add__(self, other: "Score") -> "Score":
        return Score(self.rows + other.rows, self.fits + other.fits, self.open + other.open, self.taken + other.taken)

    @property
    def breaks(self) -> int:
        return self.rows - self.fits

    @property
    def matters(self) -> bool:
        """Whether it explains enough new cells.

        A looser version of a relation already found does not: it only adds a few of that one's errors.
        """
        return self.open >= MIN_INFERRED and self.open * 5 >= self.fits

    @property
    def holds(self) -> bool:
        """Whether it fits at least 80% of the rows.

        Where segments overlap, another relation's rows count neither way.
        """
        return self.fits * 5 >= (self.rows - self.taken) * 4 and self.fits > self.breaks


@dataclass(frozen=True)
class Located:
    """The segment in which a relation holds, and its score there."""

    side: SideName  # whose values mark out the segment
    segment: Segment
    score: Score

    @property
    def merit(self) -> int:
        """The cells newly explained, less the rows that break it and a penalty for each value that it names."""
        values = sum(len(part.labels) for part in self.segment.parts if isinstance(part, Among))
        return self.score.open - self.score.breaks - values - len(self.segment.parts)


ConfirmedRelation = tuple[Relation, Located]


def relations(*proposers: Proposer, fallback: Sequence[Proposer] = ()) -> ChangedRule:
    """Make a rule from functions that propose relations. `fallback` is tried only if none of the others holds.

    The relation that fits most cells is checked first. Among equals, the order of `proposers` decides.
    """

    def rule(context: RuleContext, field: Field) -> Iterator[Claim]:
        groups: dict[str, list[ConfirmedRelation]] = {}
        for relation, located in _confirmed(context, field, (proposers, fallback)):
            group = repr((relation.rule, relation.opening, located.side, located.segment.columns))
            groups.setdefault(group, []).append((relation, located))
            yield replace(_claim(context, field, groups[group]), group=group)

    return rule


def locate(cells: Cells, relation: Relation) -> Located | None:
    """The segment in which a relation holds best, which may be the whole column, or None if it holds nowhere."""
    context, first = cells.context, relation.sides[0]
    found = list(_RelationCheck(cells, relation, first).segments())
    if any(each.score.breaks < MIN_INFERRED and not each.segment.parts for each in found):
        return found[0]
    for side in relation.sides[1:]:
        if any(not each.on(first) for each in descriptive_columns(context, side, cells.field)):
            found += _RelationCheck(cells, relation, side).segments()
    return max(found, key=lambda each: each.merit, default=None)


def _confirmed(context: RuleContext, field: Field, tiers: Sequence[Sequence[Proposer]]) -> Iterator[ConfirmedRelation]:
    """Yield the relations that hold.

    Each is claimed before the next is looked for, so that a fresh sample shows what the last one hid.
    """
    confirmed: list[Relation] = []
    checked: list[str] = []
    while context.changed[field] >= MIN_INFERRED and len(checked) < _MOST_CHECKS:
        cells = Cells(context, field, confirmed=confirmed)
        for relation in _proposed(cells, tiers, set(checked)):
            checked.append(relation.holds)
            if located := locate(cells, relation):
                break
        else:
            return
        if relation.refit and (located.segment.parts or not cells.complete):
            relation = relation.refit(located.segment.sql(context.plan, prefix_of(located.side)))
        confirmed.append(relation)
        yield relation, located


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


def _claim(context: RuleContext, field: Field, found: list[ConfirmedRelation]) -> Claim:
    relation, located = found[-1]
    hidden = field.terms.sensitive
    if hidden:
        where = f" where {located.segment.words}" if located.segment.parts else ""
        because = f"{relation.title} accounts for it{where}."
    elif all(at.segment == located.segment for _, at in found):
        figures = some([each.figure for each, _ in found])
        sentence = f"{relation.opening} {figures}".rstrip()
        if len(found) == 1:
            sentence += relation.gloss
        because = f"Where {located.segment.words}, {sentence}." if located.segment.parts else f"{sentence}."
    else:
        each_case = [
            f"{each.figure} where {at.segment.words}" if at.segment.parts else each.figure for each, at in found
        ]
        because = f"{relation.opening} {some(each_case)}."
    return Claim(
        relation.rule,
        relation.cause,
        Basis.INFERRED,
        f"{relation.holds} AND {located.segment.sql(context.plan, prefix_of(located.side))}",
        relation.title,
        because,
        relation.next_step,
        # A sensitive column's figures stay out of the id, from which they could be guessed.
        marks=tuple(sorted(repr((() if hidden else each.marks, at.segment.marks)) for each, at in found)),
        remedy=None if hidden else _remedy(context, field, found),
    )


def _scope(field: Field, relation: Relation, located: Located) -> Segment:
    """The relation's segment, limited to the values that it changes, so that another relation can still apply there."""
    own = (test for test in relation.needs if isinstance(test, Among) and not isinstance(field.form, TimeType))
    return Segment((*located.segment.parts, *own))


def _remedy(context: RuleContext, field: Field, found: list[ConfirmedRelation]) -> Remedy | None:
    relation, located = found[-1]
    if len(found) == 1 and relation.terms and not located.segment.parts:
        return Remedy(relation.remedy, relation.terms)
    cases = [(_scope(field, each, at), each.formula[1]) for each, at in found if each.formula]
    if relation.formula is None or len(cases) < len(found):
        return None
    side = relation.formula[0]
    if not all(part.field.on(side) for segment, _ in cases for part in segment.parts):
        return None
    changes = expression(context.plan, field, side, cases)
    return Remedy(relation.remedy, changes) if changes else None


class _RelationCheck:
    """Scores one relation against all matched rows, grouped by one side's values."""

    def __init__(self, cells: Cells, relation: Relation, side: SideName) -> None:
        self.cells, self.relation, self.side, self.prefix = cells, relation, side, prefix_of(side)
        self.context, self.tallies = cells.context, cells.context.tallies
        self.needs, self.idle = (NotNull(cells.field), *relation.needs), relation.idle

    def segments(self) -> Iterator[Located]:
        """The whole column first, if it holds there, and then each segment where it does."""
        cells, fitting = self.cells, self.relation.fitting
        common = len(fitting) * 2 > len(cells)
        fields = descriptive_columns(self.context, self.side, cells.field)
        listed = [test.field for test in self.needs if isinstance(test, Among) and test.field is cells.field]
        if not (common or listed or self._plausible(list(cells.dimensions(fields, self.prefix, fitting)))):
            return
        self._drop_needless_tests()
        whole = self._scores([()]).get((), {}).get((), Score())
        if whole.open < MIN_INFERRED:
            return
        if whole.matters and whole.fits * 5 >= whole.rows * 4:
            yield Located(self.side, Segment(), whole)
        if whole.breaks < MIN_INFERRED:
            return
        sizes = cells.dimensions(fields, self.prefix, fitting)
        columns = fetch_tallies(self.context, self.side, sizes)
        labels = {each: [own[at] for at in fitting] for each, own in cells.labels(columns, self.prefix).items()}
        wanted = groupings(self.context, self.side, labels)
        wanted = [by for at, by in enumerate(wanted) if at < _MOST_GROUPINGS or by[1:]]
        used = {each: sizes[each] for by in wanted for each in by}
        for tests in (self.needs, (*self.needs, *self.idle)):
            self.tallies.fetch(self.side, used, tests)
        for by, scores in self._scores(wanted).items():
            for segment, score, choices in _segments(by, scores):
                log_p = hypergeometric_tail(score.fits, score.rows - score.taken, whole.fits, whole.rows - score.taken)
                if score.matters and is_significant(log_p + choices, len(columns) ** len(by)):
                    yield Located(self.side, segment, score)

    def _plausible(self, columns: Sequence[Field]) -> bool:
        """Whether the sample has a segment in which the relation fits most changed cells, as it must where it holds."""
        labels = self.cells.labels(columns, self.prefix)
        for by in (*combinations(columns, 1), *combinations(columns[:_COLUMNS_SCREENED], 2)):
            values = list(zip(*(labels[each] for each in by), strict=True))
            changed, fits = Counter(values), Counter(values[at] for at in self.relation.fitting)
            pure = sum(count for value, count in fits.items() if count > 1 and count * 2 > changed[value])
            if pure >= self.cells.enough:
                return True
        return False

    def _drop_needless_tests(self) -> None:
        """Drop each test that changes no count, so that tallies cached for other relations serve this one too."""
        if self.tallies.total(self.side, self.needs[:1]) == self.context.counts.matched:
            self.needs = self.needs[1:]
        if self.idle and not self.tallies.total(self.side, (*self.needs, *self.idle)):
            self.idle = ()

    def _scores(self, wanted: Sequence[Grouping]) -> dict[Grouping, dict[Values, Score]]:
        tallies, state = self.tallies, self.cells.field.finding_column
        given = self.context.given
        proven = literals([-2, *(number for number in given if given[number].basis is Basis.PROVEN)])
        # The side that is asked may not be the one by which a changed row is tested, so its changed rows are replaced.
        asked, tested = (self._tests(prefix_of(side)) for side in (self.side, self.relation.sides[0]))
        rows = (
            f"(SELECT *, {asked} AS asked, {tested} AS tests, coalesce({self.relation.holds}, false) AS fit "
            f"FROM {CHANGED_ROWS} WHERE {state} IS NOT NULL)"
        )
        # An older version of a row says nothing about how the current one is defined.
        counts_at_all = f"(fit OR (tests AND {state} NOT IN ({proven})))"
        kinds = ("asked", counts_at_all, "fit", f"fit AND {state} = 0", f"{counts_at_all} AND NOT fit AND {state} > 0")
        found = {}
        for by, counts in tallies.differing(rows, self.prefix, wanted, kinds).items():
            testing = tallies.matched(self.side, by, self.needs)
            unmoved = tallies.matched(self.side, by, (*self.needs, *self.idle)) if self.idle else Counter[Values]()
            if testing is not None and unmoved is not None:
                found[by] = {values: Score(count) for values, count in (testing - unmoved).items()}
                for values, (replaced, changed, fits, still_open, taken) in counts.items():
                    agreeing = max(testing[values] - unmoved[values] - replaced, 0)
                    found[by][values] = Score(agreeing + changed, fits, still_open, taken)
        return found

    def _tests(self, prefix: Prefix) -> Sql:
        idle = self.tallies.sql(self.idle, prefix) if self.idle else "false"
        return f"(coalesce({self.tallies.sql(self.needs, prefix)}, false) AND NOT coalesce({idle}, false))"


def _segments(by: Grouping, scores: dict[Values, Score]) -> Iterator[tuple[Segment, Score, float]]:
    """Each segment where the relation holds, its score, and the log of how many such segments there could be.

    In a segment of two columns, one has a single value.
    """
    holding = {values: score for values, score in scores.items() if score.holds and score.open}
    for free in range(len(by)):
        lists: dict[Values, dict[Label, Score]] = {}
        for values, score in holding.items():
            lists.setdefault(values[:free] + values[free + 1 :], {})[values[free]] = score
        for fixed, own in lists.items():
            parts = [Among(column, (value,)) for column, value in zip(by[:free] + by[free + 1 :], fixed, strict=True)]
            parts.insert(free, Among(by[free], in_order(own)))
            yield Segment(tuple(parts)), sum(own.values(), Score()), log_choose(len(scores), len(own))

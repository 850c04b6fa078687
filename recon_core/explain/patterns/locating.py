"""Checks a relation against all matched rows, and finds the segment in which it holds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from itertools import combinations
from math import log, log2
from operator import add

from recon_core.agreement import SideName
from recon_core.comparison.aggregates import NotNull
from recon_core.comparison.columns.types import NumberType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS, Prefix, prefix_of, value_column
from recon_core.duck import Sql, literals
from recon_core.explain.patterns.calendars import calendars, matched_by_period
from recon_core.explain.patterns.cells import Cells, Relation
from recon_core.explain.patterns.chance import (
    FEWEST,
    MIN_INFERRED,
    bits,
    hypergeometric_tail,
    is_significant,
    log_choose,
)
from recon_core.explain.patterns.clusters import fetch_tallies, groupings
from recon_core.explain.patterns.fitting import roundest
from recon_core.explain.patterns.samples import FEW_VALUES, descriptive_columns, is_code
from recon_core.explain.patterns.segments import Among, Beyond, Calendar, Label, Segment, Stretch, filled, in_order
from recon_core.explain.patterns.tallies import Grouping, Values
from recon_core.result import Basis

MOST_NAMED = 3  # values of a column that has many, such as customers
_MOST_GROUPINGS = 16
_COLUMNS_SCREENED = 5
_MOST_THRESHOLDS = 4  # columns
_ROWS_FOR_A_THRESHOLD = 20
_MANY_FITS = 100
_SHARE_THAT_FITS = Fraction(4, 5)  # of the rows in which a relation holds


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
    agreeing: int = 0  # that are equal on both sides

    def __add__(self, other: "Score") -> "Score":
        return Score(*map(add, vars(self).values(), vars(other).values()))

    @property
    def breaks(self) -> int:
        return self.rows - self.fits

    @property
    def matters(self) -> bool:
        """Whether it explains enough new cells for a segment.

        A looser version of a relation already found does not: it only adds a few of that one's errors.
        """
        return self.open >= MIN_INFERRED and self.open * 5 >= self.fits

    @property
    def holds(self) -> bool:
        """Whether it fits enough of the rows.

        Where segments overlap, another relation's rows count neither way.
        """
        return self.fits >= (self.rows - self.taken) * _SHARE_THAT_FITS and self.fits > self.breaks


@dataclass(frozen=True)
class Located:
    """The segment in which a relation holds, and its score there."""

    side: SideName  # whose values mark out the segment
    segment: Segment
    score: Score
    length: float = 0  # in bits: what it takes to state the segment
    singles_out: bool = False  # it names some of a column's many values
    rest: bool = False  # it holds wherever no earlier relation does

    @property
    def merit(self) -> float:
        """The cells newly explained, less the rows that break it and a cell for every few bits of its length."""
        return self.score.open - self.score.breaks - self.length / 3


def locate(cells: Cells, relation: Relation) -> Located | None:
    """The segment in which a relation holds best, which may be the whole column, or None if it holds nowhere."""
    context, first = cells.context, relation.sides[0]
    found = list(_RelationCheck(cells, relation, first).segments())
    if any(each.score.breaks < MIN_INFERRED and not (each.segment.parts or each.rest) for each in found):
        return found[0]
    for side in relation.sides[1:]:
        if any(not each.on(first) for each in descriptive_columns(context, side, cells.field)):
            found += _RelationCheck(cells, relation, side).segments()
    return max(found, key=lambda each: each.merit, default=None)


class _RelationCheck:
    """Scores one relation against all matched rows, grouped by one side's values."""

    def __init__(self, cells: Cells, relation: Relation, side: SideName) -> None:
        self.cells, self.relation, self.side, self.prefix = cells, relation, side, prefix_of(side)
        self.context, self.tallies = cells.context, cells.context.tallies
        self.needs, self.idle = (
            (NotNull(cells.field) if relation.lists_values else filled(cells.field), *relation.needs),
            relation.idle,
        )
        self.fields = descriptive_columns(self.context, side, cells.field)

    def segments(self) -> Iterator[Located]:
        """The whole column first, if it holds there, and then each segment where it does."""
        cells, fitting = self.cells, self.relation.fitting
        common = len(fitting) * 2 > len(cells)
        listed = any(isinstance(test, Among) and test.field is cells.field for test in self.needs)
        by_values = common or listed or self._plausible(list(cells.dimensions(self.fields, self.prefix, fitting)))
        stretches = [each for each in calendars(cells, self.side, self.prefix, cells.field) if self._in_a_row(each)]
        if not (by_values or stretches):
            return
        self._drop_needless_tests()
        whole = self._whole()
        if whole.open < FEWEST:
            return
        if whole.open * 5 >= whole.fits and whole.fits >= whole.rows * _SHARE_THAT_FITS:
            yield Located(self.side, Segment(), whole)
        if whole.breaks < MIN_INFERRED or whole.open < MIN_INFERRED:
            return
        found = [*(self._by_values() if by_values else ()), *(at for each in stretches for at in self._stretch(each))]
        found = [each for each in found if self._beyond_chance(each, whole)]
        if not any(each.score.fits * 10 >= whole.fits * 9 for each in found) and (common or listed):
            found += (each for each in self._thresholds() if self._beyond_chance(each, whole))
        yield from found
        if whole.holds and whole.taken and not any(each.score.open * 10 >= whole.open * 9 for each in found):
            yield Located(self.side, Segment(), replace(whole, rows=whole.rows - whole.taken, taken=0), 2, rest=True)

    def _beyond_chance(self, located: Located, whole: Score) -> bool:
        score = located.score
        log_p = hypergeometric_tail(score.fits, score.rows - score.taken, whole.fits, whole.rows - score.taken)
        # Where a stretch of dates has changed throughout and the rest has not, another relation may overlap this one.
        stands_out = (
            score.fits >= max(_MANY_FITS, score.agreeing * 20, score.breaks) and whole.agreeing * 3 >= whole.rows
        )
        holds = score.holds or (stands_out and all(isinstance(each, Stretch) for each in located.segment.parts))
        return score.matters and holds and is_significant(log_p + located.length * log(2))

    def _by_values(self) -> Iterator[Located]:
        """Segments of one column or two. In one of two columns, one has a single value."""
        cells, fitting = self.cells, self.relation.fitting
        sizes = cells.dimensions(self.fields, self.prefix, fitting)
        columns = fetch_tallies(self.context, self.side, sizes)
        labels = {each: [own[at] for at in fitting] for each, own in cells.labels(columns, self.prefix).items()}
        wanted = groupings(self.context, self.side, labels)
        wanted = [by for at, by in enumerate(wanted) if at < _MOST_GROUPINGS or by[1:]]
        used = {each: sizes[each] for by in wanted for each in by}
        for tests in (self.needs, (*self.needs, *self.idle)):
            self.tallies.fetch(self.side, used, tests)
        many = {each for each in used if len(self.tallies.matched(self.side, (each,)) or ()) > FEW_VALUES}
        for by, scores in self._scores(wanted).items():
            holding = {values: score for values, score in scores.items() if score.holds and score.open}
            for free in range(len(by)):
                lists: dict[Values, dict[Label, Score]] = {}
                for values, score in holding.items():
                    lists.setdefault(values[:free] + values[free + 1 :], {})[values[free]] = score
                for fixed, own in lists.items():
                    parts = [
                        Among(each, (value,)) for each, value in zip(by[:free] + by[free + 1 :], fixed, strict=True)
                    ]
                    if not parts or len(own) < sum(values[1 - free] == fixed[0] for values in scores):
                        parts.insert(free, Among(by[free], in_order(own)))
                    if all(_may_name(part) for part in parts if part.field in many):
                        length = bits(log_choose(len(scores), len(own))) + len(by) * log2(2 * len(columns))
                        score = sum(own.values(), Score())
                        yield Located(self.side, Segment(tuple(parts)), score, length, not many.isdisjoint(by))

    def _in_a_row(self, calendar: Calendar) -> bool:
        """Whether the sampled cells that fit are dense enough in their periods to be worth counting by period."""
        cells, fitting = self.cells, self.relation.fitting
        periods = cells.columns([calendar.sql(self.context.plan, self.prefix)])[0]
        own = sorted(period for row in fitting if (period := periods[row]))
        if len(own) < MIN_INFERRED:
            return False
        first, last = own[len(own) // 4], own[len(own) * 3 // 4]
        changed = sum(first <= (each or "") <= last for each in periods)
        if changed > 2 * sum(first <= each <= last for each in own):
            return False
        matched = matched_by_period(self.context, self.side, calendar)
        rows = sum(count for period, count in matched.items() if first <= period <= last)
        return changed * self.context.left[cells.field] * 5 >= rows * len(cells) > 0

    def _stretch(self, calendar: Calendar) -> Iterator[Located]:
        """The run of periods in which the cells that fit most outnumber the rows that do not (Kadane's algorithm)."""
        scores: dict[str, Score] = {}
        for values, score in self._scores([calendar.fields]).get(calendar.fields, {}).items():
            if score.rows and (period := calendar.period(values)):
                scores[period] = scores.get(period, Score()) + score
        periods, start, running, best = sorted(scores), 0, 0, (0, 0, 0)
        for at, period in enumerate(periods):
            if running <= 0:
                start, running = at, 0
            running += scores[period].fits - scores[period].breaks
            best = max(best, (running, start, at), key=lambda each: each[0])
        _, start, end = best
        ends = periods[start] if start else None, periods[end] if end + 1 < len(periods) else None
        if best[0] and any(ends):
            score = sum((scores[period] for period in periods[start : end + 1]), Score())
            length = 2 + sum(map(bool, ends)) * log2(len(periods))
            yield Located(self.side, Segment((Stretch(calendar, *ends),)), score, length)

    def _thresholds(self) -> Iterator[Located]:
        """Segments above or below a number, in the columns whose range the cells that fit leave most unused."""
        cells, plan = self.cells, self.context.plan
        if len(self.relation.fitting) < _ROWS_FOR_A_THRESHOLD:
            return
        columns = [
            each for each in (cells.field, *self.fields) if isinstance(each.form, NumberType) and each.role != "key"
        ]
        columns = sorted(columns, key=lambda each: (not each.totalled, abs(each.at - cells.field.at)))
        for column in columns[:_MOST_THRESHOLDS]:
            floats = cells.floats(column, self.side)
            own = [number for row in self.relation.fitting if (number := floats[row]) is not None]
            for above in (True, False) if len(own) == len(self.relation.fitting) else ():
                edge = min(own) if above else max(own)
                if self._mostly_agree(Beyond(column, Decimal(repr(edge)), above)):
                    continue
                least, greatest = self.context.extremes(self.side).get(column, (0, 0))
                end = least if above else greatest
                if edge == end or least >= greatest:
                    continue
                # The true bound lies about one gap between neighbours beyond the last cell that fits.
                reach = sorted(abs(each - edge) for each in own)[len(own) // 10] * 30 / len(own)
                reach += 10.0**-column.number.scale
                # Or it is the column's own end, as in "above 0".
                far = (
                    end
                    if abs(edge - end) <= max(reach, (greatest - least) / 50)
                    else edge - reach * (1 if above else -1)
                )
                bound = roundest(*sorted((far, edge)))
                part = Beyond(column, bound, above, inclusive=bound == Decimal(repr(edge)))
                holds = f"({self.relation.holds} AND {part.sql(plan, self.prefix)})"
                within = _RelationCheck(cells, replace(self.relation, holds=holds), self.side)
                within.needs, within.idle = (*self.needs, part.condition), self.idle
                yield Located(self.side, Segment((part,)), within._whole(), 10 + log2(len(columns)))

    def _mostly_agree(self, part: Beyond) -> bool:
        """Whether so many of these rows agree that the relation can hold in no segment that has them all."""
        counts, where = self.context.counts, [each for each in self.needs if not isinstance(each, Among)]
        unmoved = self.tallies.total(self.side, (*self.needs, *self.idle)) if self.idle else 0
        # At most the unlike rows fit, so they bound the size of a segment in which a relation holds.
        most = (unmoved or 0) + (counts.changed + counts.within_tolerance) // _SHARE_THAT_FITS + 1
        if len(where) < len(self.needs) or most > counts.matched or self.context.aggregates[self.side].bills_scans:
            return False
        return self.tallies.count_up_to(most, self.side, [*where, part.condition]) == most

    def _plausible(self, columns: Sequence[Field]) -> bool:
        """Whether the sample has a segment in which the relation fits most changed cells, as it must where it holds."""
        labels = self.cells.labels(columns, self.prefix)
        for by in (*combinations(columns, 1), *combinations(columns[:_COLUMNS_SCREENED], 2)):
            values = list(zip(*(labels[each] for each in by), strict=True))
            changed, fits = Counter(values), Counter(values[at] for at in self.relation.fitting)
            pure = sum(count for value, count in fits.items() if count > 1 and count * 2 > changed[value])
            if pure >= (MIN_INFERRED if self.cells.complete else FEWEST):
                return True
        return False

    def _drop_needless_tests(self) -> None:
        """Drop each test that changes no count, so that tallies cached for other relations serve this one too."""
        if self.tallies.total(self.side, self.needs[:1]) == self.context.counts.matched:
            self.needs = self.needs[1:]
        if self.idle and not self.tallies.total(self.side, (*self.needs, *self.idle)):
            self.idle = ()

    def _whole(self) -> Score:
        return self._scores([()]).get((), {}).get((), Score())

    def _scores(self, wanted: Sequence[Grouping]) -> dict[Grouping, dict[Values, Score]]:
        tallies, state = self.tallies, self.cells.field.finding_column
        given = self.context.given.items()
        # An older version of a row says nothing about how the current one is defined.
        aside = literals(
            [-2, *(at for at, claim in given if claim.basis is Basis.PROVEN or claim.rule == "older_version")]
        )
        # The side that is asked may not be the one by which a changed row is tested, so its changed rows are replaced.
        asked, tested = (self._tests(prefix_of(side)) for side in (self.side, self.relation.sides[0]))
        used = dict.fromkeys([state, *(value_column(each.at, self.prefix) for by in wanted for each in by)])
        rows = (
            f"(SELECT {', '.join(used)}, {asked} AS asked, {tested} AS tests, "
            f"coalesce({self.relation.holds}, false) AS fit FROM {CHANGED_ROWS} WHERE {state} IS NOT NULL)"
        )
        counts_at_all = f"(fit OR (tests AND {state} NOT IN ({aside})))"
        kinds = ("asked", counts_at_all, "fit", f"fit AND {state} = 0", f"{counts_at_all} AND NOT fit AND {state} > 0")
        found = {}
        for by, counts in tallies.differing(rows, self.prefix, wanted, kinds).items():
            testing = tallies.matched(self.side, by, self.needs)
            unmoved = tallies.matched(self.side, by, (*self.needs, *self.idle)) if self.idle else Counter[Values]()
            if testing is not None and unmoved is not None:
                found[by] = {values: Score(count, agreeing=count) for values, count in (testing - unmoved).items()}
                for values, (replaced, changed, fits, still_open, taken) in counts.items():
                    agreeing = max(testing[values] - unmoved[values] - replaced, 0)
                    found[by][values] = Score(agreeing + changed, fits, still_open, taken, agreeing)
        return found

    def _tests(self, prefix: Prefix) -> Sql:
        idle = self.tallies.sql(self.idle, prefix) if self.idle else "false"
        return f"(coalesce({self.tallies.sql(self.needs, prefix)}, false) AND NOT coalesce({idle}, false))"


def _may_name(part: Among) -> bool:
    """Whether these values of a column that has many can mark out a segment.

    A longer list is a list of single things. Of a measure, such as a count, only zero and empty are kinds of row.
    """
    if isinstance(part.field.form, NumberType) and part.field.role != "key" and not is_code(part.field):
        return set(part.labels) <= {None, "0"}
    return len(part.labels) <= MOST_NAMED

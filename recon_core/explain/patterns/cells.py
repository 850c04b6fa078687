"""One column's changed cells, as relations are proposed from them, and a proposed relation."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.columns.types import NumberType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS
from recon_core.duck import Sql
from recon_core.explain.context import RuleContext
from recon_core.explain.patterns.fitting import Figure, Numbers, as_float
from recon_core.explain.patterns.samples import Sample
from recon_core.explain.patterns.tallies import Test
from recon_core.explain.remedies import Changes, Formula
from recon_core.result import Cause


@dataclass(frozen=True)
class Relation:
    """A way from one side's value to the other's. Its sentence is `opening`, `figure` and `gloss` in a row."""

    rule: str
    holds: Sql  # over `paired`
    fitting: frozenset[int]  # the sample's rows for which it holds
    title: str
    opening: str
    next_step: str
    figure: str = ""
    gloss: str = ""  # what the figure may be, such as a change of units
    cause: Cause = Cause.DEFINITION
    # The rows that test it pass all of `needs`, and not all of `idle`: those it would leave as they are.
    needs: tuple[Test, ...] = ()
    idle: tuple[Test, ...] = ()
    sides: tuple[SideName, ...] = SIDES  # where these tests can be put; a changed row is judged by the first
    remedy: str = ""  # the label
    formula: tuple[SideName, Formula] | None = None  # for a remedy by an expression
    terms: Changes | None = None  # a simpler remedy, for when it holds for the whole column
    factor: Figure | None = None  # from source to target, which later proposals may build on
    refit: "Callable[[Sql], Relation] | None" = None  # fits it again to the cells of the segment that was found
    marks: tuple[object, ...] = ()  # what tells it from the rule's other relations: figures and sides, never words


class Cells(Sample):
    """A sample of a column's changed cells that have no finding yet."""

    def __init__(
        self, context: RuleContext, field: Field, within: Sql = "true", confirmed: Sequence[Relation] = ()
    ) -> None:
        super().__init__(context, CHANGED_ROWS, f"{field.finding_column} = 0 AND {within}")
        self.field, self.confirmed = field, confirmed
        self._floats: dict[Sql, list[float | None]] = {}

    @property
    def numeric(self) -> bool:
        return isinstance(self.field.form, NumberType)

    def held(self, side: SideName) -> Sql:
        return self.field.cell(side)

    def number(self, side: SideName) -> Sql:
        return self.field.number.approximate(self.held(side))

    def text(self, side: SideName) -> Sql:
        return self.field.form.text(self.held(side))

    def floats(self, column: Field, side: SideName) -> list[float | None]:
        """Another column's numbers in the same rows."""
        text = column.form.text(column.cell(side))
        if text not in self._floats:
            self._floats[text] = list(map(as_float, self.columns([text])[0]))
        return self._floats[text]

    def numbers(self, start: SideName = "source") -> Numbers:
        """The pairs of numbers, as a way from `start` to the other side."""
        return self._numbers[start]

    @cached_property
    def _numbers(self) -> dict[SideName, Numbers]:
        texts = dict(zip(SIDES, self.columns([self.text(side) for side in SIDES]), strict=True))
        return {
            side: Numbers.read(self.number(side), self.number(other(side)), texts[side], texts[other(side)])
            for side in SIDES
        }

    def holder(self, start: SideName = "source") -> str:
        """How most sentences begin."""
        return f"{self.context.label(other(start))} holds the value in {self.context.label(start)}"


Proposer = Callable[[Cells], Iterable[Relation]]

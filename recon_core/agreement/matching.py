"""The terms under `match`: the passes that find a row's partner, and how long an open item is carried forward."""

import re
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from recon_core.agreement.fields import Duration, Names, NonEmptyText, ToleranceBound, parse_duration
from recon_core.agreement.problems import BrokenRule
from recon_core.agreement.terms import SIDES, SideName, Terms, fold_name, other

MOST_PASSES = 30
MOST_PARTS = 10
KEY_PASS, BY_HAND = "Key", "By hand"  # the names under which other matches stand beside those of the passes
Bounds = tuple[timedelta, timedelta] | tuple[Decimal, Decimal]
_NUMBER = re.compile(r"[-+]?[0-9]{1,28}(?:[.][0-9]{1,28})?")


def parse_bounds(written: tuple[str, str]) -> Bounds:
    """The bounds of `near`: two lengths of time, or two amounts. A bare 0 goes with either."""
    bounds: Bounds
    if all(map(_NUMBER.fullmatch, written)):
        bounds = Decimal(written[0]), Decimal(written[1])
    else:
        spans = [parse_duration("0s" if each == "0" else each.lstrip("+-")) for each in written]
        low, high = (-span if each.startswith("-") else span for each, span in zip(written, spans, strict=True))
        bounds = low, high
    if bounds[0] > bounds[1]:  # type: ignore[operator]
        raise ValueError(f"must have the lower bound first, as in [{written[1]}, {written[0]}]")
    return bounds


def _two_bounds(value: Any) -> tuple[str, str]:
    """One bound stands for as much either way."""
    if not isinstance(value, list | tuple):
        value = [f"-{str(value).lstrip('+-')}", str(value).lstrip("+-")]
    if len(value) != 2:
        raise ValueError("needs a lower and an upper bound, such as [0d, 3d] or [-0.05, 0.05]")
    low, high = (str(each).strip() for each in value)
    parse_bounds((low, high))
    return low, high


class MatchPass(Terms):
    name: NonEmptyText
    same: Names = ()
    near: dict[NonEmptyText, Annotated[tuple[str, str], BeforeValidator(_two_bounds)]] = Field(default_factory=dict)
    mentions: dict[Literal["source", "target", "in"], NonEmptyText] = Field(default_factory=dict)
    group: dict[SideName, Names] = Field(default_factory=dict)
    parts: dict[SideName, Annotated[int, Field(ge=2, le=MOST_PARTS)]] = Field(default_factory=dict)
    similar: dict[NonEmptyText, Annotated[ToleranceBound, Field(gt=0, le=1)]] = Field(default_factory=dict)
    suggest: bool | None = None

    @property
    def suggests(self) -> bool:
        """Whether its matches wait for a person."""
        return bool(self.parts or self.similar) if self.suggest is None else self.suggest

    @property
    def mentioned_side(self) -> SideName | None:
        """The side whose value stands in the other's text."""
        return next((side for side in SIDES if side in self.mentions), None)

    def columns(self) -> Iterator[tuple[str, tuple[SideName, ...]]]:
        """Each column that it names, with the sides that must have it."""
        yield from ((name, SIDES) for name in (*self.same, *self.near, *self.similar))
        if side := self.mentioned_side:
            yield from ((self.mentions[side], (side,)), (self.mentions["in"], (other(side),)))
        yield from ((name, (side,)) for side, names in self.group.items() for name in names)

    @model_validator(mode="after")
    def _finds_a_partner(self) -> Self:
        if not (self.same or self.near or self.mentions or self.similar):
            raise BrokenRule("has a pass with none of {same}, {near}, {mentions} and {similar}, so any rows would fit")
        if self.mentions and (len(self.mentions) != 2 or "in" not in self.mentions):
            raise BrokenRule("needs a column of `source` or `target` under {mentions}, and `in` for the other's text")
        if self.parts and not (self.same or self.near):
            raise BrokenRule("has a pass with {parts}, which needs the amount to add up under {same} or {near}")
        if not all(self.group.values()):
            raise BrokenRule("needs a column to {group} the rows by")
        names = [fold_name(each) for each in (*self.same, *self.near, *self.similar)]
        if len(set(names)) < len(names):
            raise BrokenRule("has a pass that names a column twice among {same}, {near} and {similar}")
        return self


class Match(Terms):
    ids: dict[SideName, NonEmptyText] = Field(default_factory=dict)
    passes: tuple[MatchPass, ...] = ()
    carry_forward: Duration | None = None

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if len(self.passes) > MOST_PASSES:
            raise ValueError(f"can have at most {MOST_PASSES} passes")
        names = [fold_name(name) for name in (KEY_PASS, BY_HAND, *(each.name for each in self.passes))]
        for each in (each for each in self.passes if names.count(fold_name(each.name)) > 1):
            raise ValueError(f"needs another name for the pass “{each.name}”, since that one is taken")
        return self

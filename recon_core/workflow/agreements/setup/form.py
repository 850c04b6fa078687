"""Terms while they are being written, and so perhaps not yet valid."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Self

from recon_core.agreement import SIDES, Agreement, SideName, fold_name
from recon_core.result.encoding import decode, encode
from recon_core.sources.sql.conditions import Condition

TermPath = tuple[str, ...]  # of one term, such as ("columns", "amount", "round")


@dataclass
class Proposal:
    """Terms that Recon filled in, and what it went by."""

    basis: object
    terms: dict[TermPath, Any] = field(default_factory=dict)


@dataclass
class DraftForm:
    """A widget writes only its own term, so a term that has no widget is never lost."""

    terms: dict[str, Any] = field(default_factory=dict)
    patterns: list[str] = field(default_factory=list)  # for the key finder
    conditions: dict[SideName, list[Condition]] = field(default_factory=dict)  # that cannot be made into SQL yet
    proposals: dict[str, Proposal] = field(default_factory=dict)  # by topic
    labels: dict[str, str] = field(default_factory=dict)  # of the fields drawn so far, by their terms' dotted places
    run: dict[str, str | None] = field(default_factory=dict)  # what is filled in for a trial, by field

    @classmethod
    def restored(cls, terms: Mapping[str, Any], form: Mapping[str, Any]) -> Self:
        conditions = decode(dict[SideName, list[Condition]], form.get("conditions", {}))
        return cls(deepcopy(dict(terms)), list(form.get("patterns", ())), conditions, run=dict(form.get("run", {})))

    @property
    def form(self) -> dict[str, Any]:
        """What was entered and is no term, as JSON values."""
        entered = {"patterns": self.patterns, "conditions": self.conditions, "run": self.run}
        return {name: encode(value) for name, value in entered.items() if value}

    def get(self, place: TermPath, default: Any = None) -> Any:
        value: Any = self.terms
        for name in place:
            if not isinstance(value, Mapping) or name not in value:
                return default
            value = value[name]
        return value

    def set(self, place: TermPath, value: Any) -> None:
        """None takes the term out, along with any group of terms that this leaves empty."""
        *parents, name = place
        if value is not None:
            holder = self.terms
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder[name] = value
        elif name in self.get(tuple(parents), {}):
            holder = self.get(tuple(parents))
            del holder[name]
            if parents and not holder and not self._means_something_empty(tuple(parents)):
                self.set(tuple(parents), None)

    def _means_something_empty(self, place: TermPath) -> bool:
        if place[0] == "columns" and len(place) == 2:
            return self.get(("compare",)) == "listed" or fold_name(place[1]) == fold_name(self.get(("updated_at",), ""))
        return place[0] in SIDES and place[1:] == ("roll_up",)

    def column(self, name: str, *term: str) -> TermPath:
        """The place of a column's terms, under the spelling that they already have."""
        spellings = (listed for listed in self.terms.get("columns", {}) if fold_name(listed) == fold_name(name))
        return ("columns", next(spellings, name), *term)

    def label(self, side: SideName) -> str:
        return str(self.get((side, "label"), side.capitalize()))

    def amend(self, changes: Mapping[str, Any]) -> None:
        for place, value in self._leaves(changes):
            self.set(place, value)

    def reconsider(self, topic: str, basis: object) -> bool:
        """Whether a topic needs a new proposal. If so, the old one is taken out, but for what the steward changed."""
        old = self.proposals.get(topic)
        if old and old.basis == basis:
            return False
        for place, value in old.terms.items() if old else ():
            if self.get(place) == value:
                self.set(place, None)
        self.proposals.pop(topic, None)
        return True

    def propose(self, topic: str, basis: object, changes: Mapping[str, Any]) -> None:
        """Fill in those of `changes` that are unset."""
        unset = {place: value for place, value in self._leaves(changes) if self.get(place) is None}
        self.proposals[topic] = Proposal(basis, deepcopy(unset))
        for place, value in unset.items():
            self.set(place, value)

    def _leaves(self, changes: Mapping[str, Any], under: TermPath = ()) -> Iterator[tuple[TermPath, Any]]:
        for name, change in changes.items():
            place = self.column(name) if under == ("columns",) else (*under, name)
            if isinstance(change, Mapping) and place[1:] != ("roll_up",):
                yield from self._leaves(change, place)
            else:
                yield place, list(change) if isinstance(change, tuple) else deepcopy(change)

    def agreement(self) -> Agreement:
        return Agreement.from_dict(self.terms)

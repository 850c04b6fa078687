"""An agreement's terms while they are being edited, when they need not be valid yet."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Self

from recon_core.agreement import SIDES, Agreement, SideName, fold_name
from recon_core.agreement.problems import TermPath
from recon_core.result import ColumnLayout, KeyCandidate, KeyReport, Survey
from recon_core.result.encoding import decode, encode
from recon_core.sources.sql.conditions import PopulationCondition


@dataclass(frozen=True)
class ProposalBasis:
    """What the pairs, the window and the key are proposed from."""

    columns: list[list[str]]  # of each side
    data: object  # the files or tables, and how they are read


@dataclass
class ProposedTerms:
    """Terms that Recon filled in, and the facts that they were based on."""

    basis: object
    terms: dict[TermPath, Any] = field(default_factory=dict)
    guesses: list[str] = field(default_factory=list)  # about what it proposed on little evidence


@dataclass
class DraftForm:
    """Terms that are read and written one at a time, by path. So a term that a page has no field for is never lost."""

    terms: dict[str, Any] = field(default_factory=dict)
    patterns: list[str] = field(default_factory=list)  # for the key finder
    conditions: dict[SideName, list[PopulationCondition]] = field(
        default_factory=dict
    )  # that cannot be made into SQL yet
    proposals: dict[str, ProposedTerms] = field(default_factory=dict)  # by topic
    run: dict[str, str | None] = field(default_factory=dict)  # what is filled in for a trial, by field

    @classmethod
    def restored(cls, terms: Mapping[str, Any], form: Mapping[str, Any]) -> Self:
        """The form of a stored draft, from its `terms` and its `form`."""
        conditions = decode(dict[SideName, list[PopulationCondition]], form.get("conditions", {}))
        return cls(deepcopy(dict(terms)), list(form.get("patterns", ())), conditions, run=dict(form.get("run", {})))

    @property
    def extras(self) -> dict[str, Any]:
        """What was entered besides the terms, as JSON values. A draft stores it as its `form`."""
        entered = {"patterns": self.patterns, "conditions": self.conditions, "run": self.run}
        return {name: encode(value) for name, value in entered.items() if value}

    def get(self, path: TermPath, default: Any = None) -> Any:
        value: Any = self.terms
        for name in path:
            if not isinstance(value, Mapping) or name not in value:
                return default
            value = value[name]
        return value

    def set(self, path: TermPath, value: Any) -> None:
        """Set a term. None takes it out, along with any group of terms that this leaves empty."""
        *parents, name = path
        if value is not None:
            holder = self.terms
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder[name] = value
        elif name in self.get(tuple(parents), {}):
            holder = self.get(tuple(parents))
            del holder[name]
            if parents and not holder and not self._matters_when_empty(tuple(parents)):
                self.set(tuple(parents), None)

    def _matters_when_empty(self, path: TermPath) -> bool:
        if path[0] == "columns" and len(path) == 2:
            return self.get(("compare",)) == "listed" or fold_name(path[1]) == fold_name(self.get(("updated_at",), ""))
        return path[0] in SIDES and path[1:] == ("roll_up",)

    def column(self, name: str, *term: str) -> TermPath:
        """The path of a column's terms, under the spelling that they already have."""
        spellings = (listed for listed in self.terms.get("columns", {}) if fold_name(listed) == fold_name(name))
        return ("columns", next(spellings, name), *term)

    def label(self, side: SideName) -> str:
        return str(self.get((side, "label"), side.capitalize()))

    def amend(self, changes: Mapping[str, Any]) -> None:
        """Merge in `changes` at any depth."""
        for path, value in self._leaves(changes):
            self.set(path, value)

    def location(self, side: SideName, file_names: Mapping[SideName, str]) -> str | None:
        """The name of a side's table or file, or "query". None until the side is chosen."""
        if self.in_database((side,)):
            return str(self.get((side, "table"), "query"))
        return file_names.get(side) or (self.get((side, "file")) if self.get((side, "connection")) else None)

    def in_database(self, place: TermPath) -> bool:
        """Whether the side or lookup at this path is a table or a query."""
        return bool(self.get((*place, "connection")) and not self.get((*place, "file")))

    def key_in(self, report: KeyReport) -> KeyCandidate | None:
        """The candidate that has the columns of this form's key, in any order."""
        key = set(map(fold_name, self.get(("key",), ())))
        return next((each for each in report.candidates if set(map(fold_name, each.columns)) == key), None)

    @property
    def passes(self) -> list[dict[str, Any]]:
        return list(self.get(("match", "passes"), ()))

    def set_passes(self, passes: Sequence[Mapping[str, Any]]) -> None:
        """With no pass left, `match` goes too, unless it carries the open items of a key forward."""
        self.set(("match", "passes"), [dict(each) for each in passes] or None)
        if not (passes or self.get(("key",))):
            self.set(("match",), None)
        elif self.get(("key",)) == []:
            self.set(("key",), None)

    def set_keyless(self, keyless: bool) -> None:
        """Compare whole rows, which also ends any roll-up. False leaves the key to be chosen."""
        self.set(("key",), [] if keyless else None)
        if keyless:
            self.set(("match",), None)
            for side in SIDES:
                self.set((side, "roll_up"), None)

    def role_of(self, column: ColumnLayout) -> str:
        """A surveyed column's role. Surveys leave out the key, so that choosing another reads nothing again."""
        if fold_name(column.name) in map(fold_name, self.get(("key",), ())):
            return "key"
        used = [*self.get(("match", "ids"), {}).values()]
        if column.role == "unpaired":
            used += [name for each in self.passes for name in each.get("mentions", {}).values()]
            used += [name for each in self.passes for names in each.get("group", {}).values() for name in names]
        elif self.get(self.column(column.name)) is not None:
            return column.role
        is_used = not {fold_name(column.names[side] or "") for side in SIDES}.isdisjoint(map(fold_name, used))
        return "context" if is_used and column.role != "ignore" else column.role

    def set_role(self, role: str | None, names: Iterable[str]) -> None:
        for name in names:
            self.set(self.column(name, "role"), role)

    def pair(self, survey: Survey, name: str, target: str | None) -> None:
        """Pair a column of the source with one of the target. None goes back to pairing it by its name."""
        if target and fold_name(target) not in map(fold_name, survey.sides.source.columns):
            self.set(self.column(target), None)  # the role that it had as a column of the target alone
        self.set(self.column(name, "target"), None if fold_name(target or name) == fold_name(name) else target)

    def columns_with_tolerance(self) -> list[str]:
        return [name for name, terms in self.get(("columns",), {}).items() if "tolerance" in terms]

    def unfinished(self) -> str | None:
        """A message about the first condition or tolerance that is half written. The terms must not be used yet."""
        for side in SIDES:
            if side in self.conditions:
                return f"A condition on the rows of {self.label(side)} is not finished. Complete it, or remove it."
        for name in self.columns_with_tolerance():
            given = self.get(self.column(name, "tolerance")).keys()
            if not (given & {"absolute", "relative", "seconds"} and given >= {"agreed_by", "reason"}):
                needs = "needs its size, who agreed to it and why"
                return f"The tolerance for `{name}` {needs}. Fill those in, or remove it."
        return None

    def reconsider(self, topic: str, basis: object) -> bool:
        """Whether a topic needs a new proposal. If so, the old one is taken out, except for terms since edited."""
        old = self.proposals.get(topic)
        if old and old.basis == basis:
            return False
        for path, value in old.terms.items() if old else ():
            if self.get(path) == value:
                self.set(path, None)
        self.proposals.pop(topic, None)
        return True

    def propose(self, topic: str, basis: object, changes: Mapping[str, Any]) -> None:
        """Fill in those of `changes` that are unset."""
        unset = {path: value for path, value in self._leaves(changes) if self.get(path) is None}
        self.proposals[topic] = ProposedTerms(basis, deepcopy(unset))
        for path, value in unset.items():
            self.set(path, value)

    def supersede(self, topic: str, basis: object, changes: Mapping[str, Any]) -> bool:
        """Propose `changes` in place of other proposals. False, with nothing changed, if a person set one of them."""
        proposed = {path: value for each in self.proposals.values() for path, value in each.terms.items()}
        leaves = dict(self._leaves(changes))
        if any(self.get(path) not in (None, proposed.get(path), value) for path, value in leaves.items()):
            return False
        for each in self.proposals.values():
            each.terms = {path: value for path, value in each.terms.items() if path not in leaves}
        self.proposals[topic] = ProposedTerms(basis, deepcopy({path: own for path, own in leaves.items() if own}))
        for path, value in sorted(leaves.items(), key=lambda leaf: leaf[1] is not None):
            self.set(path, value)
        return True

    def extend(self, topic: str, changes: Mapping[str, Any]) -> bool:
        """Add all of `changes` to a topic's proposal. False, with nothing added, if one would replace a term."""
        proposed, leaves = self.proposals[topic].terms, dict(self._leaves(changes))
        if any(self.get(path) not in (None, proposed.get(path)) for path in leaves):
            return False
        is_new = any(self.get(path) != value for path, value in leaves.items())
        proposed |= deepcopy(leaves)
        self.amend(changes)
        return is_new

    def _leaves(self, changes: Mapping[str, Any], under: TermPath = ()) -> Iterator[tuple[TermPath, Any]]:
        for name, change in changes.items():
            path = self.column(name) if under == ("columns",) else (*under, name)
            if isinstance(change, Mapping) and path[1:] != ("roll_up",):
                yield from self._leaves(change, path)
            else:
                yield path, list(change) if isinstance(change, tuple) else deepcopy(change)

    def agreement(self) -> Agreement:
        """The validated terms. Raises `InvalidTerms`."""
        return Agreement.from_dict(self.terms)

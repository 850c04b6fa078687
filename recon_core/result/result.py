"""One run's answer. It is a value, and derives what it can."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from recon_core.errors import ReconError
from recon_core.result.differences import Differences, Filter
from recon_core.result.encoding import decode, encode
from recon_core.result.matches import MATCHES_FILE, Matches
from recon_core.result.matching import Matching
from recon_core.result.numbers import add
from recon_core.result.recounting import SettledAmounts, recount, settled_amounts
from recon_core.result.scope import Scope, Transfer
from recon_core.result.values import (
    BRIDGE_STEPS,
    BROUGHT_FORWARD,
    TOLERANCE,
    Amount,
    Cause,
    CauseChanges,
    Caveat,
    Counts,
    DayCount,
    Finding,
    Group,
    Kind,
    NotChecked,
    Partition,
    SchemaNote,
    Settled,
    Totals,
    Unexplained,
    Verdict,
    summed,
)

if TYPE_CHECKING:
    import pandas

FORMAT = 1
Bridge = dict[str, dict[str, Decimal]]


@dataclass(frozen=True)
class Result:
    counts: Counts
    changed_by_column: dict[str, int]
    causes: dict[Cause, int]
    totals: dict[str, Totals]
    findings: tuple[Finding, ...]
    caveats: tuple[Caveat, ...]
    strategy: str
    scope: Scope
    failing: tuple[str, ...]  # why the sides are different, a sentence each
    not_checked: tuple[NotChecked, ...]
    schema: tuple[SchemaNote, ...]
    partition_by: str | None
    partitions: tuple[Partition, ...]
    groups: tuple[Group, ...]
    absorbed: tuple[Amount, ...]  # by tolerances and the NULL policy
    days: tuple[DayCount, ...]
    transfer: Transfer
    # What single differences that were given another cause move between the bridge's steps.
    moved: dict[Cause, tuple[Amount, ...]] = field(default_factory=dict, compare=False)
    _rows: Any = field(default=None, compare=False, repr=False)
    # Kept because only the rows can tell them, and the rows may be purged. None in a result of release 0.1.0.
    unexplained_causes: dict[Cause, int] | None = field(default=None, compare=False)
    # The part of `moved` that was taken from unexplained findings.
    moved_unexplained: dict[Cause, tuple[Amount, ...]] = field(default_factory=dict, compare=False)
    matching: Matching | None = None  # under `match`
    # By finding, the amounts of the differences that were accepted or assigned singly. Only the rows can tell them.
    settled_amounts: SettledAmounts = field(default_factory=dict, compare=False)

    @property
    def verdict(self) -> Verdict:
        if self.failing:
            return Verdict.DIFFERENT
        return Verdict.INCOMPLETE if any(each.blocking for each in self.not_checked) else Verdict.RECONCILED

    @property
    def bridge(self) -> Bridge:
        """For each totalled column, what each cause and the tolerances add to the source's total."""
        return self.bridge_of(None)

    def bridge_of(self, group: str | None, *, gross: bool = False) -> Bridge:
        """The bridge of one `total_by` group, or of all rows. It is empty when only totals were compared."""
        if self.scope.terms.get("compare") == "totals":
            return {}
        steps: list[tuple[str, tuple[Amount, ...]]] = [(finding.cause, finding.amounts) for finding in self.findings]
        names = (BROUGHT_FORWARD, *BRIDGE_STEPS) if self.carries_forward else BRIDGE_STEPS
        parts: dict[str, dict[str, list[Decimal]]] = {name: {s: [] for s in names} for name in self.totals}
        steps.append((BROUGHT_FORWARD, self.matching.open_items.bridged if self.matching else ()))
        for step, amounts in (*steps, *self.moved.items(), (TOLERANCE, self.absorbed)):
            for amount in amounts:
                if group in (None, amount.group):
                    parts[amount.column][step].append(amount.gross if gross else amount.net)
        return {name: {step: add(values) for step, values in column.items()} for name, column in parts.items()}

    @property
    def carries_forward(self) -> bool:
        return "carry_forward" in self.scope.terms.get("match", {})

    @property
    def unexplained(self) -> Unexplained:
        """The part that no rule explained and no steward gave a cause. `causes` and `bridge` count it too."""
        causes = self.unexplained_causes
        if causes is None:
            counts = {cause: self._count_unexplained(cause) for cause in Cause}
            causes = {cause: count for cause, count in counts.items() if count}
        amounts = summed(amount for cause in Cause for amount in self.unexplained_amounts(cause))
        return Unexplained(sum(causes.values()), amounts, causes)

    def unexplained_amounts(self, cause: Cause) -> tuple[Amount, ...]:
        """The unexplained part of one step of the bridge."""
        own = (amount for each in self.findings if each.unexplained and each.cause == cause for amount in each.amounts)
        return tuple(each for each in summed([*own, *self.moved_unexplained.get(cause, ())]) if each.gross)

    def _count_unexplained(self, cause: Cause) -> int:
        findings = [each for each in self.findings if each.unexplained and each.cause == cause]
        count = self.count_in(findings)
        return min(sum(each.differences for each in findings) if count is None else count, self.causes.get(cause, 0))

    @property
    def rows(self) -> Differences:
        """Every difference, to be filtered, paged or streamed."""
        if not isinstance(self._rows, Differences):
            raise ReconError("This result's differences are no longer kept. Run the comparison again to see them.")
        return self._rows

    @property
    def matches(self) -> Matches:
        """Every row with its match, for a run under `match`."""
        if self.matching is None:
            raise ReconError("This run has no matches to list, since its agreement has no `match`.")
        return Matches(self.rows.path.with_name(MATCHES_FILE), self.scope, tuple(self.totals), self.rows.owner)

    @property
    def has_rows(self) -> bool:
        return self._rows is not None

    def differences(self) -> "pandas.DataFrame":
        """Every difference as one row, with both sides' values as text."""
        return self.rows.frame()

    def with_rows(self, path: Path, *, keep_alive: object = None) -> Self:
        """This result, reading its differences from `path`. `keep_alive` is the owner of a temporary file."""
        total_by = tuple(self.scope.terms.get("total_by", ()))
        rows = Differences(
            path, self.scope.layout, self.findings, owner=keep_alive, total_by=total_by, searched=self.scope.identifying
        )
        return replace(self, _rows=rows)

    def with_causes(self, changes: CauseChanges) -> Self:
        """This computed result as it reads after a steward's changes of cause. The verdict stays."""
        if not changes:
            return self
        findings = tuple(map(changes.applied, self.findings))
        if not self.has_rows:
            return replace(self, findings=findings)
        rows = self.rows.with_causes(changes)
        anew = recount(rows)
        return replace(
            self,
            findings=findings,
            causes=dict(anew.causes),
            days=anew.days,
            moved=anew.moved,
            unexplained_causes=dict(anew.unexplained),
            moved_unexplained=anew.moved_unexplained,
            _rows=rows,
        )

    def with_settled(self, settled: Settled) -> Self:
        """This result, knowing what its review has accepted and assigned."""
        if not self.has_rows:
            return self
        rows = replace(self.rows, settled=settled)
        return replace(self, _rows=rows, settled_amounts=settled_amounts(rows) if settled.differences else {})

    def with_ages(self, follow_up: Path | None) -> Self:
        """This result, able to sort its differences by how long they have been open."""
        return replace(self, _rows=replace(self.rows, ages=follow_up)) if self.has_rows else self

    def count(self, where: Filter) -> int:
        """How many differences pass the filter. The file is read only if the stored counts do not tell."""
        counts, used = self.counts, {name for name, value in vars(where).items() if value}
        kinds = {
            Kind.ONLY_IN_SOURCE: counts.only_in_source,
            Kind.ONLY_IN_TARGET: counts.only_in_target,
            Kind.CHANGED: counts.changed,
            Kind.DUPLICATE_KEY: counts.ambiguous_keys - counts.null_keys,
            Kind.NULL_KEY: counts.null_keys,
        }
        if not used:
            return counts.differences
        if used == {"causes"}:
            return sum(self.causes[cause] for cause in set(where.causes))
        if used == {"kinds"}:
            return sum(kinds[kind] for kind in set(where.kinds))
        if used == {"column"}:
            return self.changed_by_column.get(where.column or "", 0)
        if used == {"finding"}:
            return sum(each.differences for each in self.findings if each.id == where.finding)
        return self.rows.count(where)

    @property
    def findings_overlap(self) -> bool:
        """Whether some row differs in several columns, so that the findings' counts add up to more than the total."""
        return sum(each.differences for each in self.findings) > self.counts.differences

    def count_in(self, findings: Sequence[Finding]) -> int | None:
        """How many differences are in any of these findings. None if that needs rows which are no longer kept."""
        if len(findings) == len(self.findings):
            return self.counts.differences
        cells = [each.columns for each in findings if each.columns]
        # Findings about one and the same column cannot share a row.
        if not self.findings_overlap or len(cells) < 2 or len({name for own in cells for name in own}) == 1:
            return sum(each.differences for each in findings)
        return self.rows.count_in(each.id for each in findings) if self.has_rows else None

    def to_dict(self) -> dict[str, Any]:
        """The result JSON that docs/reference/result.md describes."""
        data = {"format": FORMAT, "verdict": self.verdict.value, **encode(self)}
        data["unexplained"] = encode(self.unexplained)
        for target, group in zip([data, *data["groups"]], [None, *(g.name for g in self.groups)], strict=True):
            target["bridge"] = encode(self.bridge_of(group))
            target["gross"] = encode(self.bridge_of(group, gross=True))
        return data

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        if data.get("format") != FORMAT:
            raise ReconError(f"This result has format {data.get('format')}, which needs a newer Recon. Upgrade it.")
        return decode(cls, {"unexplained_causes": data.get("unexplained", {}).get("causes"), **data})

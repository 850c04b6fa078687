"""What the cells of both sides look like, and what reading them leaves the steward to be told or asked."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from recon_core.agreement import SIDES, Agreement, SideName
from recon_core.comparison import readings
from recon_core.comparison.ambiguity import Ambiguity
from recon_core.comparison.profile import Profile, profile_columns
from recon_core.duck import Database, Sql
from recon_core.result import Both, Caveat, NotChecked
from recon_core.sources.table import Column, Kind, Table


@dataclass(frozen=True)
class Cells:
    """A column of one side, or an expression over its columns."""

    side: SideName
    column: Column
    sql: Sql

    @property
    def text(self) -> Sql:
        return readings.as_text(self.column, self.sql)


@dataclass
class Observations:
    db: Database
    agreement: Agreement
    tables: Both[Table]
    caveats: list[Caveat] = field(default_factory=list)
    not_checked: list[NotChecked] = field(default_factory=list)
    ambiguities: list[Ambiguity] = field(default_factory=list)
    marks: dict[SideName, set[str]] = field(default_factory=lambda: {side: set() for side in SIDES})
    orders: dict[SideName, set[bool]] = field(default_factory=lambda: {side: set() for side in SIDES})
    _profiles: dict[Cells, Profile] = field(default_factory=dict)

    def look_at(self, columns: Iterable[Cells]) -> None:
        """Profile many columns in one scan of each side, and note the habits of their files."""
        new = [cells for cells in dict.fromkeys(columns) if cells not in self._profiles]
        for side in SIDES:
            own = [cells for cells in new if cells.side == side]
            profiles = profile_columns(self.db, self.tables[side].relation, [cells.text for cells in own])
            for cells, profile in zip(own, profiles, strict=True):
                self._profiles[cells] = profile
                if profile.kind == "number" and profile.mark and cells.column.untyped and not cells.column.decimal:
                    self.marks[side].add(profile.mark)
                if profile.kind in ("date", "timestamp") and profile.order is not None:
                    self.orders[side].add(profile.order)

    def profile(self, cells: Cells) -> Profile:
        self.look_at([cells])
        return self._profiles[cells]

    def own_kind(self, cells: Cells) -> Kind:
        return self.profile(cells).kind if cells.column.untyped else cells.column.kind

    def name(self, cells: Cells) -> str:
        return f"`{cells.column.name}` in {self.agreement.label(cells.side)}"

    def ask(self, ambiguity: Ambiguity) -> None:
        if ambiguity not in self.ambiguities:
            self.ambiguities.append(ambiguity)

    def leave_unchecked(self, unchecked: NotChecked) -> None:
        if unchecked not in self.not_checked:
            self.not_checked.append(unchecked)

    def note(self, code: str, text: str) -> None:
        if Caveat(code, text) not in self.caveats:
            self.caveats.append(Caveat(code, text))

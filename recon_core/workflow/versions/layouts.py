"""The layout that a new version records: what its files show, and what the agreed version had that they lack."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core import engine
from recon_core.agreement import Agreement, fold_name
from recon_core.comparison.columns.pairing import still_compared
from recon_core.report.terms import guesses
from recon_core.result import Layout
from recon_core.result.encoding import decode
from recon_core.store import Home
from recon_core.store.tables import VersionRow
from recon_core.workflow.versions.surveys import surveyed


@dataclass(frozen=True)
class Recording:
    """The layout that was read from both sides for a new version."""

    layout: Layout | None = None
    misfits: tuple[str, ...] = ()  # a sentence for each way in which the terms do not fit the files that were at hand

    @property
    def fits(self) -> bool:
        return self.layout is not None and not (self.misfits or self.layout.named("unpaired"))


def layout_of(version: VersionRow) -> Layout | None:
    return decode(Layout, version.layout) if version.layout and "columns" in version.layout else None


def warnings_of(version: VersionRow) -> tuple[str, ...]:
    """What a version's owners should check before they approve it."""
    misfits = (version.layout or {}).get("misfits")
    unfit = [f"These terms did not fit the files that were at hand. {' '.join(misfits)}"] if misfits else []
    layout = layout_of(version)
    return (*unfit, *(guesses(Agreement.from_dict(version.terms), layout) if layout and layout.guessed else ()))


def agreed_layout(db: Session, reconciliation_id: str | None, *, before: int | None = None) -> Layout | None:
    """The layout of the newest agreed version that recorded one."""
    agreed = select(VersionRow).filter_by(reconciliation_id=reconciliation_id).where(VersionRow.agreed_at.is_not(None))
    earlier = agreed.where(VersionRow.number < before) if before else agreed
    versions: Sequence[VersionRow] = db.scalars(earlier.order_by(VersionRow.number.desc())).all()
    return next(filter(None, map(layout_of, versions)), None)


def record(agreement: Agreement, inputs: engine.Inputs, home: Home | None = None) -> Recording:
    """Read both sides and return their layout. `inputs.recorded` is the agreed layout. `home` is for `surveyed`."""
    found = surveyed(home, engine.survey, agreement, inputs)
    layout = with_agreed_columns(found.layout, inputs.recorded, agreement)
    one_sided = [name for name in found.layout.named("unpaired") if name in layout.named("compare")]
    misfits = [each.text for each in (*found.swapped, *found.vanished)]
    misfits += [f"`{name}` was agreed, but only one side has it." for name in one_sided]
    return Recording(layout, tuple(misfits))


def with_agreed_columns(layout: Layout, agreed: Layout | None, agreement: Agreement) -> Layout:
    """Add the agreed columns that the files lack, so that only a change of terms takes one out of the comparison."""
    if agreed is None:
        return layout
    kept = {fold_name(each.name): each for each in still_compared(agreement, agreed)}
    columns = [kept.get(fold_name(each.name), each) if each.role == "unpaired" else each for each in layout.columns]
    present = {fold_name(each.name) for each in columns}
    targets = {fold_name(each.names.target) for each in columns if each.names.target}
    lacking = (each for name, each in kept.items() if name not in present)
    return replace(layout, columns=(*columns, *(e for e in lacking if fold_name(e.names.target or "") not in targets)))

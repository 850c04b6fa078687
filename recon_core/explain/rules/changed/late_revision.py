"""Only the newest rows changed, or mostly they: figures that were revised, or filled in, after one side was taken."""

from collections.abc import Iterator

from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS, prefix_of
from recon_core.duck import Sql, any_of
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.calendars import calendars, matched_by_period, newest, rows_by_period
from recon_core.explain.patterns.cells import open_cells
from recon_core.explain.patterns.chance import FEWEST
from recon_core.explain.patterns.segments import Stretch
from recon_core.result import Basis, Cause


def late_revision(context: RuleContext, field: Field) -> Iterator[Claim]:
    # A column with a cell or two may still show it together with the others.
    anywhere = any_of(f"{each.finding_column} = 0" for each in context.changed)
    stretch = _newest(context, field, f"{field.finding_column} = 0", context.left[field])
    if stretch is None and context.left[field] < 2 * FEWEST:
        stretch = context.once(
            "newest of all",
            lambda: _newest(context, field, anywhere, sum(map(context.left.__getitem__, context.changed))),
        )
    if stretch:
        # The words have to hold for the other columns of the story too.
        found: list[Stretch] = context.once(("revised", stretch.calendar), list)
        found.append(stretch)
        widest = min(found, key=lambda each: each.first or "")
        yield Claim(
            "late_revision",
            Cause.TIMING,
            Basis.INFERRED,
            stretch.sql(context.plan, prefix_of("source")),
            "The newest rows were revised",
            f"They are among the newest rows ({widest.words}), while nearly all older ones agree, as when recent "
            "figures were revised after one side was taken.",
            "Take both sides at the same moment, or compare a period only once it is final.",
            story=f"late revision by {stretch.calendar.name}",
        )


def _newest(context: RuleContext, field: Field, where: Sql, cells: int) -> Stretch | None:
    found = calendars(open_cells(context, field), "source", prefix_of("source"), field)
    # In a series, whose key holds the date, even the last figure alone is most likely a provisional one.
    found = [each for each in found if cells >= FEWEST or each.fields[0].role == "key"]
    # A stamp that is itself changed in these rows is new because they changed.
    found = [each for each in found if each.fields[0] is not context.plan.updated_at]
    found = [each for each in found if context.changed.get(each.fields[0], 0) * 2 < cells]
    for calendar in found:
        tried = 1 if calendar.fields[0].role == "key" else len(found) * len(context.changed)
        changed = rows_by_period(context, f"{CHANGED_ROWS} WHERE {where}", prefix_of("source"), calendar)
        if (rows := matched_by_period(context, "source", calendar)) and (last := newest(changed, rows, tried)):
            return Stretch(calendar, last.first, None)
    return None

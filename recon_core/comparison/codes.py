"""Warns where text was compared as numbers and that made a difference, since the text may be codes."""

from collections.abc import Iterator, Sequence

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.plan import Field, Plan
from recon_core.comparison.prepare import Place, rounded, same_row
from recon_core.duck import Database, has_rows, in_batches, one_row
from recon_core.result import Caveat
from recon_core.result.numbers import counted


def equal_only_as_numbers(db: Database, plan: Plan) -> Iterator[Caveat]:
    """Counts the matched cells that are equal, but written with other digits."""
    fields = [field for field in plan.compared if field.spellings]
    if not fields:
        return
    identity = ", ".join(f"{rounded(plan, field, field.held)} AS k{field.at}" for field in plan.identity)
    keys = ", ".join(f"k{field.at}" for field in plan.identity)
    unambiguous = (
        f"ANTI JOIN ambiguous ON {same_row(plan.key, 'own', 'ambiguous')}" if has_rows(db, "ambiguous") else ""
    )

    def count(batch: Sequence[Field]) -> tuple[int, ...]:
        def rows(side: SideName) -> str:
            cells = ", ".join(f"own.{field.held} AS v{field.at}, w{field.at}" for field in batch)
            in_scope = f"(SELECT {identity}, * FROM {side}_all WHERE place = {Place.IN_SCOPE}) own {unambiguous}"
            return f"SELECT {side == 'source'} AS in_source, {keys}, {cells} FROM {in_scope}"

        respelled = ", ".join(
            f"min(v{at}) = max(v{at}) AND count(v{at}) = count(*) AND min(w{at}) <> max(w{at}) AS r{at}"
            for at in (field.at for field in batch)
        )
        matched = f"""SELECT {respelled} FROM ({" UNION ALL ".join(map(rows, SIDES))})
            GROUP BY {keys} HAVING min(in_source) <> max(in_source)"""
        return one_row(
            db, f"SELECT {', '.join(f'count(nullif(r{field.at}, false))' for field in batch)} FROM ({matched})"
        )

    for field, cells in zip(fields, in_batches(fields, count), strict=True):
        if cells:
            yield Caveat(
                "equal_as_numbers",
                f"In `{field.name}`, {counted(cells, 'cell is', 'cells are')} equal only as numbers, as 1.50 equals "
                "1.5. If the column holds codes, set its `type` to text.",
            )

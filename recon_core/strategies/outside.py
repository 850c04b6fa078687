"""The rows that a database side's population and window leave out. They stay in the database under every strategy."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from zoneinfo import ZoneInfo

from recon_core.agreement import other
from recon_core.agreement.window import instant
from recon_core.comparison.census import LAST_MOMENTS, Bucket, record_elsewhere
from recon_core.comparison.plan import Field
from recon_core.comparison.prepare import Place, moment_of
from recon_core.duck import one_row
from recon_core.errors import AgreementError
from recon_core.sources.databases import OutOfRange
from recon_core.strategies.prints import INTEGER, RemotePrints, key_hashes

SECOND_LOOK = "Look for one-sided keys outside the scope"
MOST_KEYS_SENT = 500_000


@dataclass(frozen=True)
class Outside:
    prints: RemotePrints

    @cached_property
    def left_out(self) -> dict[Place, Bucket]:
        """Within reach, and with the amounts that the database can add up exactly."""
        prints, remote = self.prints, self.prints.remote
        if not remote.leaves_rows_out:
            return {}
        summed = {
            field: number
            for field in prints.plan.totalled
            if (prints.combined or {}).get(field.at) != "count"
            and (number := prints.dialect.exact_number(*remote.values[field.at][::-1]))
        }
        try:
            return self._count(summed)
        except OutOfRange:
            return self._count({})

    def _count(self, summed: dict[Field, str]) -> dict[Place, Bucket]:
        prints, remote, dialect = self.prints, self.prints.remote, self.prints.dialect
        values = "".join(f", {number} AS n{field.at}" for field, number in summed.items())
        sums = "".join(f", {dialect.sum_text(f'n{field.at}')}" for field in summed)
        rows = f"SELECT {remote.place()} AS place{values} {remote.rows_where(remote.within_reach())}"
        found = prints.fetch(
            f"SELECT place, COUNT(*){sums} FROM ({rows}) placed WHERE place <> {Place.IN_SCOPE} GROUP BY place",
            "Count what the population and the window leave out",
        )
        summary = {}
        for place, count, *totals in found:
            amounts = {f.name: f.number.written(Decimal(each or 0)) for f, each in zip(summed, totals, strict=True)}
            summary[Place(int(place))] = Bucket(None, None, int(count), amounts)
        return summary

    def latest(self) -> list[tuple[datetime, int]]:
        prints, remote = self.prints, self.prints.remote
        dated = prints.plan.dated_by(prints.side)
        if not (dated and (micros := prints.dialect.micros(*remote.values[dated.at][::-1]))):
            return []
        rows = f"SELECT {micros} AS m {remote.rows_where(remote.within_reach(), remote.population)}"
        query = f"SELECT m, COUNT(*) FROM ({rows}) dated WHERE m IS NOT NULL GROUP BY m ORDER BY m DESC"
        found = prints.fetch(prints.dialect.limit(query, LAST_MOMENTS), "Find where the rows end")
        return [(agreed_clock(prints, dated, moment), int(count)) for moment, count in found]

    def look_again(self) -> None:
        if not self.left_out:
            return
        prints, remote, plan = self.prints, self.prints.remote, self.prints.plan
        outside = [remote.within_reach(), f"{remote.place()} <> {Place.IN_SCOPE}"]
        lone = f"lone WHERE side = '{other(prints.side)}'"
        parts = [remote.rows_where(*outside)]
        known = searchable(prints)
        if known and one_row(prints.db, f"SELECT count(*) FROM {lone}")[0] <= MOST_KEYS_SENT:
            wanted = prints.among(prints.line_hash(known), key_hashes(prints.db, known, lone))
            parts = [remote.rows_where(*outside, each) for each in wanted]
        dated = plan.dated_by(prints.side)
        fetched = list(dict.fromkeys(field.at for field in [*plan.identity, dated] if field))
        selected = [*(remote.values[at] for at in fetched), (remote.place(), INTEGER)]
        remote.land_parts(prints.db, "found_outside", selected, parts, SECOND_LOOK)
        positions = plan.tables[prints.side].computed or {}
        raw = ", ".join(f"r{position} AS r{positions[at]}" for position, at in enumerate(fetched))
        # The forms were sized for the rows in scope, and a value that does not fit one is no key that was sought.
        keys = ", ".join(f"{_tried(field, field.values[prints.side])} AS {field.held}" for field in plan.identity)
        rows = f"(SELECT {raw}, r{len(fetched)} AS place FROM found_outside)"
        moment = f"TRY({moment_of(plan, prints.side)})"
        record_elsewhere(prints.db, plan, prints.side, f"(SELECT {keys}, place, {moment} AS moment FROM {rows})")


def _tried(field: Field, value: str) -> str:
    return value if field.form.kind == "json" else f"TRY({value})"


def searchable(prints: RemotePrints) -> list[Field]:
    """The parts of the key by which the database finds every row that DuckDB would."""
    exact = (field for field in prints.plan.identity if prints.has(field))
    return [field for field in exact if field.form.kind not in ("text", "uuid") or not prints.written[field].hazard]


def agreed_clock(prints: RemotePrints, field: Field, micros: int) -> datetime:
    """A side's stored microseconds as the agreement's clock showed them."""
    column, agreement = prints.remote.values[field.at][1], prints.plan.agreement
    try:
        clock = datetime(1970, 1, 1) + timedelta(microseconds=int(micros))
        if column.kind == "date" or (not column.zoned and agreement.zone(prints.side) == agreement.timezone):
            return clock
        moment = clock.replace(tzinfo=UTC) if column.zoned else instant(clock, agreement.zone(prints.side))
        return moment.astimezone(ZoneInfo(agreement.timezone)).replace(tzinfo=None)
    except (OverflowError, AgreementError):
        return datetime.max if micros > 0 else datetime.min

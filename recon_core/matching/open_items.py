"""Brings the open items of an earlier run into this one."""

import base64
import hashlib
import json
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from recon_core import duck
from recon_core.agreement import SIDES, Agreement, SideName, fold_name
from recon_core.comparison.columns.brought import BroughtRows
from recon_core.comparison.columns.pairing import Pairing
from recon_core.comparison.plan import ComparisonPlan
from recon_core.comparison.prepare import rounded
from recon_core.comparison.tables import (
    FIRST_RUN,
    LINE,
    MOMENT,
    PENDING,
    SINCE,
    brought_table,
    in_scope_table,
    raw_column,
)
from recon_core.duck import Database, Sql, literal, literals
from recon_core.matching.decisions import fingerprint
from recon_core.result import Layout, NotChecked
from recon_core.result.matching import MatchState
from recon_core.sources.table import ColumnKind
from recon_core.text import listed

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

_SEALED_BLOCK = 64  # so that a sealed text does not tell a value's length


@dataclass(frozen=True)
class EarlierRun:
    """A stored run, with its matches file if it has one and else its differences file. None if those are gone."""

    id: str | None
    layout: Layout | None
    aged_at: date
    path: Path | None
    has_matches: bool = True
    doubts: tuple[NotChecked, ...] = ()
    terms: Agreement | None = None


@dataclass(frozen=True)
class OwnRows:
    """What places a run with no window among the others."""

    middle_days: tuple[date, date] | None
    sha256: Collection[str]


FindEarlier = Callable[[OwnRows | None], EarlierRun | None]  # called with None for a run that has a window


def sealer(key: str) -> Callable[[str], str]:
    """Encrypts an open item's sensitive values, which a later run must compare and nobody may read."""
    cipher = _cipher(key)
    return lambda text: cipher.encrypt(text.encode() + b" " * (-len(text.encode()) % _SEALED_BLOCK)).decode()


def load_open_items(
    db: Database, pairing: Pairing, earlier: EarlierRun | None, key: str
) -> tuple[dict[SideName, BroughtRows], list[NotChecked]]:
    """Create each side's `brought_table`, which is empty without an earlier run, and say what could not be brought."""
    brought, lost, unlike = {}, [], list[str]()
    for side in SIDES:
        places = _places(pairing, earlier.layout, side) if earlier and earlier.layout else {}
        cells = "".join(f", {raw_column(at)} VARCHAR" for at in places)
        db.execute(f"""CREATE TABLE {brought_table(side)}(
            {LINE} BIGINT, {MOMENT} TIMESTAMP, {SINCE} DATE, {FIRST_RUN} VARCHAR{cells})""")
        if not (earlier and earlier.layout and earlier.path):
            continue
        with closing(duck.connect(files=[earlier.path])) as stored:
            items: Any = stored.sql(_open_rows(earlier, side, places)).to_arrow_table()
        for at, then in places.items():
            if earlier.layout.columns[then].sensitive and items.num_rows:
                import pyarrow as pa

                # A column that is no longer sensitive would show what was stored as a secret.
                values = (
                    _unsealed(items["sealed"].to_pylist(), then, key) if pairing.pairs[at].terms.sensitive else None
                )
                lost += [f"`{pairing.pairs[at].name}`"] if values is None else []
                column = pa.array(values or [None] * items.num_rows, pa.string())
                items = items.drop_columns(raw_column(at)).append_column(raw_column(at), column)
        db.register("earlier_items", items.drop_columns("sealed"))
        db.execute(f"INSERT INTO {brought_table(side)} BY NAME FROM earlier_items")
        db.unregister("earlier_items")
        if items.num_rows:
            unlike += _unlike_columns(pairing, earlier, side, places)
            kinds = {at: earlier.layout.columns[then].types[side] or "text" for at, then in places.items()}
            brought[side] = BroughtRows(cast(dict[int, ColumnKind], kinds))
    again = "Run the earlier period again under these terms, and then this one."
    texts = {
        "sensitive": lost and f"came without their values of {listed(dict.fromkeys(lost))}, which were kept secret",
        "columns": unlike and f"were stored without {listed(dict.fromkeys(unlike))} as these terms have it",
    }
    return brought, [
        NotChecked(f"open_items:{name}", f"The open items {t}. {again}", True) for name, t in texts.items() if t
    ]


def _unlike_columns(pairing: Pairing, earlier: EarlierRun, side: SideName, places: dict[int, int]) -> Iterator[str]:
    """The columns that decide a match, and that the earlier run lacked or worked out in another way."""
    assert earlier.layout and earlier.terms
    used = pairing.of_passes()
    for pair in (each for each in pairing.pairs if each.on(side) and (each.role in ("key", "compare") or each in used)):
        then = earlier.terms.terms(earlier.layout.columns[places[pair.at]].name) if pair.at in places else None
        if then is None or then.sql(side) != pair.terms.sql(side):
            yield f"`{pair.name}`"


def bring_forward(db: Database, plan: ComparisonPlan) -> None:
    """Add the open items to each side's `in_scope_table`, but for those that it has itself, as a longer export does.

    Two rows with no date, key or id may be alike and still be two, such as two months' rent.
    """
    for side in SIDES:
        values = ", ".join(f"{rounded(plan, each, each.brought[side])} AS {each.column_sql}" for each in plan.fields)
        items = f"SELECT {values}, {MOMENT}, false AS {PENDING}, {LINE} FROM {brought_table(side)}"
        names = [each.name for each in (*plan.key, *filter(None, [plan.pairing.id_of(side)]))]
        whole, day = fingerprint(plan, side, ""), f"{MOMENT}::DATE::VARCHAR"
        if names:  # on its day, a row with a name is the same one whatever became of its remarks
            brief = fingerprint(plan, side, "", [*names, *(each.name for each in plan.compared)])
            name = f"coalesce({brief} || {day}, ({whole})::VARCHAR)"
        else:
            name = f"{whole} || {day}"

        def named(rows: Sql, name: Sql = name) -> Sql:
            return f"(SELECT {name} AS name, {LINE} FROM {rows})"

        if duck.has_rows(db, brought_table(side)):
            db.execute(f"""
                INSERT INTO {in_scope_table(side)} BY NAME FROM ({items}) WHERE {LINE} NOT IN (
                    SELECT {LINE} FROM {named(f"({items})")}
                    JOIN (SELECT name, count(*) AS copies FROM {named(in_scope_table(side))} GROUP BY 1) USING (name)
                    QUALIFY row_number() OVER (PARTITION BY name ORDER BY {LINE}) <= copies)""")


def _places(pairing: Pairing, layout: Layout, side: SideName) -> dict[int, int]:
    """Each column's position in the earlier run by its position now. It is known by its name, or by its side's."""
    kept = [(at, each) for at, each in enumerate(layout.columns) if each.role != "ignore" and each.names[side]]
    by_name = {fold_name(each.name): at for at, each in kept}
    by_own = {fold_name(each.names[side] or ""): at for at, each in kept}
    wanted = (each for each in pairing.pairs if each.role != "ignore" and each.on(side))
    found = {
        each.at: by_name.get(fold_name(each.name), by_own.get(fold_name(each.names[side] or ""))) for each in wanted
    }
    return {at: then for at, then in found.items() if then is not None}


def _open_rows(earlier: EarlierRun, side: SideName, places: dict[int, int]) -> Sql:
    cells = "".join(
        f", {'value' if earlier.has_matches else side}_{then} AS {raw_column(at)}" for at, then in places.items()
    )
    rows = f"read_parquet({literal(str(earlier.path))})"
    if earlier.has_matches:
        is_open = f"state IN ({literals([MatchState.OPEN, MatchState.SUGGESTED])})"
        rows = f"(FROM {rows} WHERE side = '{side}' AND ({is_open} OR (state = '{MatchState.REPEATED}' AND line < 0)))"
    else:
        unknown = "NULL::DATE AS since, NULL::VARCHAR AS first_run, NULL::VARCHAR AS sealed"
        rows = f"(SELECT *, id AS line, {unknown} FROM {rows} WHERE kind = 'only_in_{side}')"
    return f"""SELECT -row_number() OVER (ORDER BY line) AS {LINE}, TRY_CAST(day AS TIMESTAMP) AS {MOMENT},
            coalesce(since, TRY_CAST(day AS DATE), {literal(earlier.aged_at)}) AS {SINCE},
            coalesce(first_run, {literal(earlier.id)}) AS {FIRST_RUN}, sealed{cells}
        FROM {rows}"""


def _unsealed(sealed: list[str | None], at: int, key: str) -> list[Any] | None:
    from cryptography.fernet import InvalidToken

    cipher = _cipher(key)
    try:
        return [json.loads(cipher.decrypt(each or ""))[str(at)] for each in sealed]
    except InvalidToken:
        return None


def _cipher(key: str) -> "Fernet":
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(f"open items/{key}".encode()).digest()))

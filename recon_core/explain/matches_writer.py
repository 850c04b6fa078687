"""Writes every row of a run under `match` to one Parquet file. `result.matches` describes and reads it."""

from pathlib import Path
from typing import Any

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import (
    CANDIDATE_ROWS,
    CHANGED_ROWS,
    FIRST_RUN,
    LINE,
    MATCH,
    MOMENT,
    PASS,
    SIDE,
    SINCE,
    STATE,
    TIED_ROWS,
)
from recon_core.duck import Sql, any_of, has_rows, literal, literals
from recon_core.explain.differences_writer import WRITING
from recon_core.explain.masking import Mask
from recon_core.matching.decisions import fingerprint
from recon_core.matching.matcher import Matcher
from recon_core.matching.open_items import sealer
from recon_core.matching.summary import placed_rows
from recon_core.result.matching import MatchState

_SETTLED = literals([MatchState.MATCHED, MatchState.BY_HAND, MatchState.CANDIDATE])


def write_matches(matcher: Matcher, mask: Mask, path: Path, *, stored: bool) -> None:
    """Only a `stored` run can be decided on or carried forward, so only its rows get fingerprints and sealed values."""
    db, plan = matcher.db, matcher.plan
    secrets = [each for each in plan.shown if each.terms.sensitive] if stored else []
    if secrets:
        text: Any = "VARCHAR"
        db.create_function("recon_seal", sealer(mask.key), [text], text, side_effects=True)
    changed = (
        f"SELECT {MATCH} FROM {CHANGED_ROWS} WHERE {any_of(f'{each.finding_column} >= 0' for each in plan.compared)}"
    )

    names = " ".join(f"WHEN {number} THEN {literal(name)}" for number, name in enumerate(matcher.names))

    def cell(field: Field, side: SideName) -> Sql:
        own = f"coalesce('match ' || {MATCH}, '{side} ' || {LINE})"
        return mask.shown(field, field.column_sql, own, side) if field.on(side) else "NULL::VARCHAR"

    def select(side: SideName, rows: Sql) -> Sql:
        values = "".join(f", {cell(each, side)} AS value_{each.at}" for each in plan.shown)
        row = f"if({LINE} > 0, {LINE}, NULL)" if plan.agreement.side(side).file else "NULL::BIGINT"
        known = fingerprint(plan, side, mask.key) if stored else "NULL::UBIGINT"
        plain = ", ".join(f"'{each.at}', {each.form.text(each.column_sql, side)}" for each in secrets)
        sealed = f"if({STATE} IN ({_SETTLED}), NULL, recon_seal(json_object({plain})::VARCHAR))"
        return f"""SELECT {MATCH} AS number, CASE {PASS} {names} END AS pass, {STATE}::VARCHAR AS state,
                '{side}' AS side, {LINE} AS line, {row} AS row, {FIRST_RUN} AS first_run, {MOMENT}::DATE AS day,
                {SINCE} AS since, {LINE} IN (SELECT {LINE} FROM {TIED_ROWS} WHERE {SIDE} = '{side}') AS tied,
                coalesce({MATCH} IN ({changed}), false) AS changed,
                {mask.disguised(known, f"'{side}'", LINE) if secrets else known} AS fingerprint,
                {sealed if secrets else "NULL::VARCHAR"} AS sealed{values}
            FROM {rows}"""

    def candidates(side: SideName) -> Sql:
        own = f"SELECT {LINE}, {MATCH}, {PASS}, '{MatchState.CANDIDATE}' AS {STATE} FROM {CANDIDATE_ROWS}"
        values = f"SELECT * EXCLUDE ({MATCH}, {PASS}, {STATE}) FROM {placed_rows(side, matcher.aged_at)}"
        return f"({own} WHERE {SIDE} = '{side}') JOIN ({values}) USING ({LINE})"

    parts = [select(side, placed_rows(side, matcher.aged_at)) for side in SIDES]
    parts += [select(side, candidates(side)) for side in SIDES if has_rows(db, CANDIDATE_ROWS)]
    db.execute(f"COPY ({' UNION ALL '.join(parts)}) TO {literal(str(path))} ({WRITING}, PRESERVE_ORDER false)")

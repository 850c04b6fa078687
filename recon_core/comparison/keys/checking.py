"""Checks candidate keys against whole tables, all of them in one reading of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.keys.names import Key
from recon_core.comparison.keys.search import Sample
from recon_core.comparison.plan import Field, Plan
from recon_core.duck import Database, Sql, any_of, one_row
from recon_core.result import Both, KeyCheck

SAMPLE_CELLS = 400_000
MOST_REPEATS = 300


class Probe(Protocol):
    @property
    def fields(self) -> Sequence[Field]:
        """The columns that a key may be made of."""

    def sample(self, side: SideName) -> Sample: ...

    def check(self, keys: Sequence[Key]) -> list[tuple[Both[KeyCheck], int]]:
        """For each key, how it does on both sides, and how many of its values they share."""

    def repeats(self, side: SideName, keys: Sequence[Key]) -> Sample:
        """Some rows that share a value of one of the keys."""


def paired(plan: Plan) -> list[Field]:
    return [field for field in plan.fields if all(map(field.on, SIDES)) and field.role != "ignore"]


def sample_rows(fields: Sequence[Field]) -> int:
    return min(max(SAMPLE_CELLS // len(fields), 500), 20_000)


@dataclass(frozen=True)
class LocalProbe:
    """Over the relations `{side}_keyed`: the rows of the population, each column as it would be held as a key."""

    db: Database
    fields: Sequence[Field]

    def sample(self, side: SideName) -> Sample:
        return self._rows(f"{side}_keyed LIMIT {sample_rows(self.fields)}")

    def check(self, keys: Sequence[Key]) -> list[tuple[Both[KeyCheck], int]]:
        used = list(dict.fromkeys(field for key in keys for field in key))
        stacked = " UNION ALL ".join(f"SELECT '{side}' AS side, {_held(used)} FROM {side}_keyed" for side in SIDES)
        self.db.execute(f"CREATE OR REPLACE TABLE key_columns AS {stacked}")
        return [self._check(key) for key in keys]

    def _check(self, key: Key) -> tuple[Both[KeyCheck], int]:
        measures = ", ".join(
            f"coalesce(sum({side}), 0), count(*) FILTER ({side} > 1 AND NOT empty), "
            f"coalesce(sum({side}) FILTER (empty), 0), coalesce(sum({side}) FILTER ({side} > 1 AND NOT empty), 0)"
            for side in SIDES
        )
        found = one_row(
            self.db,
            f"""SELECT {measures}, count(*) FILTER (source > 0 AND target > 0 AND NOT empty) FROM (
                SELECT {any_of(f"{field.held} IS NULL" for field in key)} AS empty,
                    count(*) FILTER (side = 'source') AS source, count(*) FILTER (side = 'target') AS target
                FROM key_columns GROUP BY {_held(key)}
            )""",
        )
        return Both(KeyCheck(*found[:4]), KeyCheck(*found[4:8])), found[8]

    def repeats(self, side: SideName, keys: Sequence[Key]) -> Sample:
        own = f"key_columns WHERE side = '{side}'"
        wanted = any_of(
            f"hash({_held(key)}) IN (SELECT hash({_held(key)}) FROM {own} "
            f"GROUP BY {_held(key)} HAVING count(*) > 1 LIMIT 20)"
            for key in keys
        )
        seen = set(self.sample(side))
        return [row for row in self._rows(f"{side}_keyed WHERE {wanted} LIMIT {MOST_REPEATS * 10}") if row not in seen]

    def _rows(self, rows: Sql) -> Sample:
        texts = ", ".join(f"CAST({field.held} AS VARCHAR)" for field in self.fields)
        return self.db.execute(f"SELECT {texts} FROM {rows}").fetchall()


def _held(fields: Sequence[Field]) -> Sql:
    return ", ".join(field.held for field in fields)

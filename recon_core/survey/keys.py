"""The key finder: proposes combinations of columns from samples, and checks them against whole tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod
from operator import itemgetter
from typing import Protocol

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import KEY_COLUMNS, SIDE, key_values_table
from recon_core.duck import Database, Sql, any_of, one_row
from recon_core.result import Both, KeyCandidate, KeyCheck, KeyReport
from recon_core.survey.key_names import Key, KeyOrigin, holds_load_metadata, holds_measure, in_order, named_keys
from recon_core.survey.key_ranking import candidate, offers, proposed, rank

_ROUNDS = 3
MOST_COLUMNS = 4
_MOST_COMBINED = 14
_MOST_FOUND = 4
_NEARLY = 0.9
SAMPLE_CELLS = 400_000
MOST_REPEATS = 300

KeySample = list[tuple[object, ...]]  # a value for each field, in their order


class Probe(Protocol):
    """Samples both sides and checks keys against them, in DuckDB or in a database."""

    @property
    def fields(self) -> Sequence[Field]:
        """The columns that a key may be made of."""

    def sample(self, side: SideName) -> KeySample: ...

    def check(self, keys: Sequence[Key]) -> list[tuple[Both[KeyCheck], int]]:
        """For each key, how it does on both sides, and how many of its values they share."""

    def repeats(self, side: SideName, keys: Sequence[Key]) -> KeySample:
        """Some rows that share a value of one of the keys."""


def report_keys(
    db: Database,
    plan: ComparisonPlan,
    declared: Sequence[str],
    patterns: Sequence[str] | None,
    probe: Probe | None = None,
    currency: Field | None = None,
) -> KeyReport:
    """Propose keys by name and from samples, check them against the whole sides, and rank them."""
    probe = probe or LocalProbe(db, paired(plan), plan)
    fields = list(probe.fields)
    origins = named_keys(plan, fields, declared, patterns)
    samples = {side: probe.sample(side) for side in SIDES} if fields else {}
    found: dict[Key, KeyCandidate] = {}
    for _ in range(_ROUNDS):
        searched = search(fields, list(samples.values()))
        for key, _ in searched:
            origins.setdefault(key, KeyOrigin.FOUND_IN_DATA)
        if not (new := [key for key in origins if key not in found]):
            break
        for key, (checks, shared) in zip(new, probe.check(new), strict=True):
            found[key] = candidate(plan, key, origins[key], checks, shared)
        # Where the whole table refutes what its sample showed, the rows that refute it join the sample.
        refuted = [key for key, unique in searched if unique and not all(found[key].checks[s].unique for s in SIDES)]
        if not refuted or any(each.usable for each in found.values()):
            break
        for side in SIDES:
            samples[side] += probe.repeats(side, refuted)
    if not any(each.usable for each in found.values()):
        # The other side may be at a finer grain, and could then be rolled up to this one's key.
        coarse = min(filter(None, samples.values()), key=len, default=[])
        sides = [coarse] if len({len(each) for each in samples.values()}) > 1 else list(samples.values())
        alone = (key for sample in sides for key, unique in search(fields, [sample]) if unique and key not in found)
        new = list(dict.fromkeys(alone))
        for key, (checks, shared) in zip(new, probe.check(new) if new else (), strict=True):
            origins[key] = KeyOrigin.FOUND_IN_DATA
            found[key] = candidate(plan, key, origins[key], checks, shared)
    ranked = sorted(found.items(), key=lambda item: rank(item[1], origins[item[0]]))
    candidates = tuple(each for _, each in ranked)
    usable = any(each.usable for each in candidates)
    return KeyReport(candidates, proposed(ranked, origins), () if usable else tuple(offers(db, plan, ranked, currency)))


@dataclass(frozen=True)
class LocalProbe:
    """A probe over each side's `key_values_table`."""

    db: Database
    fields: Sequence[Field]
    plan: ComparisonPlan

    def sample(self, side: SideName) -> KeySample:
        return self._rows(f"{key_values_table(side)} LIMIT {sample_rows(self.fields)}")

    def check(self, keys: Sequence[Key]) -> list[tuple[Both[KeyCheck], int]]:
        used = list(dict.fromkeys(field for key in keys for field in key))
        stacked = " UNION ALL ".join(
            f"SELECT '{side}' AS {SIDE}, {_columns(used)} FROM {key_values_table(side)}" for side in SIDES
        )
        self.db.execute(f"CREATE OR REPLACE TABLE {KEY_COLUMNS} AS {stacked}")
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
                SELECT {self.plan.is_empty_key([field.column_sql for field in key])} AS empty,
                    count(*) FILTER ({SIDE} = 'source') AS source, count(*) FILTER ({SIDE} = 'target') AS target
                FROM {KEY_COLUMNS} GROUP BY {_columns(key)}
            )""",
        )
        return Both(KeyCheck(*found[:4]), KeyCheck(*found[4:8])), found[8]

    def repeats(self, side: SideName, keys: Sequence[Key]) -> KeySample:
        own = f"{KEY_COLUMNS} WHERE {SIDE} = '{side}'"
        wanted = any_of(
            f"hash({_columns(key)}) IN (SELECT hash({_columns(key)}) FROM {own} "
            f"GROUP BY {_columns(key)} HAVING count(*) > 1 LIMIT 20)"
            for key in keys
        )
        seen = set(self.sample(side))
        return [
            row
            for row in self._rows(f"{key_values_table(side)} WHERE {wanted} LIMIT {MOST_REPEATS * 10}")
            if row not in seen
        ]

    def _rows(self, rows: Sql) -> KeySample:
        texts = ", ".join(f"CAST({field.column_sql} AS VARCHAR)" for field in self.fields)
        return self.db.execute(f"SELECT {texts} FROM {rows}").fetchall()


def paired(plan: ComparisonPlan) -> list[Field]:
    return [field for field in plan.fields if all(map(field.on, SIDES)) and field.role != "ignore"]


def sample_rows(fields: Sequence[Field]) -> int:
    return min(max(SAMPLE_CELLS // len(fields), 500), 20_000)


def search(fields: Sequence[Field], samples: Sequence[KeySample]) -> list[tuple[Key, bool]]:
    """Find keys in the samples, each with whether it is unique in all of them. The others have only a few repeats."""
    samples = [sample for sample in samples if sample]
    if not samples:
        return []
    size = len(samples[0])
    distinct = [len({row[at] for row in samples[0]}) for at in range(len(fields))]
    mostly_filled = [at for at in range(len(fields)) if sum(row[at] is None for row in samples[0]) <= size * 0.1]
    whole = {at for at in mostly_filled if all(row[at] is not None for sample in samples for row in sample)}
    varied = [at for at in mostly_filled if distinct[at] > 1 or size == 1]
    sound = [at for at in varied if not (holds_load_metadata(fields[at]) or holds_measure(fields[at]))]
    # Keys tend to stand first, and to have many values.
    by_variety = sorted(sound, key=lambda at: -distinct[at])
    combined = sorted(list(dict.fromkeys([*sound[: _MOST_COMBINED // 2], *by_variety]))[:_MOST_COMBINED])

    found: list[tuple[tuple[int, ...], bool]] = []
    for width in range(1, MOST_COLUMNS + 1):
        choices: Iterable[tuple[int, ...]] = combinations(varied if width == 1 else combined, width)
        scored = [
            (each, _share(each, samples)) for each in choices if prod(distinct[at] for at in each) >= size * _NEARLY
        ]
        scored.sort(key=lambda item: (not set(item[0]) <= set(sound), -item[1]))
        unique = [each for each, share in scored if share == 1 and whole.issuperset(each)]
        near = [each for each, share in scored if share >= _NEARLY and each not in unique and set(each) <= set(sound)]
        found += [(each, True) for each in unique[:_MOST_FOUND]]
        if len(found) < _MOST_FOUND:
            found += [(each, False) for each in near[:2]]
        if any(set(each) <= set(sound) for each in unique):
            break
    return [(in_order([fields[at] for at in each]), unique) for each, unique in found]


def _share(columns: tuple[int, ...], samples: Sequence[KeySample]) -> float:
    """The least share of a sample's rows that the columns tell apart. A hopeless start ends the count early."""
    pick = itemgetter(*columns)
    shares = []
    for sample in samples:
        for rows in (sample[:500], sample):
            if (share := len(set(map(pick, rows))) / len(rows)) < _NEARLY - 0.15:
                return share
        shares.append(share)
    return min(shares)


def _columns(fields: Sequence[Field]) -> Sql:
    return ", ".join(field.column_sql for field in fields)

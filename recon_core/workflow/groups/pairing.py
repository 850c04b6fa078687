"""Which table goes with which. Only names count here."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from recon_core.agreement import SIDES, SideName, other
from recon_core.sources.databases import Listed
from recon_core.workflow.errors import Refused
from recon_core.workflow.grants import folded
from recon_core.workflow.groups.values import Pair, Plan


def pair_tables(plan: Plan, tables: Mapping[SideName, Sequence[Listed]]) -> list[Pair]:
    """Every table of both schemas, once: with its partner, alone, or left out by its side's pattern."""
    places = {(folded(plan.side(side).connection), plan.side(side).schema) for side in SIDES}
    patterns = {side: _checked(plan.side(side).pattern) for side in SIDES}
    if len(places) == 1 and patterns["source"].casefold() == patterns["target"].casefold():
        raise Refused("Both sides are the same tables. Choose another schema, or give each side its own pattern.")
    stems: dict[str, dict[SideName, list[tuple[str, str]]]] = defaultdict(lambda: {side: [] for side in SIDES})
    outside: dict[object, Pair] = {}
    for side in SIDES:
        for table in tables[side]:
            stem = _stem(patterns[side], table.table)
            rival = _stem(patterns[other(side)], table.table) if len(places) == 1 else None
            # Within one schema a table belongs to the side whose pattern says more about it.
            if rival and (not stem or (len(rival), side) < (len(stem), "target")):
                continue
            if stem:
                stems[stem.casefold()][side].append((stem, table.name))
            else:
                reason = f"Its name does not fit `{patterns[side]}`."
                outside.setdefault(
                    (len(places) == 1 or side, table.name), _alone(side, table.table, table.name, reason)
                )
    pairs = [pair for alike in stems.values() for pair in _paired(alike)]
    return sorted([*pairs, *outside.values()], key=lambda pair: pair.title.casefold())


def _checked(pattern: str) -> str:
    pattern = pattern.strip() or "*"
    if pattern.count("*") != 1:
        raise Refused(f"`{pattern}` needs one `*`, for the part of the name that both sides share, as in `stg_*`.")
    return pattern


def _stem(pattern: str, table: str) -> str | None:
    found = re.fullmatch("(.+)".join(map(re.escape, pattern.split("*"))), table, re.IGNORECASE | re.DOTALL)
    return found[1] if found else None


def _paired(alike: Mapping[SideName, list[tuple[str, str]]]) -> list[Pair]:
    """Where several names differ in case alone, only those that are spelled alike are paired."""
    sources, targets = alike["source"], list(alike["target"])
    if len(sources) == len(targets) == 1:
        return [Pair(sources[0][0], sources[0][1], targets[0][1])]
    pairs = []
    for stem, name in sources:
        if partner := next((each for each in targets if each[0] == stem), None):
            targets.remove(partner)
        pairs.append(Pair(stem, name, partner[1] if partner else None))
    return pairs + [_alone("target", stem, name) for stem, name in targets]


def _alone(side: SideName, title: str, name: str, left_out: str | None = None) -> Pair:
    return Pair(title, name if side == "source" else None, name if side == "target" else None, left_out)

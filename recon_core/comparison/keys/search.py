"""Searches samples for the narrowest combinations of columns that do not repeat. It only proposes."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from math import prod
from operator import itemgetter

from recon_core.comparison.keys.names import Key, holds_load_metadata, holds_measure, in_order
from recon_core.comparison.plan import Field

Sample = list[tuple[object, ...]]  # a value for each field, in their order
MOST_COLUMNS = 4
_MOST_COMBINED = 14
_MOST_FOUND = 4
_NEARLY = 0.9


def search(fields: Sequence[Field], samples: Sequence[Sample]) -> list[tuple[Key, bool]]:
    """Each key with whether it is unique in every sample. Those that are not have only a few repeats."""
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


def _share(columns: tuple[int, ...], samples: Sequence[Sample]) -> float:
    """The least share of a sample's rows that the columns tell apart. A hopeless start ends the count early."""
    pick = itemgetter(*columns)
    shares = []
    for sample in samples:
        for rows in (sample[:500], sample):
            if (share := len(set(map(pick, rows))) / len(rows)) < _NEARLY - 0.15:
                return share
        shares.append(share)
    return min(shares)

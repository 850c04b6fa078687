"""Runs scenarios through the product, and counts how often it names the true cause."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa

from recon_core import Agreement
from recon_core.engine import Inputs
from recon_core.engine.api import run_unstored
from tests.benchmarks.causes.plants import only_noise, with_causes

CAUSES = ("definition", "scope", "timing", "transformation", "missing")


def reconciled(case):
    source, target, truth = case.finished()
    frames = {"source": pa.Table.from_pylist(source), "target": pa.Table.from_pylist(target)}
    return run_unstored(Agreement.from_dict(case.terms), Inputs(frames=frames)), truth


@dataclass
class Scores:
    rows: Counter = field(default_factory=Counter)  # by plant, true cause, given cause and basis
    wrong: dict = field(default_factory=dict)  # the same for each seed, where the causes are unlike
    sizes: list = field(default_factory=list)  # each scenario's differences, findings, and findings beyond its causes

    def add(self, seed):
        result, truth = reconciled(with_causes(seed))
        given = {tuple(each.key.values()): each for each in result.rows.stream()}
        assert given.keys() == truth.keys(), f"Scenario {seed} does not have the differences that were planted."
        own = Counter((*truth[key], str(each.cause), str(each.basis)) for key, each in given.items())
        self.rows += own
        # Rows lost at random count once for each side, and cells changed at random once in all.
        planted = {(plant, plant == "lost" and given[key].kind) for key, (plant, _) in truth.items()}
        self.sizes.append((len(given), len(result.findings), len(result.findings) - len(planted)))
        if wrong := {kind: count for kind, count in own.items() if kind[1] != kind[2]}:
            self.wrong[seed] = wrong

    def count(self, plant=None, true=None, given=None, basis=None):
        wanted = (plant, true, given, basis)
        return sum(
            count
            for kind, count in self.rows.items()
            if all(want in (None, have) for want, have in zip(wanted, kind, strict=True))
        )

    def precision(self, cause):
        return self.count(true=cause, given=cause) / self.count(given=cause)

    def recall(self, cause):
        return self.count(true=cause, given=cause) / self.count(true=cause)


def score(seeds):
    scores = Scores()
    for seed in seeds:
        scores.add(seed)
    return scores


def false_alarms(seeds):
    """For each run of pure noise that has any, its inferred findings."""
    found = {seed: reconciled(only_noise(seed))[0].findings for seed in seeds}
    inferred = {seed: [each.text for each in own if each.basis == "inferred"] for seed, own in found.items()}
    return {seed: texts for seed, texts in inferred.items() if texts}

"""The key finder: which columns identify a row on both sides."""

from collections.abc import Sequence

from recon_core.agreement import SIDES
from recon_core.comparison.keys.checking import LocalProbe, Probe, paired
from recon_core.comparison.keys.names import Key, named_keys
from recon_core.comparison.keys.ranking import candidate, offers, proposed, rank
from recon_core.comparison.keys.search import search
from recon_core.comparison.plan import Plan
from recon_core.duck import Database
from recon_core.result import KeyCandidate, KeyReport

_ROUNDS = 3


def report_keys(
    db: Database, plan: Plan, declared: Sequence[str], patterns: Sequence[str] | None, probe: Probe | None = None
) -> KeyReport:
    probe = probe or LocalProbe(db, paired(plan))
    fields = list(probe.fields)
    origins = named_keys(plan, fields, declared, patterns)
    samples = {side: probe.sample(side) for side in SIDES} if fields else {}
    found: dict[Key, KeyCandidate] = {}
    for _ in range(_ROUNDS):
        searched = search(fields, list(samples.values()))
        for key, _ in searched:
            origins.setdefault(key, "found in the data")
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
    ranked = sorted(found.items(), key=lambda item: rank(item[1]))
    candidates = tuple(each for _, each in ranked)
    usable = any(each.usable for each in candidates)
    return KeyReport(candidates, proposed(candidates), () if usable else tuple(offers(db, plan, ranked)))

"""A key repeats or is empty. In the source, the agreed key is at fault; in the target alone, the load is."""

from collections.abc import Iterator

from recon_core.duck import all_of
from recon_core.explain.evidence import Claim, Evidence
from recon_core.result import Basis, Cause


def repeated_key(evidence: Evidence) -> Iterator[Claim]:
    source, target = evidence.label("source"), evidence.label("target")
    for rule, where, fault in (
        ("null_key_in_source", "null_key AND source_rows > 0", "is empty"),
        ("repeated_in_source", "source_rows > 1", "repeats"),
    ):
        yield Claim(
            rule,
            Cause.DEFINITION,
            Basis.PROVEN,
            where,
            f"The key {fault} in {source}",
            f"The key {fault} in {source}, so it does not identify a row there.",
            f"Agree on a key that identifies each row of {source}, or have its owner mend these rows.",
        )
    identical = all_of(
        f"min({field.held}) IS NOT DISTINCT FROM max({field.held}) AND count({field.held}) IN (0, count(*))"
        for field in evidence.plan.compared
    )
    for rule, where, title, because in (
        ("null_key_in_target", "null_key", "The key is empty", f"The key is empty in {target} only."),
        (
            "copied_in_target",
            f"id IN (SELECT id FROM aside WHERE side = 'target' GROUP BY id HAVING {identical})",
            "Identical copies",
            f"The key repeats in {target} only, and the copies are identical, as when a load runs twice.",
        ),
        (
            "repeated_in_target",
            "true",
            "Unlike copies",
            f"The key repeats in {target} only, and the copies differ from each other.",
        ),
    ):
        next_step = f"Ask the owner of {target} to check the load and its joins."
        yield Claim(rule, Cause.TRANSFORMATION, Basis.PROVEN, where, f"{title} in {target}", because, next_step)

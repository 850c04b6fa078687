"""The benchmark of causes. Prints its figures as Markdown, and exits 1 if one misses its goal."""

import argparse
import statistics
import sys

from tests.benchmarks.causes import speed
from tests.benchmarks.causes.scoring import CAUSES, false_alarms, score

GOAL = 0.95


def accuracy(seeds, verbose):
    scores = score(seeds)
    print("| Cause | Differences | Precision | Recall |\n|---|--:|--:|--:|")
    for cause in CAUSES:
        print(
            f"| {cause} | {scores.count(true=cause):,} | {scores.precision(cause):.4f} | {scores.recall(cause):.4f} |"
        )
    print("\n| Planted | True cause | Differences | Given that cause | Not as a default |\n|---|---|--:|--:|--:|")
    for plant, cause in sorted({kind[:2] for kind in scores.rows}, key=lambda each: each[::-1]):
        rows = scores.count(plant)
        right = scores.count(plant, given=cause)
        told = right - scores.count(plant, given=cause, basis="default")
        print(f"| {plant} | {cause} | {rows:,} | {right / rows:.4f} | {told / rows:.4f} |")
    confident = sum(
        count for (_, true, given, basis), count in scores.rows.items() if true != given and basis != "default"
    )
    differences, findings, spare = (statistics.median(each) for each in zip(*scores.sizes, strict=True))
    print(f"\n{len(seeds) - len(scores.wrong)} of {len(seeds)} scenarios have every cause right.")
    print(f"{confident:,} of {scores.count():,} differences have a wrong cause that is not marked as a default.")
    print(f"The median scenario has {differences:,.0f} differences and {findings:.0f} findings.")
    print(f"The median of its findings less its planted causes is {spare:g}.\n")
    for seed, wrong in scores.wrong.items() if verbose else ():
        print(seed, wrong)
    return spare <= 2 and all(min(scores.precision(cause), scores.recall(cause)) >= GOAL for cause in CAUSES)


def calm(seeds):
    alarms = false_alarms(seeds)
    print(f"{len(alarms)} of {len(seeds)} runs of pure noise have an inferred finding.\n")
    for seed, texts in alarms.items():
        print(seed, *texts)
    return len(alarms) * 100 <= len(seeds)


def quick(rows):
    result, seconds = speed.measure(rows)
    spent = ", ".join(f"{step} {each:.2f} s" for step, each in seconds.items())
    print(f"{rows:,} rows, {result.counts.differences:,} differences, {len(result.findings)} findings: {spent}.")
    return seconds["explaining"] <= seconds["comparing"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=100_000)
    parser.add_argument("--scenarios", type=int, default=200)
    parser.add_argument("--noise", type=int, default=200, help="runs of pure noise")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the timed run")
    parser.add_argument("--verbose", action="store_true", help="list the scenarios with a wrong cause")
    options = parser.parse_args()
    first = options.first_seed
    met = [
        not options.rows or quick(options.rows),
        not options.scenarios or accuracy(range(first, first + options.scenarios), options.verbose),
        not options.noise or calm(range(first, first + options.noise)),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

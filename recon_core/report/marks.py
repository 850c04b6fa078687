"""One name, one symbol and one colour for each cause and verdict, wherever it is shown."""

from collections.abc import Mapping
from dataclasses import dataclass

from recon_core.result import Basis, Cause, Finding, Verdict


@dataclass(frozen=True)
class Mark:
    """How a cause or verdict is shown.

    The symbol and name carry the meaning without the colour, which suits light and dark themes.
    """

    name: str
    symbol: str
    colour: str
    meaning: str = ""

    def __str__(self) -> str:
        return f"{self.symbol} {self.name}"


GOOD, BAD, UNSURE, NEUTRAL = "#1a936f", "#dc4c4c", "#c98209", "#7d8795"

VERDICTS = {
    Verdict.RECONCILED: Mark("Reconciled", "✓", GOOD, "Everything agreed was checked, and nothing fails."),
    Verdict.DIFFERENT: Mark("Different", "≠", BAD, "At least one difference fails the agreement."),
    Verdict.INCOMPLETE: Mark("Incomplete", "?", UNSURE, "Something agreed could not be checked."),
}

CAUSES = {
    Cause.DEFINITION: Mark("Definition", "◆", "#8f6bdc", "The sides mean different things by the same name."),
    Cause.SCOPE: Mark("Scope", "■", "#3b8bd9", "The sides cover different rows."),
    Cause.TIMING: Mark("Timing", "●", "#d29a1c", "The sides were taken at different moments, or date a row otherwise."),
    Cause.TRANSFORMATION: Mark("Transformation", "▲", "#e06c3c", "A row was changed or repeated on its way."),
    Cause.MISSING: Mark("Missing", "▼", "#c9457f", "A row is absent from one side."),
}

# By the default cause, under which results, filters and downloads file them.
UNEXPLAINED = {
    Cause.TRANSFORMATION: Mark(
        "Changed, unexplained", "△", "#8a8f98", "No rule shows why. Downloads file these under transformation."
    ),
    Cause.MISSING: Mark(
        "Missing, unexplained", "▽", "#5f6874", "No rule shows why. Downloads file these under missing."
    ),
}

BROUGHT = Mark("Brought forward", "»", NEUTRAL, "Open items of an earlier period, which joined this one.")
ABSORBED = Mark("Tolerance", "≈", NEUTRAL, "Absorbed by agreed tolerances and the NULL policy.")

_BASES = {
    Basis.PROVEN: "Proven by the rows themselves",
    Basis.INFERRED: "Inferred from a pattern",
    Basis.DEFAULT: "No rule fits",
}

PASSED = Mark("Yes", "✓", GOOD)
FAILED = Mark("No", "≠", BAD)
PARTLY = Mark("In part", "?", UNSURE)
SKIPPED = Mark("Not checked", "–", NEUTRAL)


def mark_of(cause: Cause, unexplained: bool) -> Mark:
    return UNEXPLAINED.get(cause, CAUSES[cause]) if unexplained else CAUSES[cause]


def basis_text(finding: Finding) -> str:
    if finding.computed_cause is None:
        return _BASES[finding.basis]
    computed = (
        "no rule fits" if finding.basis == Basis.DEFAULT else f"computed as {finding.computed_cause} ({finding.basis})"
    )
    return f"Cause set by a steward; {computed}"


def by_mark(causes: Mapping[Cause, int], unexplained: Mapping[Cause, int]) -> dict[Mark, int]:
    """Counts for the five causes, and then for what is unexplained, which `causes` includes."""
    apart = {cause: count for cause in UNEXPLAINED if (count := unexplained.get(cause))}
    explained = {mark: causes.get(cause, 0) - apart.get(cause, 0) for cause, mark in CAUSES.items()}
    return explained | {UNEXPLAINED[cause]: count for cause, count in apart.items()}

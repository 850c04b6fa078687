"""One name, one symbol and one colour for each cause and verdict, wherever it is shown."""

from dataclasses import dataclass

from recon_core.result import Basis, Cause, Verdict
from recon_core.result.values import TOLERANCE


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

STEPS: dict[str, Mark] = {
    **{str(cause): mark for cause, mark in CAUSES.items()},
    TOLERANCE: Mark("Tolerance", "≈", NEUTRAL, "Absorbed by agreed tolerances and the NULL policy."),
}

BASES = {
    Basis.PROVEN: "Proven by the rows themselves",
    Basis.INFERRED: "Inferred from a pattern",
    Basis.DEFAULT: "Unexplained: no rule fits",
}

PASSED = Mark("Yes", "✓", GOOD)
FAILED = Mark("No", "≠", BAD)
PARTLY = Mark("In part", "?", UNSURE)
SKIPPED = Mark("Not checked", "–", NEUTRAL)

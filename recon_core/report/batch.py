"""The outcomes of several agreements that ran together: a line each, a summary, and JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from recon_core.report import wording
from recon_core.report.summary import harmless
from recon_core.result import Result
from recon_core.result.numbers import counted


class Ending(StrEnum):
    """The worst first."""

    ERROR = "error"
    DIFFERENT = "different"
    INCOMPLETE = "incomplete"
    RECONCILED = "reconciled"
    LEFT_OUT = "left out"


@dataclass(frozen=True)
class Item:
    name: str
    ending: Ending
    text: str
    result: Result | None = None
    file: str | None = None
    url: str | None = None
    seconds: float = 0
    may_quote_rows: bool = False  # an error from reading a side can name the cell that caused it

    @classmethod
    def of(cls, name: str, result: Result, url: str | None = None) -> "Item":
        scope = result.scope
        notes = [wording.period(scope.window)] * bool(scope.window)
        notes += ["a trial"] * (scope.version is not None and not scope.agreed)
        text = wording.headline(result) + (f" [{'; '.join(notes)}]" if notes else "")
        return cls(name, Ending(result.verdict), text, result, url=url)

    @property
    def line(self) -> str:
        return f"{self.ending.upper():<11} {harmless(self.name)}: {harmless(' '.join(self.text.splitlines()))}"

    def to_dict(self) -> dict[str, Any]:
        result = self.result.to_dict() if self.result else None
        facts = {"name": self.name, "outcome": self.ending.value, "text": self.text}
        return facts | {"file": self.file, "url": self.url, "result": result}


def worst(items: Sequence[Item]) -> Ending:
    """Running nothing is an error, since it would otherwise pass."""
    endings = {item.ending for item in items} - {Ending.LEFT_OUT}
    return next((ending for ending in Ending if ending in endings), Ending.ERROR)


def summary_line(items: Sequence[Item]) -> str:
    counts = Counter(item.ending for item in items)
    parts = [f"{counts[Ending.RECONCILED]:,} of {len(items) - counts[Ending.LEFT_OUT]:,} reconciled"]
    parts += [f"{counts[each]:,} {each}" for each in (Ending.DIFFERENT, Ending.INCOMPLETE) if counts[each]]
    parts += [counted(counts[Ending.ERROR], "error")] * bool(counts[Ending.ERROR])
    parts += [f"{counts[Ending.LEFT_OUT]:,} more left out"] * bool(counts[Ending.LEFT_OUT])
    return f"{', '.join(parts)}."

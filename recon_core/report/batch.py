"""The outcomes of several agreements that ran together: a line each, a summary, JSON and JUnit XML."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from xml.etree import ElementTree

from recon_core.report import wording
from recon_core.result import Result
from recon_core.text import counted, harmless


class Ending(StrEnum):
    """How one agreement's run ended, listed from worst to best."""

    ERROR = "error"
    DIFFERENT = "different"
    INCOMPLETE = "incomplete"
    RECONCILED = "reconciled"
    LEFT_OUT = "left out"


@dataclass(frozen=True)
class Item:
    """The outcome of one agreement in a batch."""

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
        notes = [wording.period(scope.window)] if scope.window else []
        if scope.version is not None and not scope.agreed:
            notes.append("a trial")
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
    """The worst ending among the items. Running nothing is an error, since it would otherwise pass."""
    endings = {item.ending for item in items} - {Ending.LEFT_OUT}
    return next((ending for ending in Ending if ending in endings), Ending.ERROR)


def summary_line(items: Sequence[Item]) -> str:
    counts = Counter(item.ending for item in items)
    parts = [f"{counts[Ending.RECONCILED]:,} of {len(items) - counts[Ending.LEFT_OUT]:,} reconciled"]
    parts += [f"{counts[each]:,} {each}" for each in (Ending.DIFFERENT, Ending.INCOMPLETE) if counts[each]]
    if counts[Ending.ERROR]:
        parts.append(counted(counts[Ending.ERROR], "error"))
    if counts[Ending.LEFT_OUT]:
        parts.append(f"{counts[Ending.LEFT_OUT]:,} more left out")
    return f"{', '.join(parts)}."


# An incomplete run is a failure, since CI would pass one that was skipped.
_ELEMENTS = {
    Ending.ERROR: "error",
    Ending.DIFFERENT: "failure",
    Ending.INCOMPLETE: "failure",
    Ending.LEFT_OUT: "skipped",
}
_WITHHELD = (
    "It could not be run. The command's output says why; the reason is not repeated here, as it may quote a row."
)


def junit_xml(suite_name: str, items: Sequence[Item]) -> bytes:
    counts = Counter(_ELEMENTS.get(item.ending) for item in items)
    totals = {
        "name": _text(suite_name),
        "tests": str(len(items)),
        "failures": str(counts["failure"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"]),
        "time": f"{sum(item.seconds for item in items):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals)
    for item in items:
        names = {"classname": "recon", "name": _text(item.name), "time": f"{item.seconds:.3f}"}
        case = ElementTree.SubElement(suite, "testcase", names | ({"file": _text(item.file)} if item.file else {}))
        message = _WITHHELD if item.may_quote_rows else " ".join(item.text.splitlines())
        lines = [message, *(_details(item.result) if item.result else ()), *filter(None, [item.url])]
        if tag := _ELEMENTS.get(item.ending):
            body = ElementTree.SubElement(case, tag, message=_text(message), type=item.ending.value)
        else:
            body = ElementTree.SubElement(case, "system-out")
        body.text = "\n".join(map(_text, lines))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _details(result: Result) -> list[str]:
    findings = (f"{each.cause}, {counted(each.differences, 'difference')}: {each.title}" for each in result.findings)
    unchecked = (f"Not checked: {each.text}" for each in result.not_checked)
    return [wording.coverage(result.scope), wording.standing(result.scope), *result.failing, *unchecked, *findings]


def _text(text: str) -> str:
    """The text without the characters that XML cannot hold."""
    return harmless(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")

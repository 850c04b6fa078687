"""Outcomes as JUnit XML, a test case for each agreement. It holds no row values, since CI shows it to everyone."""

from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from recon_core.report import wording
from recon_core.report.batch import Ending, Item
from recon_core.report.summary import harmless
from recon_core.result import Result
from recon_core.result.numbers import counted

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
    """Without the characters that XML cannot hold."""
    return harmless(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")

"""Candidate keys as plain text."""

from recon_core.agreement import SIDES, Agreement
from recon_core.report.summary import harmless
from recon_core.result import KeyCheck, KeyReport
from recon_core.result.numbers import counted


def keys_text(report: KeyReport, agreement: Agreement, *, alone: bool) -> str:
    """With `alone`, both sides are one table, which is shown once."""
    lines = [f"Best key: {', '.join(report.proposed)}" if report.proposed else "No key identifies the rows."]
    for each in report.candidates:
        lines += ["", f"{', '.join(each.columns)} ({each.origin})"]
        if alone:
            lines.append(f"  {_check(each.checks.source)}")
        else:
            lines += [f"  {agreement.label(side)}: {_check(each.checks[side])}" for side in SIDES]
            lines.append(f"  {counted(each.shared, 'key')} on both sides")
        if each.doubt:
            lines.append(f"  Ranked down: {each.doubt}.")
    if report.offers:
        lines += ["", "No candidate is sound. You can:", *(f"- {offer.label}" for offer in report.offers)]
    return "\n".join(map(harmless, lines))


def _check(check: KeyCheck) -> str:
    groups, empty = counted(check.duplicate_groups, "duplicate group"), counted(check.null_rows, "NULL row")
    return f"{check.status} ({counted(check.rows, 'row')}, {groups}, {empty})"

"""The terms of one run: its agreement, with what was filled in for it."""

from recon_core.report import wording
from recon_core.report.terms import describe_terms
from recon_core.result import Scope


def run_terms(scope: Scope) -> list[tuple[str, str]]:
    filled = [("Period", wording.period(scope.window))]
    filled += [(f"Value of {name}", f"`{value}`") for name, value in scope.parameters.items()]
    return filled + describe_terms(scope.agreement, scope.layout)

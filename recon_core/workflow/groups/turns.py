"""Doing one thing to many tables, so that one which refuses does not stop the rest."""

from collections.abc import Callable, Mapping

from recon_core.errors import ReconError
from recon_core.workflow.errors import NotAllowed, Refused


def in_turn(titles: Mapping[str, str], act: Callable[[str], object]) -> list[str]:
    """Act on each id of `titles`. Returns a sentence for each that refused, or raises if none was allowed."""
    if not titles:
        raise Refused("No table is chosen. Choose at least one.")
    refusals: dict[str, ReconError] = {}
    for each in titles:
        try:
            act(each)
        except ReconError as problem:
            refusals[each] = problem
    if len(refusals) == len(titles) and all(isinstance(each, NotAllowed) for each in refusals.values()):
        raise next(iter(refusals.values()))
    return [f"{titles[each]}: {problem}" for each, problem in refusals.items()]

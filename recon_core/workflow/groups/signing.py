"""Signing a group's reconciled runs together. Each gets an ordinary signature, on the digest that was shown."""

from collections.abc import Mapping

from recon_core.workflow import results, signing
from recon_core.workflow.errors import Stale
from recon_core.workflow.groups import grid
from recon_core.workflow.groups.turns import in_turn
from recon_core.workflow.groups.values import Group, Status
from recon_core.workflow.views.people import User
from recon_core.workflow.views.results import Run
from recon_core.workflow.views.runs import SignOffState

_OPEN = (SignOffState.UNSIGNED, SignOffState.PARTLY)


def open_runs(group: Group) -> dict[str, str]:
    """The tables' titles by the ids of their reconciled runs that lack a signature. A declined one is signed alone."""
    return {m.run.id: m.title for m in group.having(Status.RECONCILED) if m.run and m.run.sign_off in _OPEN}


def to_sign(me: User, group: Group) -> list[tuple[str, Run]]:
    """Those that the person can sign now, each after its table's title."""
    runs = ((title, results.run(me, run_id, rows=False)) for run_id, title in open_runs(group).items())
    return [(title, run) for title, run in runs if not run.cannot_sign]


def sign(me: User, group_id: str, shown: Mapping[str, str], note: str = "") -> list[str]:
    """`shown` has the digest that was on the screen, by run. Returns a sentence for each that could not be signed."""
    titles = open_runs(grid.group(me, group_id))
    if not shown.keys() <= titles.keys():
        raise Stale("Some of these tables were run again or changed meanwhile, so nothing was signed. Look again.")
    chosen = {run_id: titles[run_id] for run_id in shown}
    return in_turn(chosen, lambda run_id: signing.sign_off(me, run_id, seen=shown[run_id], note=note))

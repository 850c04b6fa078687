"""Draws a group's verdict, and the grid of its tables."""

from pages._ui import theme
from recon_core.report.marks import NEUTRAL, UNSURE, VERDICTS, Mark
from recon_core.result import Verdict
from recon_core.web import states
from recon_core.workflow import RunState
from recon_core.workflow.groups import Group, Status

MARKS = {
    Status.FAILED: states.FAILED,
    Status.DIFFERENT: VERDICTS[Verdict.DIFFERENT],
    Status.INCOMPLETE: VERDICTS[Verdict.INCOMPLETE],
    Status.NO_KEY: Mark("No key", "!", UNSURE),
    Status.NO_PARTNER: Mark("No partner", "!", UNSURE),
    Status.UNCOUNTED: Mark("Not counted", "!", UNSURE),
    Status.UNPREPARED: Mark("Not set up", "○", NEUTRAL),
    Status.NOT_RUN: Mark("Not run", "○", NEUTRAL),
    Status.RUNNING: states.UNFINISHED[RunState.RUNNING],
    Status.TRIAL: Mark("Reconciled in a trial", "◐", UNSURE),
    Status.RECONCILED: VERDICTS[Verdict.RECONCILED],
    Status.LEFT_OUT: Mark("Left out", "–", NEUTRAL),
}


def answer(group: Group) -> None:
    theme.draw("group.html", group=group)


def grid(group: Group) -> None:
    theme.draw("grid.html", group=group, MARKS=MARKS)

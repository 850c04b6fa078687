"""The grid and its marks."""

from pathlib import Path

import streamlit as st

from pages._ui import states, text, theme
from recon_core.report import markup
from recon_core.report.marks import NEUTRAL, UNSURE, VERDICTS, Mark
from recon_core.result import Verdict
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
    _draw("answer.html", group)


def grid(group: Group) -> None:
    _draw("grid.html", group)


def _draw(template: str, group: Group) -> None:
    templates = markup.environment(Path(__file__).parent / "templates", theme.TEMPLATES)
    st.html(templates.get_template(template).render(group=group, MARKS=MARKS, states=states, zone=text.zone()))

"""Automatic set-up for two sides that are not in a draft, as `recon propose` and groups have them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from recon_core import engine
from recon_core.agreement import SIDES, Agreement
from recon_core.report.matching import pass_text
from recon_core.result import Both, Survey
from recon_core.text import listed
from recon_core.workflow.agreements.periods import Focus
from recon_core.workflow.agreements.setup.form import DraftForm
from recon_core.workflow.agreements.setup.steps import SetupReport, propose_terms
from recon_core.workflow.agreements.setup.surveyor import Surveyor

_SHOWN_SETTINGS = ("sheet", "delimiter", "header_row", "decimal", "day_first")


@dataclass(frozen=True)
class Proposal:
    agreement: Agreement
    report: SetupReport
    unsettled: tuple[str, ...]  # what a person still has to decide, a sentence each


def propose_agreement(
    start: Agreement, inputs: engine.Inputs, *, named: bool = True, scan: bool = True, passes: bool = True
) -> Proposal:
    """Fill in the terms that `start` leaves unset, as the New page would. Without `named`, its name and labels too.

    Without `scan`, a large table is not searched for keys, and its primary key is taken. Without `passes`, none
    are proposed.
    """
    form = DraftForm(start.to_dict())
    for path in () if named else (("name",), ("source", "label"), ("target", "label")):
        form.set(path, None)

    def sides(terms: Mapping[str, Any], focus: Focus | None) -> tuple[Agreement, engine.Inputs]:
        agreement = start.with_terms({"name": start.name, **terms})
        return focus.applied(agreement, inputs) if focus else agreement, inputs

    surveyor = Surveyor(
        lambda terms, focus: engine.survey(*sides(terms, focus)),
        lambda terms, patterns, focus: engine.find_keys(*sides(terms, focus), patterns),
        file_names={side: start.path(side).name for side in SIDES if start.side(side).file},
        run_pass_finder=(lambda terms, focus: engine.propose_passes(*sides(terms, focus))) if passes else None,
        run_passes=lambda terms, focus: engine.try_passes(*sides(terms, focus)),
    )
    report = propose_terms(form, surveyor, scan=scan)
    if report.errors or report.survey is None:
        raise report.errors[0]
    _state_readings(form, report.survey)
    unsettled = [*report.unsettled, *_open_questions(form, report, report.survey)]
    if (days := report.period) and form.get(("window", "period")) == "chosen":
        unsettled.append(f"The file is for {days[0]} to {days[1]}. Give each run its period with --start and --end.")
    return Proposal(start.with_terms(form.terms), report, tuple(dict.fromkeys(unsettled)))


def _state_readings(form: DraftForm, survey: Survey) -> None:
    """Write down how each file was read, as far as the file itself showed it and it is not the usual way."""
    usual = {"delimiter": ",", "header_row": 1, "decimal": "."}
    for side in SIDES:
        found = survey.sides[side]
        if found.reading is None or found.files > 1 or any(each.blocking for each in found.doubts):
            continue
        for setting in _SHOWN_SETTINGS:
            value = getattr(found.reading, setting)
            is_plain = value == usual.get(setting) or (setting == "sheet" and not found.reading.sheets[1:])
            if (
                not is_plain
                and f"{side}.{setting}" not in survey.layout.guessed
                and form.get((side, "read", setting)) is None
            ):
                form.set((side, "read", setting), value)


def _open_questions(form: DraftForm, report: SetupReport, survey: Survey) -> Iterator[str]:
    for side in SIDES:
        asked = {each.text for each in survey.sides[side].questions}
        yield from (
            each.text for each in survey.sides[side].doubts if each.blocking and not each.id.startswith("reading:")
        )
        yield from sorted(asked)
    yield from (each.in_full for each in survey.lacking)
    if report.passes:
        yield from (pass_text(each, Both(*map(form.label, SIDES))) for each in report.passes.passes)
        yield from report.passes.notes
    elif form.get(("key",)) is None:
        form.set_keyless(True)
        yield "No columns identify a row on both sides, so whole rows are compared. `recon keys` lists the nearest."
    elif report.key:
        for side in (
            each for each in SIDES if not report.key.checks[each].unique and form.get((each, "roll_up")) is None
        ):
            yield f"The key {report.key.checks[side].status} in {form.label(side)}, so a run will list those rows."
    for side in SIDES:
        alone = [
            f"`{each.name}`" for each in survey.layout.columns if form.role_of(each) == "unpaired" and each.names[side]
        ]
        if alone:
            yield (
                f"Only {form.label(side)} has {listed(alone, most=8)}. No run is reconciled until each is paired, or "
                "has `role: context`."
            )

"""Edits to a form that shape a side: its lookups, and the columns that it works out."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

from recon_core.agreement import SIDES, LookupStep, SideName, fold_name, other
from recon_core.agreement.problems import validated
from recon_core.errors import AgreementError
from recon_core.result import Survey
from recon_core.sources.sql import formulas
from recon_core.sources.sql.formulas import Formula
from recon_core.workflow.agreements.setup.form import DraftForm
from recon_core.workflow.agreements.setup.proposals import lookup_name


def add_lookup(form: DraftForm, place: Mapping[str, str]) -> str:
    """`place` is its `file`, or its `connection` with a `table` or `query`. Returns the name that it was given."""
    stem = lookup_name(place.get("file") or place.get("table", "").rpartition(".")[2])
    name = next(
        each for at in count(1) if (each := f"{stem}_{at}" if at > 1 else stem) not in form.get(("lookups",), {})
    )
    form.set(("lookups", name), dict(place))
    return name


def remove_lookup(form: DraftForm, name: str) -> None:
    form.set(("lookups", name), None)
    for side in SIDES:
        form.set((side, "look_up"), [each for each in _steps(form, side) if each.get("table") != name] or None)


def steps_with(form: DraftForm, name: str) -> Iterator[tuple[SideName, int, dict[str, Any]]]:
    """Each use of a lookup: its side, its place among that side's steps, and its terms."""
    for side in SIDES:
        yield from ((side, at, each) for at, each in enumerate(_steps(form, side)) if each.get("table") == name)


def set_step(form: DraftForm, side: SideName, at: int | None, step: Mapping[str, Any] | None) -> None:
    """Replace or remove a step of the side's `look_up`, or with no `at`, add one. Raises `InvalidTerms`."""
    steps = _steps(form, side)
    new = [validated(LookupStep, step).model_dump(mode="json", exclude_defaults=True)] if step else []
    start = len(steps) if at is None else at
    form.set((side, "look_up"), [*steps[:start], *new, *steps[start + 1 :]] or None)


def _steps(form: DraftForm, side: SideName) -> list[dict[str, Any]]:
    return list(form.get((side, "look_up"), ()))


def worked_out(form: DraftForm, side: SideName) -> dict[str, str]:
    """How each of the side's expressions works out its column, in words where it is a formula."""
    found = {name: sql for name, terms in form.get(("columns",), {}).items() if (sql := terms.get(f"{side}_sql"))}
    return {name: own.text if (own := formulas.from_sql(sql)) else f"`{sql}`" for name, sql in found.items()}


def work_out(
    form: DraftForm, survey: Survey, side: SideName, name: str | None, formula: Formula, decimals: int | None = None
) -> None:
    """Work out the column `name` on one side. What it is made from becomes context, unless that is paired."""
    sql = formula.sql(survey.sides[side].dialect)
    if not (name and name.strip()):
        raise AgreementError("Choose the column that it is compared with, or type a name for it.")
    form.set(form.column(name, f"{side}_sql"), sql)
    if decimals is not None:
        form.set(form.column(name, "round"), decimals)
    form.set_role(None, [name])
    form.set_role("context", (each for each in _alone(survey, side, formula) if fold_name(each) != fold_name(name)))


def stop_working_out(form: DraftForm, survey: Survey, side: SideName, name: str) -> None:
    formula = formulas.from_sql(form.get(form.column(name, f"{side}_sql")))
    form.set(form.column(name, f"{side}_sql"), None)
    if formula:
        operands = _alone(survey, side, formula)
        form.set_role(None, [each for each in operands if form.get(form.column(each, "role")) == "context"])
        if formula.rounds and not form.get(form.column(name, f"{other(side)}_sql")):
            form.set(form.column(name, "round"), None)


def _alone(survey: Survey, side: SideName, formula: Formula) -> list[str]:
    """The formula's columns that the other side lacks."""
    columns = survey.layout.columns
    return [each.name for each in columns if each.names[side] in formula.columns and not each.names[other(side)]]

"""Finds the period that a file is for. Against a table, a window on it is proposed; for two files, it is offered."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from recon_core.agreement import SIDES, SideName, fold_name, other
from recon_core.agreement.patterns import Pattern
from recon_core.result import Both, Survey
from recon_core.survey.key_names import names_load_metadata
from recon_core.workflow.agreements.periods import Days, Focus, days_in, period_around
from recon_core.workflow.agreements.setup.form import DraftForm, ProposalBasis

DATE_TYPES = ("date", "timestamp")
_SLACK = timedelta(days=3)  # by which the periods of two files may differ at either end, and still be the same


@dataclass(frozen=True)
class ProposedWindow:
    """A window that Recon filled in. It leaves rows out, so it must be pointed out to the steward."""

    file_side: SideName
    days: Days  # that the file is for
    has_outliers: bool  # a few of the file's own rows are dated outside them


@dataclass(frozen=True)
class SharedPeriod:
    """The period that both files are for, by one of their dates."""

    column: str
    days: Days
    has_outliers: bool  # a few rows are dated outside it


def file_side(form: DraftForm) -> SideName | None:
    """The side that is a file, where the other is in a database."""
    files = [side for side in SIDES if not form.in_database((side,))]
    return files[0] if len(files) == 1 else None


def first_focus(form: DraftForm, bare: Survey) -> Focus | None:
    """A guess at the table's rows that match the file. It serves only to pair the columns, and sets no term."""
    if not (side := file_side(form)):
        return None
    proposed = (Both[str](pair.source, pair.target) for pair in bare.proposed)
    own, theirs = bare.sides[side].days, _dates(bare, other(side))
    guesses = (Both(a, b) if side == "source" else Both(b, a) for a in own for b in theirs)
    likely = _business_dates([*_date_pairs(bare), *proposed])
    return _narrowest(bare, side, likely) or _narrowest(bare, side, _business_dates(guesses))


def propose(form: DraftForm, basis: ProposalBasis, bare: Survey, paired: Survey) -> None:
    """Propose a window on the date by which the file seems to have been cut."""
    if not form.reconsider("window", basis):
        return
    window, side = None, file_side(form)
    # Terms that already have a key were gone through before, and a window that they lack was not wanted.
    if side and form.get(("key",)) is None and form.get(("window",)) is None:
        pairs = _business_dates(_date_pairs(paired))
        if found := _narrowest(bare, side, pairs):
            window = {"column": next(each.source for each in pairs if each[found.side] == found.column)}
    named = (form.get((each, "file")) for each in SIDES if form.get((each, "connection")))
    if any(Pattern(each).needs_window for each in named if each) and (shared := shared_period(form, paired)):
        window = {"column": shared.column}
    form.propose("window", basis, {"window": window | {"period": "chosen"}} if window else {})


def proposed(form: DraftForm, survey: Survey) -> ProposedWindow | None:
    """The form's window, if Recon proposed it."""
    proposal, side, days = form.proposals.get("window"), file_side(form), period(form, survey)
    columns = _window_columns(form)
    if not (proposal and proposal.terms and side and days and columns):
        return None
    return ProposedWindow(side, days, _has_outliers(survey, side, columns[side], days))


def offered_column(form: DraftForm, survey: Survey) -> str | None:
    """The date by which two tables could be limited. Nothing tells their period, so none is filled in unasked."""
    if form.get(("window",)) or not all(form.in_database((side,)) for side in SIDES):
        return None
    return next((pair.source for pair in _business_dates(_date_pairs(survey))), None)


def shared_period(form: DraftForm, survey: Survey) -> SharedPeriod | None:
    """The month or quarter of two files that have no window. Without one, next month's run would replace this one."""
    if form.get(("window",)) or any(form.in_database((side,)) for side in SIDES):
        return None
    found = []
    for pair in _business_dates(_date_pairs(survey)):
        source, target = (days_in(survey.sides[side], pair[side]) for side in SIDES)
        if source and target and _same_months(source, target) and (days := _period_of(survey, pair)):
            outliers = any(_has_outliers(survey, side, pair[side], days) for side in SIDES)
            found.append(SharedPeriod(pair.source, days, outliers))
    return min(found, key=lambda each: each.days[1] - each.days[0], default=None)


def focus(form: DraftForm, bare: Survey) -> Focus | None:
    """The table's rows in the file's period, if the window's period is chosen for each run."""
    side, columns = file_side(form), _window_columns(form)
    if not (side and columns and form.get(("window", "applies_to"), "both") in ("both", other(side))):
        return None
    return _narrowest(bare, side, [columns])


def period(form: DraftForm, survey: Survey) -> Days | None:
    """The period that the files are for."""
    columns = _window_columns(form)
    return _period_of(survey, columns) if columns else None


def _period_of(survey: Survey, columns: Both[str]) -> Days | None:
    spans = [days for side in SIDES if (days := days_in(survey.sides[side], columns[side]))]
    return period_around((min(first for first, _ in spans), max(last for _, last in spans))) if spans else None


def _same_months(source: Days, target: Days) -> bool:
    first, second = period_around(source, monthly=True), period_around(target, monthly=True)
    return bool(first and second and all(abs(a - b) <= _SLACK for a, b in zip(first, second, strict=True)))


def _has_outliers(survey: Survey, side: SideName, column: str, days: Days) -> bool:
    """Whether some rows of a file are dated outside the period that it is for."""
    spans = (span for name, span in survey.sides[side].days.items() if fold_name(name) == fold_name(column))
    return any(first < days[0] or last > days[1] for first, last in spans)


def _window_columns(form: DraftForm) -> Both[str] | None:
    column = form.get(("window", "column"))
    if form.get(("window", "period")) != "chosen" or not column:
        return None
    return Both(column, form.get(("window", "target_column")) or form.get(form.column(column, "target"), column))


def _dates(survey: Survey, side: SideName) -> list[str]:
    return [name for name, kind in survey.sides[side].columns.items() if kind in DATE_TYPES]


def _date_pairs(survey: Survey) -> Iterator[Both[str]]:
    for column in survey.layout.columns:
        if column.names.source and column.names.target and all(column.types[side] in DATE_TYPES for side in SIDES):
            yield Both(column.names.source, column.names.target)


def _narrowest(bare: Survey, side: SideName, pairs: list[Both[str]]) -> Focus | None:
    """The focus for the pair whose dates span the fewest days in the file: an export is usually cut by that one."""
    spelt = {fold_name(name): name for name in _dates(bare, other(side))}
    found = []
    for pair in pairs:
        days, column = days_in(bare.sides[side], pair[side]), spelt.get(fold_name(pair[other(side)]))
        if column and days and (whole := period_around(days)):
            found.append(Focus(other(side), column, whole))
    return min(found, key=lambda each: each.days[1] - each.days[0], default=None)


def _business_dates(pairs: Iterable[Both[str]]) -> list[Both[str]]:
    """The pairs, without dates that only tell when a row was loaded or changed."""
    return [pair for pair in pairs if not any(names_load_metadata(pair[side]) for side in SIDES)]

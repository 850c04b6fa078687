"""A file of one month against a table of many: finds the dates that they share, and proposes a window on them."""

from collections.abc import Iterable, Iterator

from recon_core.agreement import SIDES, SideName, fold_name, other
from recon_core.result import Both, Survey
from recon_core.survey.key_names import names_load_metadata
from recon_core.workflow.agreements.periods import Days, Focus, days_in, period_around
from recon_core.workflow.agreements.setup import proposals
from recon_core.workflow.agreements.setup.form import DraftForm

DATED = ("date", "timestamp")


def file_side(draft: DraftForm) -> SideName | None:
    """The side that is a file, where the other is in a database."""
    files = [side for side in SIDES if not draft.get((side, "connection"))]
    return files[0] if len(files) == 1 else None


def first_focus(draft: DraftForm, bare: Survey) -> Focus | None:
    """Rows of the table that are likely to be the file's, by which the columns can be paired. It decides nothing."""
    if not (side := file_side(draft)):
        return None
    proposed = (Both[str](pair.source, pair.target) for pair in bare.proposed)
    own, theirs = bare.sides[side].days, _dates(bare, other(side))
    guesses = (Both(a, b) if side == "source" else Both(b, a) for a in own for b in theirs)
    likely = _of_the_business([*_date_pairs(bare), *proposed])
    return _narrowest(bare, side, likely) or _narrowest(bare, side, _of_the_business(guesses))


def propose(draft: DraftForm, bare: Survey, paired: Survey) -> None:
    if not draft.reconsider("window", proposals.shape(bare)):
        return
    window, side = None, file_side(draft)
    # Terms that already have a key were gone through before, and a window that they lack was not wanted.
    if side and draft.get(("key",)) is None and draft.get(("window",)) is None:
        pairs = _of_the_business(_date_pairs(paired))
        if found := _narrowest(bare, side, pairs):
            window = {"column": next(each.source for each in pairs if each[found.side] == found.column)}
    draft.propose("window", proposals.shape(bare), {"window": window | {"period": "chosen"}} if window else {})


def offered_column(draft: DraftForm, survey: Survey) -> str | None:
    """The date by which two tables could be limited. Nothing tells their period, so none is filled in unasked."""
    if draft.get(("window",)) or not all(draft.get((side, "connection")) for side in SIDES):
        return None
    return next((pair.source for pair in _of_the_business(_date_pairs(survey))), None)


def focus(draft: DraftForm, bare: Survey) -> Focus | None:
    """The table's rows of the file's period, where each run chooses its own."""
    side, columns = file_side(draft), _window_columns(draft)
    if not (side and columns and draft.get(("window", "applies_to"), "both") in ("both", other(side))):
        return None
    return _narrowest(bare, side, [columns])


def period(draft: DraftForm, survey: Survey) -> Days | None:
    """The period that the files are for."""
    columns = _window_columns(draft)
    spans = [days for side in SIDES if columns and (days := days_in(survey.sides[side], columns[side]))]
    return period_around((min(first for first, _ in spans), max(last for _, last in spans))) if spans else None


def has_strays(draft: DraftForm, survey: Survey, side: SideName, days: Days) -> bool:
    """Whether some rows of a file are dated outside the period that it is for."""
    columns = _window_columns(draft)
    spans = (
        span
        for name, span in survey.sides[side].days.items()
        if columns and fold_name(name) == fold_name(columns[side])
    )
    return any(first < days[0] or last > days[1] for first, last in spans)


def _window_columns(draft: DraftForm) -> Both[str] | None:
    column = draft.get(("window", "column"))
    if draft.get(("window", "period")) != "chosen" or not column:
        return None
    return Both(column, draft.get(("window", "target_column")) or draft.get(draft.column(column, "target"), column))


def _dates(survey: Survey, side: SideName) -> list[str]:
    return [name for name, kind in survey.sides[side].columns.items() if kind in DATED]


def _date_pairs(survey: Survey) -> Iterator[Both[str]]:
    for column in survey.layout.columns:
        if column.names.source and column.names.target and all(column.types[side] in DATED for side in SIDES):
            yield Both(column.names.source, column.names.target)


def _narrowest(bare: Survey, side: SideName, pairs: list[Both[str]]) -> Focus | None:
    """An export is cut by the date that spans the least."""
    spelt = {fold_name(name): name for name in _dates(bare, other(side))}
    found = []
    for pair in pairs:
        days, column = days_in(bare.sides[side], pair[side]), spelt.get(fold_name(pair[other(side)]))
        if column and days and (whole := period_around(days)):
            found.append(Focus(other(side), column, whole))
    return min(found, key=lambda each: each.days[1] - each.days[0], default=None)


def _of_the_business(pairs: Iterable[Both[str]]) -> list[Both[str]]:
    """Without the dates that only tell when a row was loaded or changed."""
    return [pair for pair in pairs if not any(names_load_metadata(pair[side]) for side in SIDES)]

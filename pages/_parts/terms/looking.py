"""Looks at both sides of a draft, and fills in what is unset. A large table is read through only when asked."""

from contextlib import suppress
from dataclasses import dataclass, replace

from pages._parts.terms.editor import Editor
from pages._ui import showing_errors
from recon_core import workflow
from recon_core.agreement import SIDES, SideName, fold_name
from recon_core.errors import ReconError
from recon_core.result import Both, KeyReport, Survey
from recon_core.workflow.agreements.setup import proposals, windows
from recon_core.workflow.versions.sides import sensitive_in


@dataclass(frozen=True)
class Look:
    survey: Survey | None  # of the bare sides, where the terms do not fit
    report: KeyReport | None = None
    fits: bool = False
    unchecked: tuple[SideName, ...] = ()  # the key finder waits, because it would have to scan these


def look(me: workflow.User, editor: Editor) -> Look:
    draft = editor.draft
    with showing_errors():
        _pair(me, editor)
        survey = editor.survey(me)
        if draft.get(("key",)) == []:
            return Look(survey, fits=True)
        report, large = None, _large(editor, survey)
        scan, editor.may_scan = editor.may_scan or not large, False
        with showing_errors():
            proposals.key(draft, survey, editor.key_report(me, scan=scan))
            report = editor.key_report(me, scan=scan)
        return Look(editor.survey(me), report, True, () if report or scan else large)
    with suppress(ReconError):
        return Look(_without_secrets(me, editor, editor.survey(me, bare=True)))
    return Look(None)


def _pair(me: workflow.User, editor: Editor) -> None:
    """Propose the pairs and the window, and settle which of a table's rows the later looks are of."""
    draft, editor.focus = editor.draft, None
    unsettled = draft.get(("key",)) is None or "key" in draft.proposals
    if not (unsettled or windows.file_side(draft)):
        proposals.pairs(draft, editor.survey(me))
        return
    bare = editor.survey(me, bare=True)
    proposals.withdraw_unfitting(draft, bare)
    editor.focus = windows.focus(draft, bare)
    if "window" not in draft.proposals and draft.get(("key",)) is None and draft.get(("window",)) is None:
        editor.focus = windows.first_focus(draft, bare)
    proposals.pairs(draft, editor.survey(me))
    windows.propose(draft, bare, editor.survey(me))
    editor.focus = windows.focus(draft, bare)


def _large(editor: Editor, survey: Survey) -> tuple[SideName, ...]:
    """The sides too large to count. One period of a table is searched for a first key, unless that is billed."""
    first = editor.draft.get(("key",)) is None and editor.focus
    spared = [first.side] if first and survey.sides[first.side].dialect != "bigquery" else []
    return tuple(side for side in SIDES if survey.sides[side].kept is None and side not in spared)


def _without_secrets(me: workflow.User, editor: Editor, bare: Survey) -> Survey | None:
    """A survey of the bare sides masks nothing, so it shows no values where a column is sensitive."""
    if not sensitive_in(editor.draft.terms):
        return bare
    parent = editor.kept.reconciliation_id
    if parent and (layout := workflow.reconciliation(me, parent).current.layout):
        known = {fold_name(name) for column in layout.columns for side in SIDES if (name := column.names[side])}
        # In a file that has lost its header, the names are the values of a row.
        if any(known.isdisjoint(map(fold_name, bare.sides[side].columns)) for side in SIDES):
            return None
    return replace(
        bare, sides=Both(*(replace(bare.sides[side], preview=(), choices={}, days={}, usual_days={}) for side in SIDES))
    )

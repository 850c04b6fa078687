"""What a run did not check because its owners agreed so. They are shown it, and not asked about it again."""

from dataclasses import replace
from typing import Literal, cast

from recon_core.agreement import fold_name
from recon_core.result import NotChecked, Result
from recon_core.store.tables import VersionRow
from recon_core.workflow.versions.layouts import layout_of
from recon_core.workflow.views.results import Review

# By the first part of their ids. Where one of these blocks, the terms did not allow it.
_BY_A_TERM = ("absent_is_zero", "absorbed", "fail_on", "nothing_matched", "one_sided_window", "pending", "undated")


def without_approved(review: Review, result: Result, version: VersionRow) -> Review:
    approved = tuple(
        each.id for each in result.not_checked if version.agreed_at and _is_approved(each, result, version)
    )
    rest = tuple(each for each in review.not_checked_to_accept if each not in approved)
    return replace(review, approved=approved, not_checked_to_accept=rest)


def _is_approved(unchecked: NotChecked, result: Result, version: VersionRow) -> bool:
    if unchecked.id not in ("ignore", "context"):
        return not unchecked.blocking and unchecked.id.partition(":")[0] in _BY_A_TERM
    # A column that came after the approval gets its role by default, and no owner has seen it.
    layout, role = layout_of(version), cast(Literal["ignore", "context"], unchecked.id)
    seen = {*(layout.named(role) if layout else ()), *version.terms.get("columns", ())}
    return set(map(fold_name, result.scope.layout.named(role))) <= set(map(fold_name, seen))

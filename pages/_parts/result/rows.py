"""A list of differences to work on: sorted and paged in SQL, with the ticked ones' actions and the opened one."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from pages._parts.result import review, row_actions
from pages._ui import address, follow_up, showing_errors, text
from pages._ui.differences import PAGE, Controls, difference_table, order_in_address
from pages._ui.session import current_user
from recon_core import workflow
from recon_core.report import markup, wording
from recon_core.result import Difference, Differences, Filter, Result
from recon_core.result.ordering import Order, largest_gap_first, sorted_page
from recon_core.workflow import About, Run


def count(run: Run, where: Filter) -> int:
    return _count(run.result, _version(run), where)


def show(run: Run, where: Filter, total: int, *, of_one_finding: bool = False) -> None:
    """Draw the `total` differences that pass a filter."""
    result = run.result
    findings = [each for each in result.findings if where.finding in (None, each.id)]
    default = largest_gap_first(result.scope.layout, findings, where.column or where.total)
    order = order_in_address(result.scope) or default
    actions, listing = st.container(), st.container()
    start = address.offset(total, PAGE)
    page = _page(result.rows, _version(run), where, order, start) if total else []
    may_tick = not run.cannot_review or bool(row_actions.repliable(run, run.review.differences))
    ticked = _ticked(run, where) if may_tick else []
    if may_tick and page:
        with actions:
            row_actions.for_ticked(run, ticked, out_of_sight=len({*ticked} - {each.id for each in page}))
    if page:
        own = (name for each in (*findings, *result.findings) for name in each.columns)
        changed = [name for name in dict.fromkeys((where.column, default.column, *own)) if name]
        controls = Controls(order, result.rows.settled, may_tick, changed, of_one_finding)
        with listing:
            difference_table(result.scope, page, ages=_ages(run, page), controls=controls)
    number = address.number("row")
    for difference in result.rows.with_ids([] if number is None else [number]):
        _open(run, difference)


def _version(run: Run) -> tuple[object, ...]:
    """What stands for the rows in the keys of caches. An acceptance can expire with no change to the digest."""
    return run.digest, *run.review.findings


@st.cache_resource(max_entries=200, ttl="1h", show_spinner="Counting…")
def _count(_result: Result, version: tuple[object, ...], where: Filter) -> int:
    return _result.count(where)


@st.cache_resource(max_entries=50, ttl="1h", show_spinner="Sorting…")
def _page(
    _rows: Differences, version: tuple[object, ...], where: Filter, order: Order, offset: int
) -> list[Difference]:
    return sorted_page(_rows, where, order, offset=offset, limit=PAGE)


def _ticked(run: Run, where: Filter) -> list[int]:
    """The ticked differences that are in this list, so that no address can slip in others."""
    numbers = address.numbers("ticked")
    return [each.id for each in run.result.rows.stream(replace(where, ids=numbers))] if numbers else []


def _ages(run: Run, page: Sequence[Difference]) -> dict[int, str] | None:
    changes = run.follow_up.changes
    if not (changes and changes.since):
        return None
    since = workflow.open_since(current_user(), run.id, [each.id for each in page])
    return {each.id: follow_up.age(changes, since.get(each.id)) for each in page}


def _open(run: Run, difference: Difference) -> None:
    @st.dialog(f"Difference {difference.id:,}", width="large", on_dismiss=lambda: address.go(row=None))
    def dialog() -> None:
        # A dialog reruns alone, with the run as it was, and without the check of the login.
        with showing_errors():
            now = workflow.run(current_user(), run.id, rows=False)
            if (now.digest, now.replies) != (run.digest, run.replies):
                st.rerun()
            _whole(run, difference)

    dialog()


def _whole(run: Run, difference: Difference) -> None:
    scope = run.result.scope
    text.heading(
        " · ".join(filter(None, (wording.key_text(difference.key), wording.kind_name(difference.kind, scope))))
    )
    difference_table(scope, [difference], whole=True)
    subject = str(difference.id)
    review.notes(run, [note for note in run.review.notes if note.about == About.DIFFERENCE and note.subject == subject])
    review.replies(run, workflow.difference_subject(difference.id))
    row_actions.for_one(run, difference)
    for finding in run.result.findings:
        if finding.id in difference.findings:
            with st.container(border=True):
                st.html(markup.part("finding", finding))
                review.notes(run, [note] if (note := run.review.findings.get(finding.id)) else [])

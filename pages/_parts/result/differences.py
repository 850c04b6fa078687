"""The differences themselves: filtered and paged in SQL, with both sides' values side by side."""

import streamlit as st

from pages._parts.result import review, tabs
from pages._parts.result.forms import RunForm
from pages._ui import choosing, follow_up, tables, text
from pages._ui.differences import PAGE, difference_table
from pages._ui.session import current_user
from recon_core import workflow
from recon_core.report import markup, wording
from recon_core.report.marks import CAUSES
from recon_core.result import Cause, Difference, Differences, Filter, Kind, Result
from recon_core.text import counted
from recon_core.web.downloads import differences_url
from recon_core.workflow import About, Run

_FILTERS = ("causes", "kinds", "column", "key")
_MOST_QUICKLY_IN_EXCEL = 250_000


def filter_by_finding(run: Run, finding: str) -> None:
    """Open the Differences tab on the rows of one finding. For a button's `on_click`."""
    for name in _FILTERS:
        st.session_state.pop(f"{name}-{run.id}", None)
    st.session_state[f"finding-{run.id}"] = finding
    tabs.switch_to(run, tabs.DIFFERENCES)


def show(run: Run) -> None:
    result = run.result
    if not result.counts.differences:
        only_totals = wording.only_totals(result)
        text.plain("Only totals were compared, so no rows are listed." if only_totals else "There are no differences.")
        return
    if not result.has_rows:
        text.plain("This run's differences are no longer kept. Its counts, findings and signatures are.")
        return
    where = _filters(run)
    total = _count(result, run.digest, where)
    with st.container(horizontal=True, vertical_alignment="center"):
        in_all = counted(result.counts.differences, "difference")
        text.heading(in_all if total == result.counts.differences else f"{total:,} of {in_all}")
        for label, ending in (("Download CSV", ".csv"), ("Download Excel", ".xlsx")):
            slow = ending == ".xlsx" and total > _MOST_QUICKLY_IN_EXCEL
            url = differences_url(run.id, ending, where)
            st.link_button(
                f"{label} (takes minutes)" if slow else label, url, icon=":material/download:", disabled=not total
            )
    if not total:
        text.plain("No difference fits these filters. Take one away to see more.")
        return
    listing = st.container()
    page = _page(result.rows, run.digest, where, tables.offset(total, PAGE, f"page-{run.id}-{where}"))
    with listing:
        difference_table(result.scope, page, ages=_ages(run, page))
    _open_one(run, {difference.id: difference for difference in page})


# The digest covers the rows and every change of cause, so it stands for the first argument in the keys of these caches.
@st.cache_resource(max_entries=200, ttl="1h", show_spinner="Counting…")
def _count(_result: Result, digest: str, where: Filter) -> int:
    return _result.count(where)


@st.cache_resource(max_entries=50, ttl="1h", show_spinner="Reading…")
def _page(_rows: Differences, digest: str, where: Filter, offset: int) -> list[Difference]:
    return _rows.page(where, offset=offset, limit=PAGE)


def _ages(run: Run, page: list[Difference]) -> dict[int, str] | None:
    changes = run.follow_up.changes
    if not (changes and changes.since):
        return None
    since = workflow.open_since(current_user(), run.id, [each.id for each in page])
    return {each.id: follow_up.age(changes, since.get(each.id)) for each in page}


def _filters(run: Run) -> Filter:
    result, scope = run.result, run.result.scope
    causes, kinds, column, key = (f"{name}-{run.id}" for name in _FILTERS)
    changed = [name for name, count in result.changed_by_column.items() if count]
    titles = {each.id: f"{each.title} ({each.differences:,})".replace("`", "") for each in result.findings}
    findings = choosing.distinct(titles)
    cells, unexplained = st.columns([2, 2, 2, 2, 3]), result.unexplained.causes

    def cause_name(cause: Cause) -> str:
        return f"{CAUSES[cause]}{', with the unexplained' if cause in unexplained else ''}"

    return Filter(
        cells[0].multiselect("Cause", list(Cause), format_func=cause_name, key=causes, placeholder="Any"),
        cells[1].multiselect(
            "Kind", list(Kind), format_func=lambda kind: wording.kind_name(kind, scope), key=kinds, placeholder="Any"
        ),
        cells[2].selectbox("Changed column", changed, None, key=column, placeholder="Any"),
        cells[3].text_input("Key contains" if scope.key else "A value contains", key=key, type="search") or None,
        cells[4].selectbox("Finding", findings, None, findings.__getitem__, f"finding-{run.id}", placeholder="Any"),
    )


def _open_one(run: Run, page: dict[int, Difference]) -> None:
    names = {number: f"No. {number:,}  {wording.key_text(each.key)}" for number, each in page.items()}
    label = "Open one difference" + ("" if run.cannot_review else ", to see it whole or change its cause")
    number = st.selectbox(label, names, None, names.__getitem__, placeholder="Choose from this page", width=480)
    if number is None:
        return
    difference = page[number]
    own_notes = [note for note in run.review.notes if note.about == About.DIFFERENCE and note.subject == str(number)]
    with st.container(border=True):
        difference_table(run.result.scope, [difference], whole=True)
        for finding in run.result.findings:
            if finding.id in (difference.finding, *difference.cell_findings.values()):
                st.html(markup.part("finding", finding))
        review.notes(run, own_notes)
        if not run.cannot_review:
            key = RunForm.about(run, "cause", str(number)).name
            with st.popover("Change the cause of this difference", key=key):
                review.change_cause(run, None if difference.unexplained else difference.cause, key, difference=number)

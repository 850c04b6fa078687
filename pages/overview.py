"""What waits for the reader, and each reconciliation's latest state."""

import streamlit as st

from pages._ui import states, text, theme
from pages._web import current_user
from recon_core import workflow
from recon_core.workflow import Task

_MOST_TASKS = 6
_VERBS = {"approve": "Review the terms", "rejected": "Correct the terms", "sign": "Review and sign", "finding": "Look"}


def waiting(name: str, sentence: str, label: str, page: str, query: dict[str, str]) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.html(theme.rendered("task.html", name=name, sentence=sentence))
        st.page_link(page, label=label, icon=":material/arrow_forward:", icon_position="right", query_params=query)


def task(it: Task) -> None:
    if it.run_id:
        page, query = "result.py", {"run": it.run_id}
    else:
        page, query = "agreement.py", {"id": it.reconciliation_id, "version": str(it.version)}
    waiting(it.name, f"{it.text} · since {text.when(it.since)}", _VERBS[it.kind], page, query)


me = current_user()
standings, tasks, drafts = workflow.overview(me), workflow.waiting_for(me), workflow.my_drafts(me)
text.title("Overview")

if standings or drafts:
    text.heading("Waiting for you")
    for each in tasks[:_MOST_TASKS]:
        task(each)
    if len(tasks) > _MOST_TASKS:
        with st.expander(f"{len(tasks) - _MOST_TASKS:,} more"):
            for each in tasks[_MOST_TASKS:]:
                task(each)
    for draft in drafts:
        edited = f"A draft, last edited {text.when(draft.edited_at)}."
        waiting(draft.name, edited, "Continue the draft", "new.py", {"draft": draft.id})
    if not tasks and not drafts:
        text.plain("Nothing needs your approval, your signature or your attention.", quiet=True)

if standings:
    text.heading("Reconciliations")
    st.html(theme.rendered("standings.html", standings=standings, states=states, zone=text.zone()))
elif me.is_steward:
    with st.container(border=True):
        text.heading("Do two tables agree, and if not, why?")
        text.plain(
            "Upload two files. Recon pairs their columns, proposes a key and gives every difference a cause. "
            "The owners of the two tables then approve the terms and sign the result."
        )
        if st.button("Start a reconciliation", type="primary"):
            st.switch_page("new.py")
else:
    text.plain("Nothing is shared with you yet. Ask a steward to add you to a reconciliation, or to name you an owner.")

"""Runs before every page: the navigation, who is logged in, and the note on a demo."""

from urllib.parse import urlencode

import streamlit as st

from pages._ui import showing_errors, text, theme
from pages._ui.session import form_token, user
from recon_core import workflow

theme.apply()
with showing_errors(stop=True):
    me = user()


def menu(*entries: tuple[str, str, str, bool]) -> list[st.Page]:
    """Pages for the navigation. Hiding one guards nothing: each page, and the workflow, checks the user."""
    return [
        st.Page(
            file,
            title=title,
            icon=f":material/{icon}:",
            default=file == "overview.py",
            visibility="visible" if listed else "hidden",
        )
        for file, title, icon, listed in entries
    ]


steward, admin = bool(me and me.is_steward), bool(me and me.is_admin)
work = menu(
    ("overview.py", "Overview", "home", True),
    ("new.py", "New reconciliation", "add", steward),
    ("many.py", "Many tables", "grid_view", True),
    ("history.py", "History", "history", True),
    ("schedules.py", "Schedules", "schedule", True),
    ("trace.py", "Trace", "conversion_path", True),
    ("agreement.py", "Agreement", "contract", False),
    ("result.py", "Result", "rule", False),
    ("compare_runs.py", "Compare runs", "compare_arrows", False),
)
administration = menu(
    ("people.py", "People", "group", admin),
    ("connections.py", "Connections", "database", admin),
    ("notices.py", "Notices", "notifications", admin),
    ("audit.py", "Audit", "fact_check", admin),
)
page = st.navigation({"": work, "Admin": administration} if admin else [*work, *administration], position="top")
st.set_page_config(page_title=f"{page.title} · Recon")

here = f"/{page.url_path}?{urlencode(st.query_params.to_dict())}".rstrip("?")
login = f"/account/login?{urlencode({'next': here})}"
if me is None:
    text.title("Your login has ended")
    theme.draw("logged_out.html", login=login)
    st.stop()

theme.draw("account.html", me=me, demo=workflow.is_demo(me.home), login=login, csrf=form_token())
with showing_errors():
    page.run()

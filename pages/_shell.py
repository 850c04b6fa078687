"""Runs before every page: the navigation, who is logged in, and the note on a demo."""

from pathlib import Path
from typing import Literal
from urllib.parse import urlencode

import streamlit as st

from pages._ui import showing_errors, text, theme
from pages._web import identity
from pages._web.responses import rendered
from recon_core import workflow

theme.apply()
with showing_errors(stop=True):
    me = identity.user()


def entry(file: str, title: str, icon: str | None = None, *, listed: bool = True) -> st.Page:
    """Leaving a page out of the menu guards nothing. Each page, and the workflow behind it, checks its reader."""
    icon = icon and f":material/{icon}:"
    visibility: Literal["visible", "hidden"] = "visible" if listed and icon else "hidden"
    if not (Path(__file__).parent / file).exists():
        return None  # type: ignore[return-value]
    return st.Page(file, title=title, icon=icon, default=file == "overview.py", visibility=visibility)


steward, admin = bool(me and me.is_steward), bool(me and me.is_admin)
work = [
    entry("overview.py", "Overview", "home"),
    entry("new.py", "New reconciliation", "add", listed=steward),
    entry("many.py", "Many tables", "grid_view"),
    entry("history.py", "History", "history"),
    entry("schedules.py", "Schedules", "schedule"),
    entry("trace.py", "Trace", "conversion_path"),
    entry("agreement.py", "Agreement"),
    entry("result.py", "Result"),
    entry("compare_runs.py", "Compare runs"),
]
administration = [
    entry("people.py", "People", "group", listed=admin),
    entry("connections.py", "Connections", "database", listed=admin),
    entry("notices.py", "Notices", "notifications", listed=admin),
    entry("audit.py", "Audit", "fact_check", listed=admin),
]
work, administration = ([each for each in group if each] for group in (work, administration))
page = st.navigation({"": work, "Admin": administration} if admin else [*work, *administration], position="top")
st.html(f"<style>{rendered('shell.css')}</style>")
st.set_page_config(page_title=f"{page.title} · Recon")

here = f"/{page.url_path}?{urlencode(st.query_params.to_dict())}".rstrip("?")
login = f"/account/login?{urlencode({'next': here})}"
if me is None:
    text.title("Your login has ended")
    st.html(theme.rendered("logged_out.html", login=login))
    st.stop()

st.html(theme.rendered("account.html", me=me, demo=workflow.is_demo(me.home), login=login, csrf=identity.form_token()))
with showing_errors():
    page.run()

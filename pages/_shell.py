"""Runs before every page: the navigation, who is logged in, and the note on a demo."""

from urllib.parse import urlencode

import streamlit as st

from pages._ui import showing_errors, text, theme
from pages._web import identity
from recon_core import workflow

theme.apply()
with showing_errors(stop=True):
    me = identity.user()

page = st.navigation(
    [
        st.Page("overview.py", title="Overview", icon=":material/home:", default=True),
        st.Page(
            "new.py",
            title="New reconciliation",
            icon=":material/add:",
            visibility="visible" if me and me.is_steward else "hidden",
        ),
        st.Page("history.py", title="History", icon=":material/history:"),
        st.Page(
            "people.py",
            title="People",
            icon=":material/group:",
            visibility="visible" if me and me.is_admin else "hidden",
        ),
        st.Page("agreement.py", title="Agreement", visibility="hidden"),
        st.Page("result.py", title="Result", visibility="hidden"),
    ],
    position="top",
)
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

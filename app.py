"""Launches the dashboard: `streamlit run app.py`.

The script that Streamlit reruns lives inside pages/. With a folder of that name beside it, Streamlit would serve
each page by itself, without the shell.
"""

from pathlib import Path

import streamlit as st

from recon_core.memory import collect_rarely
from recon_core.web import server

collect_rarely()
app = st.App(
    Path(__file__).parent / "pages" / "_shell.py",
    routes=server.ROUTES,
    middleware=server.MIDDLEWARE,
    exception_handlers=server.EXCEPTION_HANDLERS,
    lifespan=server.lifespan,
)

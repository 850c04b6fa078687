"""The dashboard's own templates, styles and logo."""

from pathlib import Path

import streamlit as st

from pages._ui import text
from recon_core.report import markup
from recon_core.web import responses, states

TEMPLATES = Path(__file__).parent / "templates"
LOGO = Path(__file__).parent / "logo.svg"


def rendered(template: str, **values: object) -> str:
    return markup.environment(TEMPLATES, responses.TEMPLATES).get_template(template).render(values)


def draw(template: str, **values: object) -> None:
    """Draw a template. Besides `values`, it gets the reader's `zone` and the module `states`."""
    st.html(rendered(template, zone=text.zone(), states=states, **values))


def apply() -> None:
    """Set the page's icon, logo and styles, have the focus follow popovers, and count a double click once."""
    # An icon of our own, because Streamlit would fetch a page's Material icon from another host.
    st.set_page_config(page_icon=str(LOGO), layout="wide")
    st.logo(str(LOGO), size="large")
    st.html(f"<style>{rendered('parts.css')}{rendered('app.css')}{rendered('close.css')}</style>")
    run_script(rendered("popovers.js") + rendered("clicks.js"))


def run_script(script: str) -> None:
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)

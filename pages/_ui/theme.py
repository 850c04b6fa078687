"""The dashboard's own templates, styles and logo."""

from pathlib import Path

import streamlit as st

from recon_core.report import markup

TEMPLATES = Path(__file__).parent / "templates"
LOGO = Path(__file__).parent / "logo.svg"


def rendered(template: str, **values: object) -> str:
    return markup.environment(TEMPLATES).get_template(template).render(values)


def apply() -> None:
    # An icon of our own, because Streamlit would fetch a page's Material icon from another host.
    st.set_page_config(page_icon=str(LOGO), layout="wide")
    st.logo(str(LOGO), size="large")
    st.html(f"<style>{rendered('parts.css')}{rendered('app.css')}</style>")

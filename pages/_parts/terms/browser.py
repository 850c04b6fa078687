"""Choosing a table in a database: one from its catalog, or a query, each seen before it is used."""

import streamlit as st

from pages._parts.terms import reading
from pages._parts.terms.editor import Editor
from pages._ui import text
from recon_core import workflow
from recon_core.sources.databases import CatalogEntry
from recon_core.text import counted
from recon_core.workflow import connections

_FEW_SCHEMAS = 12  # with more, listing them all takes long enough that it waits for a search
_MOST_LISTED = 2_000


def choose(me: workflow.User, editor: Editor, side: str, name: str) -> dict[str, str] | None:
    """The `table` or `query`, once the steward has taken one."""
    key = f"{side}.{name}"
    with st.container(horizontal=True, vertical_alignment="center"):
        writes = st.toggle("Write a query", key=f"{key}.writes")
        st.space("stretch")
        st.button(
            "Refresh", key=f"{key}.refresh", type="tertiary", icon=":material/refresh:", on_click=editor.cache.clear
        )
    place = _query(key) if writes else _table(me, editor, key, name)
    if not place:
        return None
    preview(me, editor, name, place)
    used = st.button(f"Use this {'query' if writes else 'table'}", key=f"use_{side}", type="primary")
    return place if used else None


def preview(me: workflow.User, editor: Editor, name: str, place: dict[str, str]) -> None:
    if any(f":{parameter}" in place.get("query", "") for parameter in editor.draft.get(("parameters",), ())):
        text.plain("It takes a parameter, so its rows are shown once it is in use.", quiet=True)
        return
    found = editor.cache.get("Reading the first rows", [name, place], lambda: connections.preview(me, name, **place))
    size = [counted(len(found.columns), "column"), *([f"about {counted(found.rows, 'row')}"] if found.rows else [])]
    text.plain(", ".join(size) if found.preview or found.shortfall else f"{size[0]}, and no rows", quiet=True)
    if found.shortfall:
        text.plain(found.shortfall, quiet=True)
    reading.preview(found)


def _query(key: str) -> dict[str, str] | None:
    label = "One SELECT, in this database's own SQL"
    query = st.text_area(label, key=f"{key}.query", height=140, placeholder="SELECT … FROM …").strip()
    # Leaving the box is what sends it, so the button need do nothing.
    st.button("Show its first rows", key=f"{key}.show")
    return {"query": query} if query else None


def _table(me: workflow.User, editor: Editor, key: str, name: str) -> dict[str, str] | None:
    schemas = editor.cache.get("Listing the schemas", name, lambda: connections.schemas(me, name))
    schema = search = None
    if len(schemas) > 1:
        first, second = st.columns(2)
        schema = first.selectbox("Schema", schemas, None, key=f"{key}.schema", placeholder=f"All {len(schemas):,}")
        search = second.text_input("Name contains", key=f"{key}.search").strip() or None
    if len(schemas) > _FEW_SCHEMAS and not (schema or search):
        text.plain("Choose a schema, or search them all by name.", quiet=True)
        return None
    question = [name, schema, search]
    found = editor.cache.get("Listing the tables", question, lambda: connections.tables(me, name, schema, search))
    if not found:
        advice = "Try another name or schema." if schema or search else "Ask an admin what its login may read."
        text.plain(f"No table or view was found. {advice}", quiet=True)
        return None
    words = {each.name: _described(each) for each in found[:_MOST_LISTED]}
    hint = f"Choose from {len(words):,}, or type to search"
    table = st.selectbox("Table or view", words, None, words.__getitem__, f"{key}.table", placeholder=hint)
    if len(found) > _MOST_LISTED:
        text.plain(f"These are the first of {len(found):,}. Search by name for the others.", quiet=True)
    return {"table": table} if table else None


def _described(listed: CatalogEntry) -> str:
    size = listed.estimated_rows and f"about {counted(listed.estimated_rows, 'row')}"
    return " · ".join(filter(None, [listed.name, "view" if listed.view else size or None]))

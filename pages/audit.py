"""For admins: who did what and when, a check of the whole home, and the key that signs evidence."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import streamlit as st

from pages._parts.admin import event_words
from pages._ui import showing_errors, tables, text, theme
from pages._ui.session import current_user
from recon_core import workflow
from recon_core.report.marks import FAILED
from recon_core.text import counted
from recon_core.web import states

_PAGE = 50
_MOST_FAULTS = 100


def start_of(day: date | None, later: int = 0) -> datetime | None:
    return datetime.combine(day + timedelta(days=later), time(), ZoneInfo(text.zone())) if day else None


def filters() -> workflow.EventFilter:
    names, kinds = workflow.reconciliation_names(me), event_words.KINDS
    columns = st.columns([2, 2, 2, 2, 1.3, 1.3])
    chosen = columns[1].multiselect("What", kinds, placeholder="Anything")
    return workflow.EventFilter(
        actors=columns[0].multiselect("Who", [person.email for person in workflow.people(me)], placeholder="Anyone"),
        actions=[action for kind in chosen for action in kinds[kind]],
        reconciliations=columns[2].multiselect("Reconciliation", names, None, names.__getitem__, placeholder="All"),
        text=columns[3].text_input("Mentions", placeholder="A run, email or digest"),
        since=start_of(columns[4].date_input("From", None, format="YYYY-MM-DD")),
        before=start_of(columns[5].date_input("Until", None, format="YYYY-MM-DD"), later=1),
    )


def events() -> None:
    where = filters()
    total = workflow.audit_trail(me, where, limit=0).total
    if not total:
        text.notice("No event fits these filters. Take one away to see more.", states.NOTICE)
        return
    text.plain(f"{counted(total, 'event')}, newest first.", quiet=True)
    listing = st.container()
    page = workflow.audit_trail(me, where, offset=tables.offset(total, _PAGE, f"events-{where}"), limit=_PAGE)
    with listing:
        theme.draw("events.html", entries=page.entries, words=event_words)


def check() -> None:
    text.prose(
        "Compares every version, approval, run, note, signature and stored file with the trail, as `recon verify` "
        "does. It reads every file, so a large home takes a while."
    )
    if not st.button("Check now", type="primary"):
        return
    with showing_errors(), st.spinner("Checking"):
        found = workflow.verify_home(me)
        text.notice(found.sentence, FAILED if found.faults else states.DONE)
        text.bullets(found.faults[:_MOST_FAULTS])
        if len(found.faults) > _MOST_FAULTS:
            text.prose("`recon verify` lists the rest.")
        if not found.faults:
            text.prose("Keep the trail's end somewhere else. With it, a later check shows that nothing was rewritten:")
            st.code(f"recon verify --includes {found.end}", language=None, wrap_lines=True)


def key() -> None:
    text.plain(
        "Evidence packs are signed with this installation's key. Give an auditor its fingerprint by another way "
        "than the pack, since whoever could alter a pack could also alter a fingerprint that came with it."
    )
    fingerprint = workflow.key_fingerprint(me)
    st.code(fingerprint, language=None, wrap_lines=True)
    text.plain("They then check a pack with no account and no network:")
    st.code(f"recon verify evidence.zip --fingerprint {fingerprint}", language=None, wrap_lines=True)


me = current_user()
text.title("Audit")
if not me.is_admin:
    text.plain("Only admins read the trail. A run's own page shows its review and its signatures.")
    st.stop()

parts = {"Who did what": events, "Check the home": check, "Evidence key": key}
for tab, part in zip(st.tabs(list(parts)), parts.values(), strict=True):
    with tab:
        part()

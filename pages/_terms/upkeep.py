"""A reconciliation's runs, its versions and who can see it."""

from contextlib import suppress

import streamlit as st

from pages._terms import account, approval, request, sides
from pages._ui import paging, showing_errors, states, text
from pages._ui.runs import run_table
from recon_core import workflow
from recon_core.agreement import SideName
from recon_core.errors import ReconError
from recon_core.report.wording import listed, names
from recon_core.workflow import Reconciliation, Version, connections

_MOST_VERSIONS = 20
_MOST_RUNS = 20


def run_now(me: workflow.User, reconciliation: Reconciliation, shown: Version) -> None:
    text.heading("Run now")
    version = reconciliation.current
    if shown is not version:
        runnable_first = sorted((version, shown), key=lambda each: bool(each.repointed))
        choices = {f"Version {each.number} ({each.state})": each for each in runnable_first}
        version = choices[st.selectbox("Under", choices, key="run_version")]
    if version.repointed:
        text.plain(f"Version {version.number} cannot run, because a connection now leads elsewhere.")
        return
    with showing_errors():
        files = sides.ask_for_files(me, reconciliation, version.agreement)
        period = _period_of(me, version, files)
        asked = request.ask(version.agreement, period)
        if period:
            text.plain(f"By its dates, the file is for {period[0]} to {period[1]}.", quiet=True)
        request.estimate(
            version.agreement, asked, lambda: connections.estimate_run(me, reconciliation.id, version.number, asked)
        )
        label = "Run" if version.agreed else "Run as a trial"
        if st.button(label, key="run", type="primary" if version.agreed else "secondary", icon=":material/play_arrow:"):
            with st.spinner("Starting the run…"):
                run = workflow.start_run(me, reconciliation.id, files, asked, number=version.number)
            st.switch_page("result.py", query_params={"run": run.id})


def _period_of(me: workflow.User, version: Version, files: dict[SideName, str]) -> connections.Days | None:
    window = version.agreement.window
    if files and window and window.period == "chosen":
        # A file that cannot be read suggests nothing, and its run says why.
        with suppress(ReconError), st.spinner("Reading its dates…"):
            return request.once(
                "period",
                (version.digest, files),
                lambda: connections.period_of_files(me, version.reconciliation_id, version.number, files),
            )
    return None


def runs(me: workflow.User, reconciliation: Reconciliation, total: int) -> None:
    if not total:
        text.plain("It has not been run yet." + " Start a run under “Terms”." * reconciliation.may_edit)
        return
    start = paging.offset(total, _MOST_RUNS, "runs")
    found = workflow.history(me, workflow.RunFilter([reconciliation.id]), offset=start, limit=_MOST_RUNS)
    run_table(found.runs, named=False)


def versions(reconciliation: Reconciliation) -> None:
    start = paging.offset(len(reconciliation.versions), _MOST_VERSIONS, "versions")
    for version in reconciliation.versions[start : start + _MOST_VERSIONS]:
        with st.container(border=True):
            with st.container(horizontal=True, vertical_alignment="center"):
                address = {"id": reconciliation.id, "version": str(version.number)}
                st.page_link("agreement.py", label=f"**Version {version.number}**", query_params=address)
                text.badges(states.VERSIONS[version.state])
                author = f"by {version.author.name}" if version.author else "from the command line"
                text.plain(f"Saved {author} on {text.when(version.created_at)}", quiet=True)
            if before := reconciliation.version(version.number - 1):
                account.changes(before, version)
            for line in dict.fromkeys(map(approval.decided, version.decisions)):
                text.plain(line, quiet=True)


def access(me: workflow.User, reconciliation: Reconciliation) -> None:
    if reconciliation.everyone and not reconciliation.connections:
        text.plain("Everyone who can log in can see it, with its runs and their rows.")
    else:
        audience = listed(person.name for person in workflow.audience(me, reconciliation.id))
        always = " Its author, its owners and admins always can." * (not reconciliation.connections)
        text.plain(f"{audience} can see it, with its runs and their rows.{always}")
    if reconciliation.connections:
        who = "Nobody can see it unless they" if reconciliation.has_files else "It is seen by all who"
        text.prose(f"{who} may use {names(reconciliation.connections)}. Admins grant that.", quiet=True)
    if not reconciliation.may_set_visibility:
        return
    people = {person.email: person.name for person in (*workflow.people(me), *reconciliation.viewers)}
    with st.form(f"access_{reconciliation.id}", border=False):
        added = [person.email for person in reconciliation.viewers]
        chosen = st.multiselect("Also show it to", people, added, lambda email: f"{people[email]} ({email})", "viewers")
        everyone = st.checkbox("Show it to everyone who can log in", reconciliation.everyone, key="everyone")
        if st.form_submit_button("Save", key="save_access"):
            with showing_errors():
                workflow.set_visibility(me, reconciliation.id, everyone=everyone, people=chosen)
                st.rerun()

"""A value of a sensitive column appears in no page, export, link, pack, notice, log or error."""

import contextlib
import io
import itertools
import json
import logging
import zipfile

import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from recon_core import Agreement, ReconError, workflow
from recon_core.report.summary import summary_text
from tests.support import homes, receivers
from tests.support.web import client

# Each as it is written in a file, and the part that any other spelling of it would keep.
CANARIES = {
    "Zyxwanary": ["yxwanar"],
    "Zyx Wanary-7": ["anary-"],
    "736251.94": ["736251.9", "736,251", "1472503.", "1,472,503"],  # also when doubled
    "1871-11-23": ["1871-11", "November 1871"],
}
SENSITIVE = {"secret": {"sensitive": True}}
TERMS = {
    "plain": {},
    "key": {"key": ["order_id", "secret"]},
    "no key": {"key": []},
    "copied": {"columns": {"note": {"source_sql": "secret", "target_sql": "secret"}}},
    "copied twice": {
        "columns": {
            "secret": {"sensitive": False},
            "hidden": {"source_sql": "secret", "target_sql": "secret", "sensitive": True},
            "note": {"source_sql": "secret || '!'"},
        }
    },
    "doubled": {"columns": {"amount": {"source_sql": "secret * 2"}}},
    "failing cast": {"columns": {"note": {"source_sql": "CAST(secret || 'x' AS INTEGER)"}}},
    "context": {"columns": {"secret": {"role": "context"}}},
    "rolled up": {"source": {"roll_up": {"amount": "sum"}}},
    "totals": {"compare": "totals"},
}
FAULTS = ["changed", "recoded", "lost", "segment", "repeated", "no key"]
DAMAGE = ["no header", "ragged", "open quote", "above the header", "renamed", "renamed in one", "in the footer"]
NAMES = itertools.count()


def tables(canary, faults, damage):
    other = {"736251.94": "12.50", "1871-11-23": "1999-01-31"}.get(canary, "Plain")
    source = [[f"A{at}", canary if at % 3 == 0 else other, f"{at}.50", "n"] for at in range(30)]
    target = [list(row) for row in source]
    if "changed" in faults:
        target[3][1] = other
    if "recoded" in faults:
        target = [[row[0], other if row[1] == canary else row[1], *row[2:]] for row in target]
    if "segment" in faults:
        target = [row for at, row in enumerate(target) if at % 3]
    target += [["Z", canary, "1", "n"]] * ("lost" in faults) + [["", canary, "1", "n"]] * ("no key" in faults)
    source += [source[0]] * ("repeated" in faults)
    header = ["order_id", "secret", "amount", "note"]
    clean = ["\n".join(map(",".join, [header, *rows])) + "\n" for rows in (source, target)]
    first, rest = clean[0].split("\n", 1)
    damaged = {
        None: clean,
        "no header": [each.split("\n", 1)[1] for each in clean],
        "ragged": [f"{clean[0]}B,{canary},1,n,{canary}\n", clean[1]],
        "open quote": [f'{clean[0]}B,"{canary},1,n\nC,{canary},1,n\n', clean[1]],
        "above the header": [f"B,{canary},1.50,n\n{first}\n{rest}", clean[1]],
        "renamed": [each.replace("secret", "private") for each in clean],
        "renamed in one": [clean[0], clean[1].replace("secret", "private")],
        "in the footer": [f"{clean[0]}Total,{canary},99.00,\n", clean[1]],
    }
    return clean, damaged[damage]


def unpacked(content):
    """Every text in a download, whatever it is packed in."""
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return "\n".join(unpacked(archive.read(name)) for name in archive.namelist())
    if content.startswith(b"PAR1"):
        return json.dumps(pq.read_table(io.BytesIO(content)).to_pylist())
    return content.decode(errors="replace")


def drawn(page):
    """All that a page sends to the browser."""
    return "\n".join(str(element.proto) for element in page.main if hasattr(element, "proto"))


def everything_shown(team, open_page, orders, run_id):
    me, browser = team.steward, client(team, team.steward)
    summary = workflow.run_summary(me, run_id)
    yield "error", summary.error or ""
    yield "edit page", drawn(open_page(me, "new.py", edit=orders))
    yield "agreement page", drawn(open_page(me, "agreement.py", id=orders))
    page = open_page(me, "result.py", run=run_id)
    yield "result page", drawn(page)
    if not summary.verdict:
        return
    for tab in ("Differences", "Totals and columns", "Scope"):
        page.session_state[f"tab-{run_id}"] = tab
        yield tab, drawn(page.run())
    yield "terminal", summary_text(workflow.run(me, run_id).result)
    homes.signed_off(team, run_id)
    link = workflow.share(me, run_id, with_rows=True).token
    downloads = [
        "result.json",
        "evidence.zip",
        *(f"differences.{each}" for each in ("csv", "xlsx", "jsonl", "parquet")),
    ]
    for path in (f"/share/{link}", f"/share/{link}?file", *(f"/download/{run_id}/{name}" for name in downloads)):
        answer = browser.get(path)
        assert answer.status_code == 200
        yield path, unpacked(answer.content)


@pytest.fixture
def told(team, caplog):
    """What was mailed, posted and logged."""
    caplog.set_level(logging.INFO)
    with receivers.mail_server() as box, receivers.webhook() as hook:
        receivers.send_mail_to(team, box)
        workflow.set_webhook(team.admin, hook.url)

        def collect():
            workflow.deliver_notices(team.home)
            assert box.mails
            return f"{[(mail['Subject'], mail.get_content()) for _, mail in box.mails]} {hook.posts} {caplog.text}"

        yield collect


def places_that_show(team, open_page, told, canary, terms, faults, damage):
    clean, files = tables(canary, faults, damage)
    base = homes.terms(name=f"Canary {next(NAMES)}", assignee=team.steward.email, columns=SENSITIVE)
    agreement = Agreement.from_dict(base).amended(terms)
    shown = []
    try:
        orders = workflow.save_agreement(
            team.steward, agreement, files=homes.files(team.steward, *clean)
        ).reconciliation_id
    except ReconError as refusal:
        shown.append(("refusal", str(refusal)))
        orders = workflow.save_agreement(team.steward, agreement).reconciliation_id
    homes.approve_latest(team, orders)
    run_id = workflow.start_run(team.steward, orders, homes.files(team.steward, *files)).id
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        workflow.run_queued(team.home)
    shown += [*everything_shown(team, open_page, orders, run_id), ("notices and log", told() + errors.getvalue())]
    return [place for place, text in shown if any(mark in text for mark in CANARIES[canary])]


def with_every_damage(test):
    for damage, terms in zip(DAMAGE, itertools.cycle(["plain", "no key"]), strict=False):
        test = example(canary="Zyxwanary", terms=terms, faults=["changed"], damage=damage)(test)
    return test


@settings(max_examples=10, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    canary=st.sampled_from(list(CANARIES)),
    terms=st.sampled_from(list(TERMS)),
    faults=st.lists(st.sampled_from(FAULTS), min_size=1, unique=True),
    damage=st.none() | st.sampled_from(DAMAGE),
)
@with_every_damage
def test_a_sensitive_value_appears_nowhere(team, open_page, told, canary, terms, faults, damage):
    assert places_that_show(team, open_page, told, canary, TERMS[terms], faults, damage) == []


def test_the_same_value_is_found_where_its_column_is_not_sensitive(team, open_page, told):
    public = {"columns": {"secret": {"sensitive": False}}}
    places = places_that_show(team, open_page, told, "Zyxwanary", public, FAULTS, None)
    assert {"edit page", "Differences"} <= set(places)
    assert sum(place.startswith(("/share/", "/download/")) for place in places) >= 7

from datetime import date

import pytest

from recon_core import workflow
from recon_core.workflow import LoginError, NotAllowed, NotFound, traces
from recon_core.workflow.runs import queue
from tests.support import homes

FIRST = homes.SOURCE
MODEL = homes.MATCHING.replace("order_id", "order_no")
REPORT = homes.TARGET.replace("order_id", "order_no")
WINDOW = {"column": "ordered_at", "period": "previous_month"}
OCTOBER = date(2024, 10, 2)


@pytest.fixture
def chain(team):
    first = homes.proposed(team, FIRST, MODEL, columns={"order_id": {"target": "order_no"}}, window=WINDOW)
    sides = {"source": {"label": "Warehouse", "file": "warehouse.csv"}, "target": {"label": "Report", "file": "r.csv"}}
    return first, homes.agreed(team, MODEL, REPORT, name="Report", key=["order_no"], window=WINDOW, **sides)


def test_only_an_agreed_run_of_the_period_clears_a_boundary_and_a_key_is_followed(team, chain):
    me, (first, second) = team.steward, chain
    assert [[link.id for link in each] for each in traces.suggested(me)] == [[first, second]]
    it = traces.save(me, "Orders", chain)
    homes.finished_run(team, first, FIRST, MODEL, as_of=OCTOBER)
    homes.finished_run(team, second, MODEL, REPORT, as_of=OCTOBER)
    trace = traces.trace(me, it)
    assert [each.state for each in trace.boundaries] == ["only a trial", "breaks"]
    assert trace.headline == "The first known break is from Warehouse to Report."

    homes.approve_latest(team, first)
    assert traces.trace(me, it).reasons == ["Cleared before it: Billing to Warehouse."]
    before, after = traces.follow(me, it, ["A-1003"])
    assert "cannot show that the key was in scope" in before.text
    assert (after.key, after.text) == ({"order_no": "A-1003"}, "Changed in `amount`.")
    assert [traces.follow(me, it, [key])[1].seen for key in ("A-100", "a-1003", "' OR 1=1 --")] == [
        "no difference",
        "cannot tell",
        "no difference",
    ]

    homes.finished_run(team, second, MODEL, REPORT, as_of=date(2024, 11, 2))
    assert traces.trace(me, it).boundaries[0].state == "another period"
    homes.finished_run(team, second, REPORT, REPORT + "\n", as_of=OCTOBER)
    september = traces.trace(me, it, str(trace.period))
    assert september.verdict == "incomplete" and "different files" in september.boundaries[1].gap


def test_a_trace_is_seen_as_far_as_its_reconciliations_are(team, chain):
    it = traces.save(team.steward, "Orders", chain)
    calls = [(traces.trace, it), (traces.follow, it, ["1"]), (traces.remove, it), (traces.save, "Mine", chain)]
    for call, *arguments in calls:
        with pytest.raises(NotFound):
            call(team.outsider, *arguments)
    workflow.set_visibility(team.steward, chain[1], everyone=True)
    assert [each.state for each in traces.trace(team.viewer, it).boundaries] == ["hidden", "not run"]
    for person in (team.viewer, team.outsider, team.source_owner):
        for call, *arguments in ((traces.remove, it), (traces.save, "Mine", chain, it)):
            with pytest.raises(NotAllowed):
                call(person, *arguments)
    workflow.log_out(team.home, team.tokens[team.steward.email])
    for call, *arguments in (*calls, (traces.listed,), (traces.links,), (traces.suggested,)):
        with pytest.raises(LoginError):
            call(team.steward, *arguments)
    traces.remove(team.admin, it)
    assert traces.listed(team.admin) == ()


def test_a_boundary_is_cleared_only_by_a_whole_run_under_the_terms_in_force(team, chain):
    me, (first, second) = team.steward, chain
    it = traces.save(me, "Orders", chain)
    homes.approve_latest(team, first)
    homes.finished_run(team, first, FIRST, MODEL, as_of=OCTOBER)
    reordered = MODEL + "\n"

    def last(state):
        trace = traces.trace(me, it)
        assert [each.state for each in trace.boundaries] == ["cleared", state]
        assert trace.verdict == ("reconciled" if state == "cleared" else "incomplete")
        return trace.boundaries[1].why

    homes.finished_run(team, second, MODEL, reordered.replace("customer", "client"), as_of=OCTOBER)
    last("incomplete")
    workflow.start_run(me, second, homes.files(me, MODEL, reordered), workflow.RunRequest(as_of=OCTOBER))
    queue.fail(team.home, queue.claim(team.home), "The disk is full.")
    assert "The disk is full." in last("failed")
    assert traces.follow(me, it, ["A-1003"])[1].seen == "cannot tell"
    run_id = homes.finished_run(team, second, MODEL, reordered, as_of=OCTOBER)
    last("cleared")
    assert traces.trace(me, it).headline == "All 2 boundaries are cleared."
    workflow.save_agreement(me, workflow.reconciliation(me, second).latest.agreement.amended({"grain": "New"}), second)
    last("cleared")
    homes.approve_latest(team, second)
    assert "Version 2 is in force" in last("older terms")
    (team.home.files.runs / run_id / "result.json").write_text("{}")
    assert "was altered" in last("failed")
    with pytest.raises(NotFound, match="No recent run"):
        traces.trace(me, it, "Last year")

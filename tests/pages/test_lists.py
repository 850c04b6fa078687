"""The overview and the history."""

from datetime import date
from urllib.parse import parse_qsl

from recon_core.result import Verdict
from recon_core.workflow import SignOffState
from tests.support import homes
from tests.support.pages import labelled, shown


def test_empty_pages_say_what_to_do_next(team, open_page):
    assert labelled(open_page(team.steward).button, "Start a reconciliation")
    assert "Ask a steward" in shown(open_page(team.viewer))
    assert "Nothing has run yet" in shown(open_page(team.steward, "history.py"))


def test_the_overview_shows_what_waits_for_the_reader(team, open_page):
    homes.proposed(team, name="Refunds")
    homes.finished_run(team, homes.agreed(team))
    app = open_page(team.source_owner)
    assert {link.proto.label for link in app.get("page_link")} == {"Review the terms", "Review and sign"}
    assert "Different 2 ○ Not signed" in shown(app)
    assert "Awaiting approval" in shown(app)
    assert "Refunds" not in shown(open_page(team.outsider))


def test_the_history_is_filtered(team, open_page):
    orders, refunds = homes.agreed(team), homes.agreed(team, name="Refunds")
    homes.finished_run(team, orders)
    homes.finished_run(team, refunds)
    homes.signed_off(team, homes.finished_run(team, orders, target=homes.MATCHING))
    app = open_page(team.steward, "history.py")
    assert "3 runs" in shown(app)
    assert len(app.get("plotly_chart")) == 2
    assert "2 runs" in shown(labelled(app.multiselect, "Verdict").select(Verdict.DIFFERENT).run())
    assert "No run fits" in shown(labelled(app.multiselect, "Sign-off").select(SignOffState.SIGNED).run())

    app = open_page(team.steward, "history.py", id=refunds)
    assert "1 run " in shown(app)
    assert "No run fits" in shown(labelled(app.date_input, "Run until (UTC)").set_value(date(2020, 1, 1)).run())


def test_two_ticked_runs_are_compared_in_the_order_chosen(team, open_page):
    orders = homes.agreed(team)
    older, newer = homes.finished_run(team, orders), homes.finished_run(team, orders, target=homes.MATCHING)
    app = open_page(team.steward, "history.py", ticked=f"{newer},{older},gone", verdict="different")
    assert "1 run " in shown(app)
    (link,) = app.get("page_link")
    app = open_page(team.steward, "compare_runs.py", **dict(parse_qsl(link.proto.query_string)))
    text = shown(app)
    assert "2 new" in text and "looks back in time" in text and "The first run did not have these" in text
    text = shown(labelled(app.button, "Swap them").click().run())
    assert "2 resolved or removed" in text and "looks back" not in text

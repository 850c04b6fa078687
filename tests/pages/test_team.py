"""Schedules, notices, follow-up and the comparison of runs."""

from datetime import date, time

from recon_core import workflow
from tests.support import homes, receivers, schedules
from tests.support.pages import labelled, shown


def test_a_schedule_is_set_in_plain_choices_and_shows_when_it_is_overdue(team, open_page, database, monkeypatch):
    homes.agreed(team)
    assert "supply a file for Billing and Warehouse" in shown(open_page(team.steward, "schedules.py"))
    schedules.connected(team, database("sqlite"), monkeypatch)
    app = open_page(team.steward, "schedules.py")
    labelled(app.selectbox, "Run").select("Every week").run()
    labelled(app.selectbox, "On").select("3")
    labelled(app.time_input, "At").set_value(time(6, 30))
    assert "At 06:30 on Wednesday (Europe/Berlin)" in shown(labelled(app.button, "Save the schedule").click().run())
    app = open_page(team.steward, "schedules.py")
    assert labelled(app.selectbox, "On").value == "3"
    labelled(app.date_input, "Due from").set_value(date(2024, 9, 1))
    labelled(app.date_input, "Due until").set_value(date(2024, 9, 14))
    assert "Queued 2 runs" in shown(labelled(app.button, "Run these periods").click().run())
    labelled(app.button, "Pause").click().run()
    text = shown(labelled(app.button, "Save the schedule").click().run())
    assert "Saving keeps it paused" in text and "Once resumed, it would next run" in text
    schedules.due_at(team, "2024-09-04 04:30")
    assert "Daily orders is overdue" in shown(open_page(team.viewer))
    app = open_page(team.viewer, "schedules.py")
    assert "Overdue" in shown(app) and not app.button


def test_an_admin_sets_up_a_webhook_tests_it_and_sees_it_fail(team, open_page):
    assert "Only an admin" in shown(open_page(team.steward, "notices.py"))
    with receivers.webhook() as hook:
        app = open_page(team.admin, "notices.py")
        labelled(app.text_input, "Webhook address").set_value(hook.url)
        labelled(app.button, "Save the webhook").click().run()
        assert labelled(app.text_input, "Webhook address").value == ""
        assert "took a test" in shown(labelled(app.button, "Send a test").click().run())
        hook.status = 404
        homes.proposed(team)
        workflow.deliver_notices(team.home)
    assert "status 404" in shown(app.run()) and "very-secret" not in shown(app)
    assert "1 notice could not be delivered" in shown(open_page(team.admin))


def test_a_result_shows_ages_and_carried_work_and_two_runs_are_compared(team, open_page):
    orders = homes.agreed(team)
    first = homes.finished_run(team, orders, as_of=date(2024, 10, 1))
    assert "no other finished run" in shown(open_page(team.steward, "compare_runs.py", run=first))
    app = open_page(team.steward, "result.py", run=first)
    labelled(app.text_input, "Link to a ticket").set_value("https://tickets.example.com/1")
    labelled(app.button, "Add to the finding").click().run()
    second = homes.finished_run(team, orders, target=homes.TARGET.replace("31.35", "30.30"), as_of=date(2024, 10, 8))
    page = shown(open_page(team.steward, "result.py", run=second))
    assert "1 resolved or removed" in page
    for words in ("1 still open", "open for 7 days", "carried forward", "tickets.example.com/1"):
        assert words in page
    app = open_page(team.source_owner, "compare_runs.py", run=second)
    assert "A-1002" in shown(app) and "7 days" in shown(app)
    assert "A-1003" in shown(app.radio[0].set_value(workflow.DifferenceStatus.RESOLVED).run())


def test_the_overview_counts_and_pages_everything_that_waits(team, open_page):
    for number in range(7):
        homes.proposed(team, name=f"Table {number}")
    page = shown(open_page(team.source_owner))
    assert "Waiting for you (7)" in page and "1 to 5 of 7" in page

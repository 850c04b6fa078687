from dataclasses import replace

import pytest

from recon_core import engine, workflow
from recon_core.result import Cause, Remedy
from recon_core.workflow import RunState, SignOffState
from tests.support import homes
from tests.support.pages import follow, labelled, shown


@pytest.fixture
def run_id(team):
    return homes.finished_run(team, homes.agreed(team))


@pytest.fixture
def open_tab(open_page):
    def opened(user, run_id, name):
        return again(open_page(user, "result.py", run=run_id), name)

    return opened


def again(app, tab):
    """Rerun with a tab open, which AppTest does not remember."""
    app.session_state[f"tab-{app.query_params['run']}"] = tab
    return app.run()


def press(app, label, tab, at=0):
    labelled(app.button, label, at).click()
    return again(app, tab)


def test_it_leads_with_the_verdict_then_the_checks_in_order(team, open_page, run_id):
    app = open_page(team.steward, "result.py", run=run_id)
    text = shown(app)
    order = [
        "differ on 2 of 5 keys",
        "Can the sides be",
        "Do the totals",
        "the same keys",
        "Do the values",
        "2 findings",
    ]
    assert sorted(order, key=text.index) == order
    assert "Total in Billing 151.50" in text
    assert len(app.get("plotly_chart")) == 2


@pytest.mark.parametrize("tab", ["Findings", "Differences", "Totals and columns", "Scope", "Sign-off", "Share"])
@pytest.mark.parametrize("terms", [{"key": []}, {"compare": "totals"}, {"total_by": ["customer"]}], ids=str)
def test_every_tab_draws_under_unusual_terms(team, open_tab, tab, terms):
    window = {"column": "ordered_at", "start": "2024-09-01", "end": "2024-10-01"}
    app = open_tab(team.steward, homes.finished_run(team, homes.agreed(team, window=window, **terms)), tab)
    assert not app.exception
    assert not app.error
    assert next(each for each in app.tabs if each.label == tab).children


def test_someone_who_may_not_see_it_learns_nothing(team, open_page, run_id):
    text = shown(open_page(team.outsider, "result.py", run=run_id))
    assert "no such run" in text
    assert "Monthly orders" not in text


def test_without_a_login_no_page_runs(open_page, run_id):
    text = shown(open_page(None, "result.py", run=run_id))
    assert "Your login has ended" in text
    assert "Monthly orders" not in text


def test_a_finding_leads_to_its_rows(team, open_page, run_id):
    missing = next(f for f in workflow.run(team.steward, run_id).result.findings if f.cause == Cause.MISSING)
    text = shown(
        open_page(team.steward, "result.py", run=run_id, finding=missing.id).button(f"rows-{missing.id}").click().run()
    )
    assert "1 of 2 differences" in text
    assert "A-1002 Only in Billing" in text
    assert "A-1003" not in text


def test_differences_are_paged_filtered_and_exact(team, open_tab):
    source = "order_id,amount\n" + "".join(f"k{at:03},1234567890123456.{at % 90 + 10}\n" for at in range(120))
    target = "order_id,amount\nk000,1234567890123456.11\n"
    app = open_tab(
        team.steward, homes.finished_run(team, homes.agreed(team, source, target), source, target), "Differences"
    )
    assert "1 to 50 of 120" in shown(app)
    labelled(app.selectbox, "Changed column").select("amount")
    assert "k000 Changed △ Changed, unexplained 1234567890123456.10 ≠ 1234567890123456.11" in shown(
        again(app, "Differences")
    )
    labelled(app.text_input, "Key contains").input("k119")
    assert "No difference fits" in shown(again(app, "Differences"))


def test_a_finding_is_accepted_only_with_a_reason_or_assigned(team, open_page, run_id):
    app = press(open_page(team.steward, "result.py", run=run_id), "Accept with this reason", "Findings", 1)
    assert "reason" in app.error[0].value
    labelled(app.text_input, "Why is this acceptable?", 1).input("Known")
    press(app, "Accept with this reason", "Findings", 1)
    app.query_params["finding"] = workflow.run(team.steward, run_id).review.findings_to_settle[0]
    labelled(again(app, "Findings").selectbox, "Who looks into it?").select("warehouse@example.com")
    assert "Assigned to Warehouse" in shown(press(app, "Assign the finding", "Findings"))
    review = workflow.run(team.steward, run_id).review
    assert (review.accepted.findings, review.open.findings, review.findings_to_settle) == (1, 1, ())


def test_a_changed_cause_moves_the_bridge_and_keeps_the_computed_one(team, open_page, run_id):
    app = open_page(team.steward, "result.py", run=run_id)
    assert "No cause is chosen" in shown(press(app, "Change the cause", "Findings"))
    labelled(app.selectbox, "New cause").select(Cause.SCOPE)
    labelled(app.text_input, "Why is that the cause?").input("A test order")
    text = shown(press(app, "Change the cause", "Findings"))
    assert "no rule fits" in text
    assert "Scope -20.20 20.20" in text


def test_one_difference_takes_another_cause(team, open_tab, run_id):
    app = open_tab(team.steward, run_id, "Differences")
    follow(app, "Open difference 1")
    labelled(again(app, "Differences").selectbox, "New cause").select(Cause.TIMING)
    labelled(app.text_input, "Why is that the cause?").input("Loaded late")
    press(app, "Change the cause of 1 row", "Differences")
    assert workflow.run(team.steward, run_id).result.causes[Cause.TIMING] == 1


def test_a_remedy_is_tried_as_a_draft_and_shows_what_it_hides(team, open_page, monkeypatch):
    compare = engine.run
    remedy = Remedy("Leave out Birch", {"source": {"population": "customer <> 'Birch'"}})

    def with_remedies(*arguments, **options):
        result = compare(*arguments, **options)
        return replace(result, findings=tuple(replace(finding, remedy=remedy) for finding in result.findings))

    monkeypatch.setattr(engine, "run", with_remedies)
    run_id = homes.finished_run(team, homes.agreed(team))
    app = open_page(team.steward, "result.py", run=run_id)
    next(button for button in app.button if "Leave out Birch" in button.label).click().run()
    workflow.run_queued(team.home)
    text = shown(app.run())
    for words in ("This is a trial", "takes 1 difference out of sight", "20.20 of amount out of sight"):
        assert words in text


def trial_of(team, **changes):
    draft = workflow.new_draft(team.steward, homes.terms(**changes), homes.files(team.steward))
    run = workflow.try_draft(team.steward, draft.id, draft.revision)
    workflow.run_queued(team.home)
    return run.reconciliation_id, run.id


def test_a_trial_is_put_to_its_owners_from_its_result(team, open_page):
    reconciliation_id, run_id = trial_of(team)
    assert not {"propose", "edit"} & {each.key for each in open_page(team.source_owner, "result.py", run=run_id).button}
    open_page(team.steward, "result.py", run=run_id).button("propose").click().run()
    assert workflow.reconciliation(team.steward, reconciliation_id).latest.state == workflow.VersionState.AWAITING


def test_a_trial_with_no_owner_says_so_and_leads_to_its_terms(team, open_page):
    app = open_page(team.steward, "result.py", run=trial_of(team, target={"owner": None})[1])
    assert "fill in the owner of Warehouse" in shown(app)
    assert "propose" not in {each.key for each in app.button}
    assert "Edit Monthly orders" in shown(app.button("edit").click().run())


def test_signing_waits_for_the_findings(team, open_tab, run_id):
    app = open_tab(team.source_owner, run_id, "Sign-off")
    assert labelled(app.button, "Sign with exceptions").disabled
    assert "accept or assign 2 findings" in shown(app)


def test_a_review_that_changed_since_the_page_was_drawn_is_not_signed(team, open_tab, run_id):
    homes.settle(team, run_id)
    app = open_tab(team.source_owner, run_id, "Sign-off")
    workflow.add_note(team.steward, run_id, "Added behind the signer's back")
    assert "review changed" in shown(press(app, "Sign with exceptions", "Sign-off"))
    assert not workflow.run(team.steward, run_id).sign_off.signatures
    assert "1 of 2 signed" in shown(press(app, "Sign with exceptions", "Sign-off"))


def test_a_signature_can_be_withdrawn_from_a_run_whose_differences_were_altered(team, open_page, run_id):
    homes.signed_off(team, run_id)
    workflow.share(team.steward, run_id)
    with (team.home.files.runs / run_id / "differences.parquet").open("ab") as file:
        file.write(b" ")
    app = open_page(team.source_owner, "result.py", run=run_id)
    assert "was altered" in app.error[0].value
    assert "differ on 2 of 5 keys" not in shown(app)
    app.text_area[0].input("The evidence is damaged")
    labelled(app.button, "Withdraw my signature").click().run()
    assert workflow.run_summary(team.steward, run_id).sign_off == SignOffState.PARTLY
    assert labelled(app.button, "Sign with exceptions").disabled
    labelled(app.button, "Revoke").click().run()
    assert not workflow.run(team.steward, run_id, rows=False).shares[0].live


def test_an_owner_declines_signs_and_withdraws(team, open_tab, run_id):
    homes.settle(team, run_id)
    app = open_tab(team.source_owner, run_id, "Sign-off")
    steps = {
        "Decline": SignOffState.DECLINED,
        "Sign with exceptions": SignOffState.PARTLY,
        "Withdraw my signature": SignOffState.UNSIGNED,
    }
    for label, state in steps.items():
        again(app, "Sign-off").text_area[0].input("My reason")
        press(app, label, "Sign-off")
        assert workflow.run_summary(team.steward, run_id).sign_off == state
    assert "no longer stands" in shown(app)


def test_what_was_not_checked_is_accepted_before_signing(team, open_tab):
    run_id = homes.finished_run(team, homes.agreed(team), target="order_id\nA-1001\nA-1002\nA-1003\nA-1004\nA-1005\n")
    app = open_tab(team.source_owner, run_id, "Sign-off")
    assert "Could not be checked" in shown(app)
    labelled(app.text_input, "Why can the result be signed without these?").input("Only keys matter this month")
    press(app, "Accept what was not checked", "Sign-off")
    assert workflow.run(team.source_owner, run_id).cannot_sign is None


def test_settled_findings_lead_to_what_was_not_checked(team, open_page):
    run_id = homes.run_with_an_unseen_column(team)
    assert "Go to sign-off" not in {each.label for each in open_page(team.steward, "result.py", run=run_id).button}
    workflow.accept_finding(team.steward, run_id, workflow.run(team.steward, run_id).review.findings_to_settle, "Known")
    app = labelled(open_page(team.steward, "result.py", run=run_id).button, "Go to sign-off").click().run()
    assert "Not checked, and not yet accepted" in shown(app)


def test_a_link_is_made_and_revoked(team, open_tab, run_id):
    app = again(press(open_tab(team.steward, run_id, "Share"), "Make a link", "Share"), "Share")
    (link,) = workflow.run(team.steward, run_id).shares
    assert (app.code[0].value, link.with_rows) == (link.url, False)
    press(app, "Revoke", "Share")
    assert not workflow.run(team.steward, run_id).shares[0].live


def test_a_waiting_run_can_be_cancelled(team, open_page):
    run = workflow.start_run(team.steward, homes.agreed(team), homes.files(team.steward))
    app = open_page(team.steward, "result.py", run=run.id)
    assert "Steward cancelled this run" in shown(labelled(app.button, "Cancel the run").click().run())
    assert workflow.run_summary(team.steward, run.id).state == RunState.CANCELLED


def test_a_failed_run_gives_its_cause(team, open_page):
    run = workflow.start_run(team.steward, homes.agreed(team), homes.files(team.steward, target="other,x\n1,2\n"))
    workflow.run_queued(team.home)
    text = shown(open_page(team.steward, "result.py", run=run.id))
    assert "Failed" in text
    assert "order_id" in text


def test_a_runs_terms_say_who_holds_a_side_today(team, open_tab):
    orders = homes.agreed(team)
    workflow.hand_over(team.admin, orders, "source", team.viewer.email)
    app = open_tab(team.steward, homes.finished_run(team, orders), "Scope")
    assert "warehouse@example.com. Viewer holds Billing today, in place of billing@example.com." in shown(app)


def test_findings_with_one_title_and_count_stay_apart(team, open_page):
    rows = [f"K{at},{'abcd'[at % 4]},{'wxyz'[at // 60 % 4]}" for at in range(480)]
    lost = [row for row in rows if row.endswith(("a,w", "b,x"))]
    source, target = ("\n".join(["order_id,kind,zone", *each]) for each in (rows, [r for r in rows if r not in lost]))
    run_id = homes.finished_run(team, homes.agreed(team, source, target), source, target)
    first, second = workflow.run(team.steward, run_id).result.findings
    assert (first.title, first.differences) == (second.title, second.differences)
    page = (
        open_page(team.steward, "result.py", run=run_id, finding=second.id)
        .button(key=f"rows-{second.id}")
        .click()
        .run()
    )
    chooser = page.selectbox(key=f"in-{run_id}")
    assert (chooser.value, len(set(chooser.options))) == (second.id, 2)


def test_the_address_chooses_the_finding_and_the_order_and_a_match_rate_leads_to_its_rows(team, open_page, run_id):
    app = open_page(team.steward, "result.py", run=run_id)
    assert "A-1002" in shown(app) and "A-1003" not in shown(app)
    text = shown(follow(app, "in amount").run())
    assert "A-1003 30.30 ≠ 31.35 +1.05" in text and "A-1002" not in text

    nonsense = {"finding": "gone", "sort": "gap.x'y", "page": "-1", "row": "9" * 30, "ticked": "x,77", "day": "no"}
    assert "does not have the finding" in shown(open_page(team.steward, "result.py", run=run_id, **nonsense))
    app = open_page(team.steward, "result.py", run=run_id, tab="Differences", **nonsense)
    assert shown(app).index("A-1002") < shown(app).index("A-1003") and "ticked" not in shown(app)
    text = shown(again(follow(app, "Sort by amount, Gap"), "Differences"))
    assert text.index("A-1003") < text.index("A-1002")

    text = shown(follow(again(app, "Totals and columns"), ">amount<").run())
    assert "1 of 2 differences" in text and "A-1003" in text


def test_ticked_rows_are_assigned_together_and_their_assignee_answers(team, open_page, run_id):
    app = open_page(team.steward, "result.py", run=run_id, tab="Differences", ticked="1,2")
    assert "Nobody is chosen" in press(app, "Assign 2 rows", "Differences").error[0].value
    workflow.set_visibility(team.steward, workflow.run_summary(team.steward, run_id).reconciliation_id, everyone=True)
    labelled(again(app, "Differences").selectbox, "Assign to").select(team.viewer.email)
    assert shown(press(app, "Assign 2 rows", "Differences")).count("→ Assigned") == 2
    assert "ticked" not in app.query_params
    assert workflow.run(team.source_owner, run_id).cannot_sign is None

    # Only what is in the list can be ticked, whatever the address says.
    app = open_page(team.viewer, "result.py", run=run_id, ticked="1,2")
    assert "1 row ticked" in shown(app)
    labelled(app.text_input, "Your answer").input("A test order")
    press(app, "Send the answer", "Findings")
    assert [(each.finding, each.text) for each in workflow.run(team.steward, run_id).replies] == [
        ("difference 1", "A test order")
    ]


def test_what_varies_among_rolled_up_rows_is_not_shown_as_null(team, open_tab):
    lines, orders = "order_id,item,amount\nA,pen,1.50\nA,ink,2.50\n", "order_id,amount\nA,5.50\n"
    terms = {"source": {"roll_up": {"amount": "sum"}}, "columns": {"item": {"role": "context"}}}
    run_id = homes.finished_run(team, homes.agreed(team, lines, orders, **terms), lines, orders)
    text = shown(open_tab(team.steward, run_id, "Differences"))
    assert ("no single value" in text, "NULL" in text) == (True, False)


def test_each_row_of_a_repeated_key_is_shown_whole(team, open_page):
    source = homes.SOURCE + "A-1002,2024-09-08,Birch,7.00\n"
    orders = homes.agreed(team, source, columns={"customer": {"sensitive": True}})
    text = shown(open_page(team.steward, "result.py", run=homes.finished_run(team, orders, source), row="1"))
    assert "Billing, 1 of 2 20.20 2024-09-03 •••" in text and "Billing, 2 of 2 7.00 2024-09-08 •••" in text
    assert "Warehouse no row with this key" in text and "masked differently on each side" in text

from datetime import date
from unittest import mock

import pytest

from recon_core import engine, workflow
from recon_core.agreement import Agreement
from tests.support import homes
from tests.support.pages import shown

LINES = "Order No;Line;Net\n" + "".join(f"K{n};{line};{n + line},50\n" for n in range(100, 140) for line in (1, 2))
ORDERS = "order_ref,total\n" + "".join(f"K{n},{2 * n + 4}.00\n" for n in range(100, 140))


@pytest.fixture
def start(team, open_page):
    def start(source=homes.SOURCE, target=homes.TARGET):
        page = open_page(team.steward, "new.py")
        page.file_uploader(key="upload_source").upload("billing_2024-09.csv", source.encode()).run()
        page.file_uploader(key="upload_target").upload("warehouse_2024-09.csv", target.encode()).run()
        assert not page.exception
        return page

    return start


def kept(team):
    return workflow.my_drafts(team.steward)[0].terms


def tried(team, page):
    page.button(key="try").click().run()
    workflow.run_queued(team.home)
    runs = workflow.history(team.steward).runs
    assert len(runs) == 1, shown(page)
    assert runs[0].verdict, runs[0].error
    return workflow.run(team.steward, runs[0].id).result


def test_two_files_are_enough_for_a_trial(team, start):
    result = tried(team, start())
    assert (result.scope.agreement.name, result.scope.key) == ("Billing against Warehouse", ("order_id",))
    assert (result.counts.only_in_source, result.counts.changed) == (1, 1)


def test_a_proposed_name_is_free_even_of_what_the_steward_cannot_see(team, start):
    def take(name):
        agreement = Agreement.from_dict(homes.terms(name=name))
        workflow.save_agreement(team.outsider, agreement, files=homes.files(team.outsider))

    take("Billing against Warehouse")
    page = start()
    assert kept(team)["name"] == "Billing against Warehouse (2)"
    take("Billing against Warehouse (2)")
    assert tried(team, page).scope.agreement.name == "Billing against Warehouse (3)"


def test_lines_are_paired_with_orders_and_rolled_up(team, start):
    page = start(LINES, ORDERS)
    assert (kept(team)["key"], kept(team)["source"]["roll_up"]) == (["Order No"], {"Net": "sum"})
    assert "Not compared Line" in shown(page)
    result = tried(team, page)
    assert (result.verdict, result.counts.matched) == ("reconciled", 40)


@pytest.mark.parametrize("copies", [1, 40])
def test_repeated_rows_are_not_rolled_away(team, start, copies):
    result = tried(team, start(ORDERS, ORDERS + "".join(ORDERS.splitlines(True)[1 : 1 + copies])))
    assert (result.verdict, result.counts.ambiguous_keys) == ("different", copies)


def test_taking_the_offer_of_no_key_keeps_the_other_terms(team, start):
    page = start("kind,size\n" + "a,1\nb,2\n" * 5, "kind,size\n" + "a,1\nb,2\n" * 4)
    assert "key" not in kept(team)
    page.selectbox(key="column").select("kind").run()
    page.checkbox(key="columns.kind.trim").check().run()
    page.button(key="offer.0").click().run()
    assert (kept(team)["key"], kept(team)["columns"]) == ([], {"kind": {"trim": True}})


def test_a_column_on_one_side_is_not_passed_over_unasked(team, start):
    wider = "".join(f"{line},{'x' if at else 'note'}\n" for at, line in enumerate(homes.SOURCE.splitlines()))
    page = start(homes.SOURCE, wider)
    assert "Only Warehouse has note" in shown(page)
    assert "columns" not in kept(team)
    page.button(key="as_context").click().run()
    assert tried(team, page).verdict == "reconciled"


def test_a_draft_survives_a_reload_even_while_invalid(team, start, open_page):
    start().text_input(key="settle").set_value("soon").run()
    page = open_page(team.steward, "new.py", draft=workflow.my_drafts(team.steward)[0].id)
    assert page.text_input(key="settle").value == "soon"
    assert page.multiselect(key="key").value == ["order_id"]
    assert "Under “How long a row may take to arrive”" in shown(page)
    page.button(key="try").click().run()
    assert "not a length of time" in shown(page)
    assert workflow.history(team.steward).total == 0


def test_the_sides_are_read_again_only_for_terms_that_matter(start):
    page = start()
    with mock.patch.object(engine, "survey", wraps=engine.survey) as survey:
        page.text_input(key="source.label").set_value("Till").run()
        page.checkbox(key="fail_on.changed").uncheck().run()
        assert survey.call_count == 0
        page.multiselect(key="role.ignore").select("customer").run()
        assert survey.call_count == 1


def test_an_unfinished_condition_holds_back_the_trial(team, start):
    page = start()
    page.selectbox(key="source.condition.new").select("amount").run()
    page.selectbox(key="source.condition.0.operator").select("is more than").run()
    page.text_input(key="source.condition.0.value").set_value("twenty").run()
    page.button(key="try").click().run()
    assert "holds numbers" in shown(page)
    assert workflow.history(team.steward).total == 0
    page.text_input(key="source.condition.0.value").set_value("20.20").run()
    assert "Keeps 3 of 5 rows." in shown(page)
    assert tried(team, page).counts.source_rows == 3


def test_sql_that_does_not_fit_can_be_put_right(team, start):
    page = start()
    page.toggle(key="source.sql").set_value(True).run()
    page.text_area(key="source.population").set_value("amont + 1 > 0").run()
    assert "amont" in shown(page)
    page.text_area(key="source.population").set_value("amount + 1 > 0").run()
    assert not page.error
    assert kept(team)["key"] == ["order_id"]


def test_a_tolerance_is_exact_and_needs_its_reason(team, start):
    page, at = start(), "columns.amount.tolerance"
    page.selectbox(key="tolerance.new").select("amount").run()
    page.text_input(key=f"{at}.absolute").set_value("1.05000000000000000001").run()
    page.text_input(key=f"{at}.relative").set_value("0.07 %").run()
    assert "who agreed to it and why" in shown(page)
    page.text_input(key=f"{at}.agreed_by").set_value("Finance")
    page.text_input(key=f"{at}.reason").set_value("Card fees").run()
    result = tried(team, page)
    tolerance = result.scope.terms["columns"]["amount"]["tolerance"]
    assert (tolerance["absolute"], tolerance["relative"]) == ("1.05000000000000000001", "0.0007")
    assert result.counts.within_tolerance == 1


@pytest.mark.parametrize(("typed", "term"), [("0,01", "0.01"), ("0,001", "0.001"), ("1,000", "1,000")])
def test_a_tolerance_takes_a_decimal_comma_unless_it_could_be_thousands(team, start, typed, term):
    page, at = start(), "columns.amount.tolerance"
    page.selectbox(key="tolerance.new").select("amount").run()
    for name, value in {"absolute": typed, "agreed_by": "Finance", "reason": "Card fees"}.items():
        page.text_input(key=f"{at}.{name}").set_value(value)
    page.run()
    assert kept(team)["columns"]["amount"]["tolerance"]["absolute"] == term
    assert bool(page.warning) == (term == typed)


def test_the_last_day_of_a_chosen_period_is_inside(team, start):
    page = start()
    page.selectbox(key="window.column").select("ordered_at").run()
    page.date_input(key="run_first").set_value(date(2024, 9, 3))
    page.date_input(key="run_last").set_value(date(2024, 9, 5))
    assert tried(team, page).counts.source_rows == 3


def test_an_unreadable_file_can_be_replaced(team, start):
    page = start(target='order_id,amount\nA-1001,1\n"A-1002,2,3,4\n')
    assert page.error
    page.button(key="replace_target").click().run()
    page.file_uploader(key="upload_target").upload("ledger.csv", homes.TARGET.encode()).run()
    assert tried(team, page).scope.label("target") == "Ledger"


def test_editing_changes_only_what_is_touched(team, open_page):
    rich = {
        "window": {"column": "ordered_at", "period": "last_30_days", "reach": "9d", "undated": "exclude"},
        "source": {"population": "amount * 2 > 0", "read": {"encoding": "latin-1", "nulls": ["?"]}, "roll_up": {}},
        "columns": {"Customer ": {"map": {"Elm": None}, "trim": True}, "amount": {"round": 1, "total": True}},
        "metadata": {"cost": {"centre": "7"}},
        "parameters": {"rate": "number"},
        "tags": ["close"],
        "fail_on": ["changed", "only_in_source"],
    }
    before = workflow.reconciliation(team.steward, homes.agreed(team, **rich))
    page = open_page(team.steward, "new.py", edit=before.id)
    page.selectbox(key="column").select("customer").run()
    page.checkbox(key="columns.Customer .ignore_case").check().run()
    page.button(key="propose").click().run()
    after = workflow.reconciliation(team.steward, before.id).latest
    assert after.agreement == before.latest.agreement.amended({"columns": {"Customer ": {"ignore_case": True}}})
    assert after.state == workflow.VersionState.AWAITING


def test_approval_asks_for_the_owners(team, start):
    page = start()
    page.button(key="propose").click().run()
    assert "the owner of Billing and the owner of Warehouse" in shown(page)
    assert workflow.overview(team.steward) == ()


def test_a_change_made_elsewhere_is_shown_and_not_run_unseen(team, start):
    page, draft = start(), workflow.my_drafts(team.steward)[0]
    changed = Agreement.from_dict(draft.terms).amended({"name": "Renamed"}).to_dict()
    workflow.save_draft(team.steward, draft.id, draft.revision, terms=changed)
    page.button(key="try").click().run()
    assert page.text_input(key="name").value == "Renamed"
    assert workflow.history(team.steward).total == 0


def test_a_click_that_also_finishes_a_field_tries_the_changed_terms(team, start):
    page = start()
    page.text_input(key="name").set_value("Typed last")
    assert tried(team, page).scope.agreement.name == "Typed last"


def test_a_trial_that_is_refused_says_why_once_and_keeps_the_form(team, start):
    page, uploads = start(), team.home.files.uploads
    moved = uploads.rename(uploads.with_name("moved"))
    page.button(key="try").click().run()
    assert len(page.error) == 1 and page.text_input(key="name").value
    moved.rename(uploads)
    assert tried(team, page).counts.changed == 1


def test_two_files_that_arrive_together_are_both_taken(team, open_page):
    page = open_page(team.steward, "new.py")
    page.file_uploader(key="upload_source").upload("billing.csv", homes.SOURCE.encode())
    page.file_uploader(key="upload_target").upload("warehouse.csv", homes.TARGET.encode()).run()
    assert [set(each.files) for each in workflow.my_drafts(team.steward)] == [{"source", "target"}]


def test_a_file_sent_before_the_address_names_the_draft_joins_that_draft(team, open_page):
    page = open_page(team.steward, "new.py")
    page.file_uploader(key="upload_source").upload("billing.csv", homes.SOURCE.encode()).run()
    page.query_params.clear()
    page.file_uploader(key="upload_target").upload("warehouse.csv", homes.TARGET.encode()).run()
    assert [set(each.files) for each in workflow.my_drafts(team.steward)] == [{"source", "target"}]
    assert page.query_params["draft"]


def test_a_refused_file_does_not_keep_a_new_form_on_the_old_draft(team, open_page):
    page = open_page(team.steward, "new.py")
    page.file_uploader(key="upload_source").upload("billing.csv", homes.SOURCE.encode()).run()
    page.file_uploader(key="upload_target").upload("w.csv", b"a\n1\n").upload("w.csv", b"a\n2\n").run()
    assert page.error
    page.query_params.clear()
    assert "draft" not in page.run().query_params


def test_a_viewer_is_offered_no_form(team, open_page):
    assert not open_page(team.viewer, "new.py").file_uploader


def test_a_date_that_reads_both_ways_is_asked_about(team, start):
    page = start("id,paid_on\n1,03/04/2024\n2,05/06/2024\n", "id,paid_on\n1,2024-01-20\n2,2024-01-21\n")
    page.button(key="answer.source.day_first.0").click().run()
    assert kept(team)["source"]["read"] == {"day_first": True}
    assert "day before month" in shown(page)
    assert "answer.source.day_first.0" not in {button.key for button in page.button}


def test_a_complaint_names_the_field_as_the_form_does(start):
    page = start()
    page.text_input(key="settle").set_value("2h").run()
    assert "“How long a row may take to arrive” needs “Column that tells when a row last changed”" in shown(page)
    page.text_input(key="settle").set_value("")
    page.selectbox(key="column").select("amount").run()
    page.text_input(key="columns.amount.round").set_value("some").run()
    assert "“Round to this many decimals” of ` amount ` must be a whole number" in shown(page)


def test_an_outdated_draft_starts_again_from_the_newest_version(team, open_page):
    found = homes.proposed(team)
    draft = workflow.edit(team.steward, found)
    workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms(grain="One row per invoice")), found)
    page = open_page(team.steward, "new.py", draft=draft.id).button(key="restart").click().run()
    assert "A newer version" not in shown(page)
    assert page.text_input(key="grain").value == "One row per invoice"


def test_a_reading_that_only_the_other_side_suggests_is_asked_in_one_click(team, start):
    page = start("id,day\nA,04/09/2025\nB,05/09/2025\n", "id,day\nA,2025-04-09\nB,2025-05-09\n")
    assert shown(page).count("04/09 could be 4 September or 9 April") == 1
    assert "day_first" not in shown(page)
    page.button(key="answer.source.day_first.0").click().run()
    assert "could be" not in shown(page)
    assert tried(team, page).counts.changed == 2


@pytest.mark.parametrize("key", ["order_id", "order_no"])
def test_swapped_files_are_noticed_while_the_terms_are_edited(team, open_page, key):
    target = homes.TARGET.replace("order_id", key)
    orders = homes.agreed(team, homes.SOURCE, target, columns={"order_id": {"target": key}})
    draft, files = workflow.edit(team.steward, orders), homes.files(team.steward, homes.SOURCE, target)
    workflow.save_draft(
        team.steward, draft.id, draft.revision, files={"source": files["target"], "target": files["source"]}
    )
    page = open_page(team.steward, "new.py", draft=draft.id)
    assert shown(page).count("in each other's places") == 1
    assert ("confirm that on the result" in shown(page)) == (key == "order_id")  # the terms fit either way round
    assert "in each other's places" not in shown(page.button(key="swap").click().run())
    assert workflow.draft(team.steward, draft.id).files["source"].name == "billing.csv"


def test_a_draft_keeps_its_run_dates_and_a_half_typed_condition(team, open_page):
    terms = homes.terms(window={"column": "ordered_at", "period": "chosen"}, parameters={"rate": "number"})
    draft = workflow.new_draft(team.steward, terms, homes.files(team.steward))
    page = open_page(team.steward, "new.py", draft=draft.id)
    page.date_input(key="run_last").set_value(date(2024, 9, 4)).run()
    page.text_input(key="run_parameter_number_rate").set_value("1.08").run()
    page.selectbox(key="source.condition.new").set_value("amount").run()
    later = open_page(team.steward, "new.py", draft=draft.id)
    assert later.date_input(key="run_last").value == date(2024, 9, 4)
    assert later.text_input(key="run_parameter_number_rate").value == "1.08"
    assert later.selectbox(key="source.condition.0.operator").value == "is"
    assert "is not finished" in shown(later)


@pytest.mark.parametrize(
    ("late", "each_day", "last"),
    [(1, 1, date(2024, 9, 30)), (3, 20, date(2024, 9, 30)), (20, 20, date(2024, 10, 1))],
)
def test_a_few_rows_past_midnight_do_not_lengthen_the_month(team, open_page, late, each_day, last):
    stamps = [f"2024-09-{day:02} 12:00:00" for day in range(1, 31)] * each_day + ["2024-10-01 00:03:00"] * late
    rows = "order_id,ordered_at\n" + "".join(f"A{at},{stamp}\n" for at, stamp in enumerate(stamps))
    terms = homes.terms(window={"column": "ordered_at", "period": "chosen"})
    draft = workflow.new_draft(team.steward, terms, homes.files(team.steward, rows, rows))
    page = open_page(team.steward, "new.py", draft=draft.id)
    assert [page.date_input(key=key).value for key in ("run_first", "run_last")] == [date(2024, 9, 1), last]


def test_two_files_of_one_month_are_kept_to_it_in_one_click(team, start):
    page = start()
    assert "Both files are for 2024-09-01 to 2024-09-30" in shown(page)
    assert "window" not in kept(team)
    assert "Both files are for" not in shown(page.button(key="offer.chosen").click().run())
    result = tried(team, page)
    assert (result.scope.window.start.date(), result.scope.window.end.date()) == (date(2024, 9, 1), date(2024, 10, 1))
    assert result.counts.source_rows == 5


def test_an_owner_can_be_typed_by_name(team, start):
    link = workflow.invite(team.admin, "ar@example.com", "Credit controller", workflow.Role.VIEWER)
    workflow.use_password_link(team.home, link.token, homes.PASSWORD)
    page = start()
    # The test's list takes no new options, so the typed text is put where the browser would put it.
    box = page.selectbox(key="source.owner")
    box.options.append(typed := "credit Controller")
    box.select(typed).run()
    assert kept(team)["source"]["owner"] == "ar@example.com"


def test_a_pair_says_which_of_its_columns_is_worked_out(team, open_page):
    source, target = "order_id,receipts,payments\nA,5.00,0.00\n", "order_id,amount\nA,5.00\n"
    columns = {"receipts": {"target": "amount", "source_sql": "receipts - payments"}, "payments": {"role": "context"}}
    draft = workflow.edit(team.steward, homes.agreed(team, source, target, columns=columns))
    assert "receipts (worked out) with amount" in shown(open_page(team.steward, "new.py", draft=draft.id))


def test_a_weak_key_is_told_of_and_an_unnamed_draft_goes_by_its_files(team, open_page):
    more = "A-1001,2024-09-08,Birch,7.00\n"
    files = homes.files(team.steward, f"{homes.SOURCE}{more},2024-09-08,Oak,1.00\n", homes.TARGET + more)
    draft = workflow.new_draft(team.steward, {"key": ["order_id"]}, files)
    assert (draft.name, draft.label) == ("Untitled", "billing.csv and warehouse.csv")
    text = shown(open_page(team.steward, "new.py", draft=draft.id))
    assert "1 key in Billing and 1 key in Warehouse are repeated. The key is empty in 1 row of Billing." in text

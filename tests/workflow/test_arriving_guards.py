"""A file that is partial, stale or the other side's own gives no verdict of reconciled."""

from datetime import date

import pytest

from recon_core import workflow
from recon_core.workflow import RunRequest, connections
from tests.support import homes
from tests.support.arrivals import by_hand, ended, rows, terms

pytestmark = pytest.mark.usefixtures("no_pause")


def agree(team, drop, files, source, target, **changes):
    connections.add(team.admin, "drop", connections.ConnectionForm(drop.kind, drop.values), everyone=True)
    for path, text in files.items():
        drop.put(path, text)
    target = {"file": target} if isinstance(target, str) else target
    found = workflow.save_agreement(team.steward, terms(source, target=target, **changes)).reconciliation_id
    homes.approve_latest(team, found)
    return found


def other(text):
    head, *body = text.splitlines(True)
    return "".join([head, *reversed(body)])


def test_a_part_that_is_still_being_sent_is_waited_for(team, folder_drop, scheduled):
    late = "order_id,ordered_at,amount\nC-9,2024-09-29,999\n"
    files = {"bank_2024-09_1.csv": rows(9), "bank_2024-09_2.csv.part": late, "09/b.csv": other(rows(9))}
    after = scheduled(agree(team, folder_drop, files, "bank_{start:%Y-%m}_*.csv", "{start:%m}/b.csv"))
    after(0)
    folder_drop.put("bank_2024-09_2.csv.part", late + "D-9,2024-09-30,5\n")
    assert after(1).verdict is None


def test_one_file_through_two_connections_never_reconciles(team, folder_drop, tmp_path):
    folder_drop.put("bank/2024-09.csv", rows(9))
    inner = connections.ConnectionForm("folder", {"path": str(tmp_path / "incoming" / "bank")})
    connections.add(team.admin, "inner", inner, everyone=True)
    target = {"connection": "inner", "file": "{start:%Y-%m}.csv"}
    run = by_hand(team, agree(team, folder_drop, {}, "bank/{start:%Y-%m}.csv", target), 9)
    assert run.verdict == "incomplete"


def test_a_star_that_takes_the_other_sides_file_never_reconciles(team, folder_drop):
    files = {"bank_2024-08.csv": rows(8), "books_2024-09.csv": rows(9)}
    run = by_hand(team, agree(team, folder_drop, files, "b*.csv", "books_{start:%Y-%m}.csv"), 9)
    assert run.verdict == "incomplete"


def test_a_kept_file_with_no_date_in_its_name_does_not_stand_in_for_a_new_one(team, folder_drop):
    files = {"bank.csv": rows(8), "books.csv": other(rows(8))}
    found = agree(team, folder_drop, files, "bank.csv", "books.csv", window=None)
    assert by_hand(team, found, 8).verdict == "reconciled"
    folder_drop.put("bank.csv", rows(9, 999))
    folder_drop.put("books.csv", rows(9))
    kept = {name: each.id for name, each in workflow.reconciliation(team.steward, found).last_files.items()}
    assert by_hand(team, found, 9, kept).verdict == "different"


def test_last_months_file_in_this_months_folder_is_the_same_file(team, folder_drop):
    files = {f"{m}/{n}.csv": t for m in ("08", "09") for n, t in (("bank", rows(8)), ("books", other(rows(8))))}
    found = agree(team, folder_drop, files, "{last_month:%m}/bank.csv", "{last_month:%m}/books.csv", window=None)
    assert by_hand(team, found, 8).verdict == "reconciled"
    run = by_hand(team, found, 9)
    assert (run.error_code, run.verdict) == ("same_file", None)


def test_one_stale_file_among_several_is_the_same_file(team, folder_drop, scheduled):
    files = {
        "bank_eu.csv": rows(7),
        "bank_us.csv": rows(8),
        "books_eu.csv": other(rows(7)),
        "books_us.csv": other(rows(8)),
    }
    found = agree(team, folder_drop, files, "bank_*.csv", "books_*.csv", window=None)
    assert by_hand(team, found, 8).verdict == "reconciled"
    folder_drop.put("bank_eu.csv", rows(9))
    folder_drop.put("books_eu.csv", other(rows(9)))
    after = scheduled(found)
    assert [after(minute).verdict for minute in (0, 1)] == [None, None]


def test_a_folder_that_keeps_its_files_needs_one_new_file_for_each_period(team, folder_drop):
    files = {"bank_a.csv": rows(7), "07/b.csv": other(rows(7)), "08/b.csv": other(rows(8)), "09/b.csv": other(rows(9))}
    found = agree(team, folder_drop, files, "bank_*.csv", "{start:%m}/b.csv")
    assert by_hand(team, found, 7).verdict == "reconciled"
    folder_drop.put("bank_b.csv", rows(8))
    assert by_hand(team, found, 8).verdict == "reconciled"
    assert by_hand(team, found, 9).error_code == "same_file"


def test_a_schedule_that_is_due_on_another_day_than_the_terms_is_refused(team, folder_drop):
    found = agree(team, folder_drop, {}, "bank_{today}.csv", "books_{today}.csv", window=None)
    with pytest.raises(workflow.Refused, match="another day in UTC"):
        workflow.set_schedule(team.steward, found, "0 7 * * *", "Asia/Tokyo")
    assert workflow.set_schedule(team.steward, found, "0 10 * * *", "Asia/Tokyo").schedule.timezone == "Asia/Tokyo"


def test_a_row_accepted_for_one_entity_is_not_accepted_for_another(team, folder_drop):
    files = {}
    for at, entity in enumerate(("de", "fr")):
        own = rows(9, 10 + at)
        files |= {f"bank_{entity}.csv": own + "FEE,2024-09-30,500\n", f"books_{entity}.csv": own}
    found = agree(team, folder_drop, files, "bank_{entity}.csv", "books_{entity}.csv", parameters={"entity": "text"})

    def run(entity):
        request = RunRequest(as_of=date(2024, 10, 1), parameters={"entity": entity})
        return workflow.run(team.steward, ended(team, workflow.start_run(team.steward, found, None, request)).id)

    first = run("de")
    workflow.accept_differences(
        team.steward, first.id, [each.id for each in first.result.rows.stream()], "Waived in de"
    )
    assert run("fr").review.findings_to_settle


def test_a_trial_reads_the_file_as_it_is_now(team, folder_drop):
    files = {"bank_2024-09.csv": rows(9), "09/b.csv": other(rows(9))}
    agree(team, folder_drop, files, "bank_{start:%Y-%m}.csv", "{start:%m}/b.csv")
    example = connections.take_example(team.steward, "drop", "bank_{start:%Y-%m}.csv")
    draft = workflow.new_draft(team.steward, terms(name="Another").to_dict(), {"source": example.id})
    folder_drop.put("bank_2024-09.csv", rows(9, 999))
    run = ended(team, workflow.try_draft(team.steward, draft.id, draft.revision, RunRequest(as_of=date(2024, 10, 1))))
    assert run.verdict == "different"

"""Rows that differ because a lookup lacks an entry are told so, on whichever side they show."""

import pytest

from tests.support.kinds import ALL
from tests.support.tables import run_tables

ROLLED = "roll_up: {amount: sum}"
TO_ACCOUNT = "look_up: [{table: accounts, by: {code: code}, take: {account: account}}]"
BY_ACCOUNT = "lookups: {accounts: {file: accounts.csv}}\nkey: [account]\ncompare: listed\ncolumns: {amount: {}}"
LEDGER = "code,amount\n" + "".join(f"c{code},{code + 1}0.50\n" for code in range(20))
BALANCES = "account,amount\n" + "".join(f"A{at},{4 * at + 3}1.00\n" for at in range(10))

RATES = "ccy,rate\nUSD,0.9\nGBP,1.2\nSEK,0.1\n"
IN_EUROS = "amount * CASE currency WHEN 'USD' THEN 0.9 WHEN 'GBP' THEN 1.2 WHEN 'SEK' THEN 0.1 ELSE 1 END"
TO_RATE = "look_up: [{table: rates, by: {currency: ccy}, take: {rate: rate}}]"
CONVERTED = (
    "lookups: {rates: {file: rates.csv}}\ncompare: listed\ncolumns: {amount: {source_sql: amount * rate, round: 2}}"
)
BOOKED = f"id, round({IN_EUROS}, 2) AS amount FROM orders"


def mapped(folder, without, balances=BALANCES, terms=BY_ACCOUNT):
    entries = (f"c{code},A{code // 2}\n" for code in range(20) if code not in without)
    (folder / "accounts.csv").write_text("code,account\n" + "".join(entries))
    return run_tables(folder, LEDGER, balances, terms, on_source=f"{TO_ACCOUNT}, {ROLLED}").findings


@pytest.mark.parametrize("without", [(7,), (4, 5), (4, 5, 7)])
def test_codes_that_a_mapping_lacks_are_one_finding_with_their_accounts(tmp_path, without):
    (finding,) = mapped(tmp_path, without)
    assert (finding.rule, finding.cause, finding.remedy) == ("no_entry", "transformation", None)
    assert "The lookup `accounts` has no entry for “c" in finding.text
    assert finding.amounts[0].net == 0


def test_another_fault_is_not_put_down_to_the_mapping(tmp_path):
    findings = mapped(tmp_path, (7,), BALANCES.replace("A9,391.00", "A9,400.00") + "B1,5.00\n")
    assert {each.rule: (each.differences, each.basis) for each in findings} == {
        "no_entry": (2, "inferred"),
        "unexplained_change": (1, "default"),
        "perhaps_no_entry": (1, "default"),
    }


def test_a_sensitive_code_with_no_entry_is_not_named(tmp_path):
    findings = mapped(
        tmp_path, (17,), terms=BY_ACCOUNT.replace("amount: {}", "amount: {}, code: {sensitive: true, role: context}")
    )
    assert "has no entry for 1 value of `code`" in findings[0].text
    assert "c17" not in repr(findings)


@pytest.mark.parametrize(
    ("target", "terms", "on_source"),
    [
        (BOOKED, "", ""),
        (BOOKED, "", "population: rate > 0"),
        (BOOKED, "key: []", ""),
        (f"day, round(sum({IN_EUROS}), 2) AS amount FROM orders GROUP BY 1", "key: [day]", ROLLED),
    ],
)
def test_a_rate_table_lacks_the_home_currency(explain, tmp_path, target, terms, on_source):
    (tmp_path / "rates.csv").write_text(RATES)
    converted = CONVERTED.replace("columns: {", "columns: {id: {}, ") if terms == "key: []" else CONVERTED
    run = explain(target, ALL, f"{converted}\n{terms}", on_source=f"{TO_RATE}, {on_source}")
    assert set(run.rules) == {"no_entry"}
    assert "The lookup `rates` has no entry for “EUR” (`currency` in Source)" in run.one("no_entry").text


def test_a_row_with_an_entry_keeps_its_own_cause(explain, tmp_path):
    (tmp_path / "rates.csv").write_text(RATES)
    target = BOOKED.replace(", 2)", ", 2) + (currency = 'USD')::INT * 5")
    assert set(explain(target, ALL, CONVERTED, on_source=TO_RATE).rules) == {"no_entry", "constant_offset"}


def test_a_key_that_a_missing_entry_splits_is_no_finer_grain(tmp_path):
    (tmp_path / "accounts.csv").write_text("code,account\nc1,A\n")
    source, target = "id,code,amount\n1,c1,10.00\n1,c2,20.00\n", "id,account,amount\n1,A,30.00\n"
    terms = "lookups: {accounts: {file: accounts.csv}}\ncolumns: {code: {role: context}}"
    findings = run_tables(tmp_path, source, target, terms, on_source=f"{TO_ACCOUNT}, {ROLLED}").findings
    assert [each.rule for each in findings] == ["no_entry"]


def test_under_passes_the_other_sides_rows_are_not_simply_missing(explain, tmp_path):
    (tmp_path / "rates.csv").write_text(RATES)
    terms = f"{CONVERTED}\nkey: []\nmatch: {{passes: [{{name: Alike, same: [id, amount]}}]}}"
    assert set(explain(BOOKED, ALL, terms, on_source=TO_RATE).rules) == {"no_entry", "perhaps_no_entry"}


def test_more_rows_than_lack_an_entry_are_not_all_put_down_to_it(explain, tmp_path):
    (tmp_path / "rates.csv").write_text(RATES)
    target = f"{BOOKED.replace('id,', 'currency,')} UNION ALL SELECT 'EUR', 1.00"
    terms = f"{CONVERTED.replace('columns: {', 'columns: {currency: {}, ')}\nkey: []"
    assert explain(target, ALL, terms, on_source=TO_RATE).rules == {"no_entry": 110, "perhaps_no_entry": 111}

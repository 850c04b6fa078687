import pytest

from recon_core import ReconError
from tests.support.tables import Sql, blocking, changed_keys, run_tables, save

RATES = "day,ccy,rate\n2026-09-04,USD,0.90\n2026-09-14,USD,0.92\n2026-09-04,EUR,1\n"
SALES = "id,paid_on,currency,amount\n1,2026-09-04,USD,100.00\n2,2026-09-09,USD,10.05\n3,2026-09-14,USD,100.00\n"
BOOKED = "id,amount\n1,90.00\n2,9.05\n3,92.00\n"
BY_DAY = "by: {currency: ccy}, as_of: {paid_on: day}, within: 5d, take: {rate: rate}"
LINES = "line,code,amount\n1,007,10.00\n2,008,5.50\n3,009,1.00\n"
ACCOUNTS = "code,account\n007,4000\n008,4000\n009,5000\n"
BALANCES = "account,amount\n4000,15.50\n5000,1.00\n"


def convert(folder, sales=SALES, rates=RATES, step=BY_DAY, lookup="", booked=BOOKED, more=""):
    terms = f"lookups: {{rates: {{file: {save(folder, 'rates', rates)}, {lookup}}}}}\ncompare: listed\n"
    terms += f"columns: {{amount: {{source_sql: amount * rate, round: 2}}, {more}}}"
    return run_tables(folder, sales, booked, terms, on_source=f"look_up: [{{table: rates, {step}}}]")


def mapped(folder, lines=LINES, accounts=ACCOUNTS, step="", side="", columns="", balances=BALANCES):
    terms = f"key: [account]\nlookups: {{accounts: {{file: {save(folder, 'accounts', accounts)}}}}}\ncompare: listed\n"
    own = f"look_up: [{{table: accounts, by: {{code: code}}, take: {{account: account}}, {step}}}]"
    terms += f"columns: {{amount: {{}}, {columns}}}"
    return run_tables(folder, lines, balances, terms, on_source=f"{own}, roll_up: {{amount: sum}}, {side}")


def lacking(result):
    return next(each.in_full for each in result.not_checked if each.id == "no_entry:source:1")


def test_each_row_takes_the_latest_rate_that_is_young_enough(tmp_path):
    result = convert(tmp_path)
    assert (result.verdict, result.counts.equal) == ("reconciled", 3)
    ((name, origin, rows),) = ((each.name, each.origin, each.rows) for each in result.scope.lookups)
    assert (name, origin, rows) == ("rates", "rates.csv", 3)
    assert [each.rows for each in result.scope.sides.source.steps] == [3, 3]


@pytest.mark.parametrize("day", ["2026-09-10", "2026-09-03", ""])
def test_a_row_with_no_rate_is_named_with_its_amount(day, tmp_path):
    result = convert(tmp_path, SALES.replace("2026-09-09", day), booked=BOOKED.replace("9.05", ""))
    assert (result.verdict, blocking(result)) == ("incomplete", {"no_entry:source:1"})
    assert f"“USD, {day or 'empty'}” (1 row, 10.05)" in lacking(result)


def test_a_lookup_is_read_in_its_own_way(tmp_path):
    german = "day;ccy;rate\n04.09.2026;USD;0,900\n14.09.2026;USD;0,92\n"
    assert convert(tmp_path, rates=german).verdict == "reconciled"
    typed = Sql("FROM (VALUES (DATE '2026-09-04', 'USD', 0.9::DOUBLE), ('2026-09-14', 'USD', 0.92)) t(day, ccy, rate)")
    assert convert(tmp_path, rates=typed).verdict == "reconciled"


def test_dates_of_a_lookup_that_read_two_ways_are_not_guessed(tmp_path):
    rates, sales = "day,ccy,rate\n04/09/2026,USD,0.90\n", SALES.partition("2,2026")[0]
    booked = "id,amount\n1,90.00\n"
    assert blocking(convert(tmp_path, sales, rates, booked=booked)) == {"reading:lookup:rates:day_first"}
    assert convert(tmp_path, sales, rates, lookup="read: {day_first: true}", booked=booked).verdict == "reconciled"


def test_a_key_that_stands_twice_stops_the_run_only_if_its_values_differ(tmp_path):
    assert mapped(tmp_path, accounts=f"{ACCOUNTS}007,4000\n").verdict == "reconciled"
    with pytest.raises(ReconError, match=r"`accounts` .* holds “007” more than once"):
        mapped(tmp_path, accounts=f"{ACCOUNTS}007,5000\n")


def test_codes_are_not_matched_as_numbers(tmp_path):
    assert "no_entry:source:1" in blocking(mapped(tmp_path, accounts=ACCOUNTS.replace("007", "7")))


@pytest.mark.parametrize("population", ["account >= 4000", "account >= 4000 AND line < 9"])
def test_a_population_does_not_hide_a_row_with_no_entry(population, tmp_path):
    result = mapped(tmp_path, f"{LINES}4,Z9,7.00\n", side=f"population: {population}")
    assert result.verdict == "incomplete"
    assert "“Z9” (1 row, 7.00)" in lacking(result)


def test_a_row_that_is_left_out_for_its_own_values_needs_no_entry(tmp_path):
    assert (
        mapped(tmp_path, f"{LINES}9,Z9,7.00\n", side="population: account >= 4000 AND line < 9").verdict == "reconciled"
    )


def test_the_owners_can_agree_to_let_a_row_with_no_entry_pass(tmp_path):
    result = mapped(tmp_path, f"{LINES}4,Z9,7.00\n", step="when_absent: empty", side="population: account >= 4000")
    assert result.verdict == "reconciled"
    assert "The terms let that pass" in lacking(result)


def test_a_sensitive_key_is_not_named(tmp_path):
    result = mapped(tmp_path, f"{LINES}4,Z9,7.00\n", columns="code: {sensitive: true, role: context}")
    assert "no_entry:source:1" in blocking(result)
    assert "Z9" not in str(result.to_dict())


def test_a_taken_column_is_compared_if_the_other_side_has_it(tmp_path):
    terms = f"lookups: {{rates: {{file: {save(tmp_path, 'rates', RATES)}}}}}"
    source, step = SALES.partition("2,2026")[0], f"look_up: [{{table: rates, {BY_DAY}}}]"
    assert run_tables(tmp_path, source, source, terms, on_source=step).verdict == "reconciled"
    with_rate = source.replace("amount", "amount,rate").replace("100.00", "100.00,0.91")
    assert changed_keys(run_tables(tmp_path, source, with_rate, terms, on_source=step)) == ["1"]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("by: {currency: cy}, take: {rate: rate}", "`cy`, which is not a column of the lookup `rates`. Did you mean"),
        ("by: {currency: ccy}, take: {amount: rate}", "already has a column `amount`"),
        ("as_of: {currency: day}, take: {rate: rate}", "`as_of` needs dates"),
        ("take: {rate: rate}", "`by` or `as_of`"),
    ],
)
def test_a_step_that_cannot_work_says_why(step, message, tmp_path):
    with pytest.raises(ReconError, match=message):
        convert(tmp_path, step=step)


KINDS = "code,account,kind\n007,4000,PL\n008,4000,PL\n009,5000,PL\n"


def of_a_kind(folder, entry, step=""):
    terms = f"lookups: {{accounts: {{file: {save(folder, 'accounts', KINDS + entry)}}}}}\n"
    terms += "key: [account]\ncompare: listed\ncolumns: {amount: }"
    own = f"look_up: [{{table: accounts, by: {{code: code}}, take: {{account: account, kind: kind}}, {step}}}]"
    own += ", roll_up: {amount: sum}, population: kind = 'PL' AND account >= 4000"
    return run_tables(folder, f"{LINES}4,Z9,7.00\n", BALANCES, terms, on_source=own)


@pytest.mark.parametrize("values", ["6000,", ",PL", "6000, ", "6000,#N/A", "6000,#REF!", "6000,n/a", "#N/A,#N/A"])
def test_an_entry_that_lacks_a_value_is_no_entry(values, tmp_path):
    result = of_a_kind(tmp_path, f"Z9,{values}\n")
    assert (result.verdict, blocking(result)) == ("incomplete", {"no_entry:source:1"})
    assert "`account` or `kind` is empty" in lacking(result) and "“Z9” (1 row, 7.00)" in lacking(result)
    assert of_a_kind(tmp_path, f"Z9,{values}\n", "when_absent: empty").verdict == "reconciled"


@pytest.mark.parametrize("entries", ["Z9,6000,NA\n", "Z9,6000,BS\nZ9,,\n", "Z9,6000,BS\nY1,#N/A,\n"])
def test_a_whole_entry_is_not_doubted_for_its_code_or_its_neighbours(entries, tmp_path):
    assert of_a_kind(tmp_path, entries).verdict == "reconciled"


@pytest.mark.parametrize("rate", ["", "#N/A", "NA", "."])
def test_an_older_rate_does_not_stand_in_for_one_that_is_not_filled_in(rate, tmp_path):
    result = convert(tmp_path, rates=f"{RATES}2026-09-08,USD,{rate}\n", booked=BOOKED.replace("9.05", ""))
    assert (result.verdict, blocking(result)) == ("incomplete", {"no_entry:source:1"})
    assert "“USD, 2026-09-09” (1 row, 10.05)" in lacking(result)


@pytest.mark.parametrize(
    ("first_row", "columns"), [("Smith,Oslo", ""), ("Smith code,Oslo", "code: {sensitive: true, role: context}")]
)
def test_a_lookup_that_lost_its_header_is_not_quoted(first_row, columns, tmp_path):
    with pytest.raises(ReconError, match="that the file has its header") as refusal:
        mapped(tmp_path, accounts=f"{first_row}\nJones,Rome\n", columns=columns)
    assert "Smith" not in str(refusal.value) and "Oslo" not in str(refusal.value)

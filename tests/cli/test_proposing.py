"""`recon propose` prints terms that run as they are, and says on standard error what it did not settle."""

import sys
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from recon_core import Agreement, reconcile
from recon_core.cli import main
from tests.support.books import books

DAYS = [date(2026, 9, 1) + timedelta(days=at) for at in range(28)]
AMOUNTS = [f"{(at * 7919) % 900 + 10}.{at % 90 + 10}" for at in range(28)]


@pytest.fixture
def propose(tmp_path, monkeypatch, capfd):
    """Gives the proposed agreement as saved beside its files, and what was said on standard error."""
    monkeypatch.chdir(tmp_path)

    def command(*words, **files):
        for name, content in files.items():
            Path(f"{name}.csv").write_text(content)
        monkeypatch.setattr(sys, "argv", ["recon", "propose", *(words or ("a.csv", "b.csv"))])
        with pytest.raises(SystemExit) as stop:
            main()
        printed, said = capfd.readouterr()
        assert not stop.value.code, said
        Path("terms.yaml").write_text(printed)
        return Agreement.load("terms.yaml"), said

    return command


def table(header, row):
    return f"{header}\n" + "".join(f"{row(at, AMOUNTS[at])}\n" for at in range(28))


def test_a_ledger_a_mapping_and_a_trial_balance_need_nothing_more(propose):
    for name, content in books().values():
        Path(name).write_bytes(content)
    terms, said = propose("ledger.csv", "trial_balance.xlsx", "--lookup", "mapping.csv")
    assert terms.target.unpivot.keep == ("Account", "Description")
    assert terms.source.look_up[0].by == {"Code": "Local code"}
    assert (terms.key, terms.source.roll_up) == (("Account", "month"), {"amount": "sum"})
    assert said.startswith("Only Trial balance has `Description`") and said.count("\n") == 1
    result = reconcile(terms.amended({"absent_is_zero": True, "columns": {"Description": {"role": "context"}}}))
    assert (result.verdict, result.counts.equal) == ("reconciled", 87)


@pytest.mark.parametrize(("header", "sign"), [("Debit,Credit", ""), ("Debit,Credit", "-"), ("Paid out,Paid in", "-")])
def test_an_amount_is_worked_out_from_two_columns_with_the_sign_that_the_data_shows(header, sign, propose):
    split = table(f"id,{header}", lambda at, amount: f"K{at},{amount}," if at % 3 else f"K{at},,{amount}")
    signed = table("id,amount", lambda at, amount: f"K{at},{'-' if bool(at % 3) == bool(sign) else ''}{amount}")
    for files in ({"a": split, "b": signed}, {"a": signed, "b": split}):
        terms, said = propose(**files)
        assert reconcile(terms).verdict == "reconciled"
        if (header, sign) == ("Debit,Credit", "-"):
            assert said.startswith("The sign is turned round") and "`Credit` less `Debit`" in said
            assert said.count("\n") == 1
        else:
            assert said == ""


@pytest.mark.parametrize("header", ["debit,credit", "Debit amount,Credit amount", "Dr,Cr"])
def test_swapped_postings_are_not_hidden_by_pairing_debits_with_credits(header, propose):
    terms, said = propose(a=postings("debit,credit"), b=postings(header, swapped=True))
    assert reconcile(terms).verdict == "different"
    assert "the postings may be swapped" in said


def test_a_bank_that_mirrors_the_books_is_paired_crosswise_and_said_to_be(propose):
    terms, said = propose(a=postings("Debit,Credit"), b=postings("Paid out,Paid in", swapped=True))
    assert reconcile(terms).verdict == "reconciled"
    assert "`Debit` of A is paired with `Paid in` of B" in said


def postings(header, *, swapped=False):
    return table(f"id,{header}", lambda at, own: f"K{at},{own}," if bool(at % 3) != swapped else f"K{at},,{own}")


def test_a_sign_that_passes_turn_round_is_pointed_out(propose):
    ours = table("id,day,amount", lambda at, amount: f"K{at},{DAYS[at // 3]},{amount}")
    theirs = table("line,booked,value", lambda at, amount: f"B{at}x,{DAYS[at // 3]},-{amount}")
    terms, said = propose(a=ours, b=theirs)
    assert terms.match and "The sign is turned round" in said


@pytest.mark.parametrize("mixed", [False, True])
def test_a_roll_up_does_not_add_up_currencies_unnoticed(mixed, propose):
    def two_lines(at, amount):
        own, other = ("USD", "EUR") if at % 2 else ("EUR", "USD")
        return f"K{at},goods,{own},{amount}\nK{at},freight,{other if mixed else own},5.00"

    orders = table("order_id,amount", lambda at, amount: f"K{at},{Decimal(amount) + 5}")
    terms, said = propose(a=table("order_id,item,currency,amount", two_lines), b=orders)
    assert terms.source.roll_up == {"amount": "sum"}
    assert reconcile(terms).verdict == ("incomplete" if mixed else "reconciled")
    assert ("`currency` holds several currencies in A" in said) == mixed


def test_two_sides_that_both_split_their_amounts_are_paired(propose):
    sides = (
        table(f"id,{each}", lambda at, own: f"K{at},{own}," if at % 3 else f"K{at},,{own}")
        for each in ("Debit,Credit", "Dr,Cr")
    )
    terms, _ = propose(**dict(zip("ab", sides, strict=True)))
    assert {name: each.target for name, each in terms.columns.items()} == {"Debit": "Dr", "Credit": "Cr"}


def test_an_amount_takes_its_sign_from_another_column(propose):
    marked = table("id,amount,dc", lambda at, amount: f"K{at},{amount},{'C' if at % 3 else 'D'}")
    terms, _ = propose(a=marked, b=table("id,amount", lambda at, amount: f"K{at},{'' if at % 3 else '-'}{amount}"))
    assert reconcile(terms).verdict == "reconciled"


def test_a_rate_is_looked_up_by_day_and_applied(propose):
    rates = "day,ccy,rate\n" + "".join(
        f"{day},{ccy},{rate}\n" for day in DAYS[::2] for ccy, rate in (("USD", "0.5"), ("GBP", "2.0"))
    )
    sales = table("id,sold,currency,price", lambda at, _: f"K{at},{DAYS[at]},{'USD' if at % 2 else 'GBP'},{at + 1}0.50")
    booked = table("id,sold,eur", lambda at, _: f"K{at},{DAYS[at]},{(10 * at + 10.5) * (0.5 if at % 2 else 2):.2f}")
    terms, _ = propose("a.csv", "b.csv", "--lookup", "rates.csv", a=sales, b=booked, rates=rates)
    assert terms.source.look_up[0].as_of == {"sold": "day"}
    assert reconcile(terms).verdict == "reconciled"


def test_totals_are_kept_apart_for_each_currency_and_the_reading_is_stated(propose):
    plain = table("id,currency,amount", lambda at, amount: f"K{at},{'USD' if at % 2 else 'EUR'},{amount}")
    terms, said = propose(a=plain.replace(",", ";").replace(".", ","), b=plain)
    assert (terms.total_by, terms.source.read.delimiter, terms.source.read.decimal) == (("currency",), ";", ",")
    assert (reconcile(terms).verdict, said) == ("reconciled", "")


def test_it_does_not_choose_between_equals(propose):
    terms, said = propose(
        a=table("id,fee", lambda at, amount: f"K{at},{amount}"),
        b=table("id,north,south", lambda at, amount: f"K{at},{amount},{amount}"),
    )
    assert not terms.columns
    assert "`fee` fits `north` and `south` of B equally well" in said
    assert reconcile(terms).verdict == "incomplete"


def test_a_key_that_repeats_is_not_called_the_best(propose, in_process):
    once = table("id,fee", lambda at, amount: f"K{at},{amount}")
    _, said = propose(a=f"{once}K1,{AMOUNTS[1]}\n", b=once)
    assert "The key repeats in A" in said
    assert in_process("keys", "a.csv", "b.csv")[1].startswith("No key is sound. The nearest, id, repeats.")


def test_several_files_are_one_side(propose):
    whole = table("id,fee", lambda at, amount: f"K{at},{amount}")
    header, *rows = whole.splitlines(True)
    terms, said = propose(
        "day*.csv", "b.csv", day1="".join([header, *rows[:9]]), day2="".join([header, *rows[9:]]), b=whole
    )
    assert (terms.source.file, reconcile(terms).verdict, said) == ("day*.csv", "reconciled", "")

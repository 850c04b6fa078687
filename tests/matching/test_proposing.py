"""Passes are proposed from the data, and only the safe ones match by themselves."""

from datetime import date, timedelta
from random import Random

import pytest

from recon_core import Agreement, engine, workflow
from recon_core.engine import Inputs
from recon_core.engine.api import run_unstored
from recon_core.result.matching import MatchState


def written_under(folder, source, target, terms=""):
    for name, lines in (("ours", source), ("theirs", target)):
        (folder / f"{name}.csv").write_text("\n".join(lines), "utf-8")
    (folder / "a.yaml").write_text(f"name: A\nsource: {{file: ours.csv}}\ntarget: {{file: theirs.csv}}\n{terms}")
    return Agreement.load(folder / "a.yaml")


def proposed(folder, source, target):
    return workflow.propose_agreement(written_under(folder, source, target), Inputs()).agreement


def links(agreement):
    """The rows of each match that needs no person, by their places in the files."""
    every = run_unstored(agreement, Inputs()).matches
    found = every.matches(every.numbers([MatchState.MATCHED]))
    return [({row.row for row in each.rows.source}, {row.row for row in each.rows.target}) for each in found]


def payments(count, amounts):
    """The number, day, day at the bank and cents of each."""
    random, start = Random(1), date(2025, 3, 1)
    for at in range(count):
        day = start + timedelta(days=random.randrange(27))
        yield 7000 + 13 * at, day, day + timedelta(days=random.randrange(3)), amounts(random)


def any_amount(random):
    return random.randint(100, 900_000) * random.choice([1, -1])


def written(cents, point="."):
    return f"{'-' * (cents < 0)}{abs(cents) // 100}{point}{abs(cents) % 100:02}"


LAYOUTS = {
    "German, with a letter for the sign": (
        "Buchungstag;Verwendungszweck;Umsatz;S/H",
        lambda day, text, cents: f"{day:%d.%m.%Y};{text};{written(abs(cents), ',')};{'SH'[cents > 0]}",
    ),
    "French, in two columns": (
        "Date opération;Libellé;Débit;Crédit",
        lambda day, text, cents: (
            f"{day:%d/%m/%Y};{text};{';' * (cents > 0)}{written(abs(cents), ',')}{';' * (cents < 0)}"
        ),
    ),
    "a card's, with the other sign": (
        "Posting Date,Memo,Charge",
        lambda day, text, cents: f"{day:%m/%d/%Y},{text},{written(-cents)}",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_statement_in_another_layout_is_matched_without_a_wrong_link(tmp_path, layout):
    (header, line), paid = LAYOUTS[layout], list(payments(150, any_amount))
    ledger = ["day,document,amount", *(f"{day},RE-{number},{written(cents)}" for number, day, _, cents in paid)]
    texts = [f"SEPA RE {number}" if at % 3 else "SEPA" for at, (number, *_) in enumerate(paid)]
    statement = [header, *(line(day, text, cents) for text, (_, _, day, cents) in zip(texts, paid, strict=True))]
    found = links(proposed(tmp_path, ledger, statement[:-10]))
    assert len(found) == 140
    assert all(ours == theirs for ours, theirs in found)


def test_a_pass_that_finds_partners_by_chance_only_suggests(tmp_path):
    """A third of each side has no partner, and there are so few amounts that it would find one all the same."""
    paid = list(payments(450, lambda random: 500 * random.randint(1, 250)))
    ledger = ["day,document,amount", *(f"{day},RE-{number},{written(cents)}" for number, day, _, cents in paid[:300])]
    lines = (f"{day},{f'RE {number}' * (at < 60)},{written(cents)}" for at, (number, _, day, cents) in enumerate(paid))
    statement = ["day,text,amount", *(each for at, each in enumerate(lines) if not 200 <= at < 300)]
    agreement = proposed(tmp_path, ledger, statement)
    assert {each.suggests for each in agreement.passes if each.near and not each.mentions} == {True}
    found = links(agreement)
    assert len(found) == 60
    assert all(ours == theirs for ours, theirs in found)


def test_sides_that_share_a_key_get_no_passes(tmp_path):
    rows = [f"RE-{number},{day},{written(cents)}" for number, day, _, cents in payments(80, any_amount)]
    agreement = proposed(tmp_path, ["document,day,amount", *rows], ["document,day,amount", *rows[3:]])
    assert (agreement.key, agreement.match) == (("document",), None)


NAMES = [
    f"{first} {second}"
    for second in ("Logistics", "Textiles", "Software", "Foods", "Metals")
    for first in ("Alder", "Birch", "Cedar", "Granite", "Juniper", "Kestrel", "Orchid", "Willow")
]


@pytest.mark.parametrize("named", [True, False])
def test_subscriptions_of_one_price_are_not_matched_to_strangers(tmp_path, named):
    """Every row has a candidate, so none is left to show what chance does. The bank cuts names short."""
    rows = [
        (name, date(2025, 3, 1 + at % 20), written(4900 if at < 20 else 7001 + 137 * at))
        for at, name in enumerate(NAMES)
    ]
    payers = ["SOMEONE ELSE" if at in (3, 11) else name.upper()[:11] for at, name in enumerate(NAMES)]
    statement = (
        f"{day + timedelta(days=1)},SO {payer * named},{amount}"
        for payer, (_, day, amount) in zip(payers, rows, strict=True)
    )
    ledger = ["customer,day,amount", *(",".join(map(str, each)) for each in rows)]
    agreement = proposed(tmp_path, ledger, ["day,text,amount", *statement])
    passes = [(each.name, each.suggests, each.near) for each in agreement.passes]
    near = {"day": ("0d", "1d")}
    assert passes == [("Start of customer and amount", False, near)] * named + [("Amount and date", True, near)]
    assert len(links(agreement)) == 38 * named


def test_amounts_and_running_balances_are_no_references(tmp_path):
    """They are whole numbers, under names that do not give them away. The books write their days as 20250304."""
    paid, stand = sorted(payments(30, lambda random: random.randint(1000, 90_000)), key=lambda each: each[1]), 500_000
    ledger, statement = ["jour,amount,copy,stand"], ["Date,amount,copy,stand,text"]
    for _, day, booked, amount in paid:
        stand += amount
        ledger.append(f"{day:%Y%m%d},{amount},{amount},{stand}")
        statement.append(f"{booked},{amount},{amount},{stand},SEPA")
    terms = engine.propose_passes(written_under(tmp_path, ledger, statement), Inputs()).changes
    assert terms["columns"]["jour"] == {"type": "date", "target": "Date", "role": "context"}
    assert all("near" in each and "mentions" not in each for each in terms["match"]["passes"])


def test_charges_are_added_up_to_their_payouts(tmp_path):
    charges = [(at % 12, cents) for at, (*_, cents) in enumerate(payments(60, lambda random: random.randint(99, 9999)))]
    ours = ["created,net,payout", *(f"2025-03-{at + 1:02} 10:00,{written(cents)},po_{at}" for at, cents in charges)]
    totals = (f"2025-03-{at + 3:02},{written(sum(own for of, own in charges if of == at))}" for at in range(12))
    agreement = written_under(tmp_path, ours, ["Date,Amount", *totals])
    (rule,) = engine.propose_passes(agreement, Inputs()).changes["match"]["passes"]
    assert (rule["group"], rule.get("suggest")) == ({"source": ["payout"]}, None)


def test_a_statement_under_two_titles_gets_its_posting_day_and_the_usual_sign(tmp_path):
    def halves(cents):
        return f"{';' * (cents < 0)}{written(abs(cents))}{';' * (cents > 0)}"

    paid = list(payments(30, any_amount))
    ours = ["Posting Date;Entry Date;Debit;Credit", *(f"{day};{late};{halves(cents)}" for _, day, late, cents in paid)]
    theirs = ["Compte courant", "Solde au 31/03/2025;12 345,00", "", "Date;Débit;Crédit"]
    theirs += [f"{late};{halves(-cents)}" for _, _, late, cents in paid]
    columns = engine.propose_passes(written_under(tmp_path, ours, theirs), Inputs()).changes["columns"]
    assert columns["Posting Date"] == {"target": "Date", "role": "context"}
    assert columns["amount"]["target_sql"] == 'COALESCE("Crédit", 0) - COALESCE("Débit", 0)'


def test_a_day_that_repeats_on_both_sides_is_no_key(tmp_path):
    rows = [f"2025-03-{max(at, 1):02},{written(1001 + 137 * at)}" for at in range(25)]
    agreement = written_under(tmp_path, ["day,amount", *rows], ["day,amount", *rows], "key: [day]")
    assert engine.propose_passes(agreement, Inputs()).changes["match"]["passes"]


def test_rows_signed_by_a_column_lead_to_their_closing_balance(tmp_path):
    rows = ["2025-03-01,A1,Rent,30.00,Cr,70.00", "2025-03-02,A2,Sale,5.00,Dr,75.00", "2025-03-03,A3,Fee,1.00,Cr,74.00"]
    ours = ["day,ref,text,amount,side,balance", "2025-03-01,,Opening Balance,100.00,Dr,100.00", *rows]
    ours.append("2025-03-31,,Closing Balance,74.00,Cr,74.00")
    agreement = written_under(tmp_path, ours, [ours[0], *rows], "key: [ref]")
    assert run_unstored(agreement, Inputs()).verdict == "reconciled"


def test_open_items_get_no_scope_cause_and_slow_cheques_are_in_transit(tmp_path):
    ours, theirs = ["day,kind,ref,amount,balance"], ["day,ref,amount"]
    for at in range(150):
        day, is_cheque = date(2025, 3, 1 + at // 5), at % 5 == 0
        reference = f"R{at}" * (at % 10 != 1)
        ours.append(f"{day},{'Cheque' if is_cheque else 'Transfer'},{reference},{10 + at}.25,{90_000 - 10 * at}.50")
        if (booked := day + timedelta(days=12 * is_cheque)).month == 3 and (is_cheque or at < 125 or at == 149):
            theirs.append(f"{booked},R{at},{10 + at}.25")
    terms = """compare: listed
columns: {amount: {total: true}}
match: {passes: [{name: Reference, same: [ref, amount]}, {name: Day, same: [ref], near: {day: [0d, 1d]}}]}"""
    findings = run_unstored(written_under(tmp_path, ours, theirs, terms), Inputs()).findings
    assert "scope" not in {each.cause for each in findings}
    assert any(each.cause == "timing" and "“Cheque” took up to 12 days" in repr(each) for each in findings)


def test_customers_that_two_systems_number_are_matched_by_their_details(tmp_path):
    ours = (f"{at + 1},{name},55501{at:02}123" for at, name in enumerate(NAMES))
    theirs = (
        f"{40 - at},{name}{'s' * (at % 2)},{f'(555) 01{at // 10}-{at % 10}123' * (at > 7)}"
        for at, name in enumerate(NAMES)
    )
    agreement = proposed(tmp_path, ["id,Name,Phone", *ours], ["account_no,account_name,tel", *theirs])
    assert (agreement.columns["Name"].target, agreement.columns["Phone"].target) == ("account_name", "tel")
    assert "regexp_replace" in agreement.columns["Phone"].target_sql
    assert any(each.similar for each in agreement.passes)


def test_credit_less_debit_that_moves_the_balance_is_no_turned_sign(tmp_path):
    theirs = ["day,Debit,Credit,Balance", "2025-03-01,,9.50,9.50", "2025-03-02,2.00,,7.50", "2025-03-03,1.00,,6.50"]
    terms = """columns: {amount: {target_sql: 'COALESCE("Credit", 0) - COALESCE("Debit", 0)'}}"""
    agreement = written_under(tmp_path, ["day,amount", "2025-03-01,9.50"], theirs, terms)
    assert "turned" not in " ".join(engine.survey(agreement, Inputs()).unsettled)

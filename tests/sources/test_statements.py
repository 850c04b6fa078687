"""One statement in each bank format gives the same entries, and is checked against its own balances."""

from datetime import date

import pytest

from recon_core import ReconError
from recon_core.engine import Inputs, run
from recon_core.matching.open_items import EarlierRun
from recon_core.result.matches import MATCHES_FILE
from tests.sources.test_files import read
from tests.support.tables import agreement_for, blocking, codes, run_tables

LEDGER = "reference,booking_date,amount\n1001,2026-09-04,-250.10\nINV7,2026-09-07,1000.00\n"
TERMS = "key: [reference]\ncompare: listed\ncolumns: {amount: , booking_date: }"


def camt(closing="849.90"):
    def money(amount, direction):
        return f'<Amt Ccy="EUR">{amount}</Amt><CdtDbtInd>{direction}</CdtDbtInd>'

    def balance(code, amount):
        return f"<Bal><Tp><CdOrPrtry><Cd>{code}</Cd></CdOrPrtry></Tp>{money(amount, 'CRDT')}</Bal>"

    def entry(amount, direction, day, reference, status="BOOK"):
        details = f"<NtryDtls><TxDtls><Refs><EndToEndId>{reference}</EndToEndId></Refs></TxDtls></NtryDtls>"
        return f"<Ntry>{money(amount, direction)}<Sts>{status}</Sts><BookgDt><Dt>{day}</Dt></BookgDt>{details}</Ntry>"

    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.02">'
        f"<BkToCstmrStmt><Stmt><Id>9</Id><Acct><Id><IBAN>DE00123</IBAN></Id></Acct>{balance('OPBD', '100.00')}"
        f"{balance('CLBD', closing)}{entry('250.10', 'DBIT', '2026-09-04', '1001')}"
        f"{entry('1000.00', 'CRDT', '2026-09-07', 'INV7')}{entry('5.00', 'DBIT', '2026-09-08', 'X', 'PDNG')}"
        "</Stmt></BkToCstmrStmt></Document>\n"
    )


def mt940(closing="849.90", opening="100.00", entries=True):
    lines = [":20:S9", ":25:DE00123", ":28C:9/1", f":60F:C260901EUR{opening}"]
    if entries:
        lines += [":61:2609040904D250,10NCHK1001", ":86:Cheque", ":61:2609070907C1000,NTRFINV7//B2", ":86:Invoice 7"]
    return "\r\n".join([*lines, f":62F:C260930EUR{closing}", "-", ""]).replace(".", ",")


def bai2(closing="849.90"):
    day = "02,US1,BANK,1,{},,USD,2/\n03,123,USD,010,{},,,015,{},,/\n"
    day += "16,{},{},Z,B1,{},Text\n49,{total},3/\n98,{total},1,5/\n"
    days = [
        (260904, 10000, -15010, 475, 25010, 1001),
        (260907, -15010, int(closing.replace(".", "")), 175, 100000, "INV7"),
    ]
    totals = [each[1] + each[2] + each[4] for each in days]
    groups = "".join(day.format(*each, total=total) for each, total in zip(days, totals, strict=True))
    return f"01,BANK,US1,260930,0100,1,,,2/\n{groups}99,{sum(totals)},2,12/\n"


OFX = """OFXHEADER:100
DATA:OFXSGML
VERSION:102

<OFX><BANKMSGSRSV1><STMTTRNRS><STMTRS><CURDEF>USD<BANKACCTFROM><ACCTID>123</BANKACCTFROM><BANKTRANLIST>
<STMTTRN><TRNTYPE>CHECK<DTPOSTED>20260904120000[-5:EST]<TRNAMT>-250.10<FITID>1<CHECKNUM>1001</STMTTRN>
<STMTTRN><TRNTYPE>CREDIT<DTPOSTED>20260907<TRNAMT>1000,00<FITID>2<REFNUM>INV7<NAME>A &amp; B</STMTTRN>
</BANKTRANLIST><LEDGERBAL><BALAMT>849.90</LEDGERBAL></STMTRS></STMTTRNRS></BANKMSGSRSV1></OFX>
"""
FILES = {"a.xml": camt(), "a.sta": mt940(), "a.bai": bai2(), "a.qfx": OFX}


@pytest.mark.parametrize("name", FILES)
def test_a_statement_reads_like_the_ledger_whatever_it_is_called(name, tmp_path):
    result = read(tmp_path, "download.txt", FILES[name], LEDGER, terms=TERMS)
    assert (result.verdict, result.counts.equal) == ("reconciled", 2)
    assert ("no_balances" if name == "a.qfx" else "control_total") in codes(result)
    assert any(each.id == "unbooked:source" for each in result.not_checked) == (name == "a.xml")


@pytest.mark.parametrize("write", [camt, mt940, bai2])
def test_entries_that_do_not_lead_to_the_closing_balance_cannot_reconcile(write, tmp_path):
    assert blocking(read(tmp_path, "a", write("849.91"), LEDGER, terms=TERMS)) == {"balance:source"}


def test_a_statement_that_is_missing_between_two_is_noticed(tmp_path):
    following, later = (mt940(each, each, entries=False) for each in ("849.90", "700.00"))
    assert not blocking(read(tmp_path, "a", mt940() + following, LEDGER, terms=TERMS))
    assert blocking(read(tmp_path, "a", mt940() + later, LEDGER, terms=TERMS)) == {"balance_gap:source"}


@pytest.mark.parametrize("name", FILES)
def test_a_statement_that_is_cut_short_is_refused(name, tmp_path):
    with pytest.raises(ReconError, match="cut short or does not keep to that format"):
        read(tmp_path, name, FILES[name][: FILES[name].index("INV7") + 4], LEDGER, terms=TERMS)


def test_entities_in_a_statement_are_not_expanded(tmp_path):
    with_entity = camt().replace("<Document", '<!DOCTYPE d [<!ENTITY r "INV7">]><Document').replace(">INV7<", ">&r;<")
    with pytest.raises(ReconError):
        read(tmp_path, "a.xml", with_entity, LEDGER, terms=TERMS)


def book(opening, closing, rows=LEDGER):
    rows = rows.replace("\n", f"\nOpening balance,,{opening}\n", 1) if opening else rows
    return f"{rows}Closing balance,,{closing}\n"


def balances(result):
    return next(each for each in result.not_checked if each.id == "stated_balances")


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("has_opening", [True, False])
def test_equal_rows_with_unequal_balances_cannot_reconcile(name, has_opening, tmp_path):
    assert run_tables(tmp_path, FILES[name], book(has_opening and "100.00", "849.90"), TERMS).verdict == "reconciled"
    result = run_tables(tmp_path, FILES[name], book(has_opening and "130.00", "879.90"), TERMS)
    assert (result.verdict, blocking(result)) == ("incomplete", {"stated_balances"})
    assert balances(result).details == "Source closes at 849.90 and Target at 879.90, which leaves 30.00 unexplained."


@pytest.mark.parametrize("name", ["a.sta", "a.qfx"])
@pytest.mark.parametrize(
    ("opening", "closing", "verdict"),
    [
        ("-100.00", "-849.90", "reconciled"),
        ("", "-849.90", "reconciled"),
        ("100.00", "-649.90", "incomplete"),
        ("", "849.90", "incomplete"),
    ],
)
def test_a_balance_takes_the_sign_of_its_amounts(name, opening, closing, verdict, tmp_path):
    turned = book(opening, closing, LEDGER.replace("-250", "250").replace("1000.00", "-1000.00"))
    terms = TERMS.replace("amount: ", "amount: {target_sql: -amount}")
    assert run_tables(tmp_path, FILES[name], turned, terms).verdict == verdict


def test_balances_are_compared_where_debits_and_credits_cancel_or_stand_apart(tmp_path):
    def journal(opening, closing, credit):
        rows = f"1,5.00,,\n2,,{credit},\n3,1.00,,\n"
        first, last = f"Opening balance,0.00,0.00,{opening}\n", f"Closing balance,6.00,{credit},{closing}\n"
        return f"id,debit,credit,balance\n{first}{rows}{last}"

    for credit, closing in (("2.00", "14.00"), ("6.00", "10.00")):
        ours, theirs = journal("10.00", closing, credit), journal("110.00", f"1{closing}", credit)
        assert run_tables(tmp_path, ours, ours).verdict == "reconciled"
        assert blocking(run_tables(tmp_path, ours, theirs)) == {"stated_balances"}


def test_balances_that_differ_by_a_missing_row_are_not_blamed_on_the_period_before(tmp_path):
    result = run_tables(tmp_path, mt940(), book("100.00", "-150.10", LEDGER.partition("INV7")[0]), TERMS)
    assert (result.verdict, blocking(result)) == ("different", set())


def test_balances_are_not_compared_for_a_part_of_the_rows_nor_shown_if_sensitive(tmp_path):
    other, part = book("130.00", "879.90"), "population: amount > 0"
    result = run_tables(tmp_path, mt940(), other, TERMS, on_source=part, on_target=part)
    assert result.verdict == "reconciled" and "were not compared" in balances(result).text
    result = run_tables(tmp_path, mt940(), other, TERMS.replace("amount: ", "amount: {sensitive: true}"))
    assert result.verdict == "incomplete" and "879.90" not in str(result.to_dict())


def test_the_balances_of_several_files_are_joined(tmp_path):
    header, first, second = LEDGER.splitlines(True)
    for start, verdict in (("1", "reconciled"), ("11", "incomplete")):
        middle, end = ("-150.10", "849.90") if start == "1" else ("849.90", "1849.90")
        (tmp_path / "day1.csv").write_text(book(f"{start}00.00", middle, header + first))
        (tmp_path / "day2.csv").write_text(book(middle, end, header + second))
        assert run_tables(tmp_path, mt940(), tmp_path / "day*.csv", TERMS).verdict == verdict


@pytest.mark.parametrize(
    ("opening", "closing", "doubts"), [("90.00", "95.00", set()), ("91.00", "96.00", {"stated_balances"})]
)
def test_an_open_item_explains_its_part_of_the_opening_balances(opening, closing, doubts, tmp_path):
    header, terms = "id,day,amount\n", "match: {carry_forward: 90d}"
    august = (f"{header}1,2026-08-03,7.00\n{more}" for more in ("", "2,2026-08-30,-10.00\n"))
    before = run(agreement_for(tmp_path, *august, terms), Inputs(), tmp_path / "august")
    matches, scope = tmp_path / "august" / MATCHES_FILE, before.scope
    earlier = EarlierRun("august", scope.layout, date(2026, 8, 31), matches, terms=scope.agreement)
    bank = book("100.00", "95.00", f"{header}2,2026-08-30,-10.00\n3,2026-09-04,5.00\n")
    ledger = book(opening, closing, f"{header}3,2026-09-04,5.00\n")
    result = run_tables(tmp_path, bank, ledger, terms, find_earlier=lambda rows: earlier)
    assert (blocking(result), result.counts.differences) == (doubts, 0)

"""One statement in each bank format gives the same entries, and is checked against its own balances."""

import pytest

from recon_core import ReconError
from tests.sources.test_files import read
from tests.support.tables import blocking, codes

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

"""ISO 20022's camt.053 statement, and the camt.052 report and camt.054 notice, which share its entries."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring

from recon_core.sources.files.statements.values import Entry, Statement, joined


def statements(text: str) -> Iterator[Statement]:
    root: Element = fromstring(text[text.index("?>") + 2 :] if text.lstrip().startswith("<?xml") else text)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    for each in (element for element in root.iter() if element.tag in ("Stmt", "Rpt", "Ntfctn")):
        balances = {_first(own, "Tp/CdOrPrtry/Cd"): _signed(own) for own in reversed(each.findall("Bal"))}
        # A statement of several pages has interim balances where they meet.
        interim = [_signed(own) for own in each.findall("Bal") if _first(own, "Tp/CdOrPrtry/Cd") == "ITBD"]
        opening = balances.get("OPBD", balances.get("PRCD"))
        if opening is None and len(interim) > ("CLBD" not in balances):
            opening = interim.pop(0)
        entries = each.findall("Ntry")
        booked = [own for own in entries if _first(own, "Sts/Cd", "Sts") in ("BOOK", None)]
        yield Statement(
            _first(each, "Acct/Id/IBAN", "Acct/Id/Othr/Id"),
            _first(each, "LglSeqNb", "ElctrncSeqNb", "Id"),
            opening,
            balances.get("CLBD", interim[-1] if interim else None),
            list(map(_entry, booked)),
            pending=len(entries) - len(booked),
        )


def _entry(entry: Element) -> Entry:
    """An entry that books several payments at once stays one row, as it is on the account."""
    amount, details = _signed(entry), entry.findall("NtryDtls/TxDtls")
    party = "Cdtr" if (amount < 0) != (_first(entry, "RvslInd") == "true") else "Dbtr"
    references = (
        _first(each, "Refs/ChqNb", "RmtInf/Strd/CdtrRefInf/Ref", "Refs/EndToEndId", "Refs/InstrId") for each in details
    )
    texts = [text.text for each in details for text in (*each.findall("RmtInf/Ustrd"), *each.findall("AddtlTxInf"))]
    return Entry(
        _day(entry, "BookgDt"),
        _day(entry, "ValDt"),
        amount,
        next(each.get("Ccy") for each in entry.findall("Amt")),
        joined(*(each for each in references if each != "NOTPROVIDED")),
        _first(entry, "AcctSvcrRef", "NtryRef", "NtryDtls/TxDtls/Refs/AcctSvcrRef"),
        joined(*(_first(each, f"RltdPties/{party}/Nm", f"RltdPties/{party}/Pty/Nm") for each in details)),
        joined(*texts, _first(entry, "AddtlNtryInf")),
        _first(entry, "BkTxCd/Domn/Fmly/SubFmlyCd", "BkTxCd/Prtry/Cd"),
    )


def _first(element: Element, *paths: str) -> str | None:
    return next(filter(None, ((element.findtext(path) or "").strip() for path in paths)), None)


def _signed(element: Element) -> Decimal:
    """The indicator gives the direction on the account, for a reversal too."""
    amount = Decimal(_first(element, "Amt") or "")
    return {"CRDT": amount, "DBIT": amount.copy_negate()}[_first(element, "CdtDbtInd") or ""]


def _day(element: Element, name: str) -> date | None:
    written = _first(element, f"{name}/Dt", f"{name}/DtTm")
    return date.fromisoformat(written[:10]) if written else None

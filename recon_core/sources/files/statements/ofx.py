"""OFX and QFX, from banks, card issuers and brokers. They give no opening balance."""

import html
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from xml.etree.ElementTree import Element

from ofxtools.Parser import TreeBuilder

from recon_core.sources.files.statements.values import Entry, Statement, Trade, joined


def statements(text: str) -> Iterator[Statement]:
    if "</OFX>" not in text or text.count("<OFX>") > 1:
        raise ValueError("it must have one end")
    builder = TreeBuilder()
    builder.feed(text[text.index("<OFX>") :])
    for each in (own for own in builder.close().iter() if own.tag in ("STMTRS", "CCSTMTRS", "INVSTMTRS")):
        currency = _text(each, "CURDEF")
        entries = [_entry(own, currency) for own in each.iter("STMTTRN")]
        listed = (own for trades in each.iter("INVTRANLIST") for own in trades)
        entries += [_trade(own, currency) for own in listed if own.find(".//INVTRAN") is not None]
        yield Statement(_text(each, "ACCTID"), None, None, _number(each, "LEDGERBAL/BALAMT"), entries)


def _entry(entry: Element, currency: str | None) -> Entry:
    if (amount := _number(entry, "TRNAMT")) is None:
        raise ValueError("an entry has no amount")
    return Entry(
        _day(entry, "DTPOSTED"),
        _day(entry, "DTAVAIL"),
        amount,
        _text(entry, "CURRENCY/CURSYM") or currency,
        _text(entry, "CHECKNUM") or _text(entry, "REFNUM"),
        _text(entry, "FITID"),
        _text(entry, "NAME"),
        _text(entry, "MEMO"),
        _text(entry, "TRNTYPE"),
    )


def _trade(trade: Element, currency: str | None) -> Trade:
    return Trade(
        _day(trade, "DTTRADE"),
        _day(trade, "DTSETTLE"),
        _number(trade, "TOTAL"),
        _text(trade, "CURRENCY/CURSYM") or currency,
        bank_reference=_text(trade, "FITID"),
        description=_text(trade, "MEMO"),
        type=trade.tag,
        security=_text(trade, "UNIQUEID"),
        units=_number(trade, "UNITS"),
        unit_price=_number(trade, "UNITPRICE"),
    )


def _text(element: Element, path: str) -> str | None:
    return joined(html.unescape(element.findtext(f".//{path}") or ""))


def _number(element: Element, path: str) -> Decimal | None:
    """The standard allows a point or a comma as the decimal mark, and no other mark."""
    return Decimal(written.replace(",", ".")) if (written := _text(element, path)) else None


def _day(element: Element, path: str) -> date | None:
    return datetime.strptime(written[:8], "%Y%m%d").date() if (written := _text(element, path)) else None

"""SWIFT's MT940 statement and MT942 report."""

import io
import logging
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import mt940

from recon_core.sources.files.statements.values import Entry, Statement, joined

logging.getLogger("mt940").setLevel(logging.CRITICAL)  # it would log the lines that it cannot read


def statements(text: str) -> Iterator[Statement]:
    # ASN Bank writes longer references than the standard allows.
    tags: dict[int | str, mt940.tags.Tag] = {}
    if re.search(r"(?m)^:25:NL[0-9]{2}ASNB", text):
        tags[mt940.tags.StatementASNB.id] = mt940.tags.StatementASNB()
    # Without its options, the parser gives a reversed credit the wrong sign.
    found = mt940.parse_statements(io.StringIO(text), tags=tags, options=mt940.Options.all())
    if sum(map(len, found)) != len(re.findall(r"(?m)^:61:", text)):
        raise ValueError("some entries were not read")
    for each in found:
        data = each.data
        opening, closing = (_balance(data, end) for end in ("opening", "closing"))
        if opening is not None and closing is None:
            raise ValueError("a statement has no end")
        number = "/".join(filter(None, (data.get("statement_number"), data.get("sequence_number")))) or None
        yield Statement(
            data.get("account_identification"), number, opening, closing, [_entry(own.data) for own in each]
        )


def _balance(data: dict[str, Any], end: str) -> Decimal | None:
    names = (f"final_{end}_balance", f"intermediate_{end}_balance", f"{end}_balance")
    return next((data[name].amount.amount for name in names if data.get(name)), None)


def _entry(data: dict[str, Any]) -> Entry:
    references = (data.get(name) for name in ("customer_reference", "end_to_end_reference"))
    texts = (data.get(name) for name in ("transaction_details", "posting_text", "purpose", "additional_purpose"))
    return Entry(
        data.get("guessed_entry_date") or data["date"],
        data["date"],
        data["amount"].amount,
        data.get("currency"),
        joined(next((each for each in references if each and each.strip() not in ("NONREF", "NOTPROVIDED")), None)),
        joined(data.get("bank_reference")),
        joined(data.get("applicant_name")),
        joined(*texts, data.get("extra_details")),
        data.get("id"),
    )

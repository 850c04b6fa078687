"""Tells a column of categories, such as a status, from one that names parties or other single things.

A category may be spelled otherwise, or left out, by agreement. The same terms for one payee would let a run reconcile
while that payee's money is elsewhere or gone.
"""

from recon_core.agreement import SideName
from recon_core.comparison.plan import Field
from recon_core.explain.context import RuleContext
from recon_core.explain.money import money_rank, name_words
from recon_core.explain.patterns.samples import FEW_VALUES, is_code
from recon_core.explain.patterns.segments import Among, Beyond, Part

_MOST_KINDS = 60  # in a column whose name says that it holds categories
_KINDS = frozenset(
    """type kind status state stage category class group segment tier channel method mode flag region country currency
    unit reason""".split()  # noqa: SIM905
)
_PARTIES = frozenset(
    """payee payer payor customer cust client vendor supplier merchant beneficiary recipient sender counterparty party
    partner creditor debtor employee member patient tenant donor holder owner buyer seller borrower contractor user
    person company firm iban kunde lieferant empfänger kreditor debitor fournisseur cliente proveedor""".split()  # noqa: SIM905
)
_IDENTIFIERS = frozenset("id no nr num number ref reference name email account acct konto sku".split())  # noqa: SIM905
_SUFFIXES = frozenset(["id", "no", "nr", "num", "number", "name", "code", "key", "ref"])


def names_parties(field: Field) -> bool:
    """Going by its name: `payee` and `customer_id` do, and `customer_type` does not."""
    return _subject(field) in _PARTIES and not _names_kinds(field)


def holds_categories(context: RuleContext, side: SideName, field: Field, more: int = 0) -> bool:
    """`more` counts its values that no matched row has."""
    if not _names_kinds(field) and (_names_single_things(field) or money_rank(field) > 1):
        return False
    matched = context.tallies.matched(side, (field,))
    return matched is not None and len(matched) + more <= (_MOST_KINDS if _names_kinds(field) else FEW_VALUES)


def is_a_kind_of_row(context: RuleContext, side: SideName, part: Part) -> bool:
    """Whether a condition picks rows by what they are, and not by whose they are."""
    if isinstance(part, Beyond):
        return not _names_single_things(part.field)
    if not isinstance(part, Among) or part.labels == (None,):
        return True
    is_nothing = set(part.labels) <= {None, "0"} and not (is_code(part.field) or _names_single_things(part.field))
    return is_nothing or holds_categories(context, side, part.field, more=len(part.labels))


def singles_out_a_party(part: Part) -> bool:
    return isinstance(part, Among) and any(part.labels) and names_parties(part.field)


def _subject(field: Field) -> str:
    return next((each for each in reversed(name_words(field.name)) if each not in _SUFFIXES), "")


def _names_kinds(field: Field) -> bool:
    return field.form.kind == "boolean" or _subject(field) in _KINDS or name_words(field.name)[:1] in (["is"], ["has"])


def _names_single_things(field: Field) -> bool:
    last = [each for each in name_words(field.name) if each not in ("code", "key")][-1:]
    return names_parties(field) or not (_names_kinds(field) or _IDENTIFIERS.isdisjoint(last))

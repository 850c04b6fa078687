"""The key equals exactly one unmatched key of the other side, if case, spaces, punctuation and zeros are ignored."""

from collections.abc import Iterator

from recon_core.agreement import ColumnTerms, SideName, other
from recon_core.comparison.columns.normalise import text_rules
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import FINDING, RESPELLED_KEYS, SIDE, UNMATCHED_ROWS
from recon_core.duck import Sql, all_of
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.remedies import for_column
from recon_core.result import Basis, Cause, Remedy

_REMEDIES = (
    ("spaces at the ends", {"trim": True}),
    ("case", {"ignore_case": True}),
    ("case and spaces at the ends", {"trim": True, "ignore_case": True}),
)


def respelled_key(context: RuleContext, side: SideName) -> Iterator[Claim]:
    key, counts = context.plan.key, context.counts
    if not (counts.only_in_source and counts.only_in_target and any(field.form.kind == "text" for field in key)):
        return
    # The table is kept from the first side to the second, so that both keys of a pair are claimed.
    # The zero in 2026-001 leads on one side only once the dash is gone, so keys get a second try with their zeros.
    for unpad in (True, False):
        context.db.execute(f"""
            INSERT INTO {RESPELLED_KEYS} SELECT unnest([min(rowid), max(rowid)]) FROM {UNMATCHED_ROWS}
            WHERE {FINDING} = 0 AND rowid NOT IN (FROM {RESPELLED_KEYS})
            GROUP BY {", ".join(_bare(each, unpad) for each in key)} HAVING count(*) = 2 AND min({SIDE}) <> max({SIDE})
                AND {all_of(_same_numbers(each) for each in key if each.form.kind == "text")}""")
    yield Claim(
        "respelled_key",
        Cause.TRANSFORMATION,
        Basis.PROVEN,
        f"rowid IN (FROM {RESPELLED_KEYS})",
        "Keys spelled differently",
        f"{context.label(other(side))} has each of them under another spelling: "
        "the keys differ only in case, spaces, punctuation or leading zeros.",
        "Mend the spelling where the key is copied, or agree to set it aside.",
        remedy=_remedy(context),
        because_of_one=f"{context.label(other(side))} has it under another spelling: "
        "the keys differ only in case, spaces, punctuation or leading zeros.",
    )


def _remedy(context: RuleContext) -> Remedy | None:
    """The fewest terms that match the most keys. No term ignores punctuation or zeros."""
    plan = context.plan
    texts = [field for field in plan.key if field.form.kind == "text"]

    def paired(terms: dict[str, bool]) -> int:
        key = (
            text_rules(each.column_sql, ColumnTerms.model_validate(terms)) if each in texts else each.column_sql
            for each in plan.key
        )
        return context.count_once(
            f"(SELECT 1 FROM {UNMATCHED_ROWS} WHERE rowid IN (FROM {RESPELLED_KEYS}) GROUP BY {', '.join(key)} "
            f"HAVING count(*) > 1)"
        )

    label, terms = max(_REMEDIES, key=lambda each: paired(each[1]))
    if not paired(terms):
        return None
    columns = {name: own for each in texts for name, own in for_column(plan, each, terms)["columns"].items()}
    return Remedy(f"Match keys without regard to {label}", {"columns": columns})


def _bare(field: Field, unpad: bool) -> Sql:
    if field.form.kind != "text":
        return field.column_sql
    text = f"lower(nfc_normalize({field.column_sql}))"
    if unpad:
        text = rf"regexp_replace({text}, '(^|[^0-9.])0+([0-9])', '\1\2', 'g')"
    return rf"coalesce(nullif(regexp_replace({text}, '[^\pL\pN\pM]', '', 'g'), ''), {field.column_sql})"


def _same_numbers(field: Field) -> Sql:
    """Whether a group of two keys has the same numbers.

    Punctuation may come or go, but not move: order 1, line 12 is not order 11, line 2.
    """
    numbers = f"list_transform(regexp_extract_all({field.column_sql}, '[0-9]+'), lambda digits: ltrim(digits, '0'))"
    return f"(min({numbers}) = max({numbers}) OR min(len({numbers})) <> max(len({numbers})))"

"""The key equals exactly one unmatched key of the other side, if case, spaces, punctuation and zeros are ignored."""

from collections.abc import Iterator

from recon_core.agreement import ColumnTerms, SideName
from recon_core.comparison.columns.normalise import text_rules
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import FINDING, RESPELLED_KEYS, SIDE, UNMATCHED_ROWS
from recon_core.duck import Sql, all_of, any_of
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.remedies import for_column
from recon_core.explain.wording import for_instance
from recon_core.result import Basis, Cause, Remedy

_MOST_COLUMNS = 24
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
    # Case and spaces go first, since two keys of one side may differ only in their punctuation.
    plain = ColumnTerms(trim=True, ignore_case=True)
    folded = (text_rules(each.column_sql, plain) if each.form.kind == "text" else each.column_sql for each in key)
    context.db.execute(f"""
        INSERT INTO {RESPELLED_KEYS} SELECT unnest([min(rowid), max(rowid)]) FROM {UNMATCHED_ROWS} WHERE {FINDING} = 0
        GROUP BY {", ".join(folded)} HAVING count(*) = 2 AND min({SIDE}) <> max({SIDE})""")
    # The zero in 2026-001 leads on one side only once the dash is gone, so keys get a second try with their zeros.
    for unpad in (True, False):
        context.db.execute(f"""
            INSERT INTO {RESPELLED_KEYS} SELECT unnest([min(rowid), max(rowid)]) FROM {UNMATCHED_ROWS}
            WHERE {FINDING} = 0 AND rowid NOT IN (FROM {RESPELLED_KEYS})
            GROUP BY {", ".join(_bare(each, unpad) for each in key)} HAVING count(*) = 2 AND min({SIDE}) <> max({SIDE})
                AND {all_of(_same_numbers(each) for each in key if each.form.kind == "text")}
                AND ({_plainly_alike(key)} OR {_share_a_value(context)})""")
    example = context.once("respelled example", lambda: _example(context))
    yield Claim(
        "respelled_key",
        Cause.TRANSFORMATION,
        Basis.PROVEN,
        f"rowid IN (FROM {RESPELLED_KEYS})",
        "Keys spelled differently",
        f"They are the same keys, spelled differently{example}: "
        "only case, spaces, punctuation or leading zeros differ.",
        "Correct the spelling where the key is copied, or agree to disregard it.",
        remedy=_remedy(context),
        story="respelled",
    )


def _example(context: RuleContext) -> str:
    key = context.plan.key
    texts = [each for each in key if each.form.kind == "text"]
    spellings = ", ".join(f"arg_{end}({each.column_sql}, {SIDE})" for each in texts for end in ("min", "max"))
    rows = f"{UNMATCHED_ROWS} WHERE rowid IN (FROM {RESPELLED_KEYS})"
    grouped = f"GROUP BY {', '.join(_bare(each, True) for each in key)} HAVING count(*) = 2"
    for found in context.rows(f"SELECT {spellings} FROM {rows} {grouped} ORDER BY ALL LIMIT 1"):
        for field, old, new in zip(texts, found[::2], found[1::2], strict=True):
            if old != new:
                return for_instance(field, old, new)
    return ""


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
    text = f"lower(nfc_normalize({_whole(field)}))"
    if unpad:
        text = rf"regexp_replace({text}, '(^|[^0-9.])0+([0-9])', '\1\2', 'g')"
    return rf"coalesce(nullif(regexp_replace({text}, '[^\pL\pN\pM]', '', 'g'), ''), {field.column_sql})"


def _same_numbers(field: Field) -> Sql:
    """Whether a group of two keys has the same numbers.

    Punctuation may come or go, but not move: order 1, line 12 is not order 11, line 2.
    """
    numbers = f"list_transform(regexp_extract_all({_whole(field)}, '[0-9]+'), lambda digits: ltrim(digits, '0'))"
    return f"(min({numbers}) = max({numbers}) OR min(len({numbers})) <> max(len({numbers})))"


def _whole(field: Field) -> Sql:
    """The text without the ".0" that a whole number gains when it passes through a float."""
    return rf"regexp_replace({field.column_sql}, '^([0-9]+)[.]0$', '\1')"


def _plainly_alike(key: list[Field]) -> Sql:
    """Whether a group of two keys has each number whole, so that no punctuation between digits came or went."""
    counts = (f"len(regexp_extract_all({_whole(each)}, '[0-9]+'))" for each in key if each.form.kind == "text")
    return all_of(f"min({each}) = max({each})" for each in counts)


def _share_a_value(context: RuleContext) -> Sql:
    """Whether a group of two rows agrees in some compared column, or there is none."""
    columns = [each.column_sql for each in context.plan.compared[:_MOST_COLUMNS]]
    return any_of(f"count({each}) = 2 AND min({each}) = max({each})" for each in columns) if columns else "true"

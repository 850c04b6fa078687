"""The keys of both sides' rows are alike but for a word, as "Leeds" and "Leeds FC" are, and the rows agree.

The keys themselves are the evidence, so this finds a rename among rows whose values are too common to show one.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import FINDING, FOUND_ROWS, ONE_SIDE, SIDE, UNMATCHED_ROWS
from recon_core.duck import Sql, all_of, literal
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.chance import FEWEST, MIN_INFERRED
from recon_core.explain.patterns.moves import found_in, moved_rows, next_search
from recon_core.explain.patterns.samples import open_rows
from recon_core.explain.wording import for_instance
from recon_core.result import Basis, Cause

_MOST_WORDS = 3  # of each side
_MOST_COLUMNS = 24
_WORD = re.compile(r"\b[A-Za-z]{2}[A-Za-z0-9]*\b")


def edited_key(context: RuleContext, side: SideName) -> Iterator[Claim]:
    if claim := context.once("edited keys", lambda: _find(context)):
        yield claim


def _find(context: RuleContext) -> Claim | None:
    parts = [each for each in context.plan.key if each.form.kind == "text" and not each.terms.sensitive]
    fewest = min(context.left[side] for side in SIDES)
    if not parts or fewest < MIN_INFERRED or not (words := _telling_words(context, parts)):
        return None
    # Where the rows' values show the same pairs, that rule can also name the old and the new keys.
    by_values = sum(each.pairs for each in moved_rows(context))
    # Each word is left out where it stands, or else the key ends before the commonest.
    for pattern in (rf" ?\b(?:{'|'.join(words)})\b", rf" {words[0]}\b.*"):
        pairs = _pairs(context, parts, pattern)
        ((count, agreeing),) = context.rows(f"SELECT count(*), count(*) FILTER (agree) FROM {pairs}")
        if agreeing >= max(MIN_INFERRED, by_values * 1.25) and agreeing * 5 >= count * 4 and agreeing * 2 >= fewest:
            return _claim(context, parts, pairs)
    return None


def _telling_words(context: RuleContext, parts: Sequence[Field]) -> list[str]:
    """The words that many of one side's unmatched keys have, and none of the other's. The commonest comes first."""
    counts = []
    for side in SIDES:
        keys = zip(*open_rows(context, side).labels(parts, ONE_SIDE).values(), strict=True)
        counts.append(Counter(word for key in keys for word in sorted(set(_WORD.findall(" ".join(filter(None, key)))))))
    shared = counts[0].keys() & counts[1].keys()
    own = (Counter({word: rows for word, rows in each.items() if word not in shared}) for each in counts)
    common = [(rows, word) for each in own for word, rows in each.most_common(_MOST_WORDS) if rows >= FEWEST]
    return [word for _, word in sorted(common, key=lambda each: (-each[0], each[1]))]


def _pairs(context: RuleContext, parts: Sequence[Field], pattern: str) -> Sql:
    """A relation of the pairs of rows, one of each side, whose keys are alike without what `pattern` matches."""
    plan = context.plan
    stems = {each: f"trim(regexp_replace({each.column_sql}, {literal(pattern)}, '', 'g'))" for each in parts}
    values = [each.column_sql for each in plan.compared if not each.terms.sensitive][:_MOST_COLUMNS]
    agree = all_of(f"min({each}) IS NOT DISTINCT FROM max({each}) AND count({each}) <> 1" for each in values)
    key = f"[{', '.join(each.column_sql for each in parts)}]"
    texts = f"arg_min({key}, {SIDE}) AS olds, arg_max({key}, {SIDE}) AS news"
    return f"""(
        SELECT [min(rowid), max(rowid)] AS both_rows, {agree} AS agree, {texts} FROM {UNMATCHED_ROWS}
        WHERE {FINDING} = 0 AND {all_of(f"{stem} IS DISTINCT FROM ''" for stem in stems.values())}
        GROUP BY {", ".join(stems.get(each, each.column_sql) for each in plan.key)}
        HAVING count(*) = 2 AND min({SIDE}) <> max({SIDE}))"""


def _claim(context: RuleContext, parts: Sequence[Field], pairs: Sql) -> Claim:
    number = next_search(context)
    context.db.execute(f"INSERT INTO {FOUND_ROWS} SELECT {number}, '{UNMATCHED_ROWS}', unnest(both_rows) FROM {pairs}")
    ((olds, news),) = context.rows(f"SELECT olds, news FROM {pairs} WHERE agree ORDER BY ALL LIMIT 1")
    example = next(for_instance(*each) for each in zip(parts, olds, news, strict=True) if each[1] != each[2])
    return Claim(
        "edited_key",
        Cause.DEFINITION,
        Basis.INFERRED,
        found_in(number, UNMATCHED_ROWS),
        "The same rows have reworded keys",
        f"They are the same rows, and their keys differ only in some words{example}.",
        "Check that the old and the new keys mean the same, and agree on one set.",
        story="edited keys",
    )

"""The target writes each of some values as one other value: "P" as "paid", or 1 as "yes".

A value that is only upper-cased, cut short or replaced by a default is damage, even when every row shows it. It counts
as a recoding only beside values that were plainly recoded, or when it is cut to its initial.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from recon_core.agreement import SIDES
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.tables import CHANGED_ROWS, prefix_of
from recon_core.duck import any_of, literal
from recon_core.explain.patterns.categories import holds_categories, names_parties
from recon_core.explain.patterns.cells import Cells, Relation
from recon_core.explain.patterns.chance import FEWEST, MIN_INFERRED, binomial_tail, is_significant
from recon_core.explain.patterns.damage import signs
from recon_core.explain.patterns.fitting import as_float, places_of
from recon_core.explain.patterns.samples import FEW_VALUES, MOST_VALUES, is_code
from recon_core.explain.patterns.segments import Among
from recon_core.explain.remedies import TermChanges, for_column
from recon_core.explain.rules.other_currency import are_two_currencies
from recon_core.explain.wording import shown, some
from recon_core.result import Cause

_MOST_SINGLES = 6
# Damage that a code can look like: "de" as "DE", "AUS" as "AU", "no" as 0. It counts as one only beside other codes.
_LIKE_A_CODE = ("case_changed", "cut_short", "turned_default")

Codes = dict[str, str]


def recoding(cells: Cells) -> Iterator[Relation]:
    field, context = cells.field, cells.context
    if isinstance(field.form, TimeType) or field.form.kind in ("json", "bytes"):
        return
    sampled = Counter(cells.pairs)
    if not any(
        count >= (MIN_INFERRED if cells.complete else FEWEST - 1) and None not in pair
        for pair, count in sampled.items()
    ):
        return
    if field not in cells.dimensions([field], prefix_of("source")):
        return
    pairs = _pairs(cells)
    matched = context.tallies.matched("source", (field,)) if pairs else None
    # A count or a measure that was revised takes other values, and they are no codes for the old ones.
    if not matched or (cells.numeric and len(matched) > FEW_VALUES and not is_code(field)):
        return
    usual: Codes = {}
    for old, new in pairs:
        usual.setdefault(old, new)
    testing = _testing(cells, {old: matched[old,] for old in usual})
    whole = {old: new for old, new in usual.items() if pairs[old, new][0] * 5 >= testing[old] * 4}
    # Where values change at random, a rare one may go the same way each time.
    left = context.rows(f"SELECT count(*) FROM {CHANGED_ROWS} WHERE {cells.where}")[0][0]
    noise = (left - sum(pairs[pair][0] for pair in whole.items())) / context.counts.matched
    whole = {
        old: new
        for old, new in whole.items()
        if is_significant(binomial_tail(pairs[old, new][0], testing[old], noise), len(matched))
    }
    if len(matched) > 1 and len({None if old is None else whole.get(old, old) for (old,) in matched}) == 1:
        return
    if whole := _without_damage(whole, pairs, len(matched)):
        yield _relation(cells, whole)
        return
    likely = {pair: found for pair, found in pairs.items() if pairs[pair][0] * 5 < testing[pair[0]] * 4}
    kept = _without_damage(dict(reversed(list(likely))), pairs, len(matched))
    for old, new in [pair for pair in likely if kept.get(pair[0]) == pair[1]][:_MOST_SINGLES]:
        yield _relation(cells, {old: new})


def _pairs(cells: Cells) -> dict[tuple[str, str], tuple[int, str | None]]:
    """Each change of value that enough rows share, the commonest first, with its rows and the damage it shows."""
    source, target = (cells.column_sql(side) for side in SIDES)
    damage = " ".join(f"WHEN {sign.shows} THEN '{sign.rule}'" for sign in signs(cells.field))
    found = cells.context.rows(f"""
        SELECT {cells.text("source")}, {cells.text("target")}, copies, CASE {damage} END FROM (
            SELECT {source}, {target}, count(*) AS copies FROM {CHANGED_ROWS}
            WHERE {cells.where} AND {source} IS NOT NULL AND {target} IS NOT NULL
            GROUP BY ALL HAVING count(*) >= {MIN_INFERRED}
        ) ORDER BY copies DESC, 1, 2 LIMIT {MOST_VALUES * 5}""")
    return {
        (old, new): (count, sign) for old, new, count, sign in found if not (cells.numeric and _is_rounding(old, new))
    }


def _is_rounding(old: str, new: str) -> bool:
    """Whether one number is the other with fewer decimals, which is no code for it."""
    first, second, places = as_float(old), as_float(new), sorted(map(places_of, (old, new)))
    return bool(first and second and places[0] < places[1] and abs(first - second) <= 0.5 * 10.0 ** -places[0])


def _testing(cells: Cells, matched: dict[str, int]) -> dict[str, int]:
    """The matched rows of each value, less those that already have a finding, such as older versions."""
    by = (cells.field,)
    taken = cells.context.tallies.differing(
        f"{CHANGED_ROWS} WHERE {cells.field.finding_column} > 0", prefix_of("source"), [by], ["true"]
    )[by]
    return {old: count - taken.get((old,), (0,))[0] for old, count in matched.items()}


def _without_damage(codes: Codes, pairs: dict[tuple[str, str], tuple[int, str | None]], values: int) -> Codes:
    sources = Counter(codes.values())
    widths = Counter(len(new) for old, new in codes.items() if old.startswith(new))
    # A column that became one constant has lost its values, and was not given others.
    if len(sources) == 1 and len(codes) == values > 2:
        return {}

    def sign(old: str, new: str) -> str | None:
        found = pairs[old, new][1]
        if found != "cut_short":
            return found
        # An initial is a code: no column is one letter wide by accident. A name that drops a whole word is a new name.
        drops_a_word = old.startswith(f"{new} ") and widths[len(new)] == 1
        # Values are cut on their way to the target, so one that is longer there was spelled out: "in" as "inch".
        recoded = len(new) == 1 or (new.isupper() and len(old) <= 3) or (new.startswith(old) and len(codes) < FEWEST)
        return None if recoded or drops_a_word else found

    found = {old: sign(old, new) for old, new in codes.items()}
    if None not in found.values():
        return {}
    return {
        old: new
        for old, new in codes.items()
        if found[old] is None or (found[old] in _LIKE_A_CODE and (sources[new] == 1 or found[old] != "turned_default"))
    }


def _relation(cells: Cells, codes: Codes) -> Relation:
    field, context = cells.field, cells.context
    source, target = (cells.text(side) for side in SIDES)
    word = partial(shown, field)
    if len(codes) > 50:
        rows = ", ".join(f"({literal(old)}, {literal(new)})" for old, new in codes.items())
        holds = f"({source}, {target}) IN (FROM (VALUES {rows}))"
    else:
        holds = any_of(f"{source} = {literal(old)} AND {target} = {literal(new)}" for old, new in codes.items())
    relation = Relation(
        "recoding",
        holds,
        frozenset(row for row, (old, new) in enumerate(cells.pairs) if old in codes and codes[old or ""] == new),
        "A recoding of values",
        f"{context.label('target')} writes",
        "Agree which values mean the same.",
        figure=some([f"{word(old)} as {word(new)}" for old, new in codes.items()]),
        needs=(Among(field, tuple(codes)),),
        remedy=f"Translate the values of `{field.name}` in {context.label('source')}",
        formula=("source", partial(_translated, cells, codes)) if _plain(cells) else None,
        terms=_mapped(cells, codes),
        marks=tuple(sorted(codes.items())),
        lists_values=True,
    )
    if any(are_two_currencies(field, *pair) for pair in codes.items()):
        return replace(relation, formula=None, terms=None, next_step="Agree which currency the amounts are to be in.")
    return relation if holds_categories(context, "source", field) else _of_single_things(cells, codes, relation)


def _of_single_things(cells: Cells, codes: Codes, relation: Relation) -> Relation:
    """With no remedy, since the rows may have gone to the wrong one. They have, if both parties are in the source."""
    context, field = cells.context, cells.field
    next_step = "Check that the old and the new value stand for the same one. If not, these rows have to be corrected."
    relation = replace(relation, formula=None, terms=None, next_step=next_step)
    known = context.tallies.matched("source", (field,)) or Counter()
    if not (names_parties(field) and all(known[new,] for new in codes.values())):
        return relation
    return replace(
        relation,
        cause=Cause.TRANSFORMATION,
        title="Rows under another party",
        gloss=f", which {context.label('source')} keeps apart",
        next_step="Find out whom these rows belong to, and correct the side that is wrong.",
    )


def _mapped(cells: Cells, codes: Codes) -> TermChanges:
    """Terms for a `map` with these codes. Where the agreed map already gives a value, that entry is changed."""
    agreed = cells.field.terms.map
    onward = {old: codes[new] for old, new in agreed.items() if new is not None and new in codes}
    return for_column(
        cells.context.plan,
        cells.field,
        {"map": {old: new for old, new in codes.items() if old not in agreed} | onward},
    )


def _plain(cells: Cells) -> bool:
    field = cells.field
    same = field.types.source == field.types.target in ("text", "number")
    return same and not (field.form.has_unparsed_cells or field.terms.trim or field.terms.ignore_case)


def _translated(cells: Cells, codes: Codes, own: str) -> str:
    from sqlglot import exp

    def written(value: str) -> str:
        return value if cells.numeric else exp.Literal.string(value).sql(cells.context.plan.tables.source.dialect)

    branches = " ".join(f"WHEN {written(old)} THEN {written(new)}" for old, new in codes.items())
    return f"CASE {own} {branches} ELSE {own} END"

"""A value shows a known kind of damage: it is lost, cut short, padded, garbled or a default."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from recon_core.agreement import SideName, other
from recon_core.comparison.aggregates import NotNull
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS
from recon_core.duck import Sql
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.cells import Cells, open_cells
from recon_core.explain.patterns.chance import FEWEST, binomial_tail, is_significant
from recon_core.explain.patterns.damage import Sign, kept_text, signs
from recon_core.explain.patterns.descriptions import whereabouts
from recon_core.explain.patterns.samples import descriptive_columns
from recon_core.explain.patterns.segments import zero
from recon_core.explain.remedies import for_column
from recon_core.explain.rules.changed.same_edit import story_of_edits
from recon_core.explain.wording import for_instance, shown, some
from recon_core.result import Basis, Cause, Remedy
from recon_core.text import listed

_SET_ASIDE = {"ignore_case": "case", "trim": "spaces at the ends"}
_SPELLINGS = ("case_changed", "spaces_changed", "punctuation_changed")
_NARROWEST_FIELD = 8  # a text that stops sooner is as likely a short form, as "Chris" is of "Christopher"
_LOSSES = ("turned_null", "turned_default")


def damaged(context: RuleContext, field: Field) -> Iterator[Claim]:
    cells, every = open_cells(context, field), list(signs(field))
    # A complete sample shows which signs there are, and saves a statement for each of the others.
    seen = cells.columns([f"({each.shows})" for each in every]) if cells.complete else [[True]] * len(every)
    for sign in (each for each, shows in zip(every, seen, strict=True) if any(shows)):
        if sign.rule == "turned_default" and cells.numeric:
            yield from _zeros(context, field, sign)
        elif sign.rule == "zero_dropped":
            # One code that is a tenth of another may be chance.
            ((count,),) = context.rows(f"SELECT count(*) FROM {CHANGED_ROWS} WHERE {cells.where} AND {sign.shows}")
            yield from _claim(context, field, sign, Basis.INFERRED) if count >= FEWEST else ()
        elif sign.rule == "cut_short" and sign.side:
            yield from _claim(context, field, replace(sign, shows=_cut_off(context, field, sign, sign.side)))
        else:
            yield from _claim(context, field, sign)


def filled_with_one_value(context: RuleContext, field: Field) -> Iterator[Claim]:
    """Where the source is empty, the target holds one and the same value."""
    cells = open_cells(context, field)
    filled = Counter(new for old, new in cells.pairs if old is None and new is not None)
    for value, count in filled.most_common(1):
        if count >= FEWEST and count * 10 >= filled.total() * 9 and _all_gaps_filled(cells):
            words = "one fixed value" if field.terms.sensitive else shown(field, value)
            yield Claim(
                "filled_in",
                Cause.TRANSFORMATION,
                Basis.INFERRED,
                f"{field.cell('source')} IS NULL AND {cells.is_text('target', value)}",
                "Empty values filled in",
                f"Where {context.label('source')} is empty, {context.label('target')} holds {words}.",
                "Agree whether an empty value may be written that way.",
                story=repr(("filled", words)),
            )


def empty_throughout(context: RuleContext, field: Field) -> Iterator[Claim]:
    """The source leaves the whole column empty. The other way round, each cell is a lost value."""
    source = context.label("source")
    if (
        context.left[field] >= FEWEST
        and open_cells(context, field).pairs[0][0] is None
        and context.tallies.count_up_to(1, "source", [NotNull(field)]) == 0
    ):
        yield Claim(
            "empty_column",
            Cause.TRANSFORMATION,
            Basis.INFERRED,
            "true",
            f"{source} has no values",
            f"{source} leaves it empty in every matched row, so {context.label('target')} fills it from elsewhere.",
            f"Find out where the values come from, and whether {source} should have them.",
            story="empty in the source",
        )


def _all_gaps_filled(cells: Cells) -> bool:
    """Whether most of the source's empty cells were filled. If only some were, they may be values that came late."""
    context, field = cells.context, cells.field
    empty = context.counts.matched - (context.tallies.total("source", [NotNull(field)]) or 0)
    return (
        context.count_once(f"{CHANGED_ROWS} WHERE {field.cell('source')} IS NULL AND {field.finding_column} >= 0") * 2
        > empty
    )


def _claim(context: RuleContext, field: Field, sign: Sign, basis: Basis = Basis.PROVEN) -> Iterator[Claim]:
    old, new = (field.form.text(field.cell(side)) for side in ("source", "target"))
    rows = f"{CHANGED_ROWS} WHERE {field.finding_column} = 0 AND ({sign.shows})"
    found = context.rows(f"SELECT {old}, {new}, count(*) FROM {rows} GROUP BY ALL ORDER BY 3 DESC, 1, 2 LIMIT 4")
    changes = [(old, new) for old, new, _ in found]
    if not changes:
        return
    happened, story = sign.happened, "padded" if sign.rule == "spaces_changed" else sign.rule
    if sign.rule not in _LOSSES:
        happened += for_instance(field, *changes[0])
    elif field.terms.sensitive:
        story = ""
    elif sign.rule == "turned_default":
        defaults = some(list(dict.fromkeys(shown(field, each) for _, each in changes)))
        was = f" Each was {shown(field, changes[0][0])}." if not changes[1:] else ""
        happened, story = f"{defaults} stands in place of the value.{was}".removesuffix("."), f"default {defaults}"
    elif changes[1:] and (changes[FEWEST:] or found[-1][2] < FEWEST):
        story = ""
    else:
        lost = some([shown(field, each) for each, _ in changes], "or")
        happened, story = f"{happened}, and it was {'always ' * (found[0][2] > 1)}{lost}", f"lost {lost}"
    cause, remedy, edits = Cause.TRANSFORMATION, None, story_of_edits(context, field)
    because = f"In {context.label(sign.side)}, {happened}." if sign.side else f"{happened[0].upper()}{happened[1:]}."
    # Where the texts follow another convention, their case and punctuation are part of it.
    if sign.rule in _SPELLINGS and edits:
        cause, story, because = Cause.DEFINITION, edits, "In some, only case, spaces or punctuation differ."
    elif sign.rule == "spaces_changed" and any(each.rule == "padded" for each in context.given.values()):
        because = "In some, spaces differ inside the text."
    elif sign.terms:
        label = f"Compare `{field.name}` without regard to {listed([_SET_ASIDE[each] for each in sign.terms])}"
        remedy = Remedy(label, for_column(context.plan, field, sign.terms))
    yield Claim(
        sign.rule,
        cause,
        basis,
        sign.shows,
        sign.title,
        because,
        f"Check the step that loads this into {context.label(sign.side or 'target')}.",
        remedy=remedy,
        group="any",
        story=story or None,
        details=_where(context, field, sign) if sign.rule == "turned_null" and not story else "",
    )


def _where(context: RuleContext, field: Field, sign: Sign) -> str:
    columns = descriptive_columns(context, "source", field)
    return whereabouts(Cells(context, field, sign.shows), "source", columns, field).strip()


def _zeros(context: RuleContext, field: Field, sign: Sign) -> Iterator[Claim]:
    """A zero is a default only where there are more of them than the column's own zeros would lead one to expect.

    A sum is zero when a charge and its refund cancel, so a side that is rolled up shows none.
    """
    open_ones = f"{CHANGED_ROWS} WHERE {field.finding_column} = 0"
    ((zeros,),) = context.rows(f"SELECT count(*) FROM {open_ones} AND {sign.shows}")
    if zeros < FEWEST or field.at in (context.plan.pairing.roll_up("target") or ()):
        return
    usual = (context.tallies.total("source", [zero(field)]) or 0) / context.counts.matched
    # Among small counts, a revision often ends at zero by itself.
    small = sum(pair.start in (1, -1, 2) for pair in open_cells(context, field).numbers().pairs) / len(
        open_cells(context, field)
    )
    if is_significant(binomial_tail(zeros, context.left[field], min(max(usual, small, 0.01), 0.9))):
        yield from _claim(context, field, sign, Basis.INFERRED)


def _cut_off(context: RuleContext, field: Field, sign: Sign, side: SideName) -> Sql:
    """Narrow the texts that are the start of the other side's to those that were cut.

    They end in an ellipsis, in the middle of a word, or at a width that several share. A name without its "Ltd"
    does not.
    """
    whole, kept = field.cell(other(side)), kept_text(field, side)
    ending = f"substr({whole}, length({kept}) + 1)"
    widths = context.rows(f"""
        SELECT length({field.cell(side)}) AS width, count(DISTINCT {ending}) FROM {CHANGED_ROWS}
        WHERE {field.finding_column} = 0 AND {sign.shows} GROUP BY 1 ORDER BY 1 DESC""")
    inside_a_word = rf"regexp_full_match(substr({whole}, length({kept}), 2), '[\pL\pN]{{2}}')"
    tests = [f"regexp_matches({field.cell(side)}, '([.]{{3}}|…)$')"]
    if widths and widths[0][1] >= FEWEST and widths[0][1] * 2 > sum(count for _, count in widths):
        tests.append(f"length({field.cell(side)}) >= {widths[0][0] - 1} OR {inside_a_word}")
    elif len(widths) <= FEWEST and side == "target":
        tests.append(f"{inside_a_word} AND length({kept}) >= {_NARROWEST_FIELD}")
    return f"{sign.shows} AND ({' OR '.join(tests)})"

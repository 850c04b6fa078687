"""The target's value shows a known kind of damage: it is lost, cut short, padded, garbled or a default."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from recon_core.comparison.columns.parsing import WHITE_SPACE
from recon_core.comparison.columns.types import NumberType, TimeType
from recon_core.comparison.plan import Field
from recon_core.duck import Sql
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.remedies import for_column
from recon_core.result import Basis, Cause, Remedy
from recon_core.text import listed

_SET_ASIDE = {"ignore_case": "case", "trim": "spaces at the ends"}
_DEFAULT_TEXTS = "'', '-', '?', '0', 'n/a', 'na', 'none', 'null', 'unknown', 'default', 'missing', 'nan', '#n/a'"
_DEFAULT_DAYS = "'0001-01-01', '1753-01-01', '1899-12-30', '1900-01-01', '1970-01-01', '9999-12-31'"


def damaged(context: RuleContext, field: Field) -> Iterator[Claim]:
    target = context.label("target")
    for sign in signs(field):
        remedy = None
        if sign.terms:
            label = f"Compare `{field.name}` without regard to {listed([_SET_ASIDE[each] for each in sign.terms])}"
            remedy = Remedy(label, for_column(context.plan, field, sign.terms))
        yield Claim(
            sign.rule,
            Cause.TRANSFORMATION,
            Basis.PROVEN,
            sign.shows,
            sign.title,
            f"In {target}, {sign.happened}.",
            f"Ask the owner of {target} to check how this column is loaded.",
            remedy=remedy,
        )


@dataclass(frozen=True)
class Sign:
    """The sign of one kind of damage, with the SQL that detects it."""

    rule: str
    shows: Sql  # over CHANGED_ROWS
    title: str
    happened: str
    terms: dict[str, bool] = field(default_factory=dict)  # of the column, that would ignore it


def signs(column: Field) -> Iterator[Sign]:
    source, target, form = column.cell("source"), column.cell("target"), column.form
    yield Sign("turned_null", f"{source} IS NOT NULL AND {target} IS NULL", "Values lost", "the value is gone")
    default = None
    if isinstance(form, NumberType):
        default = f"{form.approximate(target)} = 0"
    elif isinstance(form, TimeType):
        ours, theirs = form.typed(source), form.typed(target)
        default = f"{theirs}::DATE::VARCHAR IN ({_DEFAULT_DAYS})"
        swapped = (
            f"day({ours}) = month({theirs}) AND month({ours}) = day({theirs}) AND day({ours}) <> month({ours}) "
            f"AND strftime({ours}, '%Y %X') = strftime({theirs}, '%Y %X')"
        )
        yield Sign("day_month_swapped", swapped, "Day and month swapped", "day and month are swapped")
    elif form.kind == "text":
        default = f"lower(trim({target})) IN ({_DEFAULT_TEXTS})"
        yield from _text_signs(source, target)
    if default:
        yield Sign("turned_default", default, "Replaced by a default", "a default stands in place of the value")


def _text_signs(source: Sql, target: Sql) -> Iterator[Sign]:
    def alike(change: str) -> Sql:
        return f"{change.replace('@', source)} = {change.replace('@', target)}"

    case, trim = {"ignore_case": True}, {"trim": True}
    yield Sign("case_changed", alike("lower(@)"), "Case changed", "only upper and lower case differ", case)
    padded = alike(f"trim(@, {WHITE_SPACE})")
    yield Sign("padded", padded, "Spaces at the ends", "spaces were added or removed at the ends of the text", trim)
    both = alike(f"lower(trim(@, {WHITE_SPACE}))")
    yield Sign(
        "padded_and_case", both, "Case and spaces changed", "only case and the spaces at the ends differ", case | trim
    )
    spaceless = alike(r"lower(regexp_replace(@, '[\s\pZ\pC]', '', 'g'))")
    yield Sign("spaces_changed", spaceless, "Spaces changed", "spaces were added or removed")
    zeros = f"regexp_full_match({source}, '0[0-9]+') AND length({target}) < length({source}) AND {target} <> ''"
    zeros += f" AND {alike('''ltrim(@, '0')''')}"
    yield Sign("zeros_lost", zeros, "Leading zeros lost", "the leading zeros are gone")
    kept = f"nullif(rtrim({target}, '.… '), '')"
    shorter = f"starts_with(lower({source}), lower({kept})) AND length({kept}) < length({source})"
    yield Sign("cut_short", shorter, "Cut short", "the text is cut short")
    skeleton = alike(r"regexp_replace(@, '[^ -~]|[?]', '', 'g')")
    marked = rf"regexp_matches({target}, '[?\x{{fffd}}]|[Â-ôð][^ -~]') AND regexp_matches({source}, '[^ -~]')"
    dropped = rf"regexp_replace({source}, '[^ -~]', '', 'g') = nullif({target}, '')"
    garbled = f"({skeleton} AND {marked}) OR {alike('strip_accents(@)')} OR {dropped}"
    yield Sign("garbled", garbled, "Letters garbled", "accented or foreign letters are garbled, as by a wrong encoding")

"""The value shows what happened to it on the way."""

from collections.abc import Iterator

from recon_core.comparison.forms import NumberForm, TimeForm
from recon_core.comparison.plan import Field
from recon_core.duck import Sql
from recon_core.explain.evidence import Claim, Evidence
from recon_core.result import Basis, Cause

_DEFAULT_TEXTS = "'', '-', '?', '0', 'n/a', 'na', 'none', 'null', 'unknown', 'default', 'missing'"
_DEFAULT_DAYS = "'0001-01-01', '1753-01-01', '1899-12-30', '1900-01-01', '1970-01-01', '9999-12-31'"


def damaged(evidence: Evidence, field: Field) -> Iterator[Claim]:
    target = evidence.label("target")
    for rule, where, title, happened in _signs(field):
        yield Claim(
            rule,
            Cause.TRANSFORMATION,
            Basis.PROVEN,
            where,
            title,
            f"In {target}, {happened}.",
            f"Ask the owner of {target} to check how this column is loaded.",
        )


def _signs(field: Field) -> Iterator[tuple[str, Sql, str, str]]:
    source, target, form = f"s{field.at}", f"t{field.at}", field.form
    yield "turned_null", f"{source} IS NOT NULL AND {target} IS NULL", "Values lost", "the value is gone"
    default = None
    if isinstance(form, NumberForm):
        default = f"{form.approximate(target)} = 0"
    elif isinstance(form, TimeForm):
        ours, theirs = form.typed(source), form.typed(target)
        default = f"{theirs}::DATE::VARCHAR IN ({_DEFAULT_DAYS})"
        swapped = (
            f"strftime({ours}, '%Y %d %m %X') = strftime({theirs}, '%Y %m %d %X') AND day({ours}) <> month({ours})"
        )
        yield "day_month_swapped", swapped, "Day and month swapped", "day and month are swapped"
    elif form.kind == "text":
        default = f"lower(trim({target})) IN ({_DEFAULT_TEXTS})"
        yield from _text_signs(source, target)
    if default:
        yield "turned_default", default, "Replaced by a default", "a default stands in place of the value"


def _text_signs(source: Sql, target: Sql) -> Iterator[tuple[str, Sql, str, str]]:
    def alike(change: str) -> Sql:
        return f"{change.format(source)} = {change.format(target)}"

    yield "case_changed", alike("lower({})"), "Case changed", "only upper and lower case differ"
    spaceless = alike(r"lower(regexp_replace({}, '[\s\pZ\pC]', '', 'g'))")
    yield "spaces_changed", spaceless, "Spaces changed", "spaces were added or removed"
    cut = f"{target} <> '' AND starts_with({source}, rtrim({target}, '.… '))"
    yield "cut_short", cut, "Cut short", "the text is cut short"
    skeleton = alike(r"regexp_replace({}, '[^ -~]|[?]', '', 'g')")
    marked = rf"regexp_matches({target}, '[?\x{{fffd}}]|[Â-ôð][^ -~]') AND regexp_matches({source}, '[^ -~]')"
    garbled = f"({skeleton} AND {marked}) OR {alike('strip_accents({})')}"
    yield "garbled", garbled, "Letters garbled", "accented or foreign letters are garbled, as by a wrong encoding"

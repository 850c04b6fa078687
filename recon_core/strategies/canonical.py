"""A column's normalised value as text that any engine writes alike.

Two promises make narrowing sound. Equal text means equal values, always. For a key, equal values also mean equal
text, so that a key's rows meet. Where an engine cannot keep them, `Unfit` says why, and the run falls back.
"""

from dataclasses import dataclass

from recon_core.comparison.forms import TimeForm
from recon_core.comparison.plan import Field, Plan
from recon_core.comparison.readings import SPACES
from recon_core.duck import Sql
from recon_core.sources.databases import Dialect, RemoteColumn
from recon_core.strategies.remote import RemoteSide

DAY = 86400 * 10**6
MICROS = {"microsecond": 1, "millisecond": 10**3, "second": 10**6, "minute": DAY // 1440, "hour": DAY // 24, "day": DAY}


class Unfit(Exception):
    """Why the work cannot be left to a database, as part of a sentence."""


@dataclass(frozen=True)
class Written:
    """SQL for one column over a side's rows."""

    text: Sql
    number: Sql | None = None  # exact, for sums and comparisons
    micros: Sql | None = None  # of a date or timestamp, by the clock that the side stores
    hazard: Sql | None = None  # true for a value on which `text` does not keep the promises


def local_text(field: Field) -> Sql:
    """Over normalised rows in DuckDB. A stray cell equals nothing in a database."""
    form, held = field.form, field.held
    stray = f"'!' || hex({held}::VARCHAR)"
    if isinstance(form, TimeForm):
        text = f"epoch_us({form.typed(held)}::TIMESTAMP)::VARCHAR"
        beyond = f" || if(right({held}, 3) = '000', '', '.' || right({held}, 3))" if form.nanos else ""
        return f"coalesce({text}{beyond}, {stray})"
    if form.kind == "bytes":
        return f"lower(hex({held}))"
    text = f"{form.typed(held)}::INTEGER::VARCHAR" if form.kind == "boolean" else form.text(held)
    return f"if({held}[1] = '!', {stray}, {text})" if form.boxed else text


def remote_written(plan: Plan, remote: RemoteSide, field: Field, *, grouping: bool) -> Written:
    """Before any roll-up or rounding. With `grouping`, both promises are needed."""
    value, column = remote.values[field.at]
    dialect, form = remote.dialect, field.form
    unfit = Unfit(f"{remote.label} cannot write `{field.name}` ({column.native}) exactly as it is compared")
    mapped = bool(field.terms.map) and remote.side == "source"
    if column.untyped or field.terms.type not in (None, column.kind) or (mapped and column.kind != "text"):
        raise unfit
    if (text := dialect.canonical(column, value)) is None:
        raise unfit
    reading = field.readings[remote.side]
    if column.kind == "text" and reading and reading.kind not in ("text", "uuid"):
        raise unfit  # its values decide what it holds, and they have not been seen
    if column.kind == "text" and form.kind in ("text", "uuid"):
        return _text(plan, dialect, field, text, mapped=mapped, grouping=grouping)
    if column.kind == "number" == form.kind:
        return Written(text, dialect.exact_number(column, value), hazard=dialect.not_finite(column, value))
    if isinstance(form, TimeForm) and column.kind in ("date", "timestamp"):
        if written := _moment(plan, remote, field, column, text):
            return written
    elif column.kind == form.kind or (column.kind, form.kind) == ("boolean", "number"):
        return Written(text)
    raise unfit


def _text(plan: Plan, dialect: Dialect, field: Field, text: Sql, *, mapped: bool, grouping: bool) -> Written:
    terms = field.terms

    def ruled(each: Sql) -> Sql:
        trimmed = dialect.trim(each, SPACES) if terms.trim else each
        return dialect.exact_text(dialect.ascii_lower(trimmed) if terms.ignore_case else trimmed)

    def literal(word: str | None) -> Sql:
        word = word.strip(SPACES) if word and terms.trim else word
        return "NULL" if word is None else dialect.text_literal(word.lower() if terms.ignore_case else word)

    hazard = None
    if terms.ignore_case and (grouping or mapped):
        hazard = f"NOT {dialect.is_ascii(text)}"  # engines agree on the case of A to Z, and of nothing else
    elif field.form.kind == "uuid" and grouping:
        hazard = f"{text} <> {dialect.exact_text(dialect.ascii_lower(text))}"
    text = ruled(text)
    if mapped:
        branches = " ".join(f"WHEN {literal(old)} THEN {literal(new)}" for old, new in terms.map.items())
        text = dialect.exact_text(f"CASE {text} {branches} ELSE {text} END")
    if plan.tables.source.blank_is_null or plan.tables.target.blank_is_null:
        text = f"CASE WHEN {dialect.length(text)} > 0 THEN {text} END"
    return Written(text, hazard=hazard)


def _moment(plan: Plan, remote: RemoteSide, field: Field, column: RemoteColumn, text: Sql) -> Written | None:
    """None where a time zone would have to be converted, since engines differ in their tables of zones."""
    assert isinstance(field.form, TimeForm)
    dialect, value, truncate = remote.dialect, remote.values[field.at][0], field.terms.truncate
    zone = "UTC" if column.zoned else plan.agreement.zone(remote.side)
    micros = dialect.micros(column, value)
    if micros is None or (field.form.zoned and zone != "UTC"):
        return None
    if truncate and column.kind == "timestamp":
        by_agreed_clock = truncate == "day" or (truncate == "hour" and field.form.zoned)
        if by_agreed_clock and zone != plan.agreement.timezone:
            return None
        micros = f"({micros} - {dialect.mod(micros, MICROS[truncate])})"
        text = dialect.integer_text(micros)
    return Written(dialect.exact_text(text), micros=micros, hazard=f"{value} IS NOT NULL AND {micros} IS NULL")


def row_text(dialect: Dialect, cells: list[tuple[Field, Sql]]) -> Sql:
    """Cells joined so that no two rows give one text. Free text goes behind its length; NULL has a mark of its own."""
    parts = []
    for field, text in cells:
        if field.form.kind in ("text", "uuid", "json", "time"):
            sized = dialect.concat([dialect.integer_text(dialect.length(text)), "':'", text])
            text = f"CASE WHEN {text} IS NOT NULL THEN {sized} END"
        parts += [f"COALESCE({text}, 'N')", "'|'"]
    return dialect.exact_text(dialect.concat(parts))

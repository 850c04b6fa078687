"""Finds the references and names of one side that stand in a text of the other, going by the anchors."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from operator import itemgetter

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import in_scope_table
from recon_core.duck import Database, Sql, literal, one_row
from recon_core.matching import mentions
from recon_core.result import Both
from recon_core.survey.links import Changes, anchored, distinct_share, quoted

REFERENCE = 0.7  # the share of a column's values that differ, from which they name rows and not payers or kinds
_MOST_ANCHORS = 400
_DIGITS = "[0-9]{4,}"
_FIRST_WORD = r"^\pL{3,}"
_CUTS = range(6, 36)  # the numbers of characters to which a bank may cut a name


class _Part(IntEnum):
    WHOLE = 0
    NUMBER = 1
    FIRST_WORD = 2


@dataclass(frozen=True)
class Mention:
    side: SideName
    value: Field
    text: Field
    share: float  # of the anchors, in which it is mentioned
    is_reference: bool  # it has digits and few rows share a value. A name comes again next month

    @property
    def terms(self) -> dict[str, str]:
        return {self.side: self.value.names[self.side] or "", "in": self.text.names[other(self.side)] or ""}

    @property
    def texts(self) -> tuple[Sql, Sql]:
        """The value and the text, of rows under the aliases `s` and `t`."""
        return _text(self.value, self.side), _text(self.text, other(self.side))


def find_mentions(db: Database, plan: ComparisonPlan, labels: Both[list[Field]]) -> tuple[list[Mention], Changes]:
    """The columns whose values stand in a text of their partners far more often than in that of another row.

    Second come the terms for the part of a value that is mentioned where the whole is not: the number in a memo, or
    the start of a name that the other side cuts short.
    """
    found: dict[_Part, list[Mention]] = {part: [] for part in _Part}
    for part, each in _mentioned(db, plan, labels):
        found[part].append(each)
    best: dict[frozenset[tuple[SideName, Field]], Mention] = {}
    for each in found[_Part.WHOLE]:
        best.setdefault(frozenset([(each.side, each.value), (other(each.side), each.text)]), each)
    by_references = max((each.share for each in best.values() if each.is_reference), default=0)
    columns: Changes = {}
    for each in [each for each in found[_Part.NUMBER] if each.share - 0.1 > by_references][:1]:
        columns |= _derived(
            plan, each, "number in", f"regexp_extract({quoted(each.value, each.side)}, {literal(_DIGITS)})"
        )
    for each in found[_Part.FIRST_WORD][:2]:
        if _is_a_party(db, each) and (start := _start_of(db, each)):
            columns |= _derived(plan, each, "start of", start)
            break
    return list(best.values()), {"columns": columns} if columns else {}


def _text(field: Field, side: SideName) -> Sql:
    return field.form.text(f"{side[0]}.{field.column_sql}", side)


def _mentioned(db: Database, plan: ComparisonPlan, labels: Both[list[Field]]) -> Iterator[tuple[_Part, Mention]]:
    """The commonest first."""
    cells = []
    for side in SIDES:
        for each in labels[side]:
            text = f"left({_text(each, side)}, {mentions.LONGEST})"
            cells.append(f"('{side}', {each.at}, {_Part.WHOLE}, {text})")
            if each.form.kind == "text" and plan.tables[side].dialect == "duckdb" and not each.terms.sql(side):
                for part, pattern in ((_Part.NUMBER, _DIGITS), (_Part.FIRST_WORD, _FIRST_WORD)):
                    cells.append(f"('{side}', {each.at}, {part}, regexp_extract({text}, {literal(pattern)}))")
    if not cells:
        return
    found = db.execute(f"""
        WITH pairs AS (
            SELECT row_number() OVER (ORDER BY hash(source)) AS pair, [{", ".join(cells)}] AS cells
            FROM {anchored()} QUALIFY pair <= {_MOST_ANCHORS}
        ), cells AS MATERIALIZED (
            SELECT pair, cell[1] AS side, cell[2] AS field, cell[3] AS part, {mentions.spelled("cell[4]")} AS letters
            FROM (SELECT pair, unnest(cells) AS cell FROM pairs))
        SELECT v.side, v.field, v.part, x.field, count(*) FILTER (v.pair = x.pair) AS hits,
            (SELECT max(pair) FROM cells)
        FROM cells v JOIN (SELECT *, unnest([pair, pair - 1]) AS against FROM cells WHERE part = {_Part.WHOLE}) x
            ON v.pair = x.against AND v.side <> x.side
        WHERE length(v.letters) >= 3 AND contains(x.letters, v.letters)
        GROUP BY ALL HAVING hits >= 3 * count(*) FILTER (v.pair <> x.pair) ORDER BY hits DESC, 1, 2, 4""").fetchall()
    for side, at, part, text_at, hits, anchors in found:
        if hits >= max(anchors / 25, min(3, anchors / 4)):
            is_reference = part == _Part.WHOLE and _holds_references(db, side, plan.fields[at])
            yield _Part(part), Mention(side, plan.fields[at], plan.fields[text_at], hits / anchors, is_reference)


def _holds_references(db: Database, side: SideName, field: Field) -> bool:
    return distinct_share(db, side, field) >= REFERENCE and _is_numbered(db, side, field, 0.5)


def _is_numbered(db: Database, side: SideName, field: Field, share: float) -> bool:
    numbered = f"avg(regexp_matches(nullif({_text(field, side)}, ''), '[0-9]')::INTEGER) >= {share}"
    return bool(one_row(db, f"SELECT {numbered} FROM {in_scope_table(side)} {side[0]}")[0])


def _is_a_party(db: Database, name: Mention) -> bool:
    """Whether the column holds names. A memo has numbers in it, and begins with a word such as "Transfer"."""
    return not _is_numbered(db, name.side, name.value, 0.2)


def _start_of(db: Database, name: Mention) -> Sql | None:
    """The expression for as much of a name as the other side keeps, or None if it keeps the whole."""
    value, text = name.texts
    query = f"SELECT {value}, left({text}, {mentions.LONGEST}) FROM {anchored()} ORDER BY hash(source)"
    rows = db.execute(f"{query} LIMIT {_MOST_ANCHORS}").fetchall()
    pairs = [(own, _spaced(theirs)) for own, theirs in rows if own and theirs]

    def hits(part: Callable[[str], str]) -> int:
        """About as `mentions` tests it, which would take seconds for this many cuts."""
        return sum(_spaced(part(own)) in theirs for own, theirs in pairs)

    whole, by_word = hits(str), hits(lambda own: re.split(r"[\W\d_]", own)[0])
    if by_word - whole < max(len(rows) / 25, 3):
        return None
    by_cut, length = max((hits(itemgetter(slice(each))), each) for each in _CUTS)
    if by_cut - whole >= 0.7 * (by_word - whole):
        return f"left({quoted(name.value, name.side)}, {length})"
    return f"regexp_extract({quoted(name.value, name.side)}, {literal(_FIRST_WORD)})"


def _spaced(text: str) -> str:
    letters = "".join(each for each in unicodedata.normalize("NFD", text.casefold()) if not unicodedata.combining(each))
    return " " + " ".join(re.findall(r"[^\W\d_]+|\d+", letters)) + " "


def _derived(plan: ComparisonPlan, mention: Mention, part: str, value: Sql) -> Changes:
    name = f"{part} {mention.value.names[mention.side]}"
    return {} if name in plan.agreement.columns else {name: {f"{mention.side}_sql": value, "role": "context"}}

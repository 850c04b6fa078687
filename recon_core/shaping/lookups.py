"""Adds columns to a side from a lookup table, by a key and perhaps a date. It never adds or drops a row."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from recon_core.agreement import Agreement, ColumnTerms, LookupStep, SideName, fold_name, lookup_input
from recon_core.agreement.fields import parse_duration
from recon_core.comparison.columns import parsing
from recon_core.comparison.columns.ambiguity import ambiguities_to_resolve
from recon_core.comparison.columns.conventions import Observations, SideColumn
from recon_core.comparison.columns.inference import Inference, comparable
from recon_core.comparison.columns.normalise import Normaliser, as_written
from recon_core.comparison.columns.parsing import ParsedColumn
from recon_core.comparison.columns.types import CommonType, ExactFunctions, TimeType
from recon_core.comparison.tables import raw_column
from recon_core.duck import Database, Sql, all_of, any_of, has_rows, literal, one_row
from recon_core.errors import AgreementError, SourceError, UnknownColumn, did_you_mean
from recon_core.result import Both, Layout, NotChecked, Remedy, ShapingStep
from recon_core.sources.spelling.numbers import matches
from recon_core.sources.table import Column, LookedUp, Table
from recon_core.text import counted, listed

# What stands in a cell for want of a value: a spreadsheet's error, or a word such as n/a.
_NO_VALUE = (
    r"(?i)[\s\x{a0}]*(?:#N/?[AVBD]|#[\pL/0_. ¡¿]+[!?]|#{2,}|Err:[0-9]+|n[/.]a\.?|\(?null\)?|\\N|nan|tb[acd]|[-–—?.]*)"
    r"[\s\x{a0}]*"
)
_NO_NUMBER = r"(?i)\s*(?:na|nd|nat|none|nil|unknown|missing|error|[*x]+)\s*"  # among texts, NA may be Namibia


@dataclass(frozen=True)
class LookupJoin:
    """One step of a side's `look_up`.

    Types are inferred as for the two sides of a comparison, with the side as the source and the lookup as the target.
    """

    db: Database
    agreement: Agreement
    side: SideName
    number: int  # of the step
    table: Table
    lookup: Table
    recorded: Layout | None  # the layout that the owners approved

    @property
    def step(self) -> LookupStep:
        return self.agreement.side(self.side).look_up[self.number]

    @property
    def title(self) -> str:
        return self.agreement.label(lookup_input(self.step.table))

    def joined(self) -> Table:
        step, table, db = self.step, self.table, self.db
        for name in (name for name in step.take if table.find(name) is not None):
            label = self.agreement.label(self.side)
            raise AgreementError(f"{label} already has a column `{name}`. Give the one from {self.title} another name.")
        inference = self._inference()
        keys = [self._common(inference, own, theirs, dated=False) for own, theirs in step.by.items()]
        days = [self._common(inference, own, theirs, dated=True) for own, theirs in step.as_of.items()]
        taken = [self._taken(inference, own, theirs) for own, theirs in step.take.items()]
        filled = [self._is_filled(inference, theirs) for theirs in step.take.values()]
        self._store_entries(
            keys, days, [f"if({own}, {sql}, NULL)" for own, (_, sql) in zip(filled, taken, strict=True)]
        )
        relation, lacking = f"{self.side}_looked_up{self.number}", f"lacking{self.number}"
        unfilled = f"unfilled{self.number}"
        day = days[0][0].typed(days[0][1].source) if days else "NULL"
        found = "entry.key IS NOT NULL"
        if step.within:
            found += f" AND epoch(own.day) - epoch(entry.day) <= {parse_duration(step.within).total_seconds()}"
        values = (f"if({found}, v{at}, NULL) AS {raw_column(len(table.columns) + at)}" for at in range(len(taken)))
        whole = all_of(f"v{at} IS NOT NULL" for at in range(len(taken)))
        shown = self._shown(self._own(name).text for name in (*step.by, *step.as_of))
        db.execute(f"""
            CREATE TABLE {relation} AS
            SELECT own.* EXCLUDE (key, day, shown, line), {", ".join(values)},
                if({found} AND {whole}, NULL, shown) AS {lacking}, {found} AND NOT {whole} AS {unfilled}
            FROM (
                SELECT *, {_key(keys, "source")} AS key, {day} AS day, {shown} AS shown, row_number() OVER () AS line
                FROM {table.relation}
            ) own {"ASOF" if days else ""} LEFT JOIN lookup_entries entry
                ON own.key = entry.key {"AND own.day >= entry.day" if days else ""}
            ORDER BY line""")
        db.execute(f"DROP TABLE lookup_entries; DROP {'TABLE' if table.in_memory else 'VIEW'} {table.relation}")
        rows, without = one_row(db, f"SELECT count(*), count({lacking}) FROM {relation}")
        text = f"{listed(f'`{each}`' for each in step.take)} taken from {self.title}"
        observed = inference.observed
        return replace(
            table,
            relation=relation,
            columns=[*table.columns, *(column for column, _ in taken)],
            in_memory=True,
            caveats=[*table.caveats, *observed.caveats],
            looked_up=(*table.looked_up, LookedUp(lacking, unfilled, tuple(self._doubts(observed)))),
            steps=[
                *table.steps,
                ShapingStep(text + (f", which has no entry for {counted(without, 'row')}" if without else ""), rows),
            ],
        )

    def _inference(self) -> Inference:
        agreement, own = self.agreement, self.agreement.side(self.side)
        sides = {
            "source": {"file": "side", "label": agreement.label(self.side), "timezone": own.timezone, "read": own.read},
            "target": {"file": "lookup", "label": self.title, "read": agreement.lookups[self.step.table].read},
        }
        between = Agreement.from_dict({"name": agreement.name, "timezone": agreement.timezone, **sides})
        recorded = self.recorded and Layout((), Both(self.recorded.readings[self.side], None), Both(None, None))
        return Inference(Observations(self.db, between, Both(self.table, self.lookup)), recorded, recorded is not None)

    def _own(self, name: str) -> SideColumn:
        return _cells(self.agreement, self.table, "source", name, self.agreement.label(self.side))

    def _theirs(self, name: str) -> SideColumn:
        return _cells(self.agreement, self.lookup, "target", name, self.title)

    def _terms(self, name: str) -> ColumnTerms:
        """The terms of one of the side's columns, which the agreement lists under the source's name for it."""
        renamed = (each for each in self.agreement.columns.values() if fold_name(each.target or "") == fold_name(name))
        return next(renamed if self.side == "target" else iter(()), self.agreement.terms(name))

    def _common(self, inference: Inference, own: str, theirs: str, *, dated: bool) -> tuple[CommonType, Both[Sql]]:
        """The type in which two columns are matched, and the SQL for each one's values in it."""
        stated = self._terms(own)
        terms = ColumnTerms(
            trim=stated.trim, ignore_case=stated.ignore_case, type=None if stated.sql(self.side) else stated.type
        )
        cells = Both[SideColumn | None](self._own(own), self._theirs(theirs))
        read = inference.read_pair(cells, terms, key=not dated, dating=dated, compared=True, summed=False)
        assert read.source and read.target
        source, target = (
            parsing.measure(self.db, table.relation, [each])[0]
            for table, each in ((self.table, read.source), (self.lookup, read.target))
        )
        if dated:
            self._check_dates(Both(own, theirs), Both(source, target))
            terms = ColumnTerms(type="date") if target.kind != "timestamp" else ColumnTerms(truncate="microsecond")
        elif not comparable(source.kind, target.kind):
            source, target = as_written(source), as_written(target)
        normaliser = Normaliser(inference.observed.agreement, True, ExactFunctions(self.db))
        form, values = normaliser.column(Both(source, target), terms, summed=False)
        return (
            (form, values)
            if isinstance(form, TimeType) or not dated
            else (TimeType("date", "DATE"), Both("NULL::DATE", "NULL::DATE"))
        )

    def _check_dates(self, names: Both[str], read: Both[ParsedColumn]) -> None:
        for name, parsed, label in (
            (names.source, read.source, self.agreement.label(self.side)),
            (names.target, read.target, self.title),
        ):
            if parsed.kind not in ("date", "timestamp", "empty"):
                raise AgreementError(
                    f"`as_of` needs dates, but `{name}` in {label} holds {parsed.kind}. Choose another column."
                )

    def _taken(self, inference: Inference, name: str, theirs: str) -> tuple[Column, Sql]:
        """A column to take, written so that it reads the same among the side's columns as in the lookup."""
        cells = self._theirs(theirs)
        column, kind = replace(cells.column, name=name), inference.observed.own_kind(cells)
        if column.untyped and kind == "number":
            return replace(
                column, decimal=inference.conventions.mark(cells, None, matters=True, exact=False)
            ), cells.sql
        if column.untyped and kind in ("date", "timestamp"):
            parsed = inference.read_alone(cells, None, None, passed_on=False)
            return column, f"coalesce({parsed.value}::VARCHAR || {literal('Z' if parsed.zoned else '')}, {cells.sql})"
        return column, cells.sql

    def _is_filled(self, inference: Inference, name: str) -> Sql:
        cells = self._theirs(name)
        is_text = inference.observed.own_kind(cells) == "text"
        marks = (_NO_VALUE,) if is_text else (_NO_VALUE, _NO_NUMBER)
        return f"NOT coalesce({any_of(matches(cells.text, each) for each in marks)}, true)"

    def _store_entries(
        self,
        keys: Sequence[tuple[CommonType, Both[Sql]]],
        days: Sequence[tuple[CommonType, Both[Sql]]],
        values: list[Sql],
    ) -> None:
        """Store each key's values once.

        A row with nothing to take stays, so that `as_of` does not reach past it for an older value, unless it has no
        date or another row fills its place.
        """
        db, step = self.db, self.step
        day = days[0][0].typed(days[0][1].target) if days else "NULL"
        columns = ", ".join(f"{each} AS v{at}" for at, each in enumerate(values))
        filled = any_of(f"v{at} IS NOT NULL" for at in range(len(values)))
        dated = "day IS NOT NULL" if days else "true"
        shown = self._shown(self._theirs(name).text for name in (*step.by.values(), *step.as_of.values()))
        db.execute(
            f"CREATE TABLE lookup_entries AS FROM (SELECT {_key(keys, 'target')} AS key, {day} AS day, {columns}, "
            f"min({shown}) AS shown_as FROM {self.lookup.relation} GROUP BY ALL) "
            f"QUALIFY {filled} OR ({dated} AND count(*) OVER (PARTITION BY key, day) = 1)"
        )
        if days and has_rows(db, "lookup_entries WHERE day IS NULL"):
            name = next(iter(step.as_of.values()))
            raise SourceError(f"In {self.title}, some rows have no date that can be read in `{name}`. Correct them.")
        twice = "SELECT min(shown_as) FROM lookup_entries GROUP BY key, day HAVING count(*) > 1 ORDER BY 1"
        if repeated := [f"“{each}”" for (each,) in db.execute(twice).fetchall()]:
            secret = any(each.sensitive for each in self.agreement.columns.values())
            which = counted(len(repeated), "key") if secret else listed(repeated, most=5)
            raise SourceError(
                f"The lookup `{step.table}` ({self.lookup.name}) holds {which} more than once, with unlike values. "
                "Keep one row for each."
            )

    @staticmethod
    def _shown(texts: Iterable[Sql]) -> Sql:
        return " || ', ' || ".join(f"coalesce(nullif({each}, ''), 'empty')" for each in texts)

    def _doubts(self, observed: Observations) -> Iterable[NotChecked]:
        """What the reading of numbers and dates left open, with answers that change the right table's terms."""
        for each in ambiguities_to_resolve(observed.agreement, observed.ambiguities):
            remedies = tuple(
                Remedy(remedy.label, {self.side: own} if name == "source" else {"lookups": {self.step.table: own}})
                for remedy in each.remedies
                for name, own in remedy.changes.items()
            )
            _, name, setting = each.id.split(":")
            whose = self.side if name == "source" else lookup_input(self.step.table)
            yield replace(each, id=f"reading:{whose}:{setting}", remedies=remedies)


def used_columns(agreement: Agreement, name: str) -> tuple[list[str], list[str]]:
    """The columns of a lookup table that find an entry, and those that are taken from it."""
    steps = [each for each in (*agreement.source.look_up, *agreement.target.look_up) if each.table == name]
    keys = dict.fromkeys(column for step in steps for column in (*step.by.values(), *step.as_of.values()))
    return list(keys), list(dict.fromkeys(column for step in steps for column in step.take.values()))


def entries_query(agreement: Agreement, name: str, lookup: Table) -> Sql:
    """A query for the entries as they are written: each one's `key` and `value`, as lists of text."""
    keys, values = (
        f"[{', '.join(_cells(agreement, lookup, 'target', each, name).text for each in own)}]::VARCHAR[]"
        for own in used_columns(agreement, name)
    )
    return f"SELECT DISTINCT {keys} AS key, {values} AS value FROM {lookup.relation}"


def entries_digest(db: Database, entries: Sql) -> str:
    digest, found = hashlib.sha256(), db.execute(f"FROM ({entries}) ORDER BY ALL")
    while rows := found.fetchmany(10_000):
        digest.update("".join(f"{json.dumps(row)}\n" for row in rows).encode())
    return digest.hexdigest()


def _cells(agreement: Agreement, table: Table, role: SideName, name: str, label: str) -> SideColumn:
    if (at := table.find(name)) is None:
        names = table.names
        if table.reading:
            # In a file that has lost its header, the names are the values of a row.
            secret = any(each.sensitive for each in agreement.columns.values())
            names = [] if secret else [each for each in names if get_close_matches(name.lower(), [each.lower()])]
        hint = did_you_mean(name, names) or "Check the name, and that the file has its header."
        raise UnknownColumn(f"`look_up` names `{name}`, which is not a column of {label}. {hint}")
    return SideColumn(role, table.columns[at], raw_column(at))


def _key(keys: Sequence[tuple[CommonType, Both[Sql]]], role: SideName) -> Sql:
    """All parts as one text, so that an empty part matches an empty part."""
    return f"to_json([{', '.join(f'{values[role]}::VARCHAR' for _, values in keys)}]::VARCHAR[])::VARCHAR"

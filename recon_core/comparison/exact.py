"""Work that DuckDB cannot do exactly, as Python functions. They are slow, and are registered only when used."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

import duckdb

from recon_core.duck import Database, Sql, literal
from recon_core.result.numbers import EXACT, plain
from recon_core.sources.structure import canonical_json


def _rounded(number: str, places: str) -> str:
    unit = Decimal(1).scaleb(-int(places))
    return plain(Decimal(number).quantize(unit, ROUND_HALF_UP, Context(prec=EXACT.prec)).normalize(EXACT))


def _within(source: str, target: str, absolute: str, relative: str) -> str:
    gap = EXACT.subtract(Decimal(target), Decimal(source)).copy_abs()
    return str(gap <= max(Decimal(absolute), EXACT.multiply(Decimal(relative), Decimal(source).copy_abs())))


@dataclass
class Exact:
    db: Database
    _registered: set[str] = field(default_factory=set)

    def json(self, text: Sql) -> Sql:
        return self._call(canonical_json, text)

    def rounded(self, number: Sql, places: int) -> Sql:
        return self._call(_rounded, number, literal(str(places)))

    def within(self, source: Sql, target: Sql, absolute: Decimal, relative: Decimal) -> Sql:
        return self._call(_within, source, target, literal(str(absolute)), literal(str(relative))) + "::BOOLEAN"

    def _call(self, function: Callable[..., str], *arguments: Sql) -> Sql:
        name = f"recon_{function.__name__.strip('_')}"
        if name not in self._registered:
            text: Any = "VARCHAR"
            with suppress(duckdb.NotImplementedException):  # an earlier plan of this run has registered it
                self.db.create_function(name, function, [text] * len(arguments), text)
            self._registered.add(name)
        return f"{name}({', '.join(arguments)})"

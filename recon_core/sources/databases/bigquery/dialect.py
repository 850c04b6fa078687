"""BigQuery's GoogleSQL, described under https://cloud.google.com/bigquery/docs/reference/standard-sql/"""

import re
from decimal import Decimal

from recon_core.duck import Sql
from recon_core.sources.databases.dialect import Dialect
from recon_core.sources.databases.relation import RemoteColumn


class BigQuery(Dialect):
    pushes_down = True
    bills_scans = True
    max_list_length = 10_000
    text_type = "STRING"

    def quote(self, name: str) -> Sql:
        return _enclosed(name, "`")

    def text_literal(self, text: str) -> Sql:
        return _enclosed(text, "'")

    def number_literal(self, number: Decimal | int) -> Sql:
        # A bare literal with a point is a FLOAT64: lexical#floating_point_literals
        text = f"{Decimal(number):f}"
        return f"{'NUMERIC' if re.fullmatch(r'-?[0-9]{1,29}([.][0-9]{1,9})?', text) else 'BIGNUMERIC'} '{text}'"

    def _timestamp_literal(self, column: RemoteColumn, clock: str) -> Sql:
        return f"TIMESTAMP '{clock}+00:00'" if column.zoned else f"DATETIME '{clock}'"

    def text(self, column: RemoteColumn, value: Sql) -> Sql:
        if column.kind == "json":  # TO_JSON_STRING would make the JSON null of SQL's NULL
            return f"CASE WHEN {value} IS NOT NULL THEN TO_JSON_STRING({value}) END"
        if column.kind == "time":
            return self.without_zeros(self._as_text(value))
        return f"ST_ASTEXT({value})" if column.native == "GEOGRAPHY" else self._as_text(value)

    def _hex(self, value: Sql) -> Sql:
        return f"TO_HEX({value})"

    def micros(self, column: RemoteColumn, value: Sql) -> Sql | None:
        if column.kind == "date":
            return f"(UNIX_DATE({value}) * 86400000000)"
        instant = value if column.zoned else f"TIMESTAMP({value}, 'UTC')"
        return f"UNIX_MICROS({instant})" if column.kind == "timestamp" else None

    def exact_number(self, column: RemoteColumn, value: Sql) -> Sql | None:
        # ROUND of an INT64 gives a FLOAT64: mathematical_functions#round
        return f"CAST({value} AS NUMERIC)" if column.integer else super().exact_number(column, value)

    def sum_text(self, exact: Sql) -> Sql:
        # SUM of INT64 overflows at 64 bits. The addition widens that, and leaves a BIGNUMERIC as it is.
        return super().sum_text(f"{exact} + NUMERIC '0'")

    def _divide(self, multiple: Sql, b: Sql) -> Sql:
        return f"DIV({multiple}, {b})"

    def exact_text(self, text: Sql) -> Sql:
        # An empty specification takes the collation off: string_functions#collate
        return f"COLLATE({text}, '')"

    def hash60(self, text: Sql) -> Sql:
        return f"CAST(CONCAT('0x', SUBSTR(TO_HEX(MD5({text})), 18)) AS INT64)"


def _enclosed(text: str, mark: str) -> Sql:
    """Quote with `mark`. BigQuery takes no doubled quotes and no raw line breaks: lexical#escape_sequences"""
    escaped = text.replace("\\", "\\\\").replace(mark, f"\\{mark}")
    return mark + re.sub(r"[\x00-\x1f]", lambda found: f"\\x{ord(found[0]):02x}", escaped) + mark

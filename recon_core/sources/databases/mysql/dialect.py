"""MySQL 8 and MariaDB, with an empty sql_mode."""

from string import ascii_uppercase

from recon_core.duck import Sql
from recon_core.sources.databases.dialect import Dialect
from recon_core.sources.databases.relation import RemoteColumn


class MySQL(Dialect):
    pushes_down = True
    max_list_length = 10_000
    text_type = "CHAR CHARACTER SET utf8mb4"

    def __init__(self, mariadb: bool = False) -> None:
        # utf8mb4_bin itself ignores trailing spaces: https://dev.mysql.com/doc/refman/8.4/en/charset-binary-collations.html
        self.collation = "utf8mb4_nopad_bin" if mariadb else "utf8mb4_0900_bin"

    def quote(self, name: str) -> Sql:
        return "`" + name.replace("`", "``") + "`"

    def text_literal(self, text: str) -> Sql:
        # https://dev.mysql.com/doc/refman/8.4/en/string-literals.html
        return super().text_literal(text.replace("\\", "\\\\").replace("\0", "\\0"))

    def _timestamp_literal(self, column: RemoteColumn, clock: str) -> Sql:
        return f"TIMESTAMP '{clock}'"  # the session is in UTC

    def operand(self, column: RemoteColumn) -> Sql:
        # MySQL reads '1,200.50' in a TEXT column as 1 with no warning. CONCAT makes it warn, which fails the run.
        name = super().operand(column)
        return f"CONCAT({name})" if column.native == "text" else name

    def text(self, column: RemoteColumn, value: Sql) -> Sql:
        text = self._as_text(value)
        if column.charset:  # bytes that are no character all turn into "?", so such a text is given as its bytes
            intact = f"HEX(CONVERT({text} USING {column.charset})) = HEX({value})"
            as_bytes = self._as_text(self.concat([self.text_literal("\\x"), self._hex(value)]))
            return f"CASE WHEN LOCATE('?', {text}) = 0 OR {intact} THEN {text} ELSE {as_bytes} END"
        if column.kind == "time":
            return self.without_zeros(text)
        return f"CONCAT({text}, '+00:00')" if column.zoned else text

    def micros(self, column: RemoteColumn, value: Sql) -> Sql | None:
        if column.kind not in ("date", "timestamp"):
            return None
        # A column may hold 0000-00-00 or 2026-02-30: https://dev.mysql.com/doc/refman/8.4/en/using-date.html
        real = f"YEAR({value}) > 0 AND MONTH({value}) > 0 AND DAY({value}) BETWEEN 1 AND DAY(LAST_DAY({value}))"
        return f"CASE WHEN {real} THEN TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', {value}) END"

    def undated(self, column: RemoteColumn, value: Sql) -> Sql:
        return f"({self.micros(column, value)}) IS NULL"  # as is a date such as 0000-00-00, which is not NULL

    def _special_date_text(self, column: RemoteColumn, value: Sql) -> Sql:
        return self.text(column, value)

    def exact_number(self, column: RemoteColumn, value: Sql) -> Sql | None:
        # Adding zero makes a plain number of BIT, YEAR and ZEROFILL. ROUND of a BIGINT at its limit would overflow.
        exact = super().exact_number(column, value)
        return exact and (f"({value} + 0)" if column.native == "decimal" else f"CAST({value} + 0 AS DECIMAL(21))")

    def integer_text(self, integer: Sql) -> Sql:
        return self._as_text(f"{integer} + 0")

    def without_zeros(self, text: Sql) -> Sql:
        trimmed = f"TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {text}))"
        return f"CASE WHEN LOCATE('.', {text}) > 0 THEN {trimmed} ELSE {text} END"

    def _divide(self, multiple: Sql, b: Sql) -> Sql:
        return f"({multiple} DIV {b})"

    def length(self, text: Sql) -> Sql:
        return f"CHAR_LENGTH({text})"

    def exact_text(self, text: Sql) -> Sql:
        return f"({self._as_text(text)} COLLATE {self.collation})"

    def trim(self, text: Sql, characters: str) -> Sql:
        # TRIM takes off one whole string, not any of a set of characters. Each end is cut as the start of the text,
        # since a search for the other end can use up MySQL's regexp_time_limit.
        if not characters:
            return text
        leading = self.text_literal("\\A[" + "".join(f"\\x{{{ord(character):x}}}" for character in characters) + "]+")
        trimmed = self.exact_text(text)
        for _ in range(2):
            trimmed = f"REVERSE(REGEXP_REPLACE({trimmed}, {leading}, ''))"
        return trimmed

    def is_ascii(self, text: Sql) -> Sql:
        return super().is_ascii(self._as_text(text))

    def ascii_lower(self, text: Sql) -> Sql:
        # LOWER also changes letters beyond ASCII, and there is no TRANSLATE.
        replaced = exact = self.exact_text(text)
        for letter in ascii_uppercase:
            replaced = f"REPLACE({replaced}, '{letter}', '{letter.lower()}')"
        return f"CASE WHEN {self.is_ascii(text)} THEN LOWER({exact}) ELSE {replaced} END"

    def hash60(self, text: Sql) -> Sql:
        return f"CAST(CONV(SUBSTRING(MD5({self._as_text(text)}), 18), 16, 10) AS SIGNED)"

"""One small example of each kind of difference, as selections from one table of orders, and what must be said of it."""

import re
from dataclasses import dataclass

from tests.support.tables import Sql

# Row i of every table here. `pick(n, salt)` is a fixed number below n that looks random.
ORDERS = """
    SELECT i AS id, DATE '2026-05-01' + (i * 20 // {rows})::INT AS day,
        ['web', 'shop', 'phone'][1 + pick(3, 1)] AS channel, ['EUR', 'USD', 'GBP', 'SEK'][1 + pick(4, 2)] AS currency,
        ['paid', 'open', 'cancelled'][1 + pick(3, 3)] AS status, (1 + pick(90000, 4) * 0.01)::DECIMAL(18, 4) AS amount,
        (pick(900, 5) * 0.01)::DECIMAL(9, 2) AS tax, TIMESTAMP '2026-03-01' + to_seconds(pick(5000000, 6)) AS seen
    FROM range({rows}) t(i)"""
ALL = "* FROM orders"


def selection(query, more="", rows=400):
    """`query` is what follows SELECT, with `orders` as its table. `more` adds columns to that table."""
    orders = (
        f"SELECT * EXCLUDE (i) FROM (SELECT *, {more} FROM (SELECT *, id AS i FROM ({ORDERS})))" if more else ORDERS
    )
    query = f"WITH orders AS ({orders.replace('{rows}', str(rows))}) SELECT {query}"
    return Sql(re.sub(r"pick\((\d+), (\d+)\)", r"(md5_number(id || '/\2') % \1)::INT", query))


@dataclass(frozen=True)
class Kind:
    rule: str
    cause: str
    says: str  # a part of the one finding's text
    target: str = ALL
    source: str = ALL
    more: str = ""
    key: str = "id"
    secrets: str = "amount"  # the columns that a test makes sensitive

    @property
    def tables(self):
        return selection(self.source, self.more), selection(self.target, self.more)


def changed(**columns):
    return f"* REPLACE ({', '.join(f'{new} AS {name}' for name, new in columns.items())}) FROM orders"


def scattered(share=12, **columns):
    return changed(**{name: f"if(pick({share}, 77) = 0, {new}, {name})" for name, new in columns.items()})


_SERIES = {"more": "['Aland', 'Benin', 'Chile', 'Czech Republic'][1 + i % 4] AS land", "key": "land, day"}
_DAYS = "land, DATE '2026-01-01' + (id // 4)::INT AS day, amount, tax FROM orders"
_REF = "'40001234' || (10000000 + pick(89999999, 8)) AS ref"
_NAME = "'Firm ' || chr(65 + i::INT % 26) || chr(97 + i::INT // 26) || 'ton' || repeat('a', i % 5) AS name"


def _series(rule, cause, says, where="true", *, target=None, secrets="land"):
    return Kind(
        rule, cause, says, target or f"* FROM (SELECT {_DAYS}) WHERE {where}", _DAYS, **_SERIES, secrets=secrets
    )


KINDS = {
    "long keys that a spreadsheet rounded": Kind(
        "rounded_key", "transformation", "Target has only the first digits of the keys in Source",
        "printf('%.5E', ref::DOUBLE) AS ref, amount FROM orders", "ref, amount FROM orders",
        "(4000003456789007 + i * 10000000000)::VARCHAR AS ref", key="ref", secrets="ref",
    ),
    "dormant accounts that one side lists": Kind(
        "only_zeros", "scope", "Source lists them with nothing but zeros",
        "id, balance FROM orders WHERE balance <> 0 OR id % 2 = 0", "id, balance FROM orders",
        "if(pick(8, 61) = 0, 0, amount) AS balance", secrets="id",
    ),
    "dates in a spelling that cannot be read": Kind(
        "unreadable", "transformation", "Source holds dates, and Target holds text that Recon cannot read as dates",
        "id, amount, strftime(due, 'day %j of %Y') AS due FROM orders", "id, amount, due FROM orders",
        "DATE '2026-01-01' + pick(300, 62) AS due", secrets="due",
    ),
    "a later extract": Kind(
        "stops_early", "timing", "Target stops at 2026-05-17, and all of these are later",
        f"{ALL} WHERE day < '2026-05-18'", secrets="day",
    ),
    "a last year that came in part": Kind(
        "stops_early", "timing", "stops at 2018, and has that period only in part",
        "id, year, amount FROM orders WHERE year < 2018 OR (year = 2018 AND id % 2 = 0)",
        "id, year, amount FROM orders", "2000 + i // 20 AS year", secrets="year",
    ),
    "a shorter history": Kind(
        "begins_late", "scope", "Target begins at 2026-05-05", f"{ALL} WHERE day >= '2026-05-05'", secrets="day"
    ),
    "late revisions": Kind(
        "late_revision", "timing", "newest rows (`day` is 2026-05-19 or later)",
        changed(amount="amount + if(day >= '2026-05-19', 1 + pick(89, 9), 0)"), secrets="day",
    ),
    "a filter on the amount": Kind("absent_segment", "scope", "`amount` is above 800", f"{ALL} WHERE amount <= 800"),
    "a filter on an empty date": Kind(
        "absent_segment", "scope", "`closed` is empty", f"{ALL} WHERE closed IS NOT NULL",
        more="if(pick(5, 8) = 0 OR i >= 380, NULL, day + 3) AS closed", secrets="closed",
    ),
    "days of the week left out": Kind(
        "absent_weekdays", "scope", "Saturdays and Sundays", f"{ALL} WHERE isodow(day) < 6", secrets="day"
    ),
    "a gap in one series": _series(
        "series_gap", "missing", "“Benin”, Target lacks every row from 2026-02-01 to 2026-02-20",
        "NOT (land = 'Benin' AND day BETWEEN '2026-02-01' AND '2026-02-20')", secrets="land, day",
    ),
    "one series that begins later": _series(
        "series_begins", "scope", "so that series begins later", "NOT (land = 'Benin' AND day < '2026-02-01')"
    ),
    "one series that stops early": _series(
        "series_stops", "timing", "so that series stops early", "NOT (land = 'Benin' AND day > '2026-02-01')"
    ),
    "a name changed in the key": _series(
        "renamed_key", "definition", "“Czech Republic” is “Czechia” in Target",
        target=f"* REPLACE (replace(land, 'Czech Republic', 'Czechia') AS land) FROM (SELECT {_DAYS})",
    ),
    "a name changed in two parts of the key": Kind(
        "renamed_key", "definition", "Source's “Team 3” is “Third” in Target",
        changed(home="replace(home, 'Team 3', 'Third')", away="replace(away, 'Team 3', 'Third')"),
        more="'Team ' || i % 9 AS home, 'Team ' || (i + 1 + i // 9 % 8) % 9 AS away", key="seen, home, away",
        secrets="home, away",
    ),
    "periods shifted in the key": _series(
        "shifted_periods", "timing", "1 day later", target=f"* REPLACE (day + 1 AS day) FROM (SELECT {_DAYS})",
        secrets="day",
    ),
    "keys through a spreadsheet": Kind(
        "damaged_key", "transformation", "rounded like a long number in a spreadsheet",
        scattered(ref="printf('%.5E', ref::DOUBLE)"), more=_REF, key="ref", secrets="ref",
    ),
    "fees folded into payments": Kind(
        "folded_rows", "definition", "inside the rows that have the same `basket`",
        "min(id) AS id, basket, sum(amount) AS amount FROM orders GROUP BY basket",
        "id, basket, amount FROM orders", "if(i < 60, i // 2, i) AS basket",
    ),
    "a join that fans out": Kind(
        "whole_multiple", "transformation", "exactly 2 or 3 times", scattered(amount="amount * (2 + id % 2)")
    ),
    "a rate for each currency and day": Kind(
        "grouped_ratio", "definition", "one ratio for each `day` and `currency`",
        changed(amount="round(amount * (0.5 + md5_number(currency || day) % 1000 / 777), 2)::DECIMAL(18, 2)"),
    ),
    "a factor over one stretch of dates": Kind(
        "constant_factor", "definition", "`day` is from 2026-05-06 to 2026-05-09",
        changed(amount="if(day BETWEEN '2026-05-06' AND '2026-05-09', round(amount * 1.19, 2), amount)"), secrets="day",
    ),
    "one factor in two columns": Kind(
        "constant_factor", "definition", "Target holds the value in Source times 947.8.",
        changed(amount="round(amount * 947.8, 2)", tax="round(tax * 947.8)"), secrets="amount, tax",
    ),
    "a unit that changes with its column": Kind(
        "same_ratio", "definition", "`unit` changes with it",
        scattered(amount="round(amount * 33.3, 2)", unit="'kWh'"), more="['kg', 't'][1 + i % 2] AS unit",
    ),
    "another mark for an unknown value": Kind(
        "other_placeholder", "definition", "Target writes -999 as -1",
        scattered(amount="-1"), scattered(amount="-999"),
    ),
    "upper case that another column has too": Kind(
        "case_changed", "transformation", "case", changed(code="iso"),
        more="'C' || chr(65 + i::INT % 26) || chr(65 + i::INT // 26) AS iso, lower(iso) AS code", secrets="code",
    ),
    "notes in brackets dropped": Kind(
        "same_edit", "definition", "Target drops a note in brackets at the end",
        ALL, scattered(name="name || ' (' || chr(97 + id::INT % 26) || ')'"), _NAME, secrets="name",
    ),
    "a short code spelled out": Kind(
        "recoding", "definition", "Target writes “in” as “inch”", changed(unit="if(unit = 'in', 'inch', unit)"),
        more="['in', 'cm', 'mm'][1 + i % 3] AS unit", secrets="unit",
    ),
    "a rate for each store of one kind": Kind(
        "grouped_ratio", "definition", "They cluster where `kind` is “web”",
        changed(amount="if(kind = 'web', round(amount * (0.5 + md5_number(store::VARCHAR) % 1000 / 777), 2), amount)"
                "::DECIMAL(18, 2)"),
        more="i % 60 AS store, if(store < 20, 'web', 'shop') AS kind", secrets="amount, kind",
    ),
    "one factor in a column with two values": Kind(
        "constant_factor", "definition", "times 1,000", changed(amount="amount * 1000", extra="extra * 1000"),
        more="if(i IN (5, 90), amount + 3, NULL) AS extra", secrets="amount, extra",
    ),
    "keys in lower case, some alike but for a dash": Kind(
        "respelled_key", "transformation", "spelled differently", changed(site="lower(site)"),
        more="'A' || if(i % 2 = 0, '-', '') || 'B' || chr(65 + i::INT // 2 % 26) || chr(65 + i::INT // 52) AS site",
        key="site", secrets="site",
    ),
    "names with the surname first": Kind(
        "same_edit", "definition", "Target puts the words in another order", changed(name="last || ', ' || first"),
        more="'Al' || chr(97 + i::INT % 26) AS first, 'Bo' || chr(97 + i::INT // 26) AS last, "
        "first || ' ' || last AS name", secrets="name",
    ),
    "various words dropped at the end": Kind(
        "same_edit", "definition", "Target drops some words at the end",
        ALL, scattered(name="name || ' von ' || chr(65 + id::INT % 26) || 'ar'"), _NAME, secrets="name",
    ),
    "a word added to names in the key": Kind(
        "edited_key", "definition", "their keys differ only in some words",
        "if(id % 9 = 0, name || ' FC', name) AS name, status FROM orders", "name, status FROM orders", _NAME,
        key="name", secrets="name",
    ),
    "a version changed inside addresses": Kind(
        "same_edit", "definition", "Target writes “2_2” as “2_3”", scattered(url="replace(url, 'v2_2', 'v2_3')"),
        more="'feeds/v2_2/city' || i AS url", secrets="url",
    ),
    "rows left out whose number is NA": Kind(
        "absent_segment", "scope", "`age` is “NA”", f"{ALL} WHERE age <> 'NA'",
        more="if(pick(4, 8) = 0, 'NA', pick(90, 9)::VARCHAR) AS age", secrets="age",
    ),
    "a later extract, by months in words": Kind(
        "stops_early", "timing", "Target stops at 2025-07", "id, month, tax FROM orders WHERE id < 380",
        "id, month, tax FROM orders",
        "strftime(DATE '2024-01-01' + to_months(i // 20), '%b-%y') AS month",
        secrets="month",
    ),
    "a later extract, by quarters": Kind(
        "stops_early", "timing", "Target stops at 2024-Q3", "id, year, quarter FROM orders WHERE id < 380",
        "id, year, quarter FROM orders", "2020 + i // 80 AS year, 1 + i // 20 % 4 AS quarter", secrets="year",
    ),
    "whole rows in thousands": Kind(
        "scattered_factor", "definition", "times 1,000", scattered(amount="amount * 1000", b="b * 1000", c="c * 1000"),
        more="amount + 7 AS b, amount + 11 AS c", secrets="amount, b, c",
    ),
    "a column that only the target fills": Kind(
        "empty_column", "transformation", "Source leaves it empty", ALL, changed(channel="NULL::VARCHAR"),
        secrets="channel",
    ),
    "rows entered twice and then merged": Kind(
        "merged_in_target", "transformation", "which differ in `tax`", scattered(tax="tax + 2"),
        f"{ALL} UNION ALL SELECT {changed(tax='tax + 1')} WHERE pick(12, 77) = 0", secrets="tax",
    ),
    "a cent lost on scattered rows": Kind(
        "same_gap", "transformation", "exactly 0.01 lower", scattered(amount="amount - 0.01")
    ),
    "three flipped signs": Kind(
        "scattered_sign", "transformation", "opposite sign", changed(amount="if(id IN (7, 150, 311), -amount, amount)")
    ),
    "the same change on scattered rows": Kind(
        "same_change", "transformation", "“paid” became “open”",
        scattered(status="if(status = 'paid', 'open', status)"), secrets="status",
    ),
    "amounts booked to the wrong row": Kind(
        "cancelling", "transformation", "equal and opposite pairs",
        changed(amount="amount + if(id % 50 < 2, (id // 50 * 7.31 + 11.07) * (id % 2 * 2 - 1), 0)"),
    ),
    "two columns swapped": Kind(
        "swapped_columns", "transformation", "`amount` and `tax` are swapped", scattered(amount="tax", tax="amount")
    ),
    "a column that holds another": Kind(
        "copied_column", "definition", "Target holds the value of `tax` here", changed(amount="tax")
    ),
    "a column that slipped by a row": Kind(
        "values_of_other_rows", "transformation", "on other rows",
        changed(amount="if(id BETWEEN 100 AND 140, lag(amount) OVER (ORDER BY id), amount)"),
    ),
    "transposed digits": Kind(
        "transposed_digits", "transformation", "digits are transposed",
        scattered(code="code // 100 * 100 + code % 10 * 10 + code // 10 % 10"),
        more="10000 + pick(89999, 8) AS code", secrets="code",
    ),
    "a total that leaves out a part": Kind(
        "row_total", "definition", "In Source it is the mean of `a`, `b` and `c`, and in Target it is not",
        changed(mid="round((a + c) / 2, 1)"),
        more="pick(999, 11) AS a, pick(999, 12) AS b, pick(999, 13) AS c, round((a + b + c) / 3, 1) AS mid",
        secrets="mid",
    ),
    "a value that got stuck": Kind(
        "one_value", "transformation", "Source holds 1971 in all of them", source=changed(since="1971"),
        more="1900 + pick(60, 8) AS since", secrets="since",
    ),
    "one value emptied": Kind(
        "turned_null", "transformation", "it was always “NA”", changed(land="nullif(land, 'NA')"),
        more="['NA', 'DE', 'FR'][1 + pick(3, 8)] AS land", secrets="land",
    ),
    "values lost in several columns": Kind(
        "turned_null", "transformation", "the value is gone",
        changed(**{name: f"if(pick(9, 3{at}) = 0, NULL, {name})" for at, name in enumerate(("tax", "seen", "name"))}),
        more=_NAME, secrets="name",
    ),
    "letters garbled alike": Kind(
        "garbled", "transformation", "wrong encoding", changed(city="replace(city, 'ü', 'Ã¼')"),
        more="['Zürich', 'Lübeck', 'Bonn'][1 + pick(3, 8)] AS city", secrets="city",
    ),
    "accents dropped": Kind(
        "accents_changed", "transformation", "Only accents differ", changed(city="strip_accents(city)"),
        more="['Zürich', 'Lübeck', 'Bonn'][1 + pick(3, 8)] AS city", secrets="city",
    ),
    "spaces tidied": Kind(
        "padded", "transformation", "In some, spaces differ inside the text",
        source=scattered(name="if(id % 2 = 0, name || ' ', replace(name, ' ', '  '))"), more=_NAME, secrets="name",
    ),
    "names without their Ltd": Kind(
        "same_edit", "definition", "drops “ Ltd” at the end", source=changed(name="name || ' Ltd'"), more=_NAME,
        secrets="name",
    ),
    "hours that wrap at midnight": Kind(
        "shifted_time", "timing", "4 or 5 hours earlier",
        "id, hour(local) AS hour, day(local) AS day FROM orders",
        "id, hour(seen) AS hour, day(seen) AS day FROM orders",
        "seen - to_hours(if(seen < '2026-03-20', 5, 4)) AS local", secrets="hour",
    ),
    "days shifted across summer time": Kind(
        "shifted_time", "timing", "10 days later than Source does, give or take the hour of summer time",
        changed(seen="seen + INTERVAL 10 DAY + to_hours((seen BETWEEN '2026-03-19' AND '2026-03-29')::INT)"),
        secrets="seen",
    ),
    "fewer digits of a float": Kind(
        "fewer_digits", "definition", "rounded to fewer digits", source=changed(part="round(part, 3)"),
        more="if(i % 40 = 0, 1 / (3 + i // 200 * 4), 0.5) AS part", secrets="part",
    ),
    "an empty part of the key": Kind(
        "empty_key_part", "definition", "`ward` is empty, though the rest of the key tells them apart",
        more="if(i % 10 = 0, NULL, 'W' || i % 10) AS ward, i // 10 AS town", key="town, ward", secrets="ward",
    ),
    "the same copies on both sides": Kind(
        "copied_on_both_sides", "transformation", "Both sides have identical copies",
        f"{ALL} UNION ALL FROM orders WHERE id = 7", f"{ALL} UNION ALL FROM orders WHERE id = 7",
    ),
    "an older version left in the source": Kind(
        "versions_in_source", "transformation", "which differ in `tax`",
        source=f"{ALL} UNION ALL SELECT {changed(tax='tax + 1')} WHERE id < 30",
    ),
}  # fmt: skip

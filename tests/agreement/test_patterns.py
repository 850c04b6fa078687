"""The names of files that arrive."""

from datetime import date

import pytest

from recon_core.agreement import Agreement
from recon_core.agreement.patterns import Pattern, days_for, suggest
from recon_core.errors import AgreementError

DAYS = days_for(date(2024, 10, 3), date(2024, 9, 1), date(2024, 10, 1))


def terms(file, **more):
    source = {"connection": "drop", "file": file}
    return Agreement.from_dict({"name": "Bank", "source": source, "target": {"file": "b.csv"}, **more})


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("bank_{start:%Y-%m}.csv", "bank_2024-09.csv"),
        ("{start:%Y/%m}/{start}_{last}_{end:%y%j}.csv", "2024/09/2024-09-01_2024-09-30_24275.csv"),
        ("{start:%b %B Q%q %G-W%V}", "Sep September Q3 2024-W35"),
        ("{today:%d}{yesterday:%d} {last_month}", "0302 2024-09-30"),
        ("{entity}/[a]_*.csv", "DE 01/[a]_*.csv"),
    ],
)
def test_a_pattern_is_filled_and_knows_its_own_files(pattern, path):
    assert Pattern(pattern).filled(DAYS, {"entity": "DE 01"}) == path
    assert Pattern(pattern).path_like(path.replace("*", "1")) == path
    assert Pattern(pattern).path_like(f"other/{path}") is None


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("bank_2024-09.csv", "bank_{start:%Y-%m}.csv"),
        ("2024/4711_20240930.sta", "{start:%Y}/4711_{start:%Y%m%d}.sta"),
        ("2024/09/fees 01.09.2024-30.09.2024.csv", "{start:%Y/%m}/fees {start:%d.%m.%Y}-{last:%d.%m.%Y}.csv"),
        ("Sales Sep 2024.xlsx", "Sales {start:%b %Y}.xlsx"),
        ("account_1202409.csv", "account_1202409.csv"),
    ],
)
def test_a_pattern_is_suggested_from_a_name(path, pattern):
    assert suggest(path) == pattern


@pytest.mark.parametrize(
    ("file", "words"),
    [
        *((each, "must stay inside") for each in ("../a", "a/../../b", "a\\b", "a//b", "./a", "{start:../%Y}")),
        *((each, "full path or an address") for each in ("/data/a", "C:/a", "file:///a", "zip://a::b", "cache::a")),
        ("a_{start", "stray brace"),
        ("{start.year}", "stray brace"),
        ("{strat:%Y}", "not a date that"),
        ("{start:YYYY}", "not a way to write a date"),
        ("{start:%D}", "not a way to write a date"),
        ("**/a", "too many stars"),
    ],
)
def test_terms_refuse_a_bad_pattern(file, words):
    with pytest.raises(AgreementError, match=words):
        terms(file)


@pytest.mark.parametrize("value", ["..", "a/b", "*", "", "a::b"])
def test_a_parameter_cannot_lead_elsewhere(value):
    with pytest.raises(AgreementError, match="part of a file's name"):
        Pattern("{entity}/a.csv").filled(DAYS, {"entity": value})


def test_approval_needs_what_fills_the_pattern():
    missing = terms("{entity}_{start}.csv").missing_for_approval()
    assert {"a window for the period in `{entity}_{start}.csv`", "the parameter `entity`"} <= set(missing)
    assert "may_repeat" not in terms("a.csv").to_dict()["source"]

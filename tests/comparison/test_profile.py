"""The short pattern that clears columns of plain text must never clear one that holds a value."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recon_core import duck
from recon_core.comparison.columns.profile import ANY_VALUE, BEGINS_LIKE_A_VALUE
from recon_core.sources.spelling import dates, numbers


@pytest.fixture(scope="module")
def db():
    with duck.connect() as db:
        yield db


def read(db, cells):
    """The cells that are values, and those that begin like one."""
    tests = (
        f"regexp_full_match(cell, {duck.literal(ANY_VALUE)})",
        f"regexp_matches(cell, {duck.literal(BEGINS_LIKE_A_VALUE)})",
    )
    lists = ", ".join(f"[cell FOR cell IN cells IF {test}]" for test in tests)
    return [set(each) for each in duck.one_row(db, f"SELECT {lists} FROM (SELECT [{duck.literals(cells)}] AS cells)")]


def for_python(pattern):
    pattern = re.sub(r"\\x\{(\w+)\}", lambda code: chr(int(code[1], 16)), pattern)
    return re.compile(pattern.replace(r"\p{Sc}", "[$€₹]").replace(r"\s", r" \t"))


@pytest.mark.parametrize("pattern", [numbers.EITHER_MARK, dates.PATTERN, dates.MONTH], ids=["number", "date", "month"])
def test_every_value_begins_like_one(db, pattern):
    cells = []

    @given(st.from_regex(for_python(pattern), fullmatch=True))
    @settings(max_examples=80, derandomize=True, database=None, deadline=None)
    def draw(cell):
        cells.append(cell)

    draw()
    values, beginnings = read(db, cells)
    assert len(values) > 20
    assert values <= beginnings


def test_words_and_signs_may_come_first(db):
    cells = {"€-", "-EUR", "EUR -", "−CHF 5", "(US$1)", "руб.5", " True", "FALSE", "Wednesday, 3 June 2026"}
    cells |= {f"{month.title()} 2026" for month in dates.MONTHS}
    assert read(db, [*cells, "Paris", "Marco Polo", "Europe"]) == [cells, cells]

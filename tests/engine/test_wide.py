"""Hundreds of columns must not take memory by their number squared."""

from datetime import date
from decimal import Decimal

import pytest

from recon_core.engine import Inputs
from recon_core.engine.surveying import survey
from tests.support.tables import Sql, agreement_for, run_tables

EACH = 250


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setenv("RECON_MEMORY_LIMIT", "200MB")


def table(rows, *values):
    columns = (f"{value} AS {'abc'[kind]}{at}" for kind, value in enumerate(values) for at in range(EACH))
    return Sql(f"SELECT id, {', '.join(columns)} FROM (SELECT unnest({rows}) AS id)")


def test_a_survey_lists_each_columns_choices_and_days(tmp_path):
    wide = table([1, 2, 3], "nullif('v' || id, 'v3')", "DATE '2026-01-01' + id")
    side = survey(agreement_for(tmp_path, wide, wide), Inputs()).sides.source
    assert side.choices == {f"a{at}": ("v1", "v2") for at in range(EACH)}
    assert side.days == {f"b{at}": (date(2026, 1, 2), date(2026, 1, 4)) for at in range(EACH)}


def test_a_finer_grain_is_found_over_many_totals(tmp_path):
    result = run_tables(tmp_path, table([1, 1], "0.5"), table([1], "1.0"))
    assert [each.rule for each in result.findings] == ["finer_grain"]
    assert result.totals[f"a{EACH - 1}"].in_scope.source == Decimal(1)

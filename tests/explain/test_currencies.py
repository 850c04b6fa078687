import pytest

from tests.support.kinds import changed

BY_CURRENCY = "total_by: [currency]"


@pytest.mark.parametrize("key", ["[id]", "[id, currency]", "[]"])
@pytest.mark.parametrize("rows", ["id = 7", "currency = 'EUR'"])
def test_a_changed_currency_is_no_lost_money_and_has_no_remedy(explain, key, rows):
    (finding,) = explain(changed(currency=f"if({rows}, 'CHF', currency)"), terms=f"{BY_CURRENCY}\nkey: {key}").findings
    assert (finding.rule, finding.cause, finding.remedy) == ("other_currency", "transformation", None)
    assert "the currency has changed: EUR in Source is CHF in Target" in finding.text
    assert "is only in" not in finding.text
    assert sum(each.net for each in finding.amounts if each.column == "amount") == 0


@pytest.mark.parametrize(("old", "new"), [("EUR", "€"), ("GBP", "STG")])
def test_another_name_for_a_currency_is_a_recoding(explain, old, new):
    run = explain(changed(currency=f"replace(currency, '{old}', '{new}')"), terms=BY_CURRENCY)
    assert run.remedied("recoding").findings == ()


def test_converted_amounts_are_a_definition_with_no_map_between_currencies(explain):
    target = changed(currency="replace(currency, 'USD', 'EUR')", amount="if(currency = 'USD', amount * 0.9, amount)")
    run = explain(target, terms=BY_CURRENCY)
    assert {each.cause for each in run.findings} == {"definition"}
    assert run.one("recoding").remedy is None


def test_a_sensitive_currency_is_not_named(explain):
    run = explain(changed(currency="if(id = 7, 'CHF', currency)"), terms="columns: {currency: {sensitive: true}}")
    assert "CHF" not in repr(run.one("other_currency"))


_MONTH_END = "(1 + md5_number(currency) % 100 * 0.01)::DECIMAL(9, 4)"
_DAILY = "(closing * (0.98 + md5_number(currency || day) % 400 * 0.0001))::DECIMAL(9, 4)"
RATES = f"{_MONTH_END} AS closing, {_DAILY} AS rate"


def booked(value, shown):
    return f"id, day, currency, {shown}, round({value}, 2)::DECIMAL(18, 2) AS booked_amount FROM orders"


@pytest.mark.parametrize(("shown", "rows"), [("rate", 30), ("rate", 400), ("amount", 400)])
@pytest.mark.parametrize("single", ["Source", "Target"])
def test_a_month_end_rate_against_daily_rates(explain, shown, rows, single):
    sides = [booked(f"amount * {rate}", shown) for rate in ("closing", "rate")]
    (finding,) = explain(*(sides if single == "Target" else sides[::-1]), more=RATES, rows=rows).findings
    assert finding.cause == "definition"
    assert f"{single} converts each `currency` at a single rate for the month" in finding.text


def test_a_tax_rate_is_no_exchange_rate(explain):
    sides = (booked(f"amount * {rate}", "rate AS tax_rate") for rate in ("closing", "rate"))
    assert not any("single rate" in each.text for each in explain(*sides, more=RATES).findings)


def test_a_fee_on_top_of_one_rate_is_no_daily_rate(explain):
    sides = (booked(f"amount * closing{fee}", "amount") for fee in (" + tax", ""))
    assert not any("single rate" in each.text for each in explain(*sides, more=RATES).findings)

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

"""No remedy lets a run reconcile while one party's money is elsewhere or gone."""

import pytest

from tests.support.kinds import ALL, changed

SINGLE_THINGS = [("payee", 20), ("payee", 4), ("customerId", 4), ("account_code", 4), ("paid_to", 20)]
CATEGORIES = [("customer_type", 4), ("region_code", 20), ("desk", 4)]


def column(name, values):
    return f"'Firm ' || chr(65 + i::INT % {values}) AS {name}"


def recoded(name, new):
    return changed(**{name: f"if({name} = 'Firm A', '{new}', {name})"})


@pytest.mark.parametrize(("name", "values"), SINGLE_THINGS)
@pytest.mark.parametrize("new", ["Firm B", "Other Ltd"])
def test_a_recoded_party_has_no_remedy(explain, name, values, new):
    finding = explain(recoded(name, new), more=column(name, values)).one("recoding")
    assert f"“Firm A” as “{new}”" in finding.text
    assert finding.remedy is None


def test_rows_under_another_party_are_no_definition(explain):
    (finding,) = explain(recoded("payee", "Firm B"), more=column("payee", 20)).findings
    assert finding.cause == "transformation"
    assert finding.text.endswith("Target writes “Firm A” as “Firm B”, which Source keeps apart.")


@pytest.mark.parametrize(("name", "values"), SINGLE_THINGS)
def test_an_absent_party_has_no_remedy(explain, name, values):
    (finding,) = explain(f"{ALL} WHERE {name} <> 'Firm A'", more=column(name, values)).findings
    assert f"`{name}` is “Firm A”" in finding.text
    assert finding.remedy is None


def test_an_absent_party_is_not_called_out_of_scope(explain):
    (finding,) = explain(f"{ALL} WHERE payee <> 'Firm A'", more=column("payee", 20)).findings
    assert (finding.cause, finding.basis) == ("missing", "default")


@pytest.mark.parametrize(("name", "values"), SINGLE_THINGS)
def test_a_party_that_is_renamed_in_the_key_has_no_remedy(explain, name, values):
    run = explain(recoded(name, "Other Ltd"), terms=f"key: [{name}, seen]", more=column(name, values))
    assert run.one("renamed_key").remedy is None


def test_one_of_a_few_parties_gets_no_expression(explain):
    run = explain(changed(amount="if(payee = 'Firm A', amount * 1.19, amount)"), more=column("payee", 4))
    assert run.one("constant_factor").remedy is None


def test_one_of_a_few_prices_gets_no_map(explain):
    run = explain(changed(price="if(price = 9.99, 4.5, price)"), more="[9.99, 19.99, 49.99][1 + i % 3] AS price")
    assert [each.remedy for each in run.findings if each.rule == "recoding"] == [None]


@pytest.mark.parametrize(("name", "values"), CATEGORIES)
def test_a_category_keeps_its_remedies(explain, name, values):
    more = column(name, values)
    assert explain(recoded(name, "Other"), more=more).remedied("recoding").findings == ()
    assert explain(f"{ALL} WHERE {name} <> 'Firm A'", more=more).remedied("absent_segment").findings == ()

"""Automatic set-up, with no page and no store."""

import pytest

from recon_core import engine, reconcile
from recon_core.agreement import SIDES, Agreement
from recon_core.agreement.problems import InvalidTerms
from recon_core.workflow.agreements.setup import DraftForm, Surveyor, propose_terms

ORDERS = "order_ref,total\n" + "".join(f"K{n},{2 * n + 4}.00\n" for n in range(100, 140))
LINES = "Order No;Line;Net\n" + "".join(f"K{n};{line};{n + line},50\n" for n in range(100, 140) for line in (1, 2))
NAMES = {"source": "billing_2024-09.csv", "target": "ledger_2024-09.csv"}


@pytest.fixture
def surveyor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for side, content in zip(SIDES, (LINES, ORDERS), strict=True):
        (tmp_path / NAMES[side]).write_text(content)

    def opened(terms):
        return Agreement.from_dict({"name": "Untitled", **terms}), engine.Inputs()

    return Surveyor(
        lambda terms, focus: engine.survey(*opened(terms)),
        lambda terms, patterns, focus: engine.find_keys(*opened(terms), patterns),
        NAMES,
    )


def test_an_empty_form_is_filled_in_with_terms_that_run(surveyor):
    form = DraftForm()
    report = propose_terms(form, surveyor, ["Billing against Ledger"])
    assert (report.fits, report.errors, report.key.columns, report.key.shared) == (True, (), ("Order No",), 40)
    assert (form.terms["name"], form.terms["grain"]) == ("Billing against Ledger (2)", "One row per Order No")
    assert form.terms["source"]["roll_up"] == {"Net": "sum"}
    assert reconcile(form.agreement()).verdict == "reconciled"


def test_what_a_person_entered_is_kept_and_their_key_is_checked(surveyor):
    form = DraftForm({"name": "Mine", "key": ["Net"], "columns": {"Net": {"target": "total"}}})
    report = propose_terms(form, surveyor)
    assert (form.terms["name"], form.terms["columns"]) == ("Mine", {"Net": {"target": "total"}})
    assert (report.key.columns, report.key.shared) == (("Net",), 0)


@pytest.mark.parametrize("sensitive", [False, True])
def test_terms_that_do_not_fit_give_the_bare_sides_and_no_sensitive_value(surveyor, sensitive):
    form = DraftForm({"source": {"population": "nowhere > 0"}, "columns": {"Net": {"sensitive": sensitive}}})
    report = propose_terms(form, surveyor)
    assert not report.fits
    assert "nowhere" in str(report.errors[0])
    assert list(report.survey.sides.source.columns) == ["Order No", "Line", "Net"]
    assert ("K100" in repr(report.survey)) is not sensitive


@pytest.mark.parametrize(
    ("terms", "sentence"),
    [
        ({"settle": "2h"}, "SETTLE needs UPDATED_AT or a WINDOW, to tell how old a row is."),
        ({"settle": "key"}, "under SETTLE, `key` is not a length of time. Write it like 30m, 2h or 3d."),
        ({"window": {"column": "day"}}, "WINDOW needs either a WINDOW/PERIOD, or a WINDOW/START and an WINDOW/END."),
        ({"columns": {"a.b": {"round": "x"}}}, "COLUMNS/A.B/ROUND must be a whole number."),
    ],
)
def test_a_problem_tells_the_terms_that_it_names_from_what_was_typed(terms, sentence):
    with pytest.raises(InvalidTerms) as raised:
        DraftForm({"name": "Orders", "source": {"file": "a"}, "target": {"file": "b"}, **terms}).agreement()
    assert [each.sentence(lambda path: "/".join(path).upper()) for each in raised.value.problems] == [sentence]

import pytest

from recon_core import engine
from recon_core.agreement import Agreement
from recon_core.report.terms_effect import effect_of_change, passed_in, same_inputs

SOURCE = "id,kind,fee\n1,sale,10.00\n2,sale,20.00\n3,float,500.25\n4,sale,5.00\n"
TARGET = "id,kind,fee\n1,sale,10.02\n2,sale,19.97\n4,sale,6.00\n"
TOLERANT = {"columns": {"fee": {"tolerance": {"absolute": "0.05", "agreed_by": "Finance", "reason": "Rounding"}}}}
SALES = {"source": {"population": "kind = 'sale'"}}


@pytest.fixture
def run(tmp_path_factory):
    def run(changes=None, target=TARGET):
        folder = tmp_path_factory.mktemp("run")
        (folder / "a.csv").write_text(SOURCE)
        (folder / "b.csv").write_text(target)
        sides = {"source": {"file": str(folder / "a.csv")}, "target": {"file": str(folder / "b.csv")}}
        agreement = Agreement.from_dict({"name": "Fees", "key": ["id"], **sides}).amended(changes or {})
        return engine.run(agreement, engine.Inputs(), folder)

    return run


def test_gaps_that_cancel_still_count_as_taken_out_of_sight(run):
    assert effect_of_change(run(), run(TOLERANT)) == [
        "It takes 2 differences out of sight: 4 before, 2 now.",
        "It takes 0.05 of `fee` out of sight, whatever the signs, and leaves 501.25.",
    ]


def test_ignoring_a_column_hides_all_its_amount(run):
    sentences = effect_of_change(run(SALES), run(SALES | {"columns": {"fee": {"role": "ignore"}}}))
    assert "Differences of 1.05 in `fee` are no longer totalled." in sentences
    assert sentences[-1] == "The verdict goes from different to reconciled."


def test_only_runs_on_the_same_files_show_an_effect(run):
    assert same_inputs(run(), run(SALES))
    assert not same_inputs(run(), run(SALES, TARGET + "5,sale,1.00\n"))


def test_a_run_shows_what_its_terms_let_pass(run):
    left_out, absorbed = passed_in(run(SALES | TOLERANT))
    assert left_out == "The population left out 1 row (fee 500.25) of Source."
    assert absorbed == "2 rows passed within tolerance: `fee` -0.01 net, 0.05 gross."
    assert passed_in(run()) == []

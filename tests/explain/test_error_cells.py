import pytest

from tests.support.tables import run_tables

ROWS = "id,payee,amount\n" + "".join(f"{at},Firm {at},{at}.25\n" for at in range(100, 190))


def spoilt(*changes):
    text = ROWS
    for old, new in changes:
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize("side", ["Source", "Target"])
@pytest.mark.parametrize(
    ("changes", "terms"),
    [
        ([("103.25", "#DIV/0!")], ""),
        ([("103.25", "#DIV/0!")], "key: []"),
        ([(f"10{at}.25", "#N/A") for at in range(6)], ""),
        ([("Firm 103", "#REF!")], ""),
        ([("\n103,", "\n#REF!,")], ""),
        ([("\n103,", "\n#N/A,"), ("\n104,", "\n#N/A,")], ""),
    ],
)
def test_an_error_cell_is_put_down_to_its_own_side(tmp_path, side, changes, terms):
    sides = (spoilt(*changes), ROWS) if side == "Source" else (ROWS, spoilt(*changes))
    (finding,) = run_tables(tmp_path, *sides, terms).findings
    assert (finding.rule, finding.cause, finding.remedy) == ("error_cell", "transformation", None)
    assert f"In {side}, `" in finding.text
    assert finding.next_step == f"Have the formula corrected in {side}, and run again."


@pytest.mark.parametrize("value", ["", "0.00"])
def test_the_side_that_has_nothing_for_an_error_has_lost_nothing(tmp_path, value):
    source, target = (spoilt(*((f"10{at}.25", each) for at in range(4))) for each in ("#DIV/0!", value))
    (finding,) = run_tables(tmp_path, source, target).findings
    assert "In Source, `amount` holds a spreadsheet's error (#DIV/0!) in place of a value." in finding.text

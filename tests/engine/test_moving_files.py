import pytest

from recon_core.engine import Inputs
from recon_core.engine.api import run_unstored
from tests.support.tables import Sql, agreement_for, blocking, save


@pytest.mark.parametrize(
    ("agreeing", "other"),
    [("id,v\n1,a\n", "id,v\n1,bb\n"), (Sql("SELECT 1 AS id, 'a' AS v"), Sql("SELECT 1 AS id, 'bb' AS v"))],
    ids=["csv", "parquet"],
)
def test_a_file_that_is_replaced_during_the_run_is_never_reconciled(agreeing, other, tmp_path):
    def replace_target(step, done):
        if step == "Finding causes":
            save(tmp_path, "target", other)

    result = run_unstored(agreement_for(tmp_path, agreeing, agreeing), Inputs(), replace_target)
    assert (result.verdict, blocking(result)) == ("incomplete", {"moved:target"})

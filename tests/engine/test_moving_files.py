import os

import pytest

from recon_core.engine import Inputs, SuppliedFile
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


@pytest.mark.parametrize(("uploader", "verdict"), [(None, "incomplete"), ("steward@example.com", "reconciled")])
def test_only_an_upload_may_be_written_again(uploader, verdict, tmp_path):
    content = "id,v\n1,a\n"
    agreement, path = agreement_for(tmp_path, content, content), tmp_path / "target.csv"

    def write_again(step, done):
        if step == "Finding causes":
            os.utime(path, (1, 1))

    inputs = Inputs(files={"target": SuppliedFile(path, path.name, uploader)})
    assert run_unstored(agreement, inputs, write_again).verdict == verdict

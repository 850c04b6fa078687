"""`recon run` with --source, --target and --lookup."""

import json

import pytest
import yaml

from recon_core import workflow
from tests.support import homes

STEP = {"table": "accounts", "by": {"code": "code"}, "take": {"account": "account"}}
TERMS = homes.terms(
    source={"look_up": [STEP]}, lookups={"accounts": {"file": "accounts.csv"}}, columns={"code": {"role": "context"}}
)
FILES = {
    "terms/billing.csv": "order_id,code\nA,x\nB,y\n",
    "terms/warehouse.csv": "order_id,account\nA,4000\nB,5000\n",
    "terms/accounts.csv": "code,account\nx,4000\ny,5000\n",
    "terms/orders.yaml": yaml.safe_dump(TERMS),
    "billing_10.csv": "order_id,code\nC,x\nD,y\nE,x\n",
    "warehouse_10.csv": "order_id,account\nC,4000\nD,6000\nE,4000\n",
    "accounts=10.csv": "code,account\nx,4000\ny,6000\n",
}
FILE, NAME = "terms/orders.yaml", TERMS["name"]
SIDES = ("--source", "billing_10.csv", "--target", "warehouse_10.csv")
OCTOBER = (*SIDES, "--lookup", "accounts=accounts=10.csv")


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    (tmp_path / "terms").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def team(in_process, tmp_path):
    made = homes.new_team(tmp_path / "home")
    yield made
    made.home.close()


def test_septembers_agreement_runs_on_octobers_files(in_process, team, tmp_path):
    assert in_process("run", FILE)[0] == 0
    orders = workflow.find_reconciliation(team.admin, NAME)
    assert "not agreed" in in_process("run", NAME, *OCTOBER, "--require-agreed")[1]
    homes.approve_latest(team, orders)
    for what in (NAME, FILE):
        assert in_process("run", what, *OCTOBER, "--require-agreed")[0] == 0
        run = workflow.run(team.admin, workflow.history(team.admin).runs[0].id)
        assert (run.summary.version, run.summary.trial) == (1, False)
        assert "billing_10.csv" in json.dumps(run.result.to_dict()["scope"]["sides"])
    assert in_process("run", NAME, *SIDES)[0] == 1  # September's mapping
    assert "the target, so it is still warehouse.csv" in in_process("run", NAME, *SIDES[:2])[1]

    (tmp_path / FILE).write_text(FILES[FILE].replace("billing.csv", "billing_10.csv"))
    code, said = in_process("run", FILE, "--require-agreed")
    assert (code, "give this run's files with --source" in said) == (2, True)
    assert len(workflow.reconciliation(team.admin, orders).versions) == 1
    assert not workflow.verify_home(team.admin).faults


def test_terms_from_the_dashboard_take_files_too(in_process, team, tmp_path):
    homes.agreed(team)
    (tmp_path / "warehouse_10.csv").write_text(homes.SOURCE)
    (tmp_path / "billing_10.csv").write_text(homes.MATCHING)
    assert in_process("run", NAME, *SIDES, "--require-agreed")[0] == 0
    crossed = ("--source", "warehouse_10.csv", "--target", "billing_10.csv")
    assert [in_process("run", NAME, *crossed, *more)[0] for more in ((), ["--confirm-sides"])] == [3, 0]
    assert "`rates` is not a lookup" in in_process("run", NAME, "--lookup", "rates=billing_10.csv")[1]


def test_with_no_store(in_process, tmp_path):
    assert in_process("run", FILE, "--no-store", *OCTOBER)[0] == 0
    assert in_process("run", FILE, "--no-store", "--source", "billing_1*.csv", *OCTOBER[2:])[0] == 0
    (tmp_path / FILE).write_text(yaml.safe_dump(homes.terms()))
    (tmp_path / "link.csv").symlink_to(tmp_path / "terms/billing.csv")
    for same in ("terms/billing.csv", "link.csv"):
        assert in_process("run", FILE, "--no-store", "--target", same)[0] == 3, same
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([FILE, "--lookup", "acounts=billing_10.csv"], "Did you mean `accounts`?"),
        ([FILE, "--lookup", "billing_10.csv"], "takes NAME=FILE"),
        ([FILE, "--source", ""], "--source names no file"),
        ([FILE, "--source", "gone.csv"], "gone.csv"),
        ([FILE, *SIDES, *SIDES[:2]], "--source is given twice"),
        ([FILE, *SIDES, "--differences", "billing_10.csv"], "one of the files being compared"),
        (["terms", *SIDES], "for one agreement"),
        (["table.yaml", *SIDES], "reads Warehouse from a connection"),
        (["arriving.yaml", *SIDES], "reads Warehouse from a connection"),
    ],
)
def test_a_file_that_would_not_be_read_is_refused(in_process, tmp_path, words, said):
    table = homes.terms(target={"file": None, "connection": "warehouse", "table": "orders"})
    (tmp_path / "table.yaml").write_text(yaml.safe_dump(table))
    (tmp_path / "arriving.yaml").write_text(yaml.safe_dump(homes.terms(target={"connection": "inbox"})))
    for store in ([], ["--no-store"]):
        code, output = in_process("run", *words, *store)
        assert (code, said in output) == (2, True), output

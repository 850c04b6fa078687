import hashlib
import io
import json
import subprocess
from dataclasses import replace
from zipfile import ZipFile

import openpyxl
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.report.pack import check_pack, write_pack
from recon_core.report.statements import sql_text
from recon_core.result.scope import Statement, Transfer
from recon_core.workflow import Refused, StoreError
from recon_core.workflow.admin import evidence, purging
from tests.support import homes
from tests.support.programs import require
from tests.support.stores import tamper


@pytest.fixture
def download(team, run_id, tmp_path):
    def downloaded():
        evidence.write_evidence_pack(team.source_owner, run_id, tmp_path / "pack.zip", lambda run: f"<p>{run.digest}")
        return tmp_path / "pack.zip"

    return downloaded


def contents(path):
    with ZipFile(path) as pack:
        return {name: pack.read(name) for name in pack.namelist()}


def sheets(files):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(io.BytesIO(files["workbook.xlsx"]))}


def test_a_pack_holds_the_run_and_openssl_agrees(team, run_id, download, tmp_path):
    homes.settle(team, run_id)
    homes.sign(team.source_owner, run_id, "=1+1")
    with pytest.raises(Refused, match="not signed off"):
        download()
    homes.sign(team.target_owner, run_id)
    path, run, fingerprint = download(), workflow.run(team.steward, run_id), evidence.key_fingerprint_of(team.home)
    found, files = check_pack(path, fingerprint), contents(path)
    assert (found.faults, found.manifest["digest"], found.manifest["verdict"]) == ((), run.digest, "different")
    assert Agreement.from_yaml(files["agreement.yaml"]).digest == run.result.scope.agreement.digest
    assert workflow.events(team.admin, limit=1)[0].action == "evidence.downloaded"

    book = sheets(files)
    assert list(book) == ["Summary", "Totals", "Terms", "Inputs", "Findings", "Differences", "Review", "Signers"]
    assert ("Sign-off", "Signed off with exceptions") in book["Summary"]
    assert ("amount", "All rows in scope", 151.5, 132.35, -19.15) in book["Totals"]
    assert [row[0] for row in book["Differences"]] == ["order_id", "A-1002", "A-1003"]
    assert [(row[0], row[1], row[5]) for row in book["Signers"][3:]] == [
        (s, "Signed", "Yes") for s in ("Billing", "Warehouse")
    ]
    comment = openpyxl.load_workbook(io.BytesIO(files["workbook.xlsx"]))["Signers"]["G4"]
    assert (comment.value, comment.data_type) == ("=1+1", "s")

    def openssl(words):
        return subprocess.check_output([require("openssl", "openssl"), *words.split()], cwd=tmp_path)

    ZipFile(path).extractall(tmp_path)
    assert hashlib.sha256(openssl("pkey -pubin -in public-key.pem -outform DER")).hexdigest() == fingerprint
    assert b"Success" in openssl(
        "pkeyutl -verify -pubin -inkey public-key.pem -rawin -in manifest.json -sigfile manifest.sig"
    )


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_any_change_to_a_pack_is_named(team, run_id, download, tmp_path):
    homes.signed_off(team, run_id)
    path, fingerprint = download(), evidence.key_fingerprint_of(team.home)
    whole, files = path.read_bytes(), contents(path)

    def faults(entries):
        with ZipFile(path, "w") as pack:
            for name, content in entries:
                pack.writestr(name, content)
        return " ".join(check_pack(path, fingerprint).faults)

    assert faults(files.items()) == ""
    for name in files:
        assert "was altered" in faults((files | {name: files[name].replace(files[name][40:41], b"!")}).items()), name
        assert f"{name} is missing" in faults(each for each in files.items() if each[0] != name)
    assert faults([*files.items(), ("letter.txt", b"Reconciled")]) == "letter.txt was added."
    assert faults([("report.html", b"Reconciled"), *files.items()]) == "report.html was added."
    path.write_bytes(whole[:200])
    assert "is damaged" in check_pack(path, fingerprint).faults[0]

    def signed_again(key, changed):
        for name, content in (files | changed).items():
            (tmp_path / name).write_bytes(content)
        manifest = json.loads(files["manifest.json"])
        write_pack(path, [tmp_path / name for name in manifest["files"]], manifest, key)
        return check_pack(path, fingerprint).faults

    assert "not signed with the key" in signed_again(Ed25519PrivateKey.generate(), {})[0]
    own = evidence.signing_key(team.home)
    assert signed_again(own, {"result.json": b"{}"}) == ("result.json is not the file that was signed.",)
    records = json.loads(files["records.json"])
    for part, words in (
        ("signatures", "not signed for both"),
        ("approvals", "not approved"),
        ("review", "review is not"),
    ):
        assert words in signed_again(own, {"records.json": json.dumps(records | {part: records[part][1:]}).encode()})[0]


def test_the_key_does_not_vouch_for_an_altered_run(team, run_id, download):
    homes.signed_off(team, run_id)
    tamper(team.home, "UPDATE people SET name = 'Director' WHERE name = 'Billing'")
    with pytest.raises(StoreError, match="cannot be vouched for"):
        download()


def test_a_workbook_that_is_cut_short_says_so_and_a_purged_run_has_none(team, run_id, download, monkeypatch):
    homes.signed_off(team, run_id)
    monkeypatch.setattr(evidence, "WORKBOOK_DIFFERENCES", 1)
    files = contents(download())
    assert (len(sheets(files)["Differences"]), len(files["differences.csv"].splitlines())) == (2, 3)
    assert "holds the first 1 differences" in str(sheets(files)["Summary"])
    purging.purge(team.admin, run_id, "Asked for")
    path = download()
    assert check_pack(path, evidence.key_fingerprint_of(team.home)).faults == ()
    assert "A-100" not in str([contents(path), sheets(contents(path))])


def test_the_sql_holds_the_terms_and_what_was_sent(team, run_id):
    result = workflow.run(team.steward, run_id).result
    terms = homes.terms(source={"population": "amount > 0"}, columns={"amount": {"target_sql": "amount * 2"}})
    sent = Transfer("Small.", (Statement("target", "totals\nDROP", "SELECT 1", rows=1),))
    text = sql_text(replace(result, scope=replace(result.scope, terms=terms), transfer=sent), purged=False)
    assert [line for line in text.splitlines() if line and not line.startswith("--")] == [
        "amount > 0",
        "amount * 2",
        "SELECT 1",
        ";",
    ]


def test_a_row_that_is_in_several_findings_counts_once_and_the_workbook_says_so(team, tmp_path):
    source = "order_id,a,b,c\n1,red,red,red\n2,blue,blue,blue\n3,pink,pink,pink\n"
    target = "order_id,a,b,c\n1,RED,red ,three\n2,blue,blue,blue\n"
    run_id = homes.finished_run(team, homes.agreed(team, source, target), source, target)
    by_column = {each.column: each.id for each in workflow.run(team.steward, run_id).result.findings}

    def tallies():
        review = workflow.run(team.steward, run_id).review
        return [(each.findings, each.differences, each.shared) for each in (review.accepted, review.open)]

    assert tallies() == [(0, 0, 0), (4, 2, 0)]
    workflow.accept_finding(team.steward, run_id, [by_column["a"], by_column["b"]], "Known")
    assert tallies() == [(2, 1, 1), (2, 2, 1)]
    workflow.assign_finding(team.steward, run_id, [by_column["c"], by_column[None]], team.steward.email)
    homes.signed_off(team, run_id)
    workflow.write_evidence_pack(team.steward, run_id, tmp_path / "pack.zip", str)
    assert "add up to 4, not 2" in sheets(contents(tmp_path / "pack.zip"))["Findings"][-1][1]
    workflow.purge(team.admin, run_id, "Personal data")
    assert tallies() == [(2, 2, None), (2, 2, None)]

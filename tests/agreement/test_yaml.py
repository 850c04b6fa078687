import re
from decimal import Decimal
from pathlib import Path

import pytest

from recon_core.agreement import (
    Agreement,
    ColumnTerms,
    LookupStep,
    LookupTable,
    NullPolicy,
    ReadOptions,
    Side,
    Tolerance,
    Unpivot,
    Window,
)
from recon_core.errors import AgreementError

BASE = "name: Fees\nsource: {file: a.csv}\ntarget: {file: b.csv}\n"
SIGNED = "agreed_by: Finance, reason: Rounding"
DOC = (Path(__file__).parents[2] / "docs" / "reference" / "agreement.md").read_text()
EXAMPLES = re.findall(r"```yaml\n(.*?)```", DOC, re.DOTALL)


def load(more=""):
    return Agreement.from_yaml(BASE + more)


@pytest.mark.parametrize("bound", ["0.1", "0.10", "1e-7", "12345678901234567890.123456789012345678901"])
def test_numbers_keep_every_digit(bound):
    agreement = load(f"columns: {{fee: {{tolerance: {{absolute: {bound}, {SIGNED}}}}}}}")
    for copy in (agreement, Agreement.from_yaml(agreement.to_yaml()), Agreement.from_dict(agreement.to_dict())):
        assert copy.terms("fee").tolerance.absolute == Decimal(bound)
        assert copy.digest == agreement.digest


def test_codes_stay_text():
    agreement = load("key: [no, 007]\ncolumns: {land: {map: {NO: Norway, 010: 1.10, on: off, x: null, y: 'null'}}}")
    for copy in (agreement, Agreement.from_yaml(agreement.to_yaml())):
        assert copy.key == ("no", "007")
        assert copy.terms("LAND ").map == {"NO": "Norway", "010": "1.10", "on": "off", "x": None, "y": "null"}


@pytest.mark.parametrize(
    "more",
    [
        *(f"key: {key}" for key in ("[]", "id", "null")),
        "columns: {fee: }\ncompare: listed",
        "window: {column: at, start: 2026-01-01 06:00, end: '2026-02-01T00:00:00+02:00'}",
        "window: {column: at, start: 2026-01-01}",
        "metadata: {cost: 1.10, more: {ids: [1, 2]}}",
    ],
)
def test_terms_survive_being_written_and_stored(more):
    agreement = load(more)
    assert Agreement.from_yaml(agreement.to_yaml()) == agreement == Agreement.from_dict(agreement.to_dict())


def test_no_key_differs_from_an_unstated_key():
    assert (load("key: []").key, load().key) == ((), None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_finds_its_sides_beside_it(tmp_path, encoding):
    (tmp_path / "terms.yaml").write_text(BASE + "grain: Eine Gebühr", encoding)
    agreement = Agreement.load(tmp_path / "terms.yaml").amended({"name": "Other"})
    assert (agreement.grain, agreement.path("target")) == ("Eine Gebühr", tmp_path / "b.csv")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(AgreementError, match=r"absent\.yaml"):
        Agreement.load(tmp_path / "absent.yaml")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("grian: x", "Did you mean `grain`"),
        ("columns: {fee: {rond: 2}}", "under `columns.fee`, `rond` is not a known field. Did you mean `round`"),
        ("name: Again", "sets `name` twice (line 4)"),
        ("key: [a\n", "not valid YAML at line"),
        ("metadata: &a {b: *a}", "refers to itself"),
        ("timezone: Europe/Berln", "Europe/Berlin"),
        ("columns: {fee: {tolerance: {absolute: 1}}}", "`columns.fee.tolerance.agreed_by` is missing"),
        (f"columns: {{fee: {{tolerance: {{{SIGNED}}}}}}}", "needs `absolute` or `relative`"),
        (f"columns: {{fee: {{tolerance: {{absolute: -1, {SIGNED}}}}}}}", "greater than or equal to 0"),
        (f"columns: {{fee: {{tolerance: {{absolute: inf, {SIGNED}}}}}}}", "finite"),
        (f"key: []\ncolumns: {{fee: {{tolerance: {{absolute: 1, {SIGNED}}}}}}}", "a tolerance needs a key"),
        ("columns: {fee: {sensitive: true, total: true}}", "cannot be both"),
        ("key: [id]\ncolumns: {ID: {role: ignore}}", "part of the key"),
        ("key: [id, ID]", "same column twice"),
        ("fail_on: []", "at least one kind"),
        ("settle: 2h", "needs `updated_at` or a `window`"),
        ("updated_at: at\nsettle: soon", "like 30m"),
        ("window: {column: at}", "needs either a `period`"),
        ("window: {column: at, period: previous_mnth}", "Did you mean `previous_month`"),
        ("window: {column: at, start: 01/02/2026}", "is not a date"),
        ("parameters: {a-b: text}", "only letters"),
        ("assignee: nobody", "not an email address"),
    ],
)
def test_a_fault_is_named_with_its_remedy(more, message):
    with pytest.raises(AgreementError, match=re.escape(message)):
        load(more)


@pytest.mark.parametrize("text", [b"", b"- a list", b"\xff\x00\x80", b"name: \x00"])
def test_what_is_no_agreement_is_refused(text):
    with pytest.raises(AgreementError, match="The agreement"):
        Agreement.from_yaml(text)


def test_the_digest_follows_the_terms_and_not_their_spelling():
    same = Agreement.from_yaml("target: {file: b.csv}  # note\nsource: {file: a.csv}\ncompare: all\nname: 'Fees'")
    assert same.digest == load().digest != load("compare: listed").digest


def test_the_digest_is_stable_across_releases():
    assert load("key: [id]").digest == "681ba6499b453410ac647f28f12d677dd33407ee6588232ebdd7b0cee91c89f5"


def test_amending_merges_at_any_depth_and_none_takes_out():
    agreement = load("grain: A fee\ncolumns: {fee: {round: 2, trim: true}}")
    amended = agreement.amended({"grain": None, "columns": {"fee": {"trim": None, "total": True}}})
    assert (amended.grain, amended.terms("fee")) == (None, ColumnTerms(round=2, total=True))


def test_approval_needs_the_grain_and_both_owners():
    agreement = load().amended({"source": {"owner": " Desk@Example.com"}})
    assert agreement.source.owner == "desk@example.com"
    assert agreement.missing_for_approval() == ["the grain", "the owner of Target"]


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_references_examples_load(example):
    agreement = Agreement.from_yaml(example)
    assert Agreement.from_yaml(agreement.to_yaml()) == agreement


def test_the_reference_names_every_field():
    models = (
        Agreement,
        Side,
        ReadOptions,
        Window,
        ColumnTerms,
        Tolerance,
        NullPolicy,
        LookupTable,
        LookupStep,
        Unpivot,
    )
    assert EXAMPLES
    assert [name for model in models for name in model.model_fields if f"`{name}`" not in DOC] == []

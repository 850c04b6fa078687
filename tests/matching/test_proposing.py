"""Passes are proposed from the data, and only the safe ones match by themselves."""

from datetime import date, timedelta
from random import Random

import pytest

from recon_core import Agreement, workflow
from recon_core.engine import Inputs
from recon_core.engine.api import run_unstored
from recon_core.result.matching import MatchState


def proposed(folder, source, target):
    for name, lines in (("ours", source), ("theirs", target)):
        (folder / f"{name}.csv").write_text("\n".join(lines), "utf-8")
    (folder / "a.yaml").write_text("name: A\nsource: {file: ours.csv}\ntarget: {file: theirs.csv}")
    return workflow.propose_agreement(Agreement.load(folder / "a.yaml"), Inputs()).agreement


def links(agreement):
    """The rows of each match that needs no person, by their places in the files."""
    every = run_unstored(agreement, Inputs()).matches
    found = every.matches(every.numbers([MatchState.MATCHED]))
    return [({row.row for row in each.rows.source}, {row.row for row in each.rows.target}) for each in found]


def payments(count, amounts):
    """The number, day, day at the bank and cents of each."""
    random, start = Random(1), date(2025, 3, 1)
    for at in range(count):
        day = start + timedelta(days=random.randrange(27))
        yield 7000 + 13 * at, day, day + timedelta(days=random.randrange(3)), amounts(random)


def any_amount(random):
    return random.randint(100, 900_000) * random.choice([1, -1])


def written(cents, point="."):
    return f"{'-' * (cents < 0)}{abs(cents) // 100}{point}{abs(cents) % 100:02}"


LAYOUTS = {
    "German, with a letter for the sign": (
        "Buchungstag;Verwendungszweck;Umsatz;S/H",
        lambda day, text, cents: f"{day:%d.%m.%Y};{text};{written(abs(cents), ',')};{'SH'[cents > 0]}",
    ),
    "French, in two columns": (
        "Date opération;Libellé;Débit;Crédit",
        lambda day, text, cents: (
            f"{day:%d/%m/%Y};{text};{';' * (cents > 0)}{written(abs(cents), ',')}{';' * (cents < 0)}"
        ),
    ),
    "a card's, with the other sign": (
        "Posting Date,Memo,Charge",
        lambda day, text, cents: f"{day:%m/%d/%Y},{text},{written(-cents)}",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_statement_in_another_layout_is_matched_without_a_wrong_link(tmp_path, layout):
    (header, line), paid = LAYOUTS[layout], list(payments(150, any_amount))
    ledger = ["day,document,amount", *(f"{day},RE-{number},{written(cents)}" for number, day, _, cents in paid)]
    texts = [f"SEPA RE {number}" if at % 3 else "SEPA" for at, (number, *_) in enumerate(paid)]
    statement = [header, *(line(day, text, cents) for text, (_, _, day, cents) in zip(texts, paid, strict=True))]
    found = links(proposed(tmp_path, ledger, statement[:-10]))
    assert len(found) == 140
    assert all(ours == theirs for ours, theirs in found)


def test_a_pass_that_finds_partners_by_chance_only_suggests(tmp_path):
    """A third of each side has no partner, and there are so few amounts that it would find one all the same."""
    paid = list(payments(450, lambda random: 500 * random.randint(1, 250)))
    ledger = ["day,document,amount", *(f"{day},RE-{number},{written(cents)}" for number, day, _, cents in paid[:300])]
    lines = (f"{day},{f'RE {number}' * (at < 60)},{written(cents)}" for at, (number, _, day, cents) in enumerate(paid))
    statement = ["day,text,amount", *(each for at, each in enumerate(lines) if not 200 <= at < 300)]
    agreement = proposed(tmp_path, ledger, statement)
    assert {each.suggests for each in agreement.passes if each.near and not each.mentions} == {True}
    found = links(agreement)
    assert len(found) == 60
    assert all(ours == theirs for ours, theirs in found)


def test_sides_that_share_a_key_get_no_passes(tmp_path):
    rows = [f"RE-{number},{day},{written(cents)}" for number, day, _, cents in payments(80, any_amount)]
    agreement = proposed(tmp_path, ["document,day,amount", *rows], ["document,day,amount", *rows[3:]])
    assert (agreement.key, agreement.match) == (("document",), None)

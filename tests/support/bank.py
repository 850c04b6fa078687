"""A small cash book and statement over several months, and stored runs of them."""

from datetime import date

from recon_core import workflow
from recon_core.result.matching import MatchState
from tests.support import homes

BOOK, BANK = "entry,day,party,amount\n", "line,day,text,amount\n"
SEPTEMBER = (
    BOOK + "L1,2024-09-03,Alder,100.00\nL2,2024-09-10,Birch,30.00\nL3,2024-09-11,Birch,12.00\n"
    "L4,2024-09-15,Loan,-75.00\nL5,2024-09-27,Cheque,-40.00\n",
    BANK + "B1,2024-09-04,ALDER,100.00\nB2,2024-09-13,BIRCH,42.00\nB3,2024-09-15,PRINCIPAL,-70.00\n"
    "B4,2024-09-15,INTEREST,-5.00\n",
)
OCTOBER = (
    BOOK + "L6,2024-10-10,Cedar,55.00\nL7,2024-10-20,Cedar,56.00\n",
    BANK + "B5,2024-10-03,CHEQUE,-40.00\nB6,2024-10-11,CEDAR,55.00\nB7,2024-10-21,CEDAR,56.00\n",
)
QUIET = (BOOK + "L8,2024-%s-10,Elm,9.00\n", BANK + "B8,2024-%s-11,ELM,9.00\n")
MENTIONED = {"same": ["amount"], "mentions": {"source": "party", "in": "text"}}
WINDOW = {"window": {"column": "day", "period": "previous_month"}}


def bank(team, days="90d", **changes):
    passes = [{"name": "Party", **MENTIONED}, {"name": "Several", "parts": {"source": 3}, **MENTIONED}]
    match = {"ids": {"source": "entry", "target": "line"}, "passes": passes, "carry_forward": days}
    columns = {"amount": {"total": True}, "day": {"role": "context"}, **changes.pop("columns", {})}
    return homes.agreed(team, *SEPTEMBER, key=None, compare="listed", columns=columns, match=match, **changes)


def month(team, known, files, number, **options):
    """`number` is the month after that of the files."""
    return workflow.run(team.steward, homes.finished_run(team, known, *files, as_of=date(2024, number, 2), **options))


def quiet(number):
    return [each % f"{number:02}" for each in QUIET]


def repeated(team, run):
    again = workflow.repeat_with_decisions(team.steward, run.id)
    workflow.run_queued(team.home)
    return workflow.run(team.steward, again.id)


def lines(run, side, *ids):
    return [row.line for row in run.result.matches.unmatched(side) if row.id in ids]


def open_ids(run):
    return sorted(row.id for side in ("source", "target") for row in run.result.matches.unmatched(side))


def settled(team, run):
    workflow.confirm_matches(team.steward, run.id, run.result.matches.numbers([MatchState.SUGGESTED]), "Remittance")
    workflow.match_rows(team.steward, run.id, [4], [3, 4], "Interest")
    return repeated(team, run)


HEADER = "order_id,ordered_at,amount\n"
KEYED = [
    (HEADER + "A,2024-09-02,1.00\nB,2024-09-29,2.50\nC,2024-09-29,3.00\n", HEADER + "A,2024-09-02,1.00\n"),
    (HEADER + "D,2024-10-09,4.00\n", HEADER + "B,2024-10-01,2.5\nC,2024-10-01,3.10\nD,2024-10-09,4.00\n"),
]
BY_ORDER = {
    "window": {"column": "ordered_at", "period": "previous_month"},
    "columns": {"ordered_at": {"role": "context"}},
}


def amend(team, known, changes, files):
    terms = workflow.reconciliation(team.steward, known).latest.agreement.amended(changes)
    workflow.save_agreement(team.steward, terms, known, files=homes.files(team.steward, *files))
    homes.approve_latest(team, known)


def told(run):
    return [each.text for each in run.result.not_checked if each.id.startswith("open_items")]

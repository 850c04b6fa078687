"""Matching by hand: confirming and rejecting what a run found, matching chosen rows, and repeating it with all that."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from recon_core import duck
from recon_core.agreement import SIDES, SideName
from recon_core.explain.masking import Mask
from recon_core.result import Both, Result
from recon_core.result.matches import UNMATCHED, RowMatch
from recon_core.result.matching import MatchState
from recon_core.store.tables import RunRow, now
from recon_core.workflow.base import match_decisions
from recon_core.workflow.base.access import UserTransaction, find_version, why_archived, write_as
from recon_core.workflow.base.errors import NotAllowed, NotFound, Refused
from recon_core.workflow.base.match_decisions import fingerprints_of
from recon_core.workflow.base.stored_runs import result_of, summary_view
from recon_core.workflow.base.validation import clean_text
from recon_core.workflow.review.outcome import finished_run
from recon_core.workflow.runs.starting import repeat
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.results import MatchAction
from recon_core.workflow.views.runs import RunSummary

MOST_ROWS = 20_000  # in one call
Lines = Both[Sequence[int]]
_RELOAD = "Reload the page, and choose again."


def confirm_matches(me: User, run_id: str, numbers: Sequence[int], reason: str) -> None:
    """Confirm suggestions, or choose among a tie's candidates. `numbers` are those of `Result.matches`."""
    with _deciding(me, run_id, reason) as deciding:
        chosen = deciding.matches(numbers)
        if any(each.state not in (MatchState.SUGGESTED, MatchState.CANDIDATE) for each in chosen):
            raise Refused(f"One of these is a match already. {_RELOAD}")
        deciding.add(MatchAction.MATCH, list(map(_lines, chosen)))


def reject_matches(me: User, run_id: str, numbers: Sequence[int], reason: str) -> None:
    """Reject suggestions or candidates, or undo matches. No pass will match the same rows again.

    A match by hand is withdrawn, which leaves its rows to the passes.
    """
    with _deciding(me, run_id, reason) as deciding:
        chosen = deciding.matches(numbers)
        assert deciding.result.matching
        made_by = {each.match: each.digest for each in deciding.result.matching.decisions}
        deciding.withdraw([made_by[each.number] for each in chosen if each.state == MatchState.BY_HAND])
        deciding.add(MatchAction.KEEP_APART, [_lines(each) for each in chosen if each.state != MatchState.BY_HAND])


def match_rows(me: User, run_id: str, source: Sequence[int], target: Sequence[int], reason: str) -> None:
    """Match unmatched rows, named by `MatchRow.line`. Rows of one side alone must cancel, as a reversal does."""
    lines: Lines = Both(sorted(set(source)), sorted(set(target)))
    if len(lines.source) + len(lines.target) < 2:
        raise Refused("A match needs at least two rows. Tick more of them.")
    with _deciding(me, run_id, reason) as deciding:
        matches = deciding.result.matches
        rows = [row for side in SIDES for row in matches.rows(side, lines[side])]
        if sum(row.state in UNMATCHED for row in rows) != len(lines.source) + len(lines.target):
            raise NotFound(f"One of these rows is matched already, or is not in this run. {_RELOAD}")
        if not (lines.source and lines.target):
            totals = matches.totals(rows)
            if not totals or any(totals.values()):
                raise Refused(
                    "Rows of one side make a match only if they add up to nothing. Tick the other side's too."
                )
        deciding.add(MatchAction.MATCH, [lines])


def withdraw_decisions(me: User, run_id: str, ids: Sequence[str], reason: str) -> None:
    """Take back decisions that the run holds, or that were made on it. `ids` are `MatchDecision.id`."""
    with _deciding(me, run_id, reason) as deciding:
        db, run = deciding.tx.db, deciding.run
        known = {row.digest for row in (*match_decisions.applied(db, run), *match_decisions.waiting(db, run))}
        if not ids or not known >= set(ids):
            raise NotFound(f"This run has no such decision. {_RELOAD}")
        deciding.withdraw(list(dict.fromkeys(ids)))


def repeat_with_decisions(me: User, run_id: str) -> RunSummary:
    """Queue the run's period, parameters and files again, so that the decisions made since are applied.

    A trial keeps its version, and any other run takes the newest agreed one.
    """
    with write_as(me) as tx:
        old = finished_run(tx, run_id)
        tx.require_steward("start a run")
        if reason := repeating_obstacle(old):
            raise Refused(reason)
        version = find_version(tx.db, old.version.reconciliation) if old.version.agreed_at else old.version
        return summary_view(repeat(tx, old, version))


def deciding_obstacle(tx: UserTransaction, run: RunRow) -> str | None:
    """Why this person cannot decide on the run's matches, or None."""
    if not tx.is_steward:
        return "Only stewards can match rows by hand. Ask an admin to make you a steward."
    if not run.version.terms.get("match"):
        return "These terms have no `match`, so rows are matched by their key alone. Add passes to the terms first."
    if run.purged_at:
        return "The rows of this run were purged, so they cannot be matched. Choose another run."
    return why_archived(run.version.reconciliation)


def repeating_obstacle(run: RunRow) -> str | None:
    if any(run.version.terms[side].get("file") and side not in run.upload_ids for side in SIDES):
        return "A command read this run's files, so they are not stored. The decisions apply when it is run again."
    return None


def _lines(match: RowMatch) -> Lines:
    return Both(*([row.line for row in match.rows[side]] for side in SIDES))


@dataclass(frozen=True)
class _Deciding:
    tx: UserTransaction
    run: RunRow
    result: Result
    reason: str

    def matches(self, numbers: Sequence[int]) -> list[RowMatch]:
        if not numbers:
            raise Refused("Nothing was chosen. Choose at least one.")
        found = self.result.matches.matches([int(each) for each in numbers])
        if len(found) != len(set(numbers)):
            raise NotFound(f"This run has no such match. {_RELOAD}")
        return found

    def add(self, action: MatchAction, chosen: Sequence[Lines]) -> None:
        every = [(side, line) for lines in chosen for side in SIDES for line in lines[side]]
        if len(every) > MOST_ROWS:
            raise Refused(f"At most {MOST_ROWS:,} rows can be decided on at a time. Choose fewer.")
        if action == MatchAction.MATCH:
            self._require_free(every)
        known = {side: self._fingerprints(side, [line for own, line in every if own == side]) for side in SIDES}
        rows = [{side: {line: known[side][line] for line in lines[side]} for side in SIDES} for lines in chosen]
        self._store(action, [(each, None) for each in rows])

    def withdraw(self, ids: Sequence[str]) -> None:
        stands = {row.digest: row for row in match_decisions.standing(self.tx.db, self.run.reconciliation_id, now())}
        if not stands.keys() >= set(ids):
            raise Refused("One of these decisions was taken back already. Reload the page.")
        self._store(MatchAction.WITHDRAW, [(fingerprints_of(stands[each]), each) for each in ids])

    def _require_free(self, rows: Sequence[tuple[SideName, int]]) -> None:
        if rows and max(Counter(rows).values()) > 1:
            raise Refused("Two of these share a row, and a row can be in one match only. Choose one of them.")
        earlier = (row for row in match_decisions.waiting(self.tx.db, self.run) if row.action == MatchAction.MATCH)
        if {(side, line) for row in earlier for side, own in fingerprints_of(row).items() for line in own} & set(rows):
            raise Refused("One of these rows has just been matched by hand. Take that back first, or reload the page.")

    def _fingerprints(self, side: SideName, lines: Sequence[int]) -> dict[int, str]:
        matches, mask = self.result.matches, Mask(self.tx.home.mask_key, self.run.id)
        plain = mask.disguised("fingerprint", "side", "line") if self.result.scope.has_secrets else "fingerprint"
        with closing(duck.connect(files=[matches.path])) as db:
            return dict(db.execute(f"SELECT line, ({plain})::VARCHAR FROM {matches.at_lines(side, lines)}").fetchall())

    def _store(self, action: MatchAction, made: Sequence[tuple[match_decisions.Fingerprints, str | None]]) -> None:
        at, person = now(), self.tx.person
        columns = {side: [each.name for each in self.result.matches.columns(side).values()] for side in SIDES}
        if rows := [
            match_decisions.new_row(self.run, person, at, self.reason, action, *each, columns) for each in made
        ]:
            self.tx.db.add_all(rows)
            self.tx.record(f"match.{action}", self.run.id, decisions=[row.digest for row in rows], count=len(rows))


@contextmanager
def _deciding(me: User, run_id: str, reason: str) -> Iterator[_Deciding]:
    with write_as(me) as tx:
        run = finished_run(tx, run_id)
        if obstacle := deciding_obstacle(tx, run):
            raise (Refused if tx.is_steward else NotAllowed)(obstacle)
        yield _Deciding(tx, run, result_of(me.home, run), clean_text(reason, "reason"))

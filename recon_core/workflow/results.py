"""A finished run as the Result page shows it."""

from recon_core.workflow.access import reading
from recon_core.workflow.assignments import assignments, replies_of
from recon_core.workflow.follow_up.comparing import follow_up_of
from recon_core.workflow.notes import tickets
from recon_core.workflow.outcome import finished_run, outcome
from recon_core.workflow.replies import may_reply
from recon_core.workflow.review import review_obstacle
from recon_core.workflow.sharing import shares_of
from recon_core.workflow.signing import signing_obstacle
from recon_core.workflow.views.agreements import Action
from recon_core.workflow.views.people import User
from recon_core.workflow.views.results import Run
from recon_core.workflow.waiting import open_declines


def run(me: User, run_id: str, *, rows: bool = True) -> Run:
    """Raises `Refused` unless the run has finished; `run_summary` takes a run in any state.

    Without `rows`, it opens even if its differences were altered.
    """
    with reading(me) as visit:
        row = finished_run(visit, run_id)
        shown = outcome(me.home, visit.db, row, rows=rows)
        replies = replies_of(visit.db, row)
        assigned = assignments(shown.review.notes, replies)
        return Run(
            **vars(shown),
            follow_up=follow_up_of(visit.db, row),
            tickets={finding: note.text for finding, note in tickets(shown.review.notes).items()},
            my_sides=visit.sides(row.version),
            cannot_review=review_obstacle(visit, row, shown.sign_off),
            cannot_sign=signing_obstacle(visit, row, shown, Action.SIGNED),
            cannot_decline=signing_obstacle(visit, row, shown, Action.DECLINED),
            cannot_withdraw=signing_obstacle(visit, row, shown, Action.WITHDRAWN),
            may_share=visit.works_on(row),
            shares=shares_of(visit, row) if visit.works_on(row) else (),
            open_declines=tuple(open_declines(visit.db, row, shown.sign_off)),
            replies=replies,
            may_reply={finding: each.holder for finding, each in assigned.items() if may_reply(visit, row, each)},
        )

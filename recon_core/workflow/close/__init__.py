"""A month's close: where every reconciliation stands, and acting on all that has one tag."""

from recon_core.workflow.base.months import months_to
from recon_core.workflow.close.actions import (
    approve,
    pause,
    reject,
    run,
    schedule,
    schedules,
    sign,
    to_approve,
    to_sign,
    unschedule,
)
from recon_core.workflow.close.sharing import PATH, links, open_index, revoke, share, write_pack
from recon_core.workflow.close.standing import board, work_ahead
from recon_core.workflow.close.values import Board, Cell, Index, IndexEntry, IndexLink, Line, Money, Stage

__all__ = [
    "PATH",
    "Board",
    "Cell",
    "Index",
    "IndexEntry",
    "IndexLink",
    "Line",
    "Money",
    "Stage",
    "approve",
    "board",
    "links",
    "months_to",
    "open_index",
    "pause",
    "reject",
    "revoke",
    "run",
    "schedule",
    "schedules",
    "share",
    "sign",
    "to_approve",
    "to_sign",
    "unschedule",
    "work_ahead",
    "write_pack",
]

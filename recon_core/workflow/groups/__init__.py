"""Many tables at once: two schemas whose tables are paired, agreed and run together."""

from recon_core.workflow.groups.actions import (
    GroupTask,
    approve,
    gathered,
    group_of,
    pause,
    reject,
    run,
    schedule,
    schedules,
    sign,
    to_sign,
    unschedule,
)
from recon_core.workflow.groups.agreements import prepare, set_key, shared_columns
from recon_core.workflow.groups.editing import edit
from recon_core.workflow.groups.grid import awaiting, group, listed, tagged
from recon_core.workflow.groups.members import create, leave_out, look_again, pair, pair_by_hand, remove
from recon_core.workflow.groups.values import (
    LOAD_COLUMNS,
    Edited,
    GroupName,
    GroupPlan,
    Member,
    Schema,
    Status,
    TableGroup,
    TablePair,
)

# As release 0.1.0 named them.
Plan = GroupPlan
Pair = TablePair
Group = TableGroup

__all__ = [
    "LOAD_COLUMNS",
    "Edited",
    "Group",
    "GroupName",
    "GroupPlan",
    "GroupTask",
    "Member",
    "Pair",
    "Plan",
    "Schema",
    "Status",
    "TableGroup",
    "TablePair",
    "approve",
    "awaiting",
    "create",
    "edit",
    "gathered",
    "group",
    "group_of",
    "leave_out",
    "listed",
    "look_again",
    "pair",
    "pair_by_hand",
    "pause",
    "prepare",
    "reject",
    "remove",
    "run",
    "schedule",
    "schedules",
    "set_key",
    "shared_columns",
    "sign",
    "tagged",
    "to_sign",
    "unschedule",
]

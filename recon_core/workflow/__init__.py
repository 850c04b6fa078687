"""What people do: log in, draft, approve, run, review, sign and share. Every permission is checked here.

    home = workflow.Home.open()
    me = workflow.user_for(home, cookie)
    run = workflow.run(me, run_id)
    workflow.sign_off(me, run.id, seen=run.digest)

A call is one transaction, looks the person up again, and returns frozen values from `views`. It says no with a
`ReconError` whose message can be shown as it is. People are named by their email. Queued runs need a `Worker`.
"""

from recon_core.store import Home, StoreError
from recon_core.workflow.accounts import (
    create_first_admin,
    end_logins,
    events,
    invite,
    needs_first_admin,
    password_link_holder,
    people,
    reset_password,
    set_active,
    set_role,
    use_password_link,
)
from recon_core.workflow.approvals import approve, reject, request_approval
from recon_core.workflow.command import run_from_command
from recon_core.workflow.drafts import (
    discard_draft,
    draft,
    edit,
    find_keys,
    my_drafts,
    new_draft,
    propose_draft,
    save_draft,
    survey,
    try_draft,
)
from recon_core.workflow.errors import LoginError, NotAllowed, NotFound, Refused, Stale
from recon_core.workflow.logins import (
    MIN_PASSWORD,
    change_password,
    demo_people,
    log_in,
    log_in_to_demo,
    log_out,
    user_for,
)
from recon_core.workflow.reconciliations import audience, hand_over, reconciliation, save_agreement, set_visibility
from recon_core.workflow.remedies import try_remedy
from recon_core.workflow.results import run
from recon_core.workflow.review import (
    accept_finding,
    accept_not_checked,
    add_note,
    assign_finding,
    change_cause,
    reopen_finding,
    reopen_not_checked,
)
from recon_core.workflow.runs import RunRequest, cancel_run, history, run_summary, start_run
from recon_core.workflow.settings import is_demo, policies, set_policies
from recon_core.workflow.sharing import open_share, preview_share, revoke_share, share
from recon_core.workflow.signing import decline, sign_off, withdraw
from recon_core.workflow.standings import overview, waiting_for
from recon_core.workflow.uploads import upload
from recon_core.workflow.views.agreements import (
    Action,
    Decision,
    Draft,
    Owner,
    Reconciliation,
    Upload,
    Version,
    VersionState,
)
from recon_core.workflow.views.people import Event, Login, PasswordLink, Person, Policies, Role, User
from recon_core.workflow.views.results import (
    About,
    Note,
    NoteAction,
    Outcome,
    Review,
    Run,
    Share,
    SharedRun,
    SignOff,
    Tally,
)
from recon_core.workflow.views.runs import (
    CommandRun,
    RunFilter,
    RunPage,
    RunState,
    RunSummary,
    SignOffState,
    Standing,
    Task,
)
from recon_core.workflow.worker import Worker, run_queued

__all__ = [
    "MIN_PASSWORD",
    "About",
    "Action",
    "CommandRun",
    "Decision",
    "Draft",
    "Event",
    "Home",
    "Login",
    "LoginError",
    "NotAllowed",
    "NotFound",
    "Note",
    "NoteAction",
    "Outcome",
    "Owner",
    "PasswordLink",
    "Person",
    "Policies",
    "Reconciliation",
    "Refused",
    "Review",
    "Role",
    "Run",
    "RunFilter",
    "RunPage",
    "RunRequest",
    "RunState",
    "RunSummary",
    "Share",
    "SharedRun",
    "SignOff",
    "SignOffState",
    "Stale",
    "Standing",
    "StoreError",
    "Tally",
    "Task",
    "Upload",
    "User",
    "Version",
    "VersionState",
    "Worker",
    "accept_finding",
    "accept_not_checked",
    "add_note",
    "approve",
    "assign_finding",
    "audience",
    "cancel_run",
    "change_cause",
    "change_password",
    "create_first_admin",
    "decline",
    "demo_people",
    "discard_draft",
    "draft",
    "edit",
    "end_logins",
    "events",
    "find_keys",
    "hand_over",
    "history",
    "invite",
    "is_demo",
    "log_in",
    "log_in_to_demo",
    "log_out",
    "my_drafts",
    "needs_first_admin",
    "new_draft",
    "open_share",
    "overview",
    "password_link_holder",
    "people",
    "policies",
    "preview_share",
    "propose_draft",
    "reconciliation",
    "reject",
    "reopen_finding",
    "reopen_not_checked",
    "request_approval",
    "reset_password",
    "revoke_share",
    "run",
    "run_from_command",
    "run_queued",
    "run_summary",
    "save_agreement",
    "save_draft",
    "set_active",
    "set_policies",
    "set_role",
    "set_visibility",
    "share",
    "sign_off",
    "start_run",
    "survey",
    "try_draft",
    "try_remedy",
    "upload",
    "use_password_link",
    "user_for",
    "waiting_for",
    "withdraw",
]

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
from recon_core.workflow.follow_up.comparing import compare_runs, compared_differences, open_since
from recon_core.workflow.listing import history, trends
from recon_core.workflow.logins import (
    MIN_PASSWORD,
    change_password,
    demo_people,
    log_in,
    log_in_to_demo,
    log_out,
    user_for,
)
from recon_core.workflow.notices.channels import (
    notice_status,
    remove_channel,
    retry_notices,
    send_test_notice,
    set_mail_server,
    set_webhook,
)
from recon_core.workflow.notices.delivering import deliver_notices
from recon_core.workflow.reconciliations import audience, hand_over, reconciliation, save_agreement, set_visibility
from recon_core.workflow.remedies import try_remedy
from recon_core.workflow.replies import answer_finding, close_finding, reassign_finding
from recon_core.workflow.results import run
from recon_core.workflow.review import (
    accept_finding,
    accept_not_checked,
    add_note,
    assign_finding,
    change_cause,
    link_ticket,
    reopen_finding,
    reopen_not_checked,
)
from recon_core.workflow.runs import RunRequest, cancel_run, run_again, run_summary, start_run
from recon_core.workflow.schedules.setting import (
    backfill,
    coming_ticks,
    list_schedules,
    pause_schedule,
    remove_schedule,
    set_schedule,
)
from recon_core.workflow.schedules.starting import start_due
from recon_core.workflow.settings import is_demo, policies, set_policies
from recon_core.workflow.sharing import open_share, preview_share, revoke_share, share
from recon_core.workflow.signing import decline, sign_off, withdraw
from recon_core.workflow.standings import overview
from recon_core.workflow.tasks import undelivered_notices, waiting_for
from recon_core.workflow.trail_events import events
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
from recon_core.workflow.views.follow_up import Changes, Fate, Followed, FollowUp, RunComparison
from recon_core.workflow.views.notices import Channel, Delivery, Encryption, MailServer, Notices
from recon_core.workflow.views.people import Event, Login, PasswordLink, Person, Policies, Role, User
from recon_core.workflow.views.results import (
    About,
    Note,
    NoteAction,
    Outcome,
    Reply,
    ReplyAction,
    Review,
    Run,
    Share,
    SharedRun,
    SignOff,
    Tally,
)
from recon_core.workflow.views.runs import (
    CommandRun,
    Origin,
    RunFilter,
    RunPage,
    RunState,
    RunSummary,
    SignOffState,
    Standing,
    Task,
    Trend,
)
from recon_core.workflow.views.schedules import Schedule, Scheduling
from recon_core.workflow.worker import Worker, run_queued

__all__ = [
    "MIN_PASSWORD",
    "About",
    "Action",
    "Changes",
    "Channel",
    "CommandRun",
    "Decision",
    "Delivery",
    "Draft",
    "Encryption",
    "Event",
    "Fate",
    "FollowUp",
    "Followed",
    "Home",
    "Login",
    "LoginError",
    "MailServer",
    "NotAllowed",
    "NotFound",
    "Note",
    "NoteAction",
    "Notices",
    "Origin",
    "Outcome",
    "Owner",
    "PasswordLink",
    "Person",
    "Policies",
    "Reconciliation",
    "Refused",
    "Reply",
    "ReplyAction",
    "Review",
    "Role",
    "Run",
    "RunComparison",
    "RunFilter",
    "RunPage",
    "RunRequest",
    "RunState",
    "RunSummary",
    "Schedule",
    "Scheduling",
    "Share",
    "SharedRun",
    "SignOff",
    "SignOffState",
    "Stale",
    "Standing",
    "StoreError",
    "Tally",
    "Task",
    "Trend",
    "Upload",
    "User",
    "Version",
    "VersionState",
    "Worker",
    "accept_finding",
    "accept_not_checked",
    "add_note",
    "answer_finding",
    "approve",
    "assign_finding",
    "audience",
    "backfill",
    "cancel_run",
    "change_cause",
    "change_password",
    "close_finding",
    "coming_ticks",
    "compare_runs",
    "compared_differences",
    "create_first_admin",
    "decline",
    "deliver_notices",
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
    "link_ticket",
    "list_schedules",
    "log_in",
    "log_in_to_demo",
    "log_out",
    "my_drafts",
    "needs_first_admin",
    "new_draft",
    "notice_status",
    "open_share",
    "open_since",
    "overview",
    "password_link_holder",
    "pause_schedule",
    "people",
    "policies",
    "preview_share",
    "propose_draft",
    "reassign_finding",
    "reconciliation",
    "reject",
    "remove_channel",
    "remove_schedule",
    "reopen_finding",
    "reopen_not_checked",
    "request_approval",
    "reset_password",
    "retry_notices",
    "revoke_share",
    "run",
    "run_again",
    "run_from_command",
    "run_queued",
    "run_summary",
    "save_agreement",
    "save_draft",
    "send_test_notice",
    "set_active",
    "set_mail_server",
    "set_policies",
    "set_role",
    "set_schedule",
    "set_visibility",
    "set_webhook",
    "share",
    "sign_off",
    "start_due",
    "start_run",
    "survey",
    "trends",
    "try_draft",
    "try_remedy",
    "undelivered_notices",
    "upload",
    "use_password_link",
    "user_for",
    "waiting_for",
    "withdraw",
]

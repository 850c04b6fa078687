"""What people do: log in, draft, approve, run, review, sign and share. Every permission is checked here.

    home = workflow.Home.open()
    me = workflow.user_for(home, cookie)
    run = workflow.run(me, run_id)
    workflow.sign_off(me, run.id, seen=run.digest)

A call is one transaction, looks the person up again, and returns frozen values from `views`. It says no with a
`ReconError` whose message can be shown as it is. People are named by their email. Queued runs need a `Worker`.
"""

from recon_core.store import Home, StoreError
from recon_core.workflow.accounts.logins import (
    MIN_PASSWORD,
    change_password,
    demo_people,
    log_in,
    log_in_to_demo,
    log_out,
    user_for,
)
from recon_core.workflow.accounts.managing import (
    PASSWORD_PATH,
    check_setup_token,
    create_first_admin,
    end_logins,
    invite,
    invite_from_command,
    needs_first_admin,
    password_link_holder,
    people,
    reset_password,
    set_active,
    set_role,
    setup_token,
    use_password_link,
)
from recon_core.workflow.accounts.managing import how_to_enter as login_instructions
from recon_core.workflow.accounts.managing import reset_from_command as reset_password_from_command
from recon_core.workflow.accounts.sso import linked as sso_users
from recon_core.workflow.accounts.sso import log_in as log_in_with_sso
from recon_core.workflow.accounts.sso import unlink as unlink_sso
from recon_core.workflow.admin.audit import Entry as TrailEntry
from recon_core.workflow.admin.audit import EventFilter, TrailPage, key_fingerprint, reconciliation_names
from recon_core.workflow.admin.audit import check as verify_home
from recon_core.workflow.admin.audit import trail as audit_trail
from recon_core.workflow.admin.backups import back_up
from recon_core.workflow.admin.backups import restore as restore_backup
from recon_core.workflow.admin.evidence import fingerprint as key_fingerprint_of
from recon_core.workflow.admin.evidence import write_pack as write_evidence_pack
from recon_core.workflow.admin.health import Unavailable, health
from recon_core.workflow.admin.leaving import HeldGroupSide, HeldSide, Holdings, hand_over_all, holdings
from recon_core.workflow.admin.pruning import Pruned, prune
from recon_core.workflow.admin.purging import Purge, purge, purge_from_command, purge_of
from recon_core.workflow.agreements.approvals import approve, reject, request_approval
from recon_core.workflow.agreements.drafts import (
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
from recon_core.workflow.agreements.reconciliations import Shelf as ArchiveStatus
from recon_core.workflow.agreements.reconciliations import (
    archive,
    audience,
    hand_over,
    reconciliation,
    save_agreement,
    set_visibility,
)
from recon_core.workflow.agreements.reconciliations import archived as archived_reconciliations
from recon_core.workflow.agreements.reconciliations import bring_back as unarchive
from recon_core.workflow.agreements.reconciliations import shelf as archive_status
from recon_core.workflow.agreements.setup import (
    DATE_TYPES,
    AnswerCache,
    DraftForm,
    SetupReport,
    Surveyor,
    TermPath,
    propose_terms,
)
from recon_core.workflow.base.errors import LoginError, NotAllowed, NotFound, Refused, Stale
from recon_core.workflow.base.events import events
from recon_core.workflow.base.settings import Provider as SsoProvider
from recon_core.workflow.base.settings import is_demo, is_loopback, policies, set_policies
from recon_core.workflow.base.settings import provider as sso_provider
from recon_core.workflow.execution.command import connections_for_command, run_from_command
from recon_core.workflow.execution.worker import Worker, run_queued
from recon_core.workflow.notices.channels import (
    notice_status,
    remove_channel,
    retry_notices,
    send_test_notice,
    set_mail_server,
    set_webhook,
)
from recon_core.workflow.notices.delivering import deliver_notices
from recon_core.workflow.review.findings import (
    accept_finding,
    accept_not_checked,
    add_note,
    answer_finding,
    assign_finding,
    change_cause,
    close_finding,
    link_ticket,
    reassign_finding,
    reopen_finding,
    reopen_not_checked,
)
from recon_core.workflow.review.remedies import try_remedy
from recon_core.workflow.review.results import compare_runs, compared_differences, open_since, run
from recon_core.workflow.review.sharing import open_share, preview_share, revoke_share, share
from recon_core.workflow.review.signing import decline, sign_off, withdraw
from recon_core.workflow.runs.listing import history, trends
from recon_core.workflow.runs.starting import RunRequest, cancel_run, run_again, run_summary, start_run
from recon_core.workflow.schedules.setting import (
    backfill,
    coming_ticks,
    list_schedules,
    pause_schedule,
    remove_schedule,
    set_schedule,
)
from recon_core.workflow.schedules.starting import start_due
from recon_core.workflow.status import overview, undelivered_notices, waiting_for
from recon_core.workflow.versions.sides import sensitive_in as sensitive_columns
from recon_core.workflow.versions.uploads import upload
from recon_core.workflow.views.admin import (
    Channel,
    Delivery,
    Encryption,
    Event,
    Login,
    MailServer,
    Notices,
    PasswordLink,
    Person,
    Policies,
    Role,
    User,
)
from recon_core.workflow.views.agreements import (
    Action,
    Baseline,
    Decision,
    Draft,
    Owner,
    Reconciliation,
    Upload,
    Version,
    VersionState,
)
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
    Changes,
    CommandRun,
    Fate,
    Followed,
    FollowUp,
    Origin,
    RunComparison,
    RunFilter,
    RunPage,
    RunState,
    RunSummary,
    Schedule,
    Scheduling,
    SignOffState,
    Standing,
    Task,
    Trend,
)
from recon_core.workflow.views.runs import Fate as DifferenceStatus

__all__ = [
    "DATE_TYPES",
    "MIN_PASSWORD",
    "PASSWORD_PATH",
    "About",
    "Action",
    "AnswerCache",
    "ArchiveStatus",
    "Baseline",
    "Changes",
    "Channel",
    "CommandRun",
    "Decision",
    "Delivery",
    "DifferenceStatus",
    "Draft",
    "DraftForm",
    "Encryption",
    "Event",
    "EventFilter",
    "Fate",
    "FollowUp",
    "Followed",
    "HeldGroupSide",
    "HeldSide",
    "Holdings",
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
    "Pruned",
    "Purge",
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
    "SetupReport",
    "Share",
    "SharedRun",
    "SignOff",
    "SignOffState",
    "SsoProvider",
    "Stale",
    "Standing",
    "StoreError",
    "Surveyor",
    "Tally",
    "Task",
    "TermPath",
    "TrailEntry",
    "TrailPage",
    "Trend",
    "Unavailable",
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
    "archive",
    "archive_status",
    "archived_reconciliations",
    "assign_finding",
    "audience",
    "audit_trail",
    "back_up",
    "backfill",
    "cancel_run",
    "change_cause",
    "change_password",
    "check_setup_token",
    "close_finding",
    "coming_ticks",
    "compare_runs",
    "compared_differences",
    "connections_for_command",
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
    "hand_over_all",
    "health",
    "history",
    "holdings",
    "invite",
    "invite_from_command",
    "is_demo",
    "is_loopback",
    "key_fingerprint",
    "key_fingerprint_of",
    "link_ticket",
    "list_schedules",
    "log_in",
    "log_in_to_demo",
    "log_in_with_sso",
    "log_out",
    "login_instructions",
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
    "propose_terms",
    "prune",
    "purge",
    "purge_from_command",
    "purge_of",
    "reassign_finding",
    "reconciliation",
    "reconciliation_names",
    "reject",
    "remove_channel",
    "remove_schedule",
    "reopen_finding",
    "reopen_not_checked",
    "request_approval",
    "reset_password",
    "reset_password_from_command",
    "restore_backup",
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
    "sensitive_columns",
    "set_active",
    "set_mail_server",
    "set_policies",
    "set_role",
    "set_schedule",
    "set_visibility",
    "set_webhook",
    "setup_token",
    "share",
    "sign_off",
    "sso_provider",
    "sso_users",
    "start_due",
    "start_run",
    "survey",
    "trends",
    "try_draft",
    "try_remedy",
    "unarchive",
    "undelivered_notices",
    "unlink_sso",
    "upload",
    "use_password_link",
    "user_for",
    "verify_home",
    "waiting_for",
    "withdraw",
    "write_evidence_pack",
]

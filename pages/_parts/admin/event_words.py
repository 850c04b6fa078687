"""The trail's events in an auditor's words."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from recon_core.workflow import TrailEntry

# Each filter, with its actions and what is said of them. A test holds this to the actions that the code records.
KINDS = {
    "Signatures": {
        "run.signed": "Signed",
        "run.declined": "Declined to sign",
        "run.withdrawn": "Withdrew a signature",
    },
    "Terms and approvals": {
        "version.added": "Added a version",
        "version.proposed": "Asked for approval",
        "version.approved": "Approved a version",
        "version.rejected": "Rejected a version",
        "version.agreed": "Completed the approval",
    },
    "Runs and files": {
        "file.uploaded": "Uploaded a file",
        "file.taken": "Took a file from a connection",
        "run.started": "Started a run",
        "run.finished": "A run finished",
        "run.failed": "A run failed",
        "run.cancelled": "Cancelled a run",
    },
    "Schedules": {
        "schedule.set": "Set a schedule",
        "schedule.paused": "Paused a schedule",
        "schedule.resumed": "Resumed a schedule",
        "schedule.removed": "Removed a schedule",
        "schedule.skipped": "Skipped periods that were missed",
    },
    "Reviews": {
        "review.accepted": "Accepted",
        "review.assigned": "Assigned",
        "review.attached": "Attached a file",
        "review.detached": "Took a file off",
        "review.cause": "Changed a cause",
        "review.lapsed": "An acceptance lapsed",
        "review.remark": "Added a note",
        "review.reopened": "Reopened",
        "review.ticket": "Linked a ticket",
        "reply.answered": "Answered a finding",
        "reply.closed": "Closed a finding",
        "reply.reassigned": "Passed a finding on",
    },
    "Matches by hand": {
        "match.match": "Matched rows by hand",
        "match.keep_apart": "Kept rows apart",
        "match.withdraw": "Took back a decision on a match",
    },
    "Groups": {
        "group.made": "Made a group",
        "group.edited": "Edited a group",
        "group.listed_again": "Looked for new and dropped tables",
        "group.tables_paired": "Paired two tables",
        "group.table_adopted": "Took an earlier agreement into a group",
        "group.table_left_out": "Left a table out",
        "group.table_taken_back": "Took a table back in",
        "group.side_handed_over": "Handed over a side of a group",
        "group.removed": "Removed a group",
    },
    "Traces": {
        "trace.saved": "Saved a trace",
        "trace.removed": "Removed a trace",
    },
    "Links and evidence": {
        "link.shared": "Made a link",
        "link.revoked": "Revoked a link",
        "index.shared": "Made a link for a tag",
        "index.revoked": "Revoked the link for a tag",
        "index.downloaded": "Downloaded the evidence for a tag",
        "evidence.downloaded": "Downloaded the evidence",
    },
    "People, logins and access": {
        "person.first_admin": "Became the first admin",
        "person.invited": "Invited someone",
        "person.invited_again": "Invited someone again",
        "person.joined": "Joined",
        "person.logged_in": "Logged in",
        "person.logins_ended": "Logged someone out",
        "person.linked": "Linked single sign-on",
        "person.unlinked": "Unlinked single sign-on",
        "person.role_set": "Changed a role",
        "person.deactivated": "Deactivated an account",
        "person.restored": "Restored an account",
        "person.succeeded": "Named a successor",
        "person.token_made": "Made an API token",
        "person.token_revoked": "Revoked an API token",
        "password.changed": "Changed their password",
        "password.reset": "Made a link for a new password",
        "password.ended": "Ended a password and its logins",
        "password.set": "Chose a new password",
        "side.handed_over": "Handed over a side",
        "reconciliation.visibility_set": "Chose who sees it",
        "reconciliation.viewer_added": "Was added to those who see it",
        "connection.granted": "Chose who may use a connection",
    },
    "Settings, connections and notices": {
        "policies.set": "Changed the policies",
        "connection.added": "Added a connection",
        "connection.changed": "Changed a connection",
        "connection.removed": "Removed a connection",
        "channel.set": "Set up notices",
        "channel.removed": "Turned notices off",
        "demo.started": "Started a demo",
    },
    "Removal, archive and backup": {
        "reconciliation.archived": "Archived",
        "reconciliation.brought_back": "Brought back from the archive",
        "run.pruned": "Pruned a run",
        "run.purged": "Purged a run's row values",
        "file.removed": "Removed an upload",
        "home.backed_up": "Made a backup",
        "home.restored": "Restored from a backup",
        "trail.found_cut": "Found that the trail had been cut",
    },
}
_DID = {action: words for actions in KINDS.values() for action, words in actions.items()}
# By the first part of an action, for subjects that have no name of their own.
_SUBJECTS = {
    "channel": "Notices by {}",
    "connection": "The connection {}",
    "index": "The tag {}",
    **dict.fromkeys(("demo", "home", "policies", "trail"), "This installation"),
}
_DIGEST = re.compile(r"[0-9a-f]{64}")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d):[\d.]+\+00:00")
_ABOUT = {"run": "the run", "not_checked": "something that was not checked"}
_BY_SIDE = ("signatures", "approvals")
_FOR_VERIFYING = ("decisions", "evidence", "figures", "files", "note", "reconciliation", "reply")


def did(action: str) -> str:
    """The words for an action. An altered trail can hold an unknown one, which is shown as it is written."""
    return _DID.get(action, action)


def about(entry: TrailEntry) -> str:
    """The name of what an event is about."""
    return entry.name or _SUBJECTS.get(entry.action.partition(".")[0], "{}").format(entry.subject)


def details(entry: TrailEntry) -> str:
    """An event's details on one line."""
    return " · ".join(_details(entry.details, entry.names))


def _details(facts: Mapping[str, Any], names: Mapping[str, str]) -> Iterator[str]:
    for name, value in facts.items():
        if name in _FOR_VERIFYING or value is None or value in ("", [], {}):
            continue
        if name in _BY_SIDE:
            yield f"for the {' and the '.join(value)}"
        elif name == "about":
            yield _ABOUT.get(str(value), f"a {value}")
        elif name == "changed" and isinstance(value, Mapping):
            # A setting that was emptied was changed too.
            yield from _details({each: "none" if new in ("", []) else new for each, new in value.items()}, names)
        elif isinstance(value, Mapping):
            yield from _details(value, names)
        else:
            yield f"{name.replace('_', ' ')}: {_value(value, names)}"


def _value(value: object, names: Mapping[str, str]) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(_value(each, names) for each in value)
    text = names.get(str(value), str(value))
    return f"{text[:12]}…" if _DIGEST.fullmatch(text) else _MOMENT.sub(r"\1 \2 UTC", text)

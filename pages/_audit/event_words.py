"""The trail's events in an auditor's words."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

KINDS = {
    "Signatures": ("run.signed", "run.declined", "run.withdrawn"),
    "Terms and approvals": ("version.",),
    "Runs and files": ("run.started", "run.finished", "run.failed", "run.cancelled", "file.uploaded", "schedule."),
    "Reviews": ("review.",),
    "Links and evidence": ("link.", "evidence."),
    "People, logins and access": ("person.", "password.", "side.", "reconciliation.visibility", "connection.granted"),
    "Settings": ("policies.", "connection.", "notices."),
    "Removal, archive and backup": (
        *("run.pruned", "run.purged", "file.removed", "home.", "trail."),
        *("reconciliation.archived", "reconciliation.brought_back"),
    ),
}
_DID = {
    "evidence.downloaded": "Downloaded the evidence",
    "file.removed": "Removed an upload",
    "file.uploaded": "Uploaded a file",
    "home.backed_up": "Made a backup",
    "home.restored": "Restored from a backup",
    "link.revoked": "Revoked a link",
    "link.shared": "Made a link",
    "password.changed": "Changed their password",
    "password.ended": "Ended a password and its logins",
    "password.reset": "Made a link for a new password",
    "password.set": "Chose a new password",
    "person.deactivated": "Deactivated an account",
    "person.first_admin": "Became the first admin",
    "person.invited": "Invited someone",
    "person.invited_again": "Invited someone again",
    "person.joined": "Joined",
    "person.linked": "Linked single sign-on",
    "person.logged_in": "Logged in",
    "person.logins_ended": "Logged someone out",
    "person.restored": "Restored an account",
    "person.role_set": "Changed a role",
    "person.succeeded": "Named a successor",
    "person.unlinked": "Unlinked single sign-on",
    "policies.set": "Changed the policies",
    "reconciliation.archived": "Archived",
    "reconciliation.brought_back": "Brought back from the archive",
    "reconciliation.visibility_set": "Chose who sees it",
    "review.accepted": "Accepted",
    "review.assigned": "Assigned",
    "review.cause": "Changed a cause",
    "review.remark": "Added a note",
    "review.reopened": "Reopened",
    "review.ticket": "Linked a ticket",
    "run.cancelled": "Cancelled a run",
    "run.declined": "Declined to sign",
    "run.failed": "A run failed",
    "run.finished": "A run finished",
    "run.pruned": "Pruned a run",
    "run.purged": "Purged a run's row values",
    "run.signed": "Signed",
    "run.started": "Started a run",
    "run.withdrawn": "Withdrew a signature",
    "group.edited": "Edited a group",
    "group.table_adopted": "Gave a table of a group its earlier agreement",
    "group.side_handed_over": "Handed over a side of a group",
    "side.handed_over": "Handed over a side",
    "trail.found_cut": "Found that the trail had been cut",
    "version.added": "Added a version",
    "version.agreed": "Completed the approval",
    "version.approved": "Approved a version",
    "version.proposed": "Asked for approval",
    "version.rejected": "Rejected a version",
}
_DIGEST = re.compile(r"[0-9a-f]{64}")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d):[\d.]+\+00:00")
_ABOUT = {"run": "the run", "not_checked": "something that was not checked"}
_BY_SIDE = ("signatures", "approvals")
_FOR_VERIFYING = ("evidence", "figures", "files", "note", "reconciliation")


def did(action: str) -> str:
    return _DID.get(action) or action.replace(".", " ").replace("_", " ").capitalize()


def details(facts: Mapping[str, Any]) -> str:
    return " · ".join(_details(facts))


def _details(facts: Mapping[str, Any]) -> Iterator[str]:
    for name, value in facts.items():
        if name in _FOR_VERIFYING or value is None or value in ("", [], {}):
            continue
        if name in _BY_SIDE:
            yield f"for the {' and the '.join(value)}"
        elif name == "about":
            yield _ABOUT.get(str(value), f"a {value}")
        elif isinstance(value, Mapping):
            yield from _details(value)
        else:
            yield f"{name.replace('_', ' ')}: {_value(value)}"


def _value(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_value, value))
    return f"{str(value)[:12]}…" if _DIGEST.fullmatch(str(value)) else _MOMENT.sub(r"\1 \2 UTC", str(value))

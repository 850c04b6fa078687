"""Builds homes for tests, through the workflow's own calls.

team = new_team(tmp_path / "home")
reconciliation_id = agreed(team)
run_id = finished_run(team, reconciliation_id)
signed_off(team, run_id)
"""

import shutil
from dataclasses import dataclass, replace
from unittest import mock

from argon2 import PasswordHasher

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.workflow import Home, Role, User
from recon_core.workflow.accounts import logins

PASSWORD = "correct horse battery"
# Hashes carry their own cost, so a real server checks these too.
QUICK_HASHER = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)

SOURCE = """order_id,ordered_at,customer,amount
A-1001,2024-09-02,Alder,10.10
A-1002,2024-09-03,Birch,20.20
A-1003,2024-09-04,Cedar,30.30
A-1004,2024-09-05,Dogwood,40.40
A-1005,2024-09-09,Elm,50.50
"""
# A-1002 is missing, and the amount of A-1003 has changed.
TARGET = """order_id,ordered_at,customer,amount
A-1001,2024-09-02,Alder,10.10
A-1003,2024-09-04,Cedar,31.35
A-1004,2024-09-05,Dogwood,40.40
A-1005,2024-09-09,Elm,50.50
"""
# The source's rows in another order.
MATCHING = "".join([SOURCE.splitlines(True)[0], *reversed(SOURCE.splitlines(True)[1:])])


@dataclass
class Team:
    """Everyone is logged in, and has the password `PASSWORD`. The owners are viewers."""

    home: Home
    admin: User
    steward: User
    source_owner: User
    target_owner: User
    viewer: User
    outsider: User  # a steward who is added to nothing
    tokens: dict[str, str]  # each one's login cookie, by email


def new_team(path=None, *, store_url=None):
    home = path if isinstance(path, Home) else Home.open(path, store_url=store_url)
    with mock.patch.object(logins, "HASHER", QUICK_HASHER):
        first = workflow.create_first_admin(home, "admin@example.com", "Admin", PASSWORD)
    roles = {"steward": Role.STEWARD, "billing": Role.VIEWER, "warehouse": Role.VIEWER, "viewer": Role.VIEWER}
    everyone = [first, *(join(first.user, name, role) for name, role in {**roles, "outsider": Role.STEWARD}.items())]
    return Team(home, *(login.user for login in everyone), {login.user.email: login.token for login in everyone})


def copied(team, path):
    """The same people, logged in, in a copy of their closed home. It is far quicker than making another."""
    home = Home.open(shutil.copytree(team.home.path, path))
    users = {name: replace(user, home=home) for name, user in vars(team).items() if isinstance(user, User)}
    return replace(team, home=home, **users)


def join(admin, name, role=Role.VIEWER):
    """Invite `name`@example.com, and return their login."""
    link = workflow.invite(admin, f"{name}@example.com", name.capitalize(), role)
    with mock.patch.object(logins, "HASHER", QUICK_HASHER):
        return workflow.use_password_link(admin.home, link.token, PASSWORD)


def terms(**changes):
    """Terms that fit the files above, with `changes` merged in at any depth."""
    base = {
        "name": "Monthly orders",
        "grain": "One row per order",
        "source": {"label": "Billing", "owner": "billing@example.com", "file": "billing.csv"},
        "target": {"label": "Warehouse", "owner": "warehouse@example.com", "file": "warehouse.csv"},
        "key": ["order_id"],
    }
    return Agreement.from_dict(base).amended(changes).to_dict()


def files(me, source=SOURCE, target=TARGET):
    return {
        "source": workflow.upload(me, "billing.csv", source.encode()).id,
        "target": workflow.upload(me, "warehouse.csv", target.encode()).id,
    }


def proposed(team, source=SOURCE, target=TARGET, /, **changes):
    """The id of a new reconciliation whose version 1 awaits approval."""
    agreement = Agreement.from_dict(terms(**changes))
    return workflow.save_agreement(team.steward, agreement, files=files(team.steward, source, target)).reconciliation_id


def approve_latest(team, reconciliation_id):
    version = workflow.reconciliation(team.admin, reconciliation_id).latest
    for person in (team.source_owner, team.target_owner):
        if person.email in (version.owners.source.email, version.owners.target.email):
            workflow.approve(person, reconciliation_id, version.number)


def agreed(team, source=SOURCE, target=TARGET, /, **changes):
    """The id of a new reconciliation whose version 1 is agreed."""
    reconciliation_id = proposed(team, source, target, **changes)
    approve_latest(team, reconciliation_id)
    return reconciliation_id


def finished_run(team, reconciliation_id, source=SOURCE, target=TARGET, *, by=None, number=None, **request):
    """The id of a run that was carried out in this process. `request` takes the fields of `RunRequest`."""
    me = by or team.steward
    asked = workflow.RunRequest(**request)
    run_id = workflow.start_run(me, reconciliation_id, files(me, source, target), asked, number=number).id
    workflow.run_queued(team.home)
    summary = workflow.run_summary(me, run_id)
    assert summary.state == workflow.RunState.FINISHED, summary.error
    return run_id


def run_with_an_unseen_column(team):
    """The id of a run that does not check a column which came after the owners' approval."""
    known = agreed(team, compare="listed", columns={"amount": {}})
    return finished_run(team, known, *(each.replace("\n", ",extra\n") for each in (SOURCE, TARGET)))


def settle(team, run_id):
    """Accept whatever stands in the way of signing."""
    review = workflow.run(team.steward, run_id).review
    if review.findings_to_settle:
        workflow.accept_finding(team.steward, run_id, review.findings_to_settle, "Known, and corrected next month")
    if review.not_checked_to_accept:
        workflow.accept_not_checked(team.steward, run_id, review.not_checked_to_accept, "Not needed for the close")


def sign(me, run_id, note=""):
    return workflow.sign_off(me, run_id, seen=workflow.run(me, run_id).digest, note=note)


def signed_off(team, run_id):
    settle(team, run_id)
    sign(team.source_owner, run_id)
    return sign(team.target_owner, run_id)

"""What holds for a whole home: the admins' policies, and whether it is a demo."""

from dataclasses import asdict

from sqlalchemy.orm import Session

from recon_core.store import Home
from recon_core.store.tables import SettingRow
from recon_core.workflow.access import reading, writing
from recon_core.workflow.views.people import Policies, User

DEMO = "demo"
POLICIES = "policies"


def is_demo(home: Home) -> bool:
    with home.read() as db:
        return db.get(SettingRow, DEMO) is not None


def policies(me: User) -> Policies:
    with reading(me) as visit:
        return policies_in(visit.db)


def set_policies(me: User, new: Policies) -> None:
    """Admins only. Approvals and signatures that were already given stand."""
    with writing(me) as visit:
        visit.need_admin("change the policies")
        if new != policies_in(visit.db):
            visit.db.merge(SettingRow(name=POLICIES, value=asdict(new)))
            visit.record("policies.set", POLICIES, **asdict(new))


def policies_in(db: Session) -> Policies:
    row = db.get(SettingRow, POLICIES)
    return Policies(**row.value) if row else Policies()

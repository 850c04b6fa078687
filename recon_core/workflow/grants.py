"""Who may use which connection. Admins may use them all."""

import re
from collections.abc import Iterable

from sqlalchemy import ColumnElement, Select, or_, select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, Agreement
from recon_core.store.tables import GrantRow, PersonRow, UseRow
from recon_core.workflow.errors import NotAllowed, Refused
from recon_core.workflow.views.people import Role


def folded(name: str) -> str:
    """A connection's name as it is looked up. Names that would share an environment variable are one name."""
    return re.sub(r"[^A-Z0-9]", "_", name.upper()).lower()


def named_in(agreement: Agreement) -> list[str]:
    return sorted({folded(name) for side in SIDES if (name := agreement.side(side).connection)})


def used_by(db: Session, reconciliation_id: str) -> list[str]:
    return sorted(db.scalars(select(UseRow.connection).filter_by(reconciliation_id=reconciliation_id)))


def granted_to(person: PersonRow | None) -> Select[str]:
    """The names of their connections. With no person, of those that are granted to everyone."""
    theirs: list[ColumnElement[bool]] = [GrantRow.person_id == person.id] if person else []
    return select(GrantRow.connection).where(or_(GrantRow.person_id.is_(None), *theirs))


def withheld(db: Session, person: PersonRow | None, names: Iterable[str]) -> list[str]:
    """Those of the connections that the person may not use."""
    wanted = set(map(folded, names))
    if not wanted or (person and person.role == Role.ADMIN):
        return []
    return sorted(wanted - set(db.scalars(granted_to(person))))


def need(db: Session, person: PersonRow, names: Iterable[str]) -> None:
    # The same words whether or not it exists, so that names cannot be found out by trying them.
    for name in withheld(db, person, names):
        raise NotAllowed(f"There is no connection `{name}` that you may use. Ask an admin to set it up or grant it.")


def shut_out(db: Session, emails: Iterable[str | None], names: Iterable[str]) -> list[str]:
    """A sentence for each owner who may not use all of these connections."""
    sentences, wanted = [], list(names)
    for email in dict.fromkeys(filter(None, emails)):
        person = db.scalar(select(PersonRow).filter_by(email=email))
        if lacking := withheld(db, person, wanted):
            who, remedy = (person.name, "grant it") if person else (email, "invite them and grant it")
            sentences.append(
                f"An owner must be able to use every connection, and {who} may not use `{lacking[0]}`. "
                f"Ask an admin to {remedy}."
            )
    return sentences


def need_owners(db: Session, emails: Iterable[str | None], names: Iterable[str]) -> None:
    if sentences := shut_out(db, emails, names):
        raise Refused("\n".join(sentences))

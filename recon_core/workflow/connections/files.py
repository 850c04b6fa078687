"""What a steward can see through a connection to files: its folders, and the files that fit a pattern."""

from pathlib import Path

from recon_core.agreement.patterns import Pattern
from recon_core.errors import AgreementError
from recon_core.sources.places import Entry, Place
from recon_core.store.files import disk_errors
from recon_core.workflow.base import access, stored_connections
from recon_core.workflow.base.access import UserTransaction, read_as, write_as
from recon_core.workflow.base.errors import Refused
from recon_core.workflow.versions import uploads
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.agreements import Upload


def entries(me: User, name: str, folder: str = "") -> tuple[Entry, ...]:
    """The files and folders in one folder of the connection, by name. Links and unfinished files are left out."""
    with read_as(me) as tx:
        place = _granted(tx, name)
    with place.open() as opened:
        return tuple(opened.entries(folder))


def fitting(me: User, name: str, pattern: str) -> tuple[Entry, ...]:
    """The files of every period that fit a pattern, the newest first."""
    with read_as(me) as tx:
        place, checked = _granted(tx, name), _checked(pattern)
    with place.open() as opened:
        return tuple(opened.fitting(checked))


def take_example(me: User, name: str, pattern: str, like: str | None = None) -> Upload:
    """Keep the file of one period, for a draft to be set up on: the one at the path `like`, else the newest."""
    with read_as(me) as tx:
        place, checked = _granted(tx, name), _checked(pattern)
    with (
        disk_errors("The file could not be saved"),
        me.home.files.temporary_folder() as work,
        place.open() as opened,
    ):
        path = (like and checked.path_like(like)) or opened.newest(checked)
        row = uploads.stored_copy(me.home, place, path, uploads.copied(opened, path, Path(work) / "example"))
    with write_as(me) as tx:
        _granted(tx, name)
        return uploads.upload_views(tx.db, {name: uploads.add_taken(tx.db, row, tx.person)})[name]


def _checked(text: str) -> Pattern:
    try:
        Pattern(text).check()
    except ValueError as problem:
        raise AgreementError(f"{problem}.") from None
    return Pattern(text)


def _granted(tx: UserTransaction, name: str) -> Place:
    tx.require_steward("look into a connection")
    access.require_connections(tx.db, tx.person, [name])
    found = stored_connections.get(tx.home, tx.db, name)
    if not isinstance(found, Place):
        raise Refused(f"The connection `{name}` is a database, and holds no files. Choose one of its tables.")
    return found

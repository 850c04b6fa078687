"""Finds the files that an agreement takes from a connection. Nothing here is imported for a run of two files."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

from recon_core.agreement import Agreement, InputName
from recon_core.agreement.patterns import Pattern, days_for
from recon_core.agreement.window import instant
from recon_core.engine.inputs import Inputs, SuppliedFile, run_moment, run_parameters, run_period
from recon_core.errors import SourceError
from recon_core.sources.places import Place


def find_place(name: str, inputs: Inputs) -> Place:
    found = inputs.connections.get(name) or (Place.from_environment(name) if inputs.open_paths else None)
    if not isinstance(found, Place):
        raise SourceError(
            f"There is no folder, bucket or SFTP server called `{name}`. If it is a database, name a `table` in it. "
            f"Otherwise have an admin add it, or set RECON_CONNECTION_{name.upper()} to its URL."
        )
    return found


def wanted_path(agreement: Agreement, name: InputName, inputs: Inputs) -> str:
    """The path of an input's file for this run."""
    moment = run_moment(agreement, inputs)
    period = run_period(agreement, inputs, moment)
    start = period.start.date() if period and period.start else None
    end = _day_after(period.end, agreement.timezone).date() if period and period.end else None
    pattern = Pattern(agreement.inputs[name].file or "")
    return pattern.filled(days_for(moment.date(), start, end), run_parameters(agreement, inputs.parameters))


def fetched(agreement: Agreement, name: InputName, inputs: Inputs, to: Path, *, survey: bool) -> SuppliedFile:
    """Copy the run's file to `to`. A survey has no period, and takes the file that came last."""
    terms = agreement.inputs[name]
    place = find_place(terms.connection or "", inputs)
    with place.open() as folder:
        path = folder.newest(Pattern(terms.file or "")) if survey else wanted_path(agreement, name, inputs)
        copy = folder.copy(path, to)
    return SuppliedFile(to, copy.name, supplier(place.name, copy.paths), place.identity, tuple(copy.paths))


def supplier(connection: str, paths: Sequence[str]) -> str:
    """What a run's evidence says in place of the person who uploaded a file."""
    more = f" and {len(paths) - 1:,} more" if paths[1:] else ""
    return f"the connection {connection}, as {paths[0]}{more}"


def _day_after(end: datetime, zone: str) -> datetime:
    """The first midnight that a window leaves out."""
    return end if end == instant(end.date(), zone) else end + timedelta(days=1)

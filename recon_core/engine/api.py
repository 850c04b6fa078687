"""The Python API. It stores nothing."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any

from recon_core.agreement import SIDES, Agreement
from recon_core.engine.inputs import Inputs, Progress
from recon_core.engine.reconciling import DIFFERENCES_FILE, run
from recon_core.errors import AgreementError
from recon_core.result import Result
from recon_core.strategies.candidates import Strategy

Reads = Mapping[str, Mapping[str, object]]


def reconcile(
    agreement: Agreement,
    *,
    as_of: date | datetime | None = None,
    period: tuple[date | datetime, date | datetime] | None = None,
    parameters: Mapping[str, object] | None = None,
    strategy: Strategy | None = None,
) -> Result:
    """Run an agreement. `period` is the start and end of a window whose period is `chosen`."""
    return run_unstored(agreement, Inputs(as_of=as_of, period=period, parameters=parameters or {}, strategy=strategy))


def compare(source: Any, target: Any, key: str | Sequence[str] | None = None, *, read: Reads | None = None) -> Result:
    """Compare two tables, each a path, a pandas DataFrame or an Arrow table. `key=[]` compares whole rows.

    `read` holds a side's `read` settings by its name, such as `{"source": {"day_first": True}}`.
    """
    return run_unstored(*without_agreement(source, target, key, read))


def without_agreement(
    source: Any, target: Any, key: str | Sequence[str] | None, read: Reads | None = None
) -> tuple[Agreement, Inputs]:
    """The plainest terms for two tables: every column compared exactly."""
    tables = dict(zip(SIDES, (source, target), strict=True))
    paths = {side: os.fspath(table) for side, table in tables.items() if isinstance(table, str | os.PathLike)}
    names = {side: _label(Path(path)) for side, path in paths.items()}
    labels = names if len(set(names.values())) == len(names) else {}
    sides = {
        str(side): {"file": paths.get(side, f"the {side} table"), "label": labels.get(side) or None} for side in SIDES
    }
    agreement = Agreement.from_dict({"name": "Comparison", "key": key, **sides})
    for side in (read or {}).keys() - set(SIDES):
        raise AgreementError(f"`{side}` is not a side. Give the settings for `source` or `target`.")
    agreement = agreement.amended({side: {"read": settings} for side, settings in (read or {}).items()})
    return agreement, Inputs(frames={side: table for side, table in tables.items() if side not in paths})


def _label(path: Path) -> str:
    """A file's name, or its folder's for a pattern such as `*.csv` that names nothing."""
    names = (path.name, path.parent.name)
    return next((each for each in names if each.partition(".")[0].strip("*?") or not {"*", "?"} & set(each)), "")


def run_unstored(agreement: Agreement, inputs: Inputs, progress: Progress | None = None) -> Result:
    """A run whose differences last as long as its result does."""
    folder = _Folder()
    result = run(agreement, inputs, folder.path, progress)
    return result.with_rows(folder.path / DIFFERENCES_FILE, keep_alive=folder)


class _Folder:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="recon-")).resolve()
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

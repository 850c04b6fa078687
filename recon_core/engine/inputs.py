"""What is filled in for one run, beside the agreement."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recon_core.agreement import SideName
from recon_core.result import Layout
from recon_core.strategies.narrowed import Strategy

if TYPE_CHECKING:
    from recon_core.sources.databases import Connection

# Called with a step in a steward's words and the share of the run that is done. It may raise `Cancelled`.
Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class SuppliedFile:
    """A file that stands in for a side's `file`. Its format is told from its content and from `name`."""

    path: Path
    name: str
    supplied_by: str | None = None  # who uploaded it, if it is an upload


@dataclass(frozen=True)
class Inputs:
    files: Mapping[SideName, SuppliedFile] = field(default_factory=dict)
    frames: Mapping[SideName, Any] = field(default_factory=dict)  # pandas DataFrames or Arrow tables
    # False for an agreement that came through a page: its `file` is then only a name, never a path to open.
    open_paths: bool = True
    # By the name that the agreement uses. With `open_paths`, one that is not here is looked up in the environment.
    connections: "Mapping[str, Connection]" = field(default_factory=dict)
    interactive: bool = False  # whether a connection may log in through a browser
    cancelled: Callable[[], bool] | None = None  # asked about once a second, from another thread
    as_of: date | datetime | None = None  # the moment that rolling windows and `settle` count from; now by default
    settle_from: datetime | None = None  # where a run made late for a past `as_of` reads today's data
    period: tuple[date | datetime, date | datetime] | None = None  # start and end, where the period is `chosen`
    parameters: Mapping[str, object] = field(default_factory=dict)
    strategy: Strategy | None = None
    recorded: Layout | None = None  # what the version recorded
    version: int | None = None
    agreed: bool = False
    # Keys the tokens that stand for sensitive values, so that they are alike from run to run. Random by default.
    mask_key: str | None = None
    from_first_run: bool = False  # `recorded` is what the version's first run found, so its owners never saw it
    files_before: Mapping[SideName, SuppliedFile] = field(default_factory=dict)  # of the last run; never opened
    confirmed_sides: bool = False  # someone has said that the files are the right way round
    token_salt: str | None = None  # scrambles the tokens of this run, which only the holder of `mask_key` can undo

    @property
    def layout_approved(self) -> bool:
        return self.agreed and not self.from_first_run

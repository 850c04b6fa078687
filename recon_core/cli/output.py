"""What commands print, and their exit codes."""

import json
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from recon_core.engine import Progress
from recon_core.report.export import write_differences
from recon_core.report.summary import summary_text
from recon_core.result import Result, Verdict
from recon_core.text import harmless

ERROR = 2
EXIT_CODES = {Verdict.RECONCILED: 0, Verdict.DIFFERENT: 1, Verdict.INCOMPLETE: 3}


@contextmanager
def terminal_progress() -> Iterator[Progress | None]:
    """Show a progress bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    columns = progress.SpinnerColumn(), progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda step, done: bar.update(task, description=harmless(step), completed=done)


def show(result: Result, *, as_json: bool, differences: Path | None) -> int:
    if differences:
        write_differences(result, differences)
    print(json.dumps(result.to_dict(), indent=2) if as_json else summary_text(result))
    return EXIT_CODES[result.verdict]


def say(*lines: str) -> None:
    for line in lines:
        typer.echo(harmless(line))


def crash_text(crash: BaseException) -> str:
    cause = harmless(str(crash).partition("\n")[0])
    return f"Recon failed unexpectedly ({type(crash).__name__}: {cause}). Set RECON_DEBUG=1 to see where."


def print_traceback(crash: BaseException) -> None:
    if os.environ.get("RECON_DEBUG"):
        traceback.print_exception(crash)

"""The `recon` command. Each subcommand gathers its input, makes one call, and prints the answer."""

import sys

import typer

from recon_core.cli import stopping
from recon_core.cli.app import app
from recon_core.cli.output import ERROR, crash_text, print_traceback
from recon_core.errors import ReconError
from recon_core.memory import collect_rarely
from recon_core.text import harmless

_INTERRUPTED = 130  # what Typer makes of KeyboardInterrupt


def main() -> None:
    """Run the command. Exit code 1 means that the tables differ, so every failure exits 2."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    collect_rarely()
    with stopping.on_signals():
        try:
            code = app(standalone_mode=False)
            sys.stdout.flush()
            if code == _INTERRUPTED:
                code = _fail(stopping.STOPPED)
        except SystemExit as stop:  # as Typer ends on a closed pipe
            code = ERROR if stop.code else 0
        except BaseException as crash:
            code = _crashed(crash)
    sys.exit(code)


def _crashed(crash: BaseException) -> int:
    # A library may turn the interruption into an error of its own.
    if stopping.requested() or isinstance(crash, KeyboardInterrupt | typer.Abort):
        return _fail(stopping.STOPPED)
    if isinstance(crash, ReconError):
        return _fail("\n".join(map(harmless, str(crash).splitlines())))
    if hasattr(crash, "format_message"):  # Typer's own complaints about the arguments
        return _fail(f"{crash.format_message()}\nRun `recon --help` to see the commands and their options.")
    print_traceback(crash)
    return _fail(crash_text(crash))


def _fail(message: str) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return ERROR

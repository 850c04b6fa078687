"""The `recon` command. Each subcommand gathers its input, makes one call, and prints the answer."""

import sys

import typer

from recon_core.cli.app import app
from recon_core.cli.output import ERROR, crash_text, print_traceback
from recon_core.errors import ReconError
from recon_core.text import harmless


def main() -> None:
    """Run the command. Exit code 1 means that the tables differ, so every failure exits 2."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = app(standalone_mode=False)
        sys.stdout.flush()
    except ReconError as error:
        code = _fail("\n".join(map(harmless, str(error).splitlines())))
    except SystemExit as stop:  # as Typer ends on a closed pipe
        code = ERROR if stop.code else 0
    except BaseException as crash:
        code = _crashed(crash)
    sys.exit(code)


def _crashed(crash: BaseException) -> int:
    if hasattr(crash, "format_message"):  # Typer's own complaints about the arguments
        return _fail(f"{crash.format_message()}\nRun `recon --help` to see the commands and their options.")
    if isinstance(crash, KeyboardInterrupt | typer.Abort):
        return _fail("Stopped.")
    print_traceback(crash)
    return _fail(crash_text(crash))


def _fail(message: str) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return ERROR

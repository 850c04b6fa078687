"""`recon compare` and `recon run`."""

import os
import sys
from datetime import date, datetime
from pathlib import Path
from typing import Annotated

import typer

from recon_core.agreement import SIDES, Agreement
from recon_core.agreement.fields import parse_moment
from recon_core.cli.output import show, terminal_progress
from recon_core.engine import Inputs, Strategy
from recon_core.engine.api import run_unstored, without_agreement
from recon_core.errors import ReconError
from recon_core.report.export import check_differences_path

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
DifferencesFile = Annotated[
    Path | None,
    typer.Option(
        "--differences", metavar="FILE", help="Write every difference to a .csv, .xlsx, .parquet or .jsonl file."
    ),
]


def compare(
    source: Annotated[str, typer.Argument(help="The file where the data starts.")],
    target: Annotated[str, typer.Argument(help="The file where it should arrive.")],
    key: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A column of the key. Repeat it for each.")
    ] = None,
    no_key: Annotated[bool, typer.Option("--no-key", help="Compare whole rows, counting copies.")] = False,
    as_json: AsJson = False,
    differences: DifferencesFile = None,
) -> int:
    """Compare two files with no agreement, and store nothing."""
    if bool(key) == no_key:
        raise ReconError(
            "Give either --key with each column that identifies a row, or --no-key to compare whole rows. "
            "`recon keys SOURCE TARGET` lists candidates."
        )
    _check_output(differences, Path(source), Path(target))
    with terminal_progress() as progress:
        result = run_unstored(*without_agreement(source, target, key or []), progress)
    return show(result, as_json=as_json, differences=differences)


def run(
    agreement: Annotated[
        str, typer.Argument(metavar="FILE_OR_NAME", help="An agreement file, or a stored one's name.")
    ],
    no_store: Annotated[bool, typer.Option("--no-store", help="Keep no record of the run.")] = False,
    as_of: Annotated[str | None, typer.Option(metavar="DATE_OR_TIME", help="Run as if it were this moment.")] = None,
    start: Annotated[str | None, typer.Option(metavar="DATE_OR_TIME", help="Start of a chosen period.")] = None,
    end: Annotated[str | None, typer.Option(metavar="DATE_OR_TIME", help="First moment after a chosen period.")] = None,
    param: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A parameter. Repeat it for each.")
    ] = None,
    require_agreed: Annotated[bool, typer.Option("--require-agreed", help="Refuse terms that are not agreed.")] = False,
    strategy: Annotated[Strategy | None, typer.Option(help="Override the automatic choice.")] = None,
    as_json: AsJson = False,
    differences: DifferencesFile = None,
) -> int:
    """Run an agreement, and store the run."""
    if (start is None) != (end is None):
        raise ReconError("A chosen period needs both --start and --end.")
    if no_store and require_agreed:
        raise ReconError("--require-agreed looks the approvals up in the store, so it cannot go with --no-store.")
    inputs = Inputs(
        as_of=_moment("--as-of", as_of) if as_of else None,
        period=(_moment("--start", start), _moment("--end", end)) if start and end else None,
        parameters=dict(map(_parameter, param or ())),
        strategy=strategy,
        interactive=True,
    )
    terms = Agreement.load(agreement) if no_store or os.path.isfile(agreement) else None  # noqa: PTH113
    _check_output(differences, *(terms.path(side) for side in SIDES if terms and terms.side(side).file))
    with terminal_progress() as progress:
        if terms and no_store:
            result, url = run_unstored(terms, inputs, progress), None
        else:
            from recon_core import workflow

            stored = workflow.run_from_command(workflow.Home.open(), agreement, inputs, require_agreed, progress)
            result, url = stored.result, stored.url
    code = show(result, as_json=as_json, differences=differences)
    if url:
        print(f"Stored as {url}", file=sys.stderr)
    return code


def _check_output(differences: Path | None, *inputs: Path) -> None:
    if differences is None:
        return
    check_differences_path(differences)
    if differences.resolve() in (path.resolve() for path in inputs):
        raise ReconError(f"{differences} is one of the files being compared. Write the differences to another.")


def _moment(option: str, text: str) -> date | datetime:
    try:
        return parse_moment(text)
    except ValueError as problem:
        raise ReconError(f"{option}: {problem}.") from None


def _parameter(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ReconError(f"--param takes NAME=VALUE, such as rate=1.08, not `{text}`.")
    return name.strip(), value

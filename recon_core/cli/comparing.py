"""`recon compare` and `recon run`."""

import os
import re
import sys
import time
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Annotated

import typer

from recon_core.agreement import Agreement, InputName, lookup_input
from recon_core.agreement.fields import parse_moment
from recon_core.cli import batch, stopping
from recon_core.cli.output import show, terminal_progress
from recon_core.engine import Inputs, Strategy, SuppliedFile
from recon_core.engine.api import run_unstored, without_agreement
from recon_core.errors import ReconError
from recon_core.report.batch import Item
from recon_core.report.export import check_differences_path, write_matches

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
    read: Annotated[
        list[str] | None,
        typer.Option(metavar="SIDE.SETTING=VALUE", help="How to read a file, such as source.day_first=true."),
    ] = None,
) -> int:
    """Compare two files with no agreement, and store nothing."""
    if bool(key) == no_key:
        raise ReconError(
            "Give either --key with each column that identifies a row, or --no-key to compare whole rows. "
            "`recon keys SOURCE TARGET` lists candidates."
        )
    _check_output(differences, Path(source), Path(target))
    agreement, inputs = without_agreement(source, target, key or [], _reads(read or []))
    with terminal_progress() as progress:
        result = run_unstored(agreement, replace(inputs, cancelled=stopping.requested), progress)
    return show(result, as_json=as_json, differences=differences)


def run(
    agreement: Annotated[
        str | None,
        typer.Argument(metavar="FILE_OR_NAME", help="An agreement file, a folder of them, or a stored one's name."),
    ] = None,
    tag: Annotated[str | None, typer.Option("--tag", metavar="TAG", help="Run every agreement with this tag.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the outcomes as JUnit XML.")] = None,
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
    matches: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every match and suggestion, in the same forms.")
    ] = None,
    source: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Read this as the source.")] = None,
    target: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Read this as the target.")] = None,
    lookup: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FILE", help="Read this as a lookup. Repeat it for each.")
    ] = None,
    confirm_sides: Annotated[
        bool, typer.Option("--confirm-sides", help="The files are the right way round, though they look swapped.")
    ] = False,
) -> int:
    """Run an agreement, a folder of them or all that have a tag, and store the runs."""
    if not agreement and tag is None:
        raise ReconError("Name an agreement file, a folder or a stored agreement, or give --tag.")
    if junit and junit.suffix.lower() != ".xml":
        raise ReconError(f"--junit writes XML, and would replace {junit}. Give it a name that ends in .xml.")
    if (start is None) != (end is None):
        raise ReconError("A chosen period needs both --start and --end.")
    if no_store and require_agreed:
        raise ReconError("--require-agreed looks the approvals up in the store, so it cannot go with --no-store.")
    inputs = Inputs(
        as_of=_moment("--as-of", as_of) if as_of is not None else None,
        period=(_moment("--start", start), _moment("--end", end)) if start is not None and end is not None else None,
        parameters=dict(map(_parameter, param or ())),
        strategy=strategy,
        interactive=True,
        cancelled=stopping.requested,
        confirmed_sides=confirm_sides,
    )
    folder = Path(agreement) if agreement and os.path.isdir(agreement) else None  # noqa: PTH112
    items: list[Item] = []
    try:
        inputs = replace(inputs, files=_files(source or [], target or [], lookup or []))
        if folder is None and tag is None:
            return _run_one(agreement or "", inputs, items, no_store, require_agreed, as_json, differences, matches)
        if inputs.files or confirm_sides:
            raise ReconError("--source, --target, --lookup and --confirm-sides are for one agreement. Run it alone.")
        if differences or matches:
            option = "--differences" if differences else "--matches"
            raise ReconError(f"{option} takes the run of one agreement. Run that one alone to get its rows.")
        if folder:
            jobs = batch.in_folder(folder, tag, store=not no_store, require_agreed=require_agreed)
        elif agreement or no_store:
            raise ReconError("--tag picks among a folder's files, or else among the stored agreements. Name a folder.")
        else:
            jobs = batch.with_tag(tag or "", require_agreed=require_agreed)
        return batch.run_all(jobs, inputs, items, as_json=as_json)
    except BaseException as problem:
        items.append(batch.failure(agreement or tag or "", problem))
        raise
    finally:
        # Also after an error, so that the report of an earlier run is never left to stand for this one.
        if junit:
            batch.write_junit(junit, tag or agreement or "", items)


def _run_one(
    agreement: str,
    inputs: Inputs,
    items: list[Item],
    no_store: bool,
    require_agreed: bool,
    as_json: bool,
    differences: Path | None,
    matches: Path | None,
) -> int:
    terms = Agreement.load(agreement) if no_store or os.path.isfile(agreement) else None  # noqa: PTH113
    read = [terms.path(name) for name, own in terms.inputs.items() if not own.connection] if terms else []
    read += [each.path for each in inputs.files.values()]
    _check_output(differences, *read)
    _check_output(matches, *read, what="matches")
    if matches and differences and matches.resolve() == differences.resolve():
        raise ReconError(f"--matches and --differences both name {matches}. Give each a file of its own.")
    if matches and terms and not terms.match:
        raise ReconError("--matches needs an agreement with `match`. Add passes to it, or leave the option out.")
    runner = batch.unstored_runner(terms) if terms and no_store else batch.stored_runner(agreement, require_agreed)
    began = time.monotonic()
    with terminal_progress() as progress:
        result, url = runner(inputs, progress)
    items.append(replace(Item.of(result.scope.agreement.name, result, url), seconds=time.monotonic() - began))
    try:
        if matches:
            write_matches(result, matches)
        return show(result, as_json=as_json, differences=differences)
    finally:
        if url:  # also when writing its rows fails or is stopped
            print(f"Stored as {url}", file=sys.stderr)


def _check_output(output: Path | None, *inputs: Path, what: str = "differences") -> None:
    if output is None:
        return
    check_differences_path(output, what)
    if output.resolve() in (path.resolve() for path in inputs):
        raise ReconError(f"{output} is one of the files being compared. Write the {what} to another.")


def _moment(option: str, text: str) -> date | datetime:
    try:
        return parse_moment(text)
    except ValueError as problem:
        raise ReconError(f"{option}: {problem}.") from None


def _files(source: list[str], target: list[str], lookups: list[str]) -> dict[InputName, SuppliedFile]:
    given = [("source", "--source", path) for path in source] + [("target", "--target", path) for path in target]
    for text in lookups:
        name, equals, path = text.partition("=")
        if not (equals and name.strip()):
            raise ReconError(f"--lookup takes NAME=FILE, such as rates=october.csv, not `{text}`.")
        given.append((lookup_input(name.strip()), f"--lookup {name.strip()}", path))
    files: dict[InputName, SuppliedFile] = {}
    for name, option, path in given:
        # An unset variable in a script must not fall back on last month's file.
        if not path.strip():
            raise ReconError(f"{option} names no file. Give its path.")
        if name in files:
            raise ReconError(f"{option} is given twice. For several files, give one pattern in quotes: 'bank_*.csv'.")
        files[name] = SuppliedFile(Path(path).absolute(), Path(path).absolute().name)
    return files


def _reads(options: list[str]) -> dict[str, dict[str, object]]:
    reads: dict[str, dict[str, object]] = {}
    for option in options:
        if not (found := re.fullmatch(r"(?s)(\w+)\.(?:read\.)?(\w+)=(.*)", option)):
            raise ReconError(f"--read takes SIDE.SETTING=VALUE, such as source.day_first=true, not `{option}`.")
        side, setting, value = found.groups()
        reads.setdefault(side, {})[setting] = value
    return reads


def _parameter(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ReconError(f"--param takes NAME=VALUE, such as rate=1.08, not `{text}`.")
    return name.strip(), value

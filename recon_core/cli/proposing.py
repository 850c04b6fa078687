"""`recon propose`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from recon_core import engine
from recon_core.cli.keys import between
from recon_core.errors import ReconError
from recon_core.text import harmless


def propose(
    source: Annotated[str, typer.Argument(help="A file, a pattern of files, or CONNECTION:TABLE.")],
    target: Annotated[str, typer.Argument(help="The same, for where the data should arrive.")],
    lookup: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="A mapping or a table of rates. Repeat it for each.")
    ] = None,
    no_store: Annotated[bool, typer.Option("--no-store", help="Take connections from the environment only.")] = False,
) -> None:
    """Print the agreement that the New page would propose, as YAML."""
    from recon_core import workflow

    lookups = {workflow.lookup_name(Path(each).name): {"file": each} for each in lookup or ()}
    if len(lookups) < len(lookup or ()):
        raise ReconError("Two lookups would have the same name. Give one of the files another name.")
    start = between(source, target).amended({"lookups": lookups})
    uses_a_database = any(terms.connection for terms in start.inputs.values())
    connections = workflow.connections_for_command(start) if uses_a_database and not no_store else {}
    proposal = workflow.propose_agreement(start, engine.Inputs(connections=connections, interactive=True), named=False)
    print(proposal.agreement.to_yaml(), end="")
    for sentence in proposal.unsettled:
        print(harmless(sentence), file=sys.stderr)

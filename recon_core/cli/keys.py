"""`recon keys`."""

import json
from typing import Annotated

import typer

from recon_core import engine
from recon_core.agreement import Agreement
from recon_core.cli.comparing import AsJson
from recon_core.engine.api import without_agreement
from recon_core.result.encoding import encode


def keys(
    table: Annotated[str, typer.Argument(metavar="FILE_OR_TABLE", help="A file, or an agreement for both its sides.")],
    other: Annotated[str | None, typer.Argument(metavar="[OTHER]", help="The other side, to check both.")] = None,
    pattern: Annotated[list[str] | None, typer.Option(help="Names to try, such as *_id. Repeat it for each.")] = None,
    as_json: AsJson = False,
) -> None:
    """List candidate keys."""
    from recon_core.report.keys import keys_text

    if alone := other is None and not table.lower().endswith((".yaml", ".yml")):
        other = table
    agreement, inputs = without_agreement(table, other, None) if other else (Agreement.load(table), engine.Inputs())
    report = engine.find_keys(agreement, inputs, pattern)
    print(json.dumps(encode(report), indent=2) if as_json else keys_text(report, agreement, alone=alone))

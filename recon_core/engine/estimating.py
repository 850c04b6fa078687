"""What a run would be billed, before it is started."""

from recon_core.agreement import SIDES, Agreement, SideName, other
from recon_core.comparison.pairing import pair_columns
from recon_core.engine import filling
from recon_core.engine.inputs import Inputs
from recon_core.result import Both


def estimate(agreement: Agreement, inputs: Inputs) -> dict[SideName, int]:
    """For each side whose database bills by bytes, what one reading of its rows would be billed. It needs no file."""
    from recon_core.engine.connecting import find_connection, open_databases, remote_sides

    billed = [s for s in SIDES if (name := agreement.side(s).connection) and find_connection(name, inputs).bills_bytes]
    if not billed:
        return {}
    period = filling.period(agreement, inputs, filling.moment(agreement, inputs))
    with open_databases(agreement, inputs) as databases:
        names = {side: [column.name for column in relation.columns] for side, (_, relation) in databases.items()}
        for side in (side for side in SIDES if side not in names):
            names[side] = _expected_names(agreement, inputs, side, names[other(side)])
        pairing = pair_columns(agreement, Both(**names), agreement.key or ())
        remotes = remote_sides(databases, pairing, period, filling.stand_ins(agreement, inputs.parameters))
        estimates = {}
        for side in billed:
            remote = remotes[side]
            values = ", ".join(f"{sql} AS v{at}" for at, (sql, _) in remote.values.items())
            estimates[side] = (
                remote.session.estimate(f"SELECT {values} {remote.rows_where(remote.within_reach())}") or 0
            )
        return estimates


def _expected_names(agreement: Agreement, inputs: Inputs, side: SideName, theirs: list[str]) -> list[str]:
    """The columns of a file that is not here yet: those recorded, or else the other side's under the agreed names."""
    if inputs.recorded:
        return [name for column in inputs.recorded.columns if (name := column.names[side])]
    renamed = {name: terms.target for name, terms in agreement.columns.items() if terms.target}
    renamed = renamed if side == "target" else {target: name for name, target in renamed.items()}
    named = [*agreement.columns, *(agreement.side(side).roll_up or ())] if side == "source" else []
    return list(dict.fromkeys([*(renamed.get(name, name) for name in theirs), *named]))

"""Fills in what the agreement leaves to each run: its moment, window, parameters and key."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal, InvalidOperation

from recon_core.agreement import SIDES, Agreement, Period, fold_name, resolve_window
from recon_core.agreement.window import instant
from recon_core.engine.inputs import Inputs
from recon_core.errors import AgreementError, did_you_mean
from recon_core.result import Both

Parameters = dict[str, Decimal | str | date]


def moment(agreement: Agreement, inputs: Inputs) -> datetime:
    return instant(inputs.as_of or datetime.now(UTC), agreement.timezone)


def period(agreement: Agreement, inputs: Inputs, as_of: datetime) -> Period | None:
    if agreement.window is None:
        if inputs.period:
            raise AgreementError("This agreement has no window, so a run cannot choose a start and an end.")
        return None
    return resolve_window(agreement.window, agreement.timezone, as_of, inputs.period)


def parameters(agreement: Agreement, given: Mapping[str, object]) -> Parameters:
    for name in given.keys() - agreement.parameters.keys():
        hint = did_you_mean(name, agreement.parameters) or "It has none."
        raise AgreementError(f"`{name}` is not a parameter of this agreement. {hint}")
    values: Parameters = {}
    for name, kind in agreement.parameters.items():
        if name not in given:
            raise AgreementError(f"This run needs a {kind} for the parameter `{name}`. Give it with --param {name}=...")
        text = str(given[name])
        try:
            values[name] = _number(text) if kind == "number" else date.fromisoformat(text) if kind == "date" else text
        except (InvalidOperation, ValueError):
            example = "1.25" if kind == "number" else "2026-09-30"
            raise AgreementError(f"The parameter `{name}` must be a {kind} such as {example}, not `{text}`.") from None
    return values


def stand_ins(agreement: Agreement, given: Mapping[str, object]) -> Parameters:
    """Parameters for a look at the sides before any run, where only their types matter."""
    usual = {"number": "1.00", "text": "", "date": date.today().isoformat()}
    return parameters(agreement, {name: given.get(name) or usual[kind] for name, kind in agreement.parameters.items()})


def _number(text: str) -> Decimal:
    number = Decimal(text)
    # A longer literal would be a float in SQL.
    if not number.is_finite() or abs(number.adjusted()) > 38 or len(f"{number:f}") > 38:
        raise ValueError(text)
    return number


def declared_key(agreement: Agreement, primary_keys: Both[Sequence[str]]) -> tuple[str, ...]:
    """The first declared primary key by the source's names, or none."""
    sources = {fold_name(terms.target): name for name, terms in agreement.columns.items() if terms.target}
    for side in SIDES:
        if names := primary_keys[side]:
            return tuple(sources.get(fold_name(name), name) if side == "target" else name for name in names)
    return ()


def key(agreement: Agreement, primary_keys: Both[Sequence[str]]) -> tuple[str, ...]:
    if agreement.key is not None:
        return agreement.key
    if (declared := declared_key(agreement, primary_keys)) or agreement.compare == "totals":
        return declared
    raise AgreementError(
        "No `key` is given, and neither side declares a primary key. Name the columns that identify a row "
        "(`recon keys` lists candidates), or compare whole rows with `key: []`."
    )

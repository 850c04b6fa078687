"""What has to be true for two sides to be compared: the model, its YAML, its digest and window arithmetic."""

from recon_core.agreement.model import (
    SIDES,
    Agreement,
    ColumnTerms,
    InputName,
    LookupStep,
    LookupTable,
    NullPolicy,
    ReadOptions,
    Side,
    SideName,
    Tolerance,
    Unpivot,
    Window,
    fold_name,
    lookup_input,
    other,
)
from recon_core.agreement.window import Period, resolve_window

__all__ = [
    "SIDES",
    "Agreement",
    "ColumnTerms",
    "InputName",
    "LookupStep",
    "LookupTable",
    "NullPolicy",
    "Period",
    "ReadOptions",
    "Side",
    "SideName",
    "Tolerance",
    "Unpivot",
    "Window",
    "fold_name",
    "lookup_input",
    "other",
    "resolve_window",
]

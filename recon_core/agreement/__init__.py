"""What has to be true for two sides to be compared: the model, its YAML, its digest and window arithmetic."""

from recon_core.agreement.model import (
    SIDES,
    Agreement,
    ColumnTerms,
    NullPolicy,
    ReadOptions,
    Side,
    SideName,
    Tolerance,
    Window,
    fold_name,
    other,
)
from recon_core.agreement.window import Period, resolve_window

__all__ = [
    "SIDES",
    "Agreement",
    "ColumnTerms",
    "NullPolicy",
    "Period",
    "ReadOptions",
    "Side",
    "SideName",
    "Tolerance",
    "Window",
    "fold_name",
    "other",
    "resolve_window",
]

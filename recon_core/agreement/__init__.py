"""What has to be true for two sides to be compared: the model, its YAML, its digest and window arithmetic."""

from recon_core.agreement.matching import Match, MatchPass
from recon_core.agreement.model import (
    Agreement,
    ColumnTerms,
    InputName,
    LookupStep,
    LookupTable,
    NullPolicy,
    ReadOptions,
    Side,
    Tolerance,
    Unpivot,
    Window,
    lookup_input,
)
from recon_core.agreement.terms import SIDES, SideName, fold_name, other
from recon_core.agreement.window import Period, resolve_window

__all__ = [
    "SIDES",
    "Agreement",
    "ColumnTerms",
    "InputName",
    "LookupStep",
    "LookupTable",
    "Match",
    "MatchPass",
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

"""Traces: agreements in a chain, from a source through models to a report."""

from recon_core.workflow.traces.boundaries import follow, trace
from recon_core.workflow.traces.chains import links, listed, remove, save, suggested
from recon_core.workflow.traces.values import (
    Boundary,
    ChainLink,
    KeyAtBoundary,
    KeyPart,
    KeyStatus,
    Span,
    State,
    Trace,
    TraceName,
)

# As release 0.1.0 named them.
Sighting = KeyAtBoundary
Seen = KeyStatus
Link = ChainLink

__all__ = [
    "Boundary",
    "ChainLink",
    "KeyAtBoundary",
    "KeyPart",
    "KeyStatus",
    "Link",
    "Seen",
    "Sighting",
    "Span",
    "State",
    "Trace",
    "TraceName",
    "follow",
    "links",
    "listed",
    "remove",
    "save",
    "suggested",
    "trace",
]

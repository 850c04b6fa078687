"""Traces: agreements in a chain, from a source through models to a report."""

from recon_core.workflow.traces.chains import links, listed, remove, save, suggested
from recon_core.workflow.traces.judging import follow, trace
from recon_core.workflow.traces.values import Boundary, KeyPart, Link, Seen, Sighting, Span, State, Trace, TraceName
from recon_core.workflow.traces.values import Seen as KeyStatus
from recon_core.workflow.traces.values import Sighting as KeyAtBoundary

__all__ = [
    "Boundary",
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

"""The parts of the New reconciliation page."""

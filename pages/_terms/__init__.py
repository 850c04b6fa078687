"""The parts of the New reconciliation and Agreement pages."""

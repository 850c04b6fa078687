"""The parts of the New reconciliation page, on which terms are written."""

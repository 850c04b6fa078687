"""The parts of the result page."""

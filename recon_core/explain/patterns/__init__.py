"""The statistics that the cause rules share."""

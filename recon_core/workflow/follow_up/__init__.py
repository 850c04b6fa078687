"""Recognises differences from run to run, and carries the work on them forward."""

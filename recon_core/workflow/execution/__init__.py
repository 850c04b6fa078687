"""Carrying runs out: in the worker's child processes, or from the command line."""

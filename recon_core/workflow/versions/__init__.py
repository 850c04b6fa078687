"""Stored versions of an agreement, and the files and connections that their sides are read from."""

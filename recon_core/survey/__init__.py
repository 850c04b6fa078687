"""Proposes keys and pairs of columns before any terms exist."""

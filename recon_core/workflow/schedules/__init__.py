"""Reconciliations that run by themselves."""

"""Rules for a cell that differs."""

"""Decides which rows and values are the same.

`planning` decides how each column is compared, `prepare` normalises each side, and `match` finds the differences.
`tables` names the DuckDB tables that they pass to each other.
"""

"""Ways to get the rows that may differ into DuckDB, to be matched. `choice.select_candidates` picks one.

A strategy may drop only rows that it has shown to be unique and exactly equal on both sides.
"""

"""The SQL that a steward writes: checking it, rewriting it to be exact, and building it from conditions."""

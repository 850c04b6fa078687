"""Decides what is the same. `plan` settles the columns, `prepare` normalises each side, and `judge` matches them."""

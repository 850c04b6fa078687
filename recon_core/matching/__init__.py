"""Finds partners for rows that share no key, under the terms of `match`. `comparison` still judges their values."""

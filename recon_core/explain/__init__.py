"""Gives every difference its cause: the rules, their findings, and the amounts that make the bridge."""

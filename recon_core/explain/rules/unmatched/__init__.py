"""Rules for a key that only one side has."""

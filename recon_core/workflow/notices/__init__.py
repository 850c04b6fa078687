"""Tells people what needs them. Events become rows of an outbox, which the workers deliver."""

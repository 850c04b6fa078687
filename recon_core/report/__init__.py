"""A result, or an agreement, as words, text and files."""

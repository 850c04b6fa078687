"""Pairs the sides' columns, parses their cells, and gives each pair one common type."""

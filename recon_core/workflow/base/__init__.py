"""What the rest of the workflow builds on: permissions, errors, settings, and reading stored runs and their notes."""

"""Widgets that several pages share."""

from pages._ui.errors import showing_errors

__all__ = ["showing_errors"]

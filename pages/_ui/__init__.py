"""Widgets that several pages share."""

from pages._ui.errors import acting, showing_errors

__all__ = ["acting", "showing_errors"]

"""The ways in which the workflow says no."""

from recon_core.errors import ReconError


class LoginError(ReconError):
    """Nobody is logged in: the password is wrong, the login has ended, or the account is deactivated."""


class NotAllowed(ReconError):
    """This person may not do this."""


class NotFound(ReconError):
    """It does not exist, or this person may not know that it does."""


class Stale(ReconError):
    """It changed after the page was drawn."""


class Refused(ReconError):
    """What was entered is not enough, or this is not the moment for it."""

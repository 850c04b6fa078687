"""The errors with which the workflow refuses a call."""

from recon_core.errors import ReconError


class LoginError(ReconError):
    """Nobody is logged in: the password is wrong, the login has ended, or the account is deactivated."""


class NotAllowed(ReconError):
    """This person may not do this."""


class NotFound(ReconError):
    """It does not exist, or this person may not know that it does."""


class Stale(ReconError):
    """The object changed after the caller read it."""


class Refused(ReconError):
    """The input is invalid, or the action is not possible in the present state."""

"""The exceptions that the library raises."""


class LassoCvxError(Exception):
    """Root of every error raised by lasso_cvx."""


class InputError(LassoCvxError, ValueError):
    """The data or options do not describe a problem that can be solved."""


class SolveError(LassoCvxError):
    """No solver gave an answer that could be certified."""

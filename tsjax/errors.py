"""The error for a caller's mistake."""


class InputError(ValueError):
    """A file, array or setting that tsjax cannot use. The message names the cause and the remedy.

    Commands print it as one line. Any other error in an experiment is a bug, and has a traceback.
    """

"""The error for a caller's mistake."""

from collections.abc import Mapping
from typing import Any


class InputError(ValueError):
    """A file, array or setting that tsjax cannot use. The message names the cause and the remedy.

    Commands print it as one line. Any other error in an experiment is a bug, and has a traceback.
    """


def look_up(kind: str, choice: Any, table: Mapping[str, Any]) -> Any:
    """Returns the table's entry for a name. Anything else is the user's own, and is returned.

    >>> look_up("colour", "red", {"red": 1, "blue": 2})
    1
    """
    if not isinstance(choice, str):
        return choice
    if choice not in table:
        raise InputError(f"Unknown {kind} {choice!r}. Choose from {', '.join(table)}.")
    return table[choice]

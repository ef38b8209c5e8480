"""Naming an option in a message as its reader would type it: as a flag, or as a keyword."""

from collections.abc import Callable
from typing import Any

Option = Callable[..., str]
"""Takes a keyword of `tsjax.fill`, and perhaps a value for it."""


def keyword(name: str, value: Any = None) -> str:
    """
    >>> keyword("missing", -200), keyword("time", False), keyword("columns")
    ('missing=-200', 'time=False', 'columns=')
    """
    return f"{name}=" if value is None else f"{name}={value!r}"


def flag(name: str, value: Any = None) -> str:
    """
    >>> flag("missing", -200), flag("time", False), flag("insert_rows", True), flag("id", "a b")
    ('--missing=-200', '--time=none', '--insert-rows', "--id='a b'")
    """
    spelled = "--" + {"kinds": "kind"}.get(name, name).replace("_", "-")
    if value is None or value is True:
        return spelled
    if isinstance(value, dict):
        value = ",".join(f"{key}={item}" for key, item in value.items())
    elif isinstance(value, list):
        value = ",".join(value)
    return f"{spelled}={'none' if value is False else repr(value)}"

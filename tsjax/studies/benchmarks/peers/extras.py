"""Importing a peer's library, or saying how to get it."""

import importlib
import importlib.util
from typing import Any

from tsjax.errors import InputError


def need(module: str, extra: str = "peers") -> Any:
    """The module, which comes with one of the project's extras."""
    package = module.partition(".")[0]
    if importlib.util.find_spec(package) is None:
        raise InputError(f'This peer needs {package}. In the clone, run: pip install ".[{extra}]"')
    return importlib.import_module(module)

"""Importing a peer's library, or saying how to get it."""

import importlib
import importlib.util
from typing import Any

from tsjax.errors import InputError


def import_extra(module: str, extra: str = "peers") -> Any:
    """Returns the module, or raises an error that names the extra which installs it."""
    package = module.partition(".")[0]
    if importlib.util.find_spec(package) is None:
        raise InputError(f'This peer needs {package}. In the clone, run: pip install ".[{extra}]"')
    return importlib.import_module(module)

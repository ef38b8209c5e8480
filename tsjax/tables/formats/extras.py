"""Libraries that only some formats need."""

import importlib
from typing import Any

from tsjax.errors import InputError


def need(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"This needs {module.split('.')[0]}, which comes with the {extra} extra. In tsjax's "
            f'folder, run: pip install ".[{extra}]"'
        ) from None

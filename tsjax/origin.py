"""Whose code a file is, and so whether an error is bad input or somebody's bug."""

import functools
import sysconfig
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_PYTHON = Path(sysconfig.get_path("stdlib")).resolve()


@functools.cache
def author(filename: str) -> str:
    """One of "tsjax", "library" (Python's own, or installed) and "user"."""
    path = Path(filename).resolve()
    if path.is_relative_to(PACKAGE):
        return "tsjax"
    installed = path.is_relative_to(_PYTHON) or {"site-packages", "dist-packages"} & {*path.parts}
    return "library" if installed or filename.startswith("<frozen") else "user"

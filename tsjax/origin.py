"""Whose code a file is, and so whether an error is bad input or somebody's bug."""

import functools
import itertools
import sysconfig
import traceback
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


def _authors(error: BaseException) -> list[str]:
    frames = traceback.extract_tb(error.__traceback__)
    generated = ("<string>", "__init__")  # By `dataclasses`.
    return [author(f.filename) for f in frames if (f.filename, f.name) != generated]


def is_bad_input(error: BaseException) -> bool:
    """Whether tsjax refused what an experiment's script asked for, or could not use a file.

    Anything else is a bug: an error in the script itself, in or beneath a user's function that
    tsjax called, or one that a library raised about what such a function returned.
    """
    stretches = [name for name, _ in itertools.groupby(_authors(error))]
    beneath_script = stretches[stretches.index("user") + 1 :] if "user" in stretches else stretches
    handled = _authors(error.__context__) if error.__context__ else []
    if "user" in beneath_script + handled or "tsjax" not in beneath_script:
        return False
    last = traceback.extract_tb(error.__traceback__)[-1]
    refused = author(last.filename) == "tsjax" and (last.line or "").startswith("raise ")
    return refused or isinstance(error, OSError)

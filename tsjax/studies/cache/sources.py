"""A record of the code in this process: every loaded module's file, and every file of tsjax.

It is taken when a piece of work ends, so it holds the modules that the work itself imported.
"""

import functools
import hashlib
import os
import sys
import time
import uuid
from pathlib import Path
from typing import Any

import psutil

from tsjax.origin import PACKAGE

Record = dict[str, list[str]]
"""For each module or file of the package, its path and its stamp."""

_STARTED = min(psutil.Process().create_time() + 1.1, time.time())  # Linux rounds it down.
_LOADS: dict[int, tuple[str, Any]] = {}


def digest(content: Any) -> str:
    """A short SHA-256 of bytes."""
    return hashlib.sha256(content).hexdigest()[:24]


@functools.cache
def _digest_file(path: str) -> str:
    return digest(Path(path).read_bytes())


def _load(name: str) -> str:
    """A token that only this process, and this import or reload of the module, will give."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    return _LOADS.setdefault(id(spec), (uuid.uuid4().hex, spec))[0]


def _stamp(name: str, path: str) -> str:
    try:
        status = os.stat(path)  # noqa: PTH116 (thousands of calls, at half the cost)
        if max(status.st_mtime, status.st_ctime) < _STARTED:
            return _digest_file(path)
        # Saved since the process began, so what runs may not be what the file now holds.
        return f"{digest(Path(path).read_bytes())} {_load(name)}"
    except OSError:
        return "absent"


def _paths() -> dict[str, str]:
    modules = {name: getattr(one, "__dict__", {}) for name, one in sys.modules.copy().items()}
    paths = {name: one["__file__"] for name, one in modules.items() if one.get("__file__")}
    for path in PACKAGE.rglob("[!.]*"):
        if path.suffix != ".pyc" and path.is_file():
            paths[str(path)] = str(path)
    return paths


def record() -> Record:
    """The code as it is now."""
    return {name: [path, _stamp(name, path)] for name, path in sorted(_paths().items())}


def unchanged(earlier: Record) -> bool:
    """Whether each name still stands for the same file, with the same content."""
    paths = _paths()
    return all(
        paths.get(name, path) == path and _stamp(name, path) == stamp
        for name, (path, stamp) in earlier.items()
    )

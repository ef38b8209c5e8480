"""The `progress=` argument, through which a caller chooses how long loops show their progress."""

import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

lazy from tqdm import tqdm

Progress = Callable[[Iterable[Any], str], Iterable[Any]]
"""Takes a loop's items and a label, and yields the items. `tqdm.tqdm` is one."""


def silent(items: Iterable[Any], label: str) -> Iterable[Any]:
    """Returns the items as they are, and shows nothing."""
    return items


def when_slow(patience: float = 2.0) -> Progress:
    """Returns a `Progress` that draws bars in a terminal or notebook, after `patience` seconds."""
    due = time.monotonic() + patience

    def progress(items: Iterable[Any], label: str) -> Iterable[Any]:
        if not ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
            return items
        return tqdm(items, desc=label, leave=False, delay=max(due - time.monotonic(), 0))

    return progress

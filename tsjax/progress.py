"""How long loops show their progress without the library touching a terminal."""

import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

Progress = Callable[[Iterable[Any], str], Iterable[Any]]
"""Takes a loop's items and a label, and yields the items. `tqdm.tqdm` is one."""


def silent(items: Iterable[Any], label: str) -> Iterable[Any]:
    """Shows nothing."""
    return items


def when_slow(patience: float = 2.0) -> Progress:
    """Draws bars in a terminal or a notebook, from `patience` seconds after this call."""
    due = time.monotonic() + patience

    def progress(items: Iterable[Any], label: str) -> Iterable[Any]:
        if not ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
            return items
        from tqdm import tqdm

        return tqdm(items, desc=label, leave=False, delay=max(due - time.monotonic(), 0))

    return progress

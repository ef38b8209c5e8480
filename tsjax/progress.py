"""How long loops show their progress without the library touching a terminal."""

from collections.abc import Callable, Iterable
from typing import Any

Progress = Callable[[Iterable[Any], str], Iterable[Any]]
"""Takes a loop's items and a label, and yields the items. `tqdm.tqdm` is one."""


def silent(items: Iterable[Any], label: str) -> Iterable[Any]:
    """Shows nothing."""
    return items

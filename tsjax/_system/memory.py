"""How much memory this process may use, and keeping what it has."""

import contextlib
import functools
import math
import os
from pathlib import Path

import numpy as np


def _group_limits(root: Path) -> list[int]:
    """The limits of the process's Linux control group, and of the groups above it."""
    limits = []
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        file = "memory.limit_in_bytes" if controllers else "memory.max"  # Version 1 or 2.
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            path = root / "sys/fs/cgroup" / controllers / level / file
            with contextlib.suppress(OSError, ValueError):  # No limit is spelled "max".
                limits.append(int(path.read_text()))
    return limits


@functools.cache
def memory_limit(root: Path = Path("/")) -> float:
    """The machine's bytes, or its container's or job's if fewer. Infinite where it is unknown."""
    if not hasattr(os, "sysconf"):
        return math.inf  # Windows does not overcommit, so there an allocation itself fails.
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with contextlib.suppress(OSError):
        limits += _group_limits(root)
    return min(limits)


def reuse_freed_arrays() -> None:
    """Spares a fill most of its page faults, and a tenth of its time.

    glibc hands freed memory back to the system, unless the block is smaller than one that it has
    handed back before. That rule stops at 32 MB: see M_MMAP_THRESHOLD in `man mallopt`.
    """
    np.empty(31 << 20, np.uint8)

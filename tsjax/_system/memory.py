"""How much memory this process may use, and making its allocator reuse freed memory."""

import contextlib
import functools
import math
import os
from pathlib import Path

import numpy as np


def _group_limits(root: Path) -> list[int]:
    """Returns the memory limits of the process's Linux control group and of those above it."""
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
    """Returns the bytes of memory that the machine, container or job allows, or inf if unknown."""
    if not hasattr(os, "sysconf"):
        return math.inf  # Windows does not overcommit, so there an allocation itself fails.
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with contextlib.suppress(OSError):
        limits += _group_limits(root)
    return min(limits)


def reuse_freed_arrays() -> None:
    """Allocates and frees one 31 MB array, which saves a fill 90% of its page faults.

    glibc returns a large freed block to the system, unless it has already returned a larger one of
    up to 32 MB: see M_MMAP_THRESHOLD in `man mallopt`. So from then on it reuses the memory of our
    temporary arrays. That lasts as long as the process, so only a command calls this.
    """
    np.empty(31 << 20, np.uint8)

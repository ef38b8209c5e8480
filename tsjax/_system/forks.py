"""A guard on forked processes, in which JAX hangs if the parent had started it."""

import functools
import os


@functools.cache
def _first_process() -> int:
    """Returns the id of the process that first called this. A forked child inherits the answer."""
    return os.getpid()


def check_not_forked() -> None:
    """Raises in a fork of a process that had called this. Call it before computing with JAX."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had already used tsjax, and JAX would hang in "
            'it. Start workers with multiprocessing.get_context("spawn").'
        )

"""A guard on forked processes, in which JAX hangs if the parent had started it."""

import functools
import os


@functools.cache
def _first_process() -> int:
    return os.getpid()


def check_not_forked() -> None:
    """Call it before computing with JAX. It raises if a parent process made that call first."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had already used tsjax, and JAX would hang in "
            'it. Start workers with multiprocessing.get_context("spawn").'
        )

"""What every command and experiment does around its work.

These context managers set signal handlers and JAX's settings, so library calls never enter them.
"""

import contextlib
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from typing import Any

lazy import jax
lazy from tqdm import tqdm

from tsjax._system.files import remove_unfinished
from tsjax.errors import InputError
lazy from tsjax._system.compilation_cache import cached_compilations
lazy from tsjax._system.memory import reuse_freed_arrays


def describe_device() -> str:
    """Returns the devices that JAX computes on, such as "1 x cpu"."""
    return f"{jax.device_count()} x {jax.devices()[0].device_kind}"


def progress_bar[Item](items: Iterable[Item], label: str) -> Iterable[Item]:
    """Returns the items, wrapped in a progress bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        return items
    return tqdm(items, desc=label, leave=False)


def _stop(number: int, frame: Any) -> None:
    """Handles a signal by removing unfinished files and ending the process at once.

    It does not raise, because Python ignores an exception that arises in some places, such as a
    garbage collector's hook or parts of an import.
    """
    remove_unfinished()
    with contextlib.suppress(OSError, RuntimeError):
        sys.stdout.flush()
    os._exit(128 + number)


@contextlib.contextmanager
def stopping_cleanly() -> Iterator[None]:
    """Makes Ctrl-C, SIGTERM and a closed pipe end the program with no traceback or stray file."""
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number, handler in previous.items():
        signal.signal(number, handler if handler == signal.SIG_IGN else _stop)
    try:
        yield
    except BrokenPipeError:
        # Python flushes standard output on exit, which would raise the same error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(141) from None  # The status that a shell gives for SIGPIPE.
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def reporting_bad_input(*, runs_user_code: bool = False) -> Iterator[None]:
    """Turns an `InputError` or an `OSError` into a one-line message and exit status 1.

    Any other `ValueError` is treated alike, as it is taken to come from reading the user's file.
    With `runs_user_code` it keeps its traceback, as it may be a bug in that code.
    """
    bad_input = InputError if runs_user_code else ValueError
    try:
        yield
    except BrokenPipeError:
        raise
    except (bad_input, OSError) as error:
        raise SystemExit(f"error: {error}") from None


@contextlib.contextmanager
def command(*, runs_user_code: bool = False) -> Iterator[None]:
    """Runs the body of a command that computes: names the device, and caches compilations."""
    with stopping_cleanly(), reporting_bad_input(runs_user_code=runs_user_code):
        print(f"Device: {describe_device()}", file=sys.stderr)
        reuse_freed_arrays()
        with cached_compilations():
            yield

"""What every command and experiment does around its work. The library itself never calls this."""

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


def describe_device() -> str:
    """Names the devices that JAX computes on, such as "1 x cpu"."""
    return f"{jax.device_count()} x {jax.devices()[0].device_kind}"


def progress_bar[Item](items: Iterable[Item], label: str) -> Iterable[Item]:
    """A `tsjax.progress.Progress` that draws on standard error when that is a terminal."""
    if not sys.stderr.isatty():
        return items
    return tqdm(items, desc=label, leave=False)


def _stop(number: int, frame: Any) -> None:
    """An exception would be swallowed if it arose in an import or a garbage collector's hook."""
    remove_unfinished()
    with contextlib.suppress(OSError, RuntimeError):
        sys.stdout.flush()
    os._exit(128 + number)


@contextlib.contextmanager
def stopping_cleanly() -> Iterator[None]:
    """Ctrl-C, a kill and a closed pipe end the program in silence, and leave no scratch file."""
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number, handler in previous.items():
        signal.signal(number, handler if handler == signal.SIG_IGN else _stop)
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes on exit.
        raise SystemExit(141) from None
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def reporting_bad_input(*, runs_user_code: bool = False) -> Iterator[None]:
    """Ends the program with one line on bad input.

    A library's `ValueError` counts as that too, as it comes from the user's file, unless the
    program `runs_user_code`, whose bugs need their tracebacks.
    """
    refusal = InputError if runs_user_code else ValueError
    try:
        yield
    except BrokenPipeError:
        raise
    except (refusal, OSError) as error:
        raise SystemExit(f"error: {error}") from None


@contextlib.contextmanager
def command(*, runs_user_code: bool = False) -> Iterator[None]:
    """Runs the body of a command that computes: names the device, and caches compilations."""
    with stopping_cleanly(), reporting_bad_input(runs_user_code=runs_user_code):
        print(f"Device: {describe_device()}", file=sys.stderr)
        with cached_compilations():
            yield

"""What every command and experiment does around its work. The library itself never calls this."""

import contextlib
import signal
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

import jax
import platformdirs
from tqdm import tqdm

from tsjax.origin import is_bad_input

Item = TypeVar("Item")


def describe_device() -> str:
    """Names the devices that JAX computes on, such as "1 x cpu"."""
    return f"{jax.device_count()} x {jax.devices()[0].device_kind}"


def progress_bar(items: Iterable[Item], label: str) -> Iterable[Item]:
    """A `tsjax.progress.Progress` that draws on standard error when that is a terminal."""
    return tqdm(items, desc=label, leave=False, disable=None)


def _cache_compilations() -> None:
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    folder = platformdirs.user_cache_path("tsjax") / "compiled"
    with contextlib.suppress(OSError):  # A read-only home only costs speed.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # Its entries are executed, so nobody else may write them.
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@contextlib.contextmanager
def command(*, runs_user_code: bool = False) -> Iterator[None]:
    """Runs a command's body: caches compilations, names the device, reports bad input in a line.

    An experiment `runs_user_code`, whose bugs keep their tracebacks.
    """
    _cache_compilations()
    # Unwinding, rather than dying at once, removes any half-written scratch file.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    print(f"Device: {describe_device()}", file=sys.stderr)
    try:
        yield
    except (ValueError, OSError) as error:
        if runs_user_code and not is_bad_input(error):
            raise
        raise SystemExit(f"error: {error}") from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        signal.signal(signal.SIGTERM, previous)

"""Times a case beside its peers and beside what the machine can do."""

import dataclasses
import functools
import importlib
import importlib.util
import statistics
import time
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

Call = Callable[[], Any]
_LONG = 3  # Seconds, after which no further round is begun for the sake of a median.


@dataclasses.dataclass(frozen=True)
class Limit:
    """The work that no implementation of a case can avoid."""

    flops: float = 0
    bytes_written: float = 0


@dataclasses.dataclass(frozen=True)
class Case:
    """One job, done by us and by each named peer.

    A job that starts a process of its own is `repeated=False`: only its first call is timed.
    `traced` is the same job under `jit`, with its input and output on the device.
    """

    name: str
    shape: str
    ours: Call
    peers: Mapping[str, Call]
    limit: Limit | None = None
    repeated: bool = True
    traced: Call | None = None


class Timing(NamedTuple):
    """Milliseconds for the first call, and the median of later ones."""

    first: float
    later: float


def optional(name: str) -> ModuleType | None:
    """A peer's module, or None if its package is not installed."""
    installed = importlib.util.find_spec(name.partition(".")[0])
    return importlib.import_module(name) if installed else None


def _milliseconds(call: Call) -> float:
    start = time.perf_counter()
    jax.block_until_ready(call())
    return 1e3 * (time.perf_counter() - start)


def measure(calls: list[Call], *, seconds: float, repeated: bool = True) -> list[Timing]:
    """Times the calls in turn, so that all meet the same load: 3 rounds, or `seconds` of them."""
    first = [_milliseconds(call) for call in calls]
    rounds: list[list[float]] = [] if repeated else [first]
    start = time.perf_counter()
    while repeated and time.perf_counter() - start < (seconds if len(rounds) >= 3 else _LONG):
        rounds.append([_milliseconds(call) for call in calls])
    later = map(statistics.median, zip(*rounds, strict=True))
    return [Timing(*pair) for pair in zip(first, later, strict=True)]


def _best(call: Call) -> float:
    return min(_milliseconds(call) for _ in range(5))


@functools.cache
def matmul_rate() -> float:
    """The device's float32 operations per millisecond."""
    side = 1024 if jax.default_backend() == "cpu" else 8192
    matrix = jnp.ones((side, side), jnp.float32)
    return 2 * side**3 / _best(lambda: matrix @ matrix)


def limit_ms(limit: Limit) -> float:
    """The longer of the arithmetic at the matmul rate, and filling a new array for the output."""
    arithmetic = limit.flops / matmul_rate() if limit.flops else 0
    return max(arithmetic, _best(lambda: np.ones(int(limit.bytes_written), np.uint8)))

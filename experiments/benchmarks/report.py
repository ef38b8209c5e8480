"""Runs suites of benchmarks and the numerical checks, and prints them as Markdown tables."""

import dataclasses
import importlib
import importlib.metadata
import platform
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from tsjax._system.commands import describe_device
from tsjax._system.threads import count_cores
from tsjax.errors import InputError

from . import checks
from .pages import write_blocks
from .timing import Case, Timing, limit_ms, measure

SUITES = {
    "transforms": "transforms:cases",
    "plots": "transforms:other_cases",
    "startup": "transforms:startup_cases",
    "device": "transforms:device_cases",
    "training": "training:cases",
    "imputer": "imputer:cases",
}
"""Each suite's `module:function`, which takes `quick` and yields its cases."""


@dataclasses.dataclass(frozen=True)
class Config:
    """What to time. `only` is text that a case's name must contain.

    `page` is a Markdown file that takes the tables.
    """

    suites: tuple[str, ...] = tuple(SUITES)
    only: str = ""
    check: bool = False
    quick: bool = False
    seconds: float = 0.2
    page: Path | None = None


def _row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def _header(*names: str) -> str:
    return _row(*names) + "\n|" + "---|" * len(names)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    cores = count_cores()
    processor, jax = [*names, platform.machine()][0], importlib.metadata.version("jax")
    return (
        f"Measured on {describe_device()}, with {cores} cores of {processor}, JAX {jax} and "
        f"Python {platform.python_version()}."
    )


def _timings(cases: list[Case], seconds: float) -> Iterator[str]:
    traces = any(case.traced for case in cases)
    columns = [
        "Case",
        "Input",
        "First call",
        "Later calls",
        "Limit",
        "Peer",
        "Its time",
        "Speed-up",
    ]
    yield _header(*columns, *["Under jit", "Its speed-up"] * traces)
    speedups: dict[str, list[float]] = defaultdict(list)

    def speedup(name: str, peer: Timing, ours: Timing) -> str:
        speedups[name].append(peer.later / ours.later)
        return f"{speedups[name][-1]:.2f}"

    for case in cases:
        calls = [case.ours, *case.peers.values(), *filter(None, [case.traced])]
        ours, *others = measure(calls, seconds=seconds, repeated=case.repeated)
        traced = others.pop() if case.traced else None
        limit = _figure(limit_ms(case.limit)) if case.limit else ""
        later = _figure(ours.later) if case.repeated else ""
        start = case.name, case.shape, _figure(ours.first), later, limit
        jit_time = _figure(traced.later) if traced else ""
        if not others:
            yield _row(*start, "", "", "", *[jit_time, ""] * traces)
        for name, peer in zip(case.peers, others, strict=True):
            beside = name, _figure(peer.later), speedup(name, peer, ours)
            jit_gain = speedup(f"{name}, under jit", peer, traced) if traced else ""
            yield _row(*start, *beside, *[jit_time, jit_gain] * traces)
    yield ""
    for name, ratios in speedups.items():
        mean = statistics.geometric_mean(ratios)
        yield f"- Speed-up over {name}: geometric mean {mean:.2f}, least {min(ratios):.2f}."


def _checks() -> Iterator[str]:
    yield _header("Check", "Error", "Tolerance", "Result")
    failed = []
    for check in checks.every_check():
        result = "ok" if check.passed else "FAILED"
        yield _row(check.name, f"{check.error:.1e}", f"{check.tolerance:.0e}", result)
        failed += [check.name] * (not check.passed)
    if failed:
        raise InputError(f"This device gives wrong results for: {', '.join(failed)}.")
    outcome = "the same" if checks.repeats() else "different"
    yield f"\nTraining twice from one seed gave {outcome} weights."


def _suite(name: str, config: Config) -> Iterator[str]:
    module, _, function = SUITES[name].partition(":")
    cases = getattr(importlib.import_module(f".{module}", __package__), function)(config.quick)
    chosen = [case for case in cases if config.only.lower() in case.name.lower()]
    yield from _timings(chosen, 0 if config.quick else config.seconds)


def run(config: Config, show: Callable[[str], None] = print) -> None:
    """Shows each line as it is measured. Raises `ValueError` if a numerical check fails."""
    for suite in config.suites:
        if suite not in SUITES:
            raise InputError(f"There is no suite {suite!r}. Choose from {', '.join(SUITES)}.")
    if config.page and not config.page.parent.is_dir():
        raise InputError(f"Cannot write {config.page}: its folder does not exist. Create it first.")
    sections = {"checks": _checks()} if config.check else {}
    sections |= {suite: _suite(suite, config) for suite in config.suites}
    show("Times are in milliseconds. Peers that are not installed are left out.")
    blocks = {}
    for name, lines in sections.items():
        show(f"\n{name}\n")
        shown = []
        for line in lines:
            show(line)
            shown.append(line)
        blocks[name] = "\n".join(shown).strip() + f"\n\n{_machine()}"
    if config.page:
        write_blocks(config.page, blocks)

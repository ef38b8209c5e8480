"""What surrounds a call that computes with JAX: a cache of compiled code, and a guard on forks."""

import contextlib
import os
import re
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs

CACHE_BYTES = 300_000_000
_DAMAGED = re.compile(r"Error reading persistent compilation cache entry for '([^']*)'")
_lock = threading.Lock()
_callers = 0
_cache = contextlib.ExitStack()
_process: int | None = None  # The one in which JAX's threads were started.


@contextlib.contextmanager
def computing() -> Iterator[None]:
    """Keeps compiled code on disk for later processes, and leaves JAX's settings as they were."""
    global _callers, _process
    if _process not in (None, os.getpid()):
        raise RuntimeError(
            "This process was forked from one that had already used tsjax, and JAX would hang in "
            'it. Start workers with multiprocessing.get_context("spawn").'
        )
    with _lock:
        _process = os.getpid()
        if not _callers:
            _cache.enter_context(_cached_compilations())
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _cache.close()


def _private_folder() -> Path | None:
    folder = platformdirs.user_cache_path("tsjax") / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # Its entries are executed, so nobody else may write them.
    except OSError:  # A read-only home only costs speed.
        return None
    return folder if os.access(folder, os.W_OK) else None


@contextlib.contextmanager
def _cached_compilations() -> Iterator[None]:
    import jax
    from jax.experimental.compilation_cache.compilation_cache import reset_cache

    if jax.config.values["jax_compilation_cache_dir"] or not (folder := _private_folder()):
        yield
        return
    ours = {"jax_compilation_cache_dir": str(folder)}
    ours |= {"jax_persistent_cache_min_compile_time_secs": 0}  # type: ignore[dict-item]
    theirs = {name: jax.config.values[name] for name in ours}

    def switch(settings: dict[str, Any]) -> None:
        for name, value in settings.items():
            jax.config.update(name, value)
        reset_cache()

    changed = folder.stat().st_mtime_ns
    switch(ours)
    try:
        with _healing(folder):
            yield
    finally:
        switch(theirs)
        with contextlib.suppress(OSError):  # Another process may be at the same work.
            if folder.stat().st_mtime_ns != changed:
                _trim(folder)


@contextlib.contextmanager
def _healing(folder: Path) -> Iterator[None]:
    """JAX warns of a damaged entry and compiles anew, but stores the result only if it is gone."""
    show = warnings.showwarning

    def remove_or_show(message: Warning | str, *where: Any, **options: Any) -> None:
        if not (damaged := _DAMAGED.match(str(message))):
            return show(message, *where, **options)
        for entry in folder.iterdir():
            if entry.name.startswith(f"{damaged[1]}-"):
                entry.unlink(missing_ok=True)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", _DAMAGED.pattern)
        warnings.showwarning = remove_or_show
        yield


def _trim(folder: Path) -> None:
    """Removes the entries that were used longest ago, until the rest fit."""
    entries = [(entry.stat(), entry) for entry in folder.iterdir()]
    kept = 0
    for status, entry in sorted(entries, key=lambda pair: -pair[0].st_atime):
        kept += status.st_size
        if kept > CACHE_BYTES:
            entry.unlink()

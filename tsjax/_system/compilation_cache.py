"""Keeping compiled code on disk for later runs. It changes JAX's settings, so only commands do."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs
lazy import jax
lazy from jax.experimental.compilation_cache.compilation_cache import reset_cache

CACHE_BYTES = 300_000_000
_DAMAGED = re.compile(r"Error reading persistent compilation cache entry for '([^']*)'")


@contextlib.contextmanager
def cached_compilations() -> Iterator[None]:
    """Has JAX keep compiled code in the user's cache folder, unless it has a folder already."""
    if jax.config.values["jax_compilation_cache_dir"] or not (folder := _private_folder()):
        yield
        return
    settings = {
        "jax_compilation_cache_dir": str(folder),
        "jax_compilation_cache_max_size": CACHE_BYTES,
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    before = {name: jax.config.values[name] for name in settings}
    _configure(settings)
    try:
        with _removing_damaged_entries(folder):
            yield
    finally:
        _configure(before)


def _configure(settings: dict[str, Any]) -> None:
    """Updates JAX's settings, and makes it open its cache again with them."""
    for name, value in settings.items():
        jax.config.update(name, value)
    reset_cache()


def _private_folder() -> Path | None:
    """Returns the cache folder, created for this user alone, or None if it cannot be written."""
    folder = platformdirs.user_cache_path("tsjax") / "compilations"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # Its entries are executed, so nobody else may write them.
    except OSError:  # A read-only home only costs speed.
        return None
    return folder if os.access(folder, os.W_OK) else None


@contextlib.contextmanager
def _removing_damaged_entries(folder: Path) -> Iterator[None]:
    """Deletes a damaged cache entry when JAX warns of it, and hides that warning.

    JAX then compiles the code again, but it never overwrites an entry that exists.
    """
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

"""Finished pieces of an experiment on disk, so that a stopped one resumes.

A piece is filed under a digest of its settings and data, of every file of tsjax, of the installed
libraries' versions, and of the device. Nothing can tell whether a user's own function has changed,
so a piece that involves one is not kept, and is simply computed again.
"""

import dataclasses
import functools
import hashlib
import importlib.metadata
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from flax import serialization

from tsjax._system.commands import describe_device
from tsjax._system.files import written_whole
from tsjax.storage import fields_of
from tsjax.studies.names import label

type Rows = list[dict[str, Any]]
type Folder = str | os.PathLike[str] | None

_JAX_SETTINGS = (
    "jax_enable_x64",
    "jax_default_matmul_precision",
    "jax_default_prng_impl",
    "jax_threefry_partitionable",
)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _package_digest() -> str:
    paths = sorted(Path(__file__).parents[1].rglob("[!.]*.*"))
    return _digest(b"".join(path.read_bytes() for path in paths if path.suffix != ".pyc"))


_PACKAGE_DIGEST = _package_digest()  # Taken on import, as a later edit is not the code that runs.


@functools.cache
def _library_versions() -> list[str]:
    return sorted(f"{one.name} {one.version}" for one in importlib.metadata.distributions())


def describe(value: Any, foreign: Callable[[Any], Any] = label) -> Any:
    """Returns settings as JSON values, with a digest for each array.

    `foreign` describes any object that tsjax does not define, such as a user's function.
    """
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {str(name): describe(part, foreign) for name, part in value.items()}
    if isinstance(value, list | tuple | range):
        return [describe(part, foreign) for part in value]
    if isinstance(value, pd.DataFrame):
        rows = pd.util.hash_pandas_object(value).to_numpy()
        return describe([list(map(str, value.columns)), rows])
    if isinstance(value, np.ndarray):
        content = repr(value.tolist()).encode() if value.dtype == object else value.tobytes()
        return f"{value.dtype}{value.shape} {_digest(content)}"
    if isinstance(value, type) and value.__module__.startswith("tsjax."):
        return value.__name__
    if dataclasses.is_dataclass(value) and type(value).__module__.startswith("tsjax."):
        return {"type": type(value).__name__} | describe(fields_of(value), foreign)
    return foreign(value)


def path_for(folder: Folder, *inputs: Any, suffix: str) -> Path | None:
    """Returns the file for the result of these inputs, or None if it cannot be kept."""
    if folder is None:
        return None
    foreign: list[Any] = []
    described = describe(inputs, foreign.append)
    if foreign:
        return None
    jax_settings = [jax.config.values[name] for name in _JAX_SETTINGS]
    machine = _PACKAGE_DIGEST, _library_versions(), describe_device(), jax_settings
    return Path(folder) / (_digest(json.dumps([described, machine]).encode()) + suffix)


def cached(folder: Folder, inputs: Any, compute: Callable[[], Any]) -> Any:
    """Returns the result that `folder` holds for `inputs`, or else keeps and returns `compute()`.

    A result is made of lists and dicts of numbers, text and NumPy arrays.
    """
    path = path_for(folder, inputs, suffix=".msgpack")
    if path is None:
        return compute()
    try:
        return serialization.msgpack_restore(path.read_bytes())["result"]
    except FileNotFoundError, ValueError, KeyError, TypeError:  # A damaged file is made again.
        result = compute()
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as scratch:
        scratch.write_bytes(serialization.msgpack_serialize({"result": result}, in_place=True))
    return result

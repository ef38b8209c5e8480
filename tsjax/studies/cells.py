"""Finished pieces of an experiment on disk, each filed under everything that it depends on."""

import dataclasses
import functools
import hashlib
import importlib.metadata
import inspect
import json
import os
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from tsjax.files import written_whole

Rows = list[dict[str, Any]]
Folder = str | os.PathLike[str] | None


def versions() -> dict[str, str]:
    """The packages whose versions can change a result."""
    names = ("tsjax", "jax", "jaxlib", "flax", "optax", "numpy")
    return {name: importlib.metadata.version(name) for name in names}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def describe(value: Any, _open: tuple[int, ...] = ()) -> Any:
    """Settings as JSON. Arrays, and a user's functions and classes, are known by their content."""
    if value is None or isinstance(value, str | int | float):
        return value
    if id(value) in _open:
        return "itself"
    inner = functools.partial(describe, _open=(*_open, id(value)))
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        return f"{value.dtype}{value.shape} {_digest(np.asarray(value).tobytes())}"
    if isinstance(value, Mapping):
        return {str(name): inner(part) for name, part in value.items()}
    if isinstance(value, list | tuple | range):
        return [inner(part) for part in value]
    if isinstance(value, set | frozenset):
        return sorted(str(inner(part)) for part in value)
    if isinstance(value, functools.partial):
        return inner([value.func, value.args, value.keywords])
    if isinstance(value, type | types.CodeType) or inspect.isfunction(inspect.unwrap(value)):
        return _describe_code(inspect.unwrap(value), inner)
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return inner({"type": type(value), **fields})
    # Most other objects print their address, so a cell that depends on one is never reused.
    return value.__name__ if inspect.ismodule(value) else repr(value)


def _describe_code(code: Any, inner: Callable[[Any], Any]) -> Any:
    """A library's code by name; a user's also by its instructions and the values that it uses."""
    if isinstance(code, types.CodeType):
        return inner([code.co_code.hex(), code.co_consts, code.co_names])
    name = f"{code.__module__}.{code.__qualname__}"
    if name.partition(".")[0] in {*versions(), "builtins", "einops", "scipy"}:
        return [name, inner(_captured(code))] if getattr(code, "__closure__", None) else name
    if isinstance(code, type):
        used: Any = [part for part in vars(code).values() if inspect.isfunction(part)]
    else:
        names = sorted(_names(code.__code__) & code.__globals__.keys())
        used = [code.__code__, code.__defaults__, code.__kwdefaults__, _captured(code)]
        used += [code.__globals__[name] for name in names]
    return f"{name} {_digest(json.dumps(inner(used)).encode())}"


def _captured(function: types.FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _names(code: types.CodeType) -> set[str]:
    nested = [_names(part) for part in code.co_consts if isinstance(part, types.CodeType)]
    return set(code.co_names).union(*nested)


class Cell:
    """The rows that one set of inputs gives. With no folder, nothing is kept."""

    def __init__(self, folder: Folder, *inputs: Any) -> None:
        self.path, self.rows = None, None
        if folder is not None:
            name = json.dumps([describe(inputs), versions(), jax.default_backend()])
            self.path = Path(folder) / f"{_digest(name.encode())}.json"
            try:
                self.rows = json.loads(self.path.read_bytes())
            except (FileNotFoundError, ValueError):  # A damaged cell is simply made again.
                self.path.parent.mkdir(parents=True, exist_ok=True)

    def get(self, compute: Callable[..., Rows], *arguments: Any) -> Rows:
        """The kept rows, or else those of `compute(*arguments)`, which are then kept."""
        if self.rows is None:
            self.rows = compute(*arguments)
            if self.path:
                with written_whole(self.path) as scratch:
                    scratch.write_text(json.dumps(self.rows))
        return self.rows

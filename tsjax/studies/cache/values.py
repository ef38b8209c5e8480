"""Any setting as JSON, such that settings which could give other results never look alike.

Code in files is the business of `sources.py`. What no file shows is seen here: the values that a
function closes over or reads from its module, and code that was typed into a notebook.
"""

import dataclasses
import inspect
import json
import os
import sys
import types
import uuid
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd
from absl import flags

from tsjax.origin import author
from tsjax.studies.cache.sources import digest

# What a function that uses one of these names reads from outside Python.
_OUTSIDE = {"argv": sys.argv, "environ": os.environ, "getenv": os.environ, "FLAGS": flags.FLAGS}


def describe(value: Any) -> Any:
    """Plain settings as they are; arrays, code and other objects as a name and a digest."""
    return _Describer()(value)


def fingerprint(value: Any) -> str:
    """One digest of all that `describe` sees."""
    return digest(json.dumps(describe(value)).encode())


class _Describer:
    def __init__(self) -> None:
        self.seen: dict[
            int, tuple[Any, Any]
        ] = {}  # Holds each object, so that its id stays its own.

    def __call__(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int | float):
            return value
        if id(value) not in self.seen:
            self.seen[id(value)] = value, "itself"
            self.seen[id(value)] = value, self.describe(value)
        return self.seen[id(value)][1]

    def describe(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(self(name)): self(part) for name, part in value.items()}
        if type(value) in (list, tuple, range):
            return [self(part) for part in value]
        if isinstance(value, set | frozenset):
            return sorted(str(self(part)) for part in value)
        if isinstance(value, bytes):
            return digest(value)
        if type(value) is np.ndarray and value.dtype != object:
            return f"{value.dtype}{value.shape} {digest(value.tobytes())}"
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return self({"type": type(value), **fields})
        name = _name(value)
        parts = self(_parts(value))
        return f"{name} {digest(json.dumps(parts).encode())}" if parts else name


def _name(value: Any) -> str:
    if inspect.ismodule(value):
        return value.__name__
    named = value if inspect.isclass(value) or inspect.isfunction(value) else type(value)
    return f"{named.__module__}.{named.__qualname__}"


def _is_users(module: str) -> bool:
    package = module.partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None)
    return author(file) == "user" if file else package not in sys.stdlib_module_names


def _parts(value: Any) -> Any:
    """What decides how an object behaves, beyond its name."""
    if inspect.isfunction(value):
        return _function_parts(value)
    if inspect.ismodule(value):
        return dict(_members(value)) if _is_users(value.__name__) else None
    if inspect.isclass(value):
        return [value.__bases__, dict(_members(value))] if _is_users(value.__module__) else None
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, jax.Array):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        return [np.asarray(jax.random.key_data(value) if is_key else value)]
    if isinstance(value, pd.DataFrame):
        return [list(value.columns), pd.util.hash_pandas_object(value).to_numpy()]
    if isinstance(value, flags.FlagValues | flags.FlagHolder):
        return [value.value if isinstance(value, flags.FlagHolder) else value.flag_values_dict()]
    if hasattr(value, "__wrapped__") and not _is_users(type(value).__module__):  # As under `jit`.
        public = {name: x for name, x in getattr(value, "__dict__", {}).items() if name[0] != "_"}
        return [value.__wrapped__, public]
    return _state(value)


def _members(owner: Any) -> Iterator[tuple[str, Any]]:
    """A class's or a module's attributes, without Python's own records."""
    for name, member in vars(owner).items():
        if inspect.isfunction(member) or not name.startswith(("__", "_abc_")):
            yield name, member


def _function_parts(function: types.FunctionType) -> list[Any]:
    code = function.__code__
    captured = [
        cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()
    ]
    parts = [function.__defaults__, function.__kwdefaults__, captured]
    if author(code.co_filename) != "user":
        return [*parts, code.co_firstlineno]
    known = _OUTSIDE | function.__globals__
    return [*parts, code, {name: known[name] for name in sorted(_names(code)) if name in known}]


def _names(code: types.CodeType) -> set[str]:
    nested = [_names(part) for part in code.co_consts if isinstance(part, types.CodeType)]
    return set(code.co_names).union(*nested)


def _state(value: Any) -> Any:
    """What `copy.deepcopy` would copy. An object that it cannot copy never matches anything."""
    try:
        state = value.__reduce_ex__(4)
    except TypeError:
        warnings.warn(f"Work that uses a {_name(value)} cannot be resumed.", stacklevel=2)
        return uuid.uuid4().hex
    if isinstance(state, str):  # The name of a global, such as a ufunc.
        return state
    return [list(part) if isinstance(part, Iterator) else part for part in state]

"""Calling any Linen module in training or in testing, without knowing how it tells them apart.

Flax has no one switch for that. A module's `__call__` may take `train`, or it may hold `Dropout`
and `BatchNorm` layers that each have a switch of their own. All of these are set here.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import chex
import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from tsjax.training import Variables

RUN_ONCE = {"xla_backend_optimization_level": 0}
"""Compiler options for such as `initialize`, which takes far longer to optimise than to run."""
_WHILE_TRAINING = {
    "train": True,
    "training": True,
    "is_training": True,
    "deterministic": False,
    "use_running_average": False,
}


def _set_switches(
    training: bool, call: Callable[..., Any], args: Any, kwargs: Any, context: Any
) -> Any:
    """In testing, turns every switch off. In training, turns on those that were left unset."""
    if context.method_name != "__call__":
        return call(*args, **kwargs)
    given = inspect.signature(context.orig_method).bind_partial(*args, **kwargs)
    for name, on in _WHILE_TRAINING.items():
        if isinstance(getattr(context.module, name, None), bool):
            if not training:  # The module is a copy that lives for this call alone.
                object.__setattr__(context.module, name, not on)
        elif name in given.signature.parameters and (
            not training or given.arguments.get(name) is None
        ):
            given.arguments[name] = on == training
    return call(*given.args, **given.kwargs)


def _call(network: nn.Module, method: str, *args: Any, training: bool, **options: Any) -> Any:
    fields = {field.name for field in dataclasses.fields(network)} & _WHILE_TRAINING.keys()
    switches: dict[str, Any] = {name: _WHILE_TRAINING[name] == training for name in fields}
    network = network.clone(**switches)
    with nn.intercept_methods(functools.partial(_set_switches, training)):
        return getattr(network, method)(*args, **options)


def _streams(key: PRNGKeyArray) -> dict[str, PRNGKeyArray]:
    """Flax draws any stream that is not named here from "params"."""
    return {"params": jax.random.fold_in(key, 1), "dropout": key}


def initialize(network: nn.Module, key: PRNGKeyArray, x: ArrayLike) -> Variables:
    """Random weights, and the first value of every other collection."""
    found = dict(_call(network, "init", {"params": key, "dropout": key}, x, training=True))
    return Variables(found.pop("params", {}), found)


def apply_in_training(
    network: nn.Module, variables: Variables, x: ArrayLike, key: PRNGKeyArray
) -> tuple[Array, Mapping[str, Any]]:
    """The output with dropout at work, and the running statistics after this batch."""
    collections = {"params": variables.weights, **variables.statistics}
    options = {"rngs": _streams(key), "mutable": list(variables.statistics)}
    output, statistics = _call(network, "apply", collections, x, training=True, **options)
    chex.assert_trees_all_equal_structs(dict(statistics), dict(variables.statistics))
    return output, statistics


def apply(network: nn.Module, variables: Variables, x: ArrayLike) -> Array:
    """The output with dropout off and the running statistics in use."""
    collections = {"params": variables.weights, **variables.statistics}
    rngs = {"params": jax.random.key(0)}  # For a network that samples even in testing.
    return _call(network, "apply", collections, x, training=False, rngs=rngs)


def in_chunks(function: Callable[..., Any], *arrays: Any, size: int = 16) -> np.ndarray:
    """Applies `function` to `size` rows of the pytrees at a time, padding the last call.

    One fixed shape compiles once, and a small one stays in cache.
    """
    count, results = len(jax.tree.leaves(arrays)[0]), []
    for start in range(0, count, size):
        rows = np.minimum(np.arange(start, start + size), count - 1)
        results.append(function(*jax.tree.map(lambda leaf, rows=rows: leaf[rows], arrays)))
    return np.concatenate(results)[:count]

"""The wrapper of every transform, which takes any kind of input and decides where it runs."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tsjax._arrays import namespace
from tsjax._sharding import with_any_sharding

from .checks import is_ragged


def _is_on_cpu(leaf: jax.Array) -> bool:
    """Whether the array's values lie in one CPU's memory, where NumPy can read them in place."""
    if isinstance(leaf, jax.core.Tracer):
        return False
    return [device.platform for device in leaf.devices()] == ["cpu"]


def transform[**Options](function: Callable[Options, Any]) -> Callable[Options, Any]:
    """Lets a function of arrays and keyword options take every kind of input.

    The result is NumPy's unless an argument is JAX's. A list of unequal series gives a list of
    results, or one array when `size` makes them alike.
    """
    signature = inspect.signature(function)
    inputs = [name for name, p in signature.parameters.items() if p.kind is not p.KEYWORD_ONLY]
    call: Callable[..., Any] = function

    @functools.partial(jax.jit, static_argnums=1)
    def traced(arrays: dict[str, Any], options: tuple[tuple[str, Any], ...]) -> Any:
        with jax.default_matmul_precision("highest"):  # A GPU would round products to TF32.
            return with_any_sharding(lambda a: call(**a, **dict(options)))(arrays)

    def run(given: dict[str, Any]) -> Any:
        if namespace(*given.values()) is np:
            return call(**given)
        from_jax = [x for x in jax.tree.leaves(list(given.values())) if isinstance(x, jax.Array)]
        if all(map(_is_on_cpu, from_jax)):  # Then the host's path spares a compilation.
            given = jax.tree.map(lambda v: np.asarray(v) if isinstance(v, jax.Array) else v, given)
            place = from_jax[0].sharding if from_jax[0].committed else None
            return jax.device_put(call(**given), place)
        # `jit` hashes the options that are plain values, so their lists must become tuples.
        given = {
            k: tuple(v) if type(v) is list and k not in inputs else v for k, v in given.items()
        }
        options = {k: v for k, v in given.items() if k not in inputs and _holds_no_array(v)}
        arrays = {k: _traceable(v) for k, v in given.items() if k not in options}
        return traced(arrays, tuple(options.items()))

    @functools.wraps(function)
    def wrapper(*args: Options.args, **kwargs: Options.kwargs) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        if len(inputs) > 1 or not is_ragged(given[inputs[0]]):
            return run(dict(given))
        results = [run({**given, inputs[0]: series}) for series in given[inputs[0]]]
        return results if given.get("size") is None else namespace(results).stack(results)

    return wrapper


def _holds_no_array(option: Any) -> bool:
    return all(np.isscalar(leaf) for leaf in jax.tree.leaves(option))


def _traceable(value: Any) -> Any:
    return value if isinstance(value, tuple) or namespace(value) is jnp else np.asarray(value)

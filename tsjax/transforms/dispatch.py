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

    def with_jax_arrays(given: dict[str, Any]) -> Any:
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
    def wrapper(*args: Any, **options: Any) -> Any:
        if not args and inputs[0] in options:
            args = (options.pop(inputs[0]),)
        if len(inputs) == len(args) == 1 and is_ragged(args[0]):
            results = [wrapper(series, **options) for series in args[0]]
            return results if options.get("size") is None else namespace(results).stack(results)
        if namespace(*args, *options.values()) is np:
            return call(*args, **options)
        return with_jax_arrays(signature.bind(*args, **options).arguments)

    return wrapper


def _holds_no_array(option: Any) -> bool:
    return all(np.isscalar(leaf) for leaf in jax.tree.leaves(option))


def _traceable(value: Any) -> Any:
    return value if isinstance(value, tuple) or namespace(value) is jnp else np.asarray(value)

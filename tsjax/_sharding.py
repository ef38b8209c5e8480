"""Letting a function take arrays that are sharded over a mesh with explicit axes."""

import functools
from collections.abc import Callable
from typing import Any

import jax


def with_any_sharding(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a function whose positional arguments are pytrees of arrays.

    `jax.make_mesh` gives explicit axes, under which every gather and reshape must be told how to
    shard its result. The wrapper leaves that to XLA. Results are sharded as the first sharded
    argument is, along the leading axes that the two share. Keywords pass through untraced.
    """

    @functools.wraps(function)
    def wrapper(*arrays: Any, **options: Any) -> Any:
        call = functools.partial(function, **options)
        types = [jax.typeof(x) for x in jax.tree.leaves(arrays) if isinstance(x, jax.Array)]
        meshes = [one.sharding.mesh for one in types] + [jax.sharding.get_abstract_mesh()]
        mesh = next((mesh for mesh in meshes if mesh.explicit_axes), None)
        if mesh is None:
            return call(*arrays)
        sharded = next((one for one in types if any(one.sharding.spec)), None)
        with jax.sharding.use_abstract_mesh(mesh):
            unsharded = jax.tree.map(_shape_alone, arrays)
            results = jax.eval_shape(call, *unsharded)
            layouts = jax.tree.map(functools.partial(_layout, sharded), results)
            return jax.sharding.auto_axes(call, out_sharding=layouts)(*arrays)

    return wrapper


def _shape_alone(array: Any) -> jax.ShapeDtypeStruct:
    known = jax.typeof(array)
    return jax.ShapeDtypeStruct(known.shape, known.dtype)


def _layout(argument: Any, result: Any) -> jax.P:
    """Returns a result's sharding: the argument's, on the leading axes whose size is unchanged."""
    if argument is None:
        return jax.P()
    axes = zip(argument.sharding.spec[:-1], argument.shape, result.shape, strict=False)
    return jax.P(*(name if before == after else None for name, before, after in axes))

"""Linear systems under JAX. On a CPU, two batched LAPACK calls at once deadlock XLA's threads."""

import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap

_one_at_a_time = jax.vmap(sequential_vmap(jnp.linalg.solve))


def solve(matrices: jax.Array, right: jax.Array) -> jax.Array:
    """`jnp.linalg.solve` for `(system, n, n)` and `(system, n, k)`, under any outer `vmap` too."""
    if jax.default_backend() != "cpu":
        return jnp.linalg.solve(matrices, right)
    return jax.lax.custom_linear_solve(
        lambda solution: matrices @ solution,
        right,
        solve=lambda _, sides: _one_at_a_time(matrices, sides),
        transpose_solve=lambda _, sides: _one_at_a_time(matrices.swapaxes(1, 2), sides),
    )

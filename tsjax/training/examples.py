"""Each epoch's examples and their order, from any of the forms in which a caller gives them."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.tree_util import Partial
from jaxtyping import PRNGKeyArray

from tsjax.errors import InputError

from .steps import make_examples, on_default_device

Examples = Any
"""A pytree of arrays with examples on their first axis, or a function from a key to one."""


def generator(key: PRNGKeyArray) -> np.random.Generator:
    """Returns a NumPy generator that is seeded by a JAX key, for what is drawn on the host."""
    return np.random.default_rng(jax.device_get(jax.random.key_data(key)))


class ExampleSource:
    """Gives the drivers every form of `Examples` as a `Partial` from a key to the examples."""

    def __init__(self, examples: Examples, keys: list[PRNGKeyArray]) -> None:
        self.keys, self.examples = keys, examples
        self.in_python = callable(examples) and not isinstance(examples, Partial)
        if self.in_python:  # The first epoch is drawn now, to be counted.
            self.makers = _called(examples, self._keys(0)[0])
        else:
            maker = examples if callable(examples) else Partial(_same_examples, examples)
            self.makers = [on_default_device(maker)] * len(keys)
        shapes = jax.eval_shape(make_examples, self.makers[0], keys[0])
        self.count = jax.tree.leaves(shapes)[0].shape[0]
        if self.count == 0:
            raise InputError("There is nothing to train on. Give at least one example.")

    def draw(self, runs: list[int], epoch: int) -> tuple[list[Any], list[Partial], list[Any]]:
        """Returns each run's key for this epoch, its examples, and a shuffle of them."""
        every_key, seeds = self._keys(epoch)
        keys = [every_key[run] for run in runs]
        if self.in_python and epoch > 0:
            self.makers = _called(self.examples, keys)
        seeds = jax.device_get(seeds)
        orders = [np.random.default_rng(seeds[run]).permutation(self.count) for run in runs]
        return keys, self.makers[: len(runs)], orders

    def _keys(self, epoch: int) -> tuple[list[PRNGKeyArray], jax.Array]:
        with jax.set_mesh(None):
            return _epoch_keys(self.keys, jax.device_put(np.int32(epoch)))


@jax.jit
def _epoch_keys(keys: list[PRNGKeyArray], epoch: jax.Array) -> tuple[list[PRNGKeyArray], jax.Array]:
    """Returns each run's key for the epoch, and all their bits, which seed the shuffles."""
    keys = [jax.random.fold_in(key, epoch + 1) for key in keys]  # `start` folds in 0.
    return keys, jax.random.key_data(jax.numpy.stack(keys))


def _same_examples(examples: Any, key: PRNGKeyArray) -> Any:
    return examples


def _called(function: Callable[[PRNGKeyArray], Any], keys: list[PRNGKeyArray]) -> list[Partial]:
    return [on_default_device(Partial(_same_examples, function(key))) for key in keys]

"""One interface to any Flax module, Linen or NNX: pure functions of its `Variables`.

Flax has no one switch between training and testing. A module's `__call__` may take `train`, or it
may hold `Dropout` and `BatchNorm` layers that each have a switch of their own. All are set here.
"""

import dataclasses
import functools
import inspect
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray
lazy from flax import nnx

from tsjax.errors import InputError
from tsjax.training import Variables

_WHILE_TRAINING = {
    "train": True,
    "training": True,
    "is_training": True,
    "deterministic": False,
    "use_running_average": False,
}
_SOWN = ("losses", "intermediates")  # Collections that last for one call.


class TrainingPass(NamedTuple):
    """What a network gives for one batch in training."""

    output: Any
    statistics: Any  # The running statistics after the batch.
    sown_loss: Array  # The sum of what it sowed under "losses", each averaged first.


def as_network(module: Any) -> Linen | NNX:
    """Wraps a Linen module, an NNX module, or a function from `nnx.Rngs` to an NNX module.

    Wrappers of like modules are equal, so they share what `jit` compiles.
    """
    if isinstance(module, Linen | NNX):
        return module
    if isinstance(module, nn.Module):
        try:
            hash(module)
        except TypeError:
            raise InputError("jit must hash the network. Give it tuples, not lists.") from None
        return Linen(module)
    is_linen_class = inspect.isclass(module) and issubclass(module, nn.Module)
    if is_linen_class or not callable(module) or "flax.nnx" not in sys.modules:
        raise InputError(f"The network must be an instance of a Flax module, not {module!r}.")
    if isinstance(module, nnx.Module):
        return NNX(nnx.graphdef(module), module, make=None)
    example = module(nnx.Rngs(0))
    return NNX(nnx.graphdef(example), example, make=module)


def activation_bytes(shape: tuple[int, ...]) -> int:
    """Estimates the bytes that a network like the paper's needs for one `(*space, channel)`."""
    return 4 * math.prod(shape[:-1]) * (64 + 16 * shape[-1])


def _sum_of_means(losses: Any) -> Array:
    return sum((jnp.mean(loss) for loss in jax.tree.leaves(losses)), jnp.zeros(()))


@dataclasses.dataclass(frozen=True)
class Linen:
    """A Linen module."""

    module: nn.Module

    # Optimising this would take far longer than running it once.
    @functools.partial(
        jax.jit, static_argnums=(0, 2), compiler_options={"xla_backend_optimization_level": 0}
    )
    def initialize(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Variables:
        """Returns the weights and running statistics that training starts from."""
        rngs, x = {"params": key, "dropout": key}, jax.random.uniform(key, shape)
        found = dict(self._call("init", rngs, x, training=True))
        weights = found.pop("params", {})
        return Variables(weights, {name: found[name] for name in found if name not in _SOWN})

    def apply(self, variables: Variables, x: Array) -> Any:
        """Returns the output with dropout off and the running statistics in use."""
        collections = {"params": variables.weights, **variables.statistics}
        rngs = {"params": jax.random.key(0)}  # For a network that samples even in testing.
        return self._call("apply", collections, x, training=False, rngs=rngs)

    def apply_in_training(self, variables: Variables, x: Array, key: PRNGKeyArray) -> TrainingPass:
        """Returns the output with dropout on, the new running statistics, and any sown loss."""
        collections = {"params": variables.weights, **variables.statistics}
        # Flax draws any stream that is not named here from "params".
        rngs = {"params": jax.random.fold_in(key, 1), "dropout": key}
        mutable = [*variables.statistics, "losses"]
        output, changed = self._call(
            "apply", collections, x, training=True, rngs=rngs, mutable=mutable
        )
        statistics = {name: changed[name] for name in variables.statistics}
        return TrainingPass(output, statistics, _sum_of_means(changed.get("losses")))

    def _call(self, method: str, *args: Any, training: bool, **options: Any) -> Any:
        """Runs the module with its switches set for training or for testing."""
        fields = {field.name for field in dataclasses.fields(self.module)} & _WHILE_TRAINING.keys()
        switches: dict[str, Any] = {name: _WHILE_TRAINING[name] == training for name in fields}
        with nn.intercept_methods(functools.partial(_set_switches, training)):
            return getattr(self.module.clone(**switches), method)(*args, **options)


def _set_switches(
    training: bool, call: Callable[..., Any], args: Any, kwargs: Any, context: Any
) -> Any:
    """In testing, turns every switch off. In training, turns on those that were left unset."""
    if context.method_name != "__call__":
        return call(*args, **kwargs)
    given = inspect.signature(context.orig_method).bind_partial(*args, **kwargs)
    if "nnx_method" in given.signature.parameters:  # Flax's bridge to an NNX module.
        given.arguments.setdefault("nnx_method", functools.partial(_call_nnx, training))
    for name, on in _WHILE_TRAINING.items():
        if isinstance(getattr(context.module, name, None), bool):
            if not training:  # The module is a copy that lives for this call alone.
                object.__setattr__(context.module, name, not on)
        elif name in given.signature.parameters and (
            not training or given.arguments.get(name) is None
        ):
            given.arguments[name] = on == training
    return call(*given.args, **given.kwargs)


def _call_nnx(training: bool, module: Any, /, *args: Any, **options: Any) -> Any:
    """Calls an NNX module with every switch in it set, which changes the module."""
    switches = {name: on == training for name, on in _WHILE_TRAINING.items()}
    for _, layer in nnx.iter_modules(module):
        for name, value in switches.items():
            if isinstance(getattr(layer, name, None), bool):
                setattr(layer, name, value)
    parameters = inspect.signature(module.__call__).parameters
    return module(*args, **options | {k: v for k, v in switches.items() if k in parameters})


@dataclasses.dataclass(frozen=True)
class NNX:
    """An NNX module, with the methods of `Linen`. The user's object is never changed."""

    structure: Any
    module: Any = dataclasses.field(compare=False)
    make: Callable[[Any], Any] | None = dataclasses.field(compare=False)

    def initialize(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Variables:
        """Returns the weights and running statistics that training starts from."""
        return _nnx_variables(self.make(nnx.Rngs(key)) if self.make else self.module)

    def apply(self, variables: Variables, x: Array) -> Any:
        return self._call(variables, x, jax.random.key(0), training=False).output

    def apply_in_training(self, variables: Variables, x: Array, key: PRNGKeyArray) -> TrainingPass:
        return self._call(variables, x, key, training=True)

    def _call(self, variables: Variables, x: Array, key: PRNGKeyArray, *, training: bool) -> Any:
        """Runs the module with its switches set for training or for testing."""
        module = nnx.clone(self.module)
        nnx.update(module, variables.weights, variables.statistics)
        for index, (_, stream_key) in enumerate(nnx.to_flat_state(nnx.state(module, nnx.RngKey))):
            stream_key.set_value(jax.random.split(jax.random.fold_in(key, index), stream_key.shape))

        loss_type = nnx.variable_type_from_name("losses", allow_register=True)
        capturing: Any = nnx.capture(
            functools.partial(_call_nnx, training), loss_type, nnx.Intermediate
        )
        output, losses, intermediates = capturing(module, x)
        named = [value for path, value in nnx.to_flat_state(intermediates) if "losses" in path]
        statistics = _nnx_variables(module).statistics
        return TrainingPass(output, statistics, _sum_of_means([losses, named]))


def _nnx_variables(module: Any) -> Variables:
    """Returns a module's weights and other state, less its random streams, which calls seed."""
    weights, _, statistics = nnx.state(module, nnx.Param, nnx.RngState, ...)
    return Variables(nnx.to_pure_dict(weights), nnx.to_pure_dict(statistics))

"""A trained autoencoder, and its form in a model file."""

import dataclasses
import numbers
import re
from typing import Any, NoReturn, Self

import jax
import numpy as np
from flax import struct

from tsjax.errors import InputError
from tsjax.storage import fields_of
from tsjax.training import Training, Variables

from . import denoising
from .representations import Representation
from .settings import Autoencoder

_NEEDED_TO_FILL = ("rep", "network")


@struct.dataclass
class Fitted:
    """A trained autoencoder: a pytree of arrays, with static settings. `tsjax.save` takes it.

    Attributes:
        settings: What it was trained with.
        params: The network's weights and running statistics.
        losses: Each epoch's mean training loss.
        validation_losses: The loss on the validation series after each epoch, if there were any.
        cuts: The epochs, from 0, in which the plateau cut the learning rate.
        length: The points in the series or tiles that it was trained on.
        channels: How many channels it fills together.
        error_quantiles: With a head for the variance, evenly spaced quantiles of the errors in
            units of their predicted deviation. They turn a deviation into an interval.
    """

    settings: Autoencoder = struct.field(pytree_node=False)
    params: Variables
    losses: np.ndarray
    validation_losses: np.ndarray
    cuts: tuple[int, ...] = struct.field(pytree_node=False)
    length: int = struct.field(pytree_node=False)
    channels: int = struct.field(pytree_node=False)
    error_quantiles: np.ndarray | None = None

    def to_tree(self) -> dict[str, Any]:
        """Returns what a model file holds: the fields, with a name in place of a user's code."""
        stored = {"settings": _stored_settings(self.settings), "params": _by_name(self.params)}
        return fields_of(self) | stored

    @classmethod
    def from_tree(cls, tree: dict[str, Any], **own: Any) -> Self:
        """Undoes `to_tree`, given the user's own code for the settings that had some."""
        settings = _restored_settings(tree["settings"], own)
        if tree.pop("axes_by_size", False):
            settings = _with_axes_by_size(settings, tree["length"])
        params = _restored_params(tree["params"], tree["channels"], tree["length"], settings)
        tree.update(settings=settings, params=params, cuts=tuple(tree["cuts"]))
        return cls(**tree)

    @staticmethod
    def upgrade(tree: dict[str, Any], version: int) -> dict[str, Any]:
        """Returns the tree of a file of format 1 or 2 as that of today's."""
        params = {  # The paper's network held its kernels itself, and now its layers do.
            re.sub(r"/(encode\d|decode\d|direct)_(kernel|bias)$", r"/\1/\2", name): array
            for name, array in tree.pop("variables").items()
        }
        added = {"channels": 1, "validation_losses": np.zeros(0), "axes_by_size": True}
        return tree | added | {"params": params}


@dataclasses.dataclass(frozen=True)
class _LeftOut:
    """Stands for a user's own code, which a model file cannot hold."""

    setting: str
    name: str

    def __call__(self, *args: Any) -> NoReturn:
        raise InputError(
            f"This autoencoder has your own {self.setting}, {self.name}, and a file holds no code. "
            f"Pass it again: tsjax.load(path, {self.setting}=...)."
        )


def _stored_settings(settings: Autoencoder | Training) -> dict[str, Any]:
    """Returns the settings as plain values, with the name of any code of the user's own."""

    def stored(value: Any) -> Any:
        if isinstance(value, Training):
            return _stored_settings(value)
        if value is None or isinstance(value, str | numbers.Real | np.generic):
            return value
        if isinstance(value, _LeftOut):
            return {"own": value.name}
        if isinstance(value, Representation):
            return stored(value.draw) | {"axes": value.axes}
        return {"own": getattr(value, "__name__", type(value).__name__)}

    return {name: stored(value) for name, value in fields_of(settings).items()}


def _restored_settings(tree: dict[str, Any], own: dict[str, Any]) -> Autoencoder:
    """Undoes `_stored_settings`, taking the user's code from `own`."""
    training = tree.pop("training")
    values = tree | training
    left_out = {name: value for name, value in values.items() if isinstance(value, dict)}
    if unknown := own.keys() - left_out.keys():
        raise InputError(f"This autoencoder has no {min(unknown)} of your own. Leave that out.")
    for name, stored in left_out.items():
        values[name] = own.get(name, _LeftOut(name, stored["own"]))
        if name in _NEEDED_TO_FILL and name not in own:
            values[name]()
        if stored.get("axes") and isinstance(values[name], Representation):
            values[name] = dataclasses.replace(values[name], axes=stored["axes"])
    return Autoencoder(training=Training(**{name: values.pop(name) for name in training}), **values)


def _with_axes_by_size(settings: Autoencoder, length: int) -> Autoencoder:
    """Declares the axes of a user's representation as formats 1 and 2 inferred them.

    The shortest axis held the channels, unless the image was square or had over 8 rows.
    """
    if not isinstance(settings.rep, Representation):
        return settings
    sides = settings.rep.drawn_shape(length, settings)
    axes = ["time"] * len(sides)
    if len(sides) == 3 and sides[0] == sides[1]:
        axes[2] = "channel"
    elif len(sides) == 3 or min(sides) < min(max(sides), 9):
        axes[len(sides) - 1 - sides[::-1].index(min(sides))] = "channel"
    return dataclasses.replace(settings, rep=dataclasses.replace(settings.rep, axes=tuple(axes)))


def _by_name(params: Variables) -> dict[str, Any]:
    """Returns each array under a name such as "weights/encode1/kernel"."""
    leaves = jax.tree.leaves_with_path(params)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}


def _restored_params(
    arrays: dict[str, np.ndarray], channels: int, length: int, settings: Autoencoder
) -> Variables:
    """Returns the stored arrays in the pytree that the settings' network takes."""
    key = jax.random.key(0)
    wanted = jax.eval_shape(lambda: denoising.initialize(key, channels, length, settings))
    shapes = {name: leaf.shape for name, leaf in _by_name(wanted).items()}
    if differing := shapes.items() ^ {name: array.shape for name, array in arrays.items()}.items():
        raise InputError(
            f"The network does not fit the stored weights, as at {min(differing)[0]}. "
            "Pass the network and the rep that were trained."
        )
    leaves = jax.device_put([arrays[name] for name in shapes])
    return jax.tree.unflatten(jax.tree.structure(wanted), leaves)

"""A trained autoencoder, and its form in a model file."""

import dataclasses
import numbers
from typing import Any, NamedTuple, NoReturn, Self

import jax
import numpy as np

from tsjax.errors import InputError
from tsjax.training import Training, Variables

from . import kernels
from .settings import Autoencoder

_NEEDED_TO_FILL = ("rep", "network")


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


def _settings_tree(settings: Autoencoder | Training) -> dict[str, Any]:
    def stored(value: Any) -> Any:
        if isinstance(value, Training):
            return _settings_tree(value)
        if value is None or isinstance(value, str | numbers.Real | np.generic):
            return value
        if isinstance(value, _LeftOut):
            return {"own": value.name}
        code = getattr(value, "draw", value)
        return {"own": getattr(code, "__name__", type(code).__name__)}

    return {
        field.name: stored(getattr(settings, field.name)) for field in dataclasses.fields(settings)
    }


def _settings(tree: dict[str, Any], own: dict[str, Any]) -> Autoencoder:
    training = tree["training"]
    stored = {name: value for name, value in (tree | training).items() if name != "training"}
    left_out = {n: _LeftOut(n, v["own"]) for n, v in stored.items() if isinstance(v, dict)}
    if unknown := own.keys() - left_out.keys():
        raise InputError(f"This autoencoder has no {min(unknown)} of your own. Leave that out.")
    for name in _NEEDED_TO_FILL:
        if name in left_out and name not in own:
            left_out[name]()
    values: dict[str, Any] = stored | left_out | own
    return Autoencoder(training=Training(**{name: values.pop(name) for name in training}), **values)


def _by_path(variables: Variables) -> dict[str, Any]:
    """Each array under a name such as "weights/encode1_kernel"."""
    leaves = jax.tree.leaves_with_path(variables)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}


def _variables(arrays: dict[str, np.ndarray], settings: Autoencoder, length: int) -> Variables:
    series = np.zeros((1, length), np.float32)
    windows = kernels.Windows(series, series, series > 0)
    wanted = jax.eval_shape(lambda: kernels.initial_variables(jax.random.key(0), windows, settings))
    shapes = {name: leaf.shape for name, leaf in _by_path(wanted).items()}
    if differing := shapes.items() ^ {name: array.shape for name, array in arrays.items()}.items():
        raise InputError(
            f"The network does not fit the stored weights, as at {min(differing)[0]}. "
            "Pass the network and the rep that were trained."
        )
    return jax.tree.unflatten(jax.tree.structure(wanted), [arrays[name] for name in shapes])


class Fitted(NamedTuple):
    """A trained autoencoder. `tsjax.save` and `tsjax.load` take it."""

    settings: Autoencoder
    params: Variables
    losses: np.ndarray  # Each epoch's mean.
    cuts: tuple[int, ...]  # The epochs, from 0, in which the plateau cut the rate.
    length: int  # Of the series or tiles that it was trained on.

    def to_tree(self) -> dict[str, Any]:
        """What a model file holds."""
        return {
            "settings": _settings_tree(self.settings),
            "variables": _by_path(self.params),
            "losses": self.losses,
            "cuts": self.cuts,
            "length": self.length,
        }

    @classmethod
    def from_tree(cls, tree: dict[str, Any], **own: Any) -> Self:
        """Undoes `to_tree`, given the user's own code for the settings that had some."""
        settings = _settings(tree["settings"], own)
        variables = jax.device_put(_variables(tree["variables"], settings, tree["length"]))
        return cls(settings, variables, tree["losses"], tuple(tree["cuts"]), tree["length"])

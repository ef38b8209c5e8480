"""The one network that weighs the experts, corrects their blend, and gives its quantiles.

    median = blend + scale * (sum over experts of softmax(log weight + logit) * offset + shift)

It is a stack of dilated convolutions along time, shared by all channels. It comes trained on
generated series (experiments/pretrain.py). tuning.py can train it further on the user's own, and
then adds what only that data can teach: who each channel is, and which others it should attend to.
"""

import functools
import importlib.resources
from collections.abc import Iterable
from typing import Any

import numpy as np
import safetensors.numpy

from tsjax._arrays import Array, namespace, on_host
from tsjax._system.threads import run_all
from tsjax.imputers.default.stacking.features import ExpertInputs, StackerInputs
from tsjax.imputers.default.stacking.quantiles import MEDIAN, SCORES

DILATIONS = (1, 2, 4, 8, 16, 32)
UNKNOWN_EXPERT = "other"  # The weights for an expert that the network was not trained with.
CELLS_AT_ONCE = 4096  # Their activations fit a core's cache.

Params = dict[str, Array]
"""Flat, with names such as "block 0/mix" and "expert line/in"."""


@functools.cache
def _shipped() -> Params:
    file = importlib.resources.files(__package__) / "stacker.safetensors"
    weights = safetensors.numpy.load(file.read_bytes())
    return {name: array.astype(np.float32) for name, array in weights.items()}


def pretrained(experts: Iterable[str]) -> Params:
    shipped = _shipped()
    params = {name: array for name, array in shipped.items() if not name.startswith("expert ")}
    for expert in experts:
        known = expert if f"expert {expert}/in" in shipped else UNKNOWN_EXPERT
        for part in ("in", "out"):
            params[f"expert {expert}/{part}"] = shipped[f"expert {known}/{part}"]
    return params


def _dense(values: Array, weights: Array) -> Array:
    return (values.reshape(-1, values.shape[-1]) @ weights).reshape(*values.shape[:-1], -1)


def _convolved(state: Array, kernel: Array, hop: int, position: Array | None) -> Array:
    """Three taps, `hop` apart. Series laid end to end are told apart by each step's `position`."""
    xp, width = namespace(state), state.shape[-1]
    if hop >= state.shape[-2]:
        return _dense(state, kernel[width : 2 * width])
    edge = xp.zeros_like(state[..., :hop, :])
    earlier, later = state[..., :-hop, :], state[..., hop:, :]
    if position is not None:
        same = (position[:, hop:] - position[:, :-hop] == hop)[:, None, :, None]
        earlier, later = earlier * same, later * same
    earlier, later = xp.concatenate([edge, earlier], -2), xp.concatenate([later, edge], -2)
    return _dense(xp.concatenate([earlier, state, later], axis=-1), kernel)


def _attended(params: Params, name: str, state: Array) -> Array:
    """What each channel takes from the others at the same time.

    Each head's attention is a learned affinity between two channels times a gate that the speaker
    sets, so a hidden channel can fall silent. That costs one matrix product a head.
    """
    xp, affinity = namespace(state), namespace(state).exp(params[f"{name}/affinity"])
    heads = len(affinity)
    spoken = _dense(state, params[f"{name}/speak"]).reshape(*state.shape[:-1], heads, -1)
    spoken = spoken.transpose(3, 1, 0, 2, 4)  # (head, channel, series, time, width)
    gate = 1 + xp.tanh(spoken[..., :1])
    spoken = xp.concatenate([gate, gate * spoken[..., 1:]], axis=-1)
    heard = (affinity @ spoken.reshape(*spoken.shape[:2], -1)).reshape(spoken.shape)
    heard = heard / (heard[..., :1] + 0.1)
    return _dense(
        heard.transpose(2, 1, 3, 0, 4).reshape(*state.shape[:-1], -1), params[f"{name}/hear"]
    )


def outputs(
    params: Params, features: Array, experts: dict[str, ExpertInputs], position: Array | None = None
) -> Array:
    """The quantiles, less the blend and in scales, as `(score, series, channel, time)`."""
    xp, names = namespace(features), list(experts)
    stacked = xp.concatenate([features, *(experts[name].features for name in names)])
    weights = xp.concatenate([params["in"], *(params[f"expert {name}/in"] for name in names)])
    state = (stacked.reshape(len(stacked), -1).T @ weights).reshape(*stacked.shape[1:], -1)
    if "identity" in params:
        state = state + params["identity"][:, None]
    for index, hop in enumerate(DILATIONS):
        name = f"block {index}"
        inner = _convolved(state, params[f"{name}/taps"], hop, position) + params[f"{name}/bias"]
        if f"{name}/affinity" in params:
            inner = inner + _attended(params, name, state)
        state = state + _dense(xp.maximum(inner, 0), params[f"{name}/mix"])

    heads = xp.concatenate([params["out"], *(params[f"expert {n}/out"] for n in names)], axis=1)
    result = xp.moveaxis(_dense(state, heads), -1, 0)
    logits = result[len(SCORES) :] + xp.stack([experts[name].log_weight for name in names])
    shares = xp.exp(logits - logits.max(axis=0))
    offsets = xp.stack([experts[name].offset for name in names])
    median = (shares * offsets).sum(axis=0) / shares.sum(axis=0) + result[0] / 2
    widths = xp.exp(8 * xp.tanh(result[1 : len(SCORES)] / 8)) * np.diff(SCORES)[:, None, None, None]
    quantiles = [median]
    for step in range(MEDIAN):
        quantiles.insert(0, quantiles[0] - widths[MEDIAN - 1 - step])
        quantiles.append(quantiles[-1] + widths[MEDIAN + step])
    return xp.stack(quantiles)


def _part(inputs: StackerInputs, *index: Any) -> tuple[Array, dict[str, ExpertInputs]]:
    experts = {
        name: ExpertInputs(*(cells[(..., *index)] for cells in opinion))
        for name, opinion in inputs.experts.items()
    }
    return inputs.features[(..., *index)], experts


def _in_pieces(params: Params, inputs: StackerInputs, wanted: np.ndarray) -> np.ndarray:
    """`outputs`, a cache-sized piece at a time, and only where a cell is wanted."""
    count, channels, length = wanted.shape
    halo = sum(DILATIONS)
    group = channels if "identity" in params else min(channels, CELLS_AT_ONCE // length + 1)
    width = max(CELLS_AT_ONCE // group, 10 * halo)
    batch = CELLS_AT_ONCE // (group * length) + 1
    result = np.zeros((len(SCORES), *wanted.shape), np.float32)

    def compute(rows: tuple[slice, slice], start: int) -> None:
        first, kept = max(start - halo, 0), (*rows, slice(start, start + width))
        if wanted[kept].any():
            piece = outputs(params, *_part(inputs, *rows, slice(first, start + width + halo)))
            result[(..., *kept)] = piece[..., start - first : start - first + width]

    jobs = [
        functools.partial(compute, np.s_[series : series + batch, channel : channel + group], start)
        for series in range(0, count, batch)
        for channel in range(0, channels, group)
        for start in range(0, length, width)
    ]
    run_all(jobs)
    return result


def quantiles_of(members: list[Params], inputs: StackerInputs, wanted: Array) -> Array:
    """`(member, score, series, channel, time)`. With no members, the blend's own stand for one."""
    if not members:
        relative: list[Array] = [SCORES[:, None, None, None]]
    elif on_host(wanted):
        relative = [_in_pieces(params, inputs, wanted) for params in members]
    else:
        relative = [outputs(params, *inputs[2:]) for params in members]
    return inputs.blend + inputs.scale * namespace(wanted).stack(relative)

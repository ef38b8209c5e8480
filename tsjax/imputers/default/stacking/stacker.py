"""The stacker: a network that reweights the experts, corrects their blend, and gives quantiles.

    median = blend + scale * (sum over experts of softmax(log weight + logit) * offset + shift)

It is a residual stack of dilated convolutions along time, shared by all channels. It ships trained
on generated series (experiments/pretrain.py). tuning.py can fine-tune it on the user's data, and
then adds a learned embedding for each channel, and attention across channels.
"""

import functools
import importlib.resources
from collections.abc import Iterable, Sequence

import numpy as np
import safetensors.numpy
lazy from jaxtyping import Float, Int

from tsjax._arrays import Array, namespace, on_host
from tsjax._system.threads import run_all
from tsjax.imputers.default.stacking.features import ExpertInputs, Features, StackerInputs
from tsjax.imputers.default.stacking.quantiles import MEDIAN, SCORES, Quantiles
from tsjax.imputers.default.window import Mask

DILATIONS = (1, 2, 4, 8, 16, 32)
UNKNOWN_EXPERT = "other"  # Its weights serve any expert that the network was not trained with.
_CELLS_PER_TILE = 4096  # Their activations fit a core's cache.
_MAX_LOG_WIDTH = 8

type Params = dict[str, Array]
"""The weights, under these names, which model files keep:

    in, out                               the input and output layers
    expert NAME/in, expert NAME/out       their rows and columns for one expert
    block N/taps, bias, mix               a convolution's kernel and bias, and the layer after it
    id_embedding                          the channels' embeddings, if fine-tuned
    block N/project_heads, merge_heads    attention's input and output layers, if fine-tuned
    block N/affinity                      its logits
"""
type _Hidden = Float[Array, "series channel time width"]


def pretrained(experts: Iterable[str]) -> Params:
    """Returns the shipped weights, for an ensemble of the named experts."""
    shipped = _shipped_weights()
    params = {name: array for name, array in shipped.items() if not name.startswith("expert ")}
    for expert in experts:
        known = expert if f"expert {expert}/in" in shipped else UNKNOWN_EXPERT
        for part in ("in", "out"):
            params[f"expert {expert}/{part}"] = shipped[f"expert {known}/{part}"]
    return params


@functools.cache
def _shipped_weights() -> Params:
    """Returns all the weights in stacker.safetensors, as float32. They are read once."""
    file = importlib.resources.files(__package__) / "stacker.safetensors"
    weights = safetensors.numpy.load(file.read_bytes())
    return {name: array.astype(np.float32) for name, array in weights.items()}


def predict(
    stackers: Sequence[Params], inputs: StackerInputs, wanted: Mask
) -> Float[Array, "stacker score series channel time"]:
    """Returns each stacker's quantiles, in standard units. Only the `wanted` cells are valid.

    With no stackers, it returns one set of quantiles: those of a Gaussian around the blend.
    """
    if not stackers:
        relative: list[Array] = [SCORES[:, None, None, None]]
    elif on_host(wanted):
        relative = [_apply_in_tiles(params, inputs, wanted) for params in stackers]
    else:
        relative = [apply(params, inputs.features, inputs.experts) for params in stackers]
    return inputs.blend + inputs.scale * namespace(wanted).stack(relative)


def apply(
    params: Params,
    features: Features,
    experts: dict[str, ExpertInputs],
    position: Int[Array, "series time"] | None = None,
) -> Quantiles:
    """Returns the quantiles of (value - blend) / scale.

    Where several series are packed end to end, `position` gives each step's index in its own.
    """
    xp = namespace(features)
    inputs = xp.concatenate([features, *(expert.features for expert in experts.values())])
    first = xp.concatenate([params["in"], *(params[f"expert {name}/in"] for name in experts)])
    hidden = (inputs.reshape(len(inputs), -1).T @ first).reshape(*inputs.shape[1:], -1)
    if "id_embedding" in params:
        hidden = hidden + params["id_embedding"][:, None]
    for index, dilation in enumerate(DILATIONS):
        block = f"block {index}"
        inner = _convolve(hidden, params[f"{block}/taps"], dilation, position)
        inner = inner + params[f"{block}/bias"]
        if f"{block}/affinity" in params:
            inner = inner + _attend_across_channels(params, block, hidden)
        hidden = hidden + _dense(xp.maximum(inner, 0), params[f"{block}/mix"])
    last = xp.concatenate([params["out"], *(params[f"expert {name}/out"] for name in experts)], 1)
    return _to_quantiles(xp.moveaxis(_dense(hidden, last), -1, 0), list(experts.values()))


def _to_quantiles(
    outputs: Float[Array, "output series channel time"], experts: Sequence[ExpertInputs]
) -> Quantiles:
    """Returns quantiles from the last layer: a shift, 8 log widths, and a logit for each expert."""
    xp = namespace(outputs)
    shift = outputs[0]
    log_widths = outputs[1 : len(SCORES)]
    logits = outputs[len(SCORES) :]
    logits = logits + xp.stack([expert.log_weight for expert in experts])
    weights = xp.exp(logits - logits.max(axis=0))
    offsets = xp.stack([expert.offset for expert in experts])
    median = (weights * offsets).sum(axis=0) / weights.sum(axis=0) + shift / 2
    # Positive widths keep the quantiles in order. Outputs of 0 give a standard normal's.
    log_widths = _MAX_LOG_WIDTH * xp.tanh(log_widths / _MAX_LOG_WIDTH)
    widths = xp.exp(log_widths) * np.diff(SCORES)[:, None, None, None]
    quantiles = [median]
    for step in range(MEDIAN):
        quantiles.insert(0, quantiles[0] - widths[MEDIAN - 1 - step])
        quantiles.append(quantiles[-1] + widths[MEDIAN + step])
    return xp.stack(quantiles)


def _dense(values: Float[Array, "... in"], weights: Float[Array, "in out"]) -> Array:
    """Returns `values @ weights`, computed as one matrix product."""
    return (values.reshape(-1, values.shape[-1]) @ weights).reshape(*values.shape[:-1], -1)


def _convolve(
    hidden: _Hidden,
    kernel: Float[Array, "3*width width"],
    dilation: int,
    position: Int[Array, "series time"] | None,
) -> _Hidden:
    """Returns a convolution along time with three taps. Each series is padded with zeros."""
    xp = namespace(hidden)
    width = hidden.shape[-1]
    if dilation >= hidden.shape[-2]:
        return _dense(hidden, kernel[width : 2 * width])
    padding = xp.zeros_like(hidden[..., :dilation, :])
    earlier, later = hidden[..., :-dilation, :], hidden[..., dilation:, :]
    if position is not None:
        distance = position[:, dilation:] - position[:, :-dilation]
        same_series = (distance == dilation)[:, None, :, None]
        earlier, later = earlier * same_series, later * same_series
    earlier = xp.concatenate([padding, earlier], -2)
    later = xp.concatenate([later, padding], -2)
    return _dense(xp.concatenate([earlier, hidden, later], axis=-1), kernel)


def _attend_across_channels(params: Params, block: str, hidden: _Hidden) -> _Hidden:
    """Returns what each channel takes from the others at the same step.

    A head's attention weight is a learned affinity between two channels, times a gate that the
    source channel sets, so that one in a gap can be ignored. That costs one matrix product a head.
    """
    xp = namespace(hidden)
    affinity = xp.exp(params[f"{block}/affinity"])  # (head, channel, channel)
    values = _dense(hidden, params[f"{block}/project_heads"])
    values = values.reshape(*hidden.shape[:-1], len(affinity), -1)
    values = values.transpose(3, 1, 0, 2, 4)  # (head, channel, series, time, width)
    gate = 1 + xp.tanh(values[..., :1])
    values = xp.concatenate([gate, gate * values[..., 1:]], axis=-1)
    sums = (affinity @ values.reshape(*values.shape[:2], -1)).reshape(values.shape)
    means = sums / (sums[..., :1] + 0.1)
    means = means.transpose(2, 1, 3, 0, 4).reshape(*hidden.shape[:-1], -1)
    return _dense(means, params[f"{block}/merge_heads"])


def _apply_in_tiles(params: Params, inputs: StackerInputs, wanted: Mask) -> Quantiles:
    """Returns `apply`'s result, computed in tiles that fit the cache. It skips unwanted tiles."""
    count, channels, length = wanted.shape
    margin = sum(DILATIONS)  # How far the network sees on each side.
    tile_channels = min(channels, _CELLS_PER_TILE // length + 1)
    if "id_embedding" in params:  # Attention needs every channel.
        tile_channels = channels
    tile_steps = max(_CELLS_PER_TILE // tile_channels, 10 * margin)
    tile_series = _CELLS_PER_TILE // (tile_channels * length) + 1
    result = np.zeros((len(SCORES), *wanted.shape), np.float32)

    def compute_tile(series: int, channel: int, start: int) -> None:
        rows = np.s_[..., series : series + tile_series, channel : channel + tile_channels]
        first, end = max(start - margin, 0), start + tile_steps
        tile = (*rows, slice(start, end))
        with_margins = (*rows, slice(first, end + margin))
        if not wanted[tile].any():
            return
        experts = {
            name: ExpertInputs._make(field[with_margins] for field in expert)
            for name, expert in inputs.experts.items()
        }
        quantiles = apply(params, inputs.features[with_margins], experts)
        result[tile] = quantiles[..., start - first : end - first]

    jobs = [
        functools.partial(compute_tile, series, channel, start)
        for series in range(0, count, tile_series)
        for channel in range(0, channels, tile_channels)
        for start in range(0, length, tile_steps)
    ]
    run_all(jobs)
    return result

"""Training and applying the network that remixes and corrects the blend.

Flax and optax are imported where they are used: small inputs never reach the network, and would
spend a fifth of their time on those imports.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from tsjax.imputers.default import layout
from tsjax.imputers.default.blend import Blend, Evidence, Fill
from tsjax.imputers.default.estimates import Estimators
from tsjax.imputers.default.tape import Tape, in_batches, sweep
from tsjax.progress import Progress

CROP, BATCH, MOST_STEPS = 64, 32, 1000
RELATED_CHANNELS = 3


class Network(NamedTuple):
    params: dict[str, Any]
    related: np.ndarray  # (channel, other), the channels that each one also sees
    trust: np.ndarray  # The share of its correction that helped on series it had not seen.


class Inputs(NamedTuple):
    """A tape as far as the blend takes it."""

    estimators: Estimators
    evidence: Evidence
    blend: Blend
    fill: Fill


class Crops(NamedTuple):
    """What the network needs to fill `(crop, time)` cells, of one channel for each crop."""

    features: Any  # (crop, time, feature)
    channel: Any  # (crop,)
    offsets: Any  # (crop, time, estimate), each estimate less the blend
    shares: Any  # (crop, time, estimate), the blend's weights
    scale: Any  # (crop, time), the blend's


def _crops(
    inputs: Inputs,
    related: np.ndarray,
    channel: np.ndarray,
    steps: np.ndarray,
    inside: np.ndarray,
    sign: Any = 1,
) -> Crops:
    """Most features are in units of the local error, so one network serves every kind of gap."""
    (tape, means, log_deviations, classes), fill = inputs.evidence, inputs.fill
    cells = channel[:, None], steps
    mean, scale, hidden = fill.mean[cells] * sign, fill.scale[cells], np.isnan(tape.values[cells])
    offsets = np.stack([estimate[cells] * sign - mean for estimate in means])
    step = np.sqrt(inputs.estimators.roughness[channel])[:, None]
    slope = np.diff(mean, axis=1, prepend=mean[:, :1])
    bend = np.diff(slope, axis=1, append=slope[:, -1:])
    first, end = tape.extent(steps[:, :1])
    phase = np.pi * inputs.estimators.training.aligned * (steps - first) / (end - first)
    others = [(other[:, None], steps) for other in related[channel].T]
    shapes = np.arcsinh([*(offsets / scale), slope / step, bend / scale / 2, mean])
    features = [
        *shapes,
        *(shapes[: len(offsets)] * hidden),
        *(np.log(scale / step) / 2, hidden, ~hidden, hidden * classes[cells] / 4),
        *((deviation[cells] - np.log(scale)) / 2 for deviation in log_deviations),
        *(wave(turns * phase.astype(np.float32)) for wave in (np.cos, np.sin) for turns in (1, 4)),
        *(np.arcsinh(fill.mean[other] * sign) for other in others),
        *(np.isnan(tape.values[other]) for other in others),
    ]
    stacked = np.moveaxis(np.array(features, np.float32) * inside, 0, -1).copy()
    shares = inputs.blend.weights[channel[:, None], classes[cells]]
    return Crops(stacked, channel, np.moveaxis(offsets, 0, -1).copy(), shares, scale)


def _module(channels: int, crops: Crops) -> Any:
    from tsjax.networks.refiner import Refiner

    return Refiner(channels=channels, outputs=crops.offsets.shape[-1] + 2)


def correct(params: Any, crops: Crops) -> Array:
    """The change to the blend's mean and to the log of its scale, as `(crop, 2, time)`."""
    module = _module(len(params["channel"]["embedding"]), crops)
    outputs = module.apply({"params": params}, crops.features, crops.channel)
    shares = jax.nn.softmax(jnp.log(crops.shares + 0.02) + outputs[..., 2:])
    change = (shares * crops.offsets).sum(axis=-1) + outputs[..., 0] * crops.scale / 2
    return jnp.stack([change, outputs[..., 1]], axis=1)


def _loss(params: Any, batch: tuple[Crops, Array, Array], key: PRNGKeyArray) -> Array:
    """Weighted squared error, plus a pinball loss that fits the scale to the 90% quantile."""
    crops, target, weight = batch
    change, widening = correct(params, crops).swapaxes(0, 1)
    error = change - target
    size = jnp.abs(jax.lax.stop_gradient(error)) / crops.scale / 1.645
    excess = jnp.log(size + 1e-2) - widening
    return (
        4 * weight * error**2 + 2 * (weight > 0) * jnp.maximum(0.9 * excess, -0.1 * excess)
    ).mean()


@functools.partial(jax.jit, static_argnames="channels")
def _initial(key: PRNGKeyArray, crops: Crops, *, channels: int) -> Any:
    return _module(channels, crops).init(key, crops.features, crops.channel)["params"]


def _weights(needed: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """One over the blend's error in each channel and class of gap, so that all count alike."""
    cut = ~np.isnan(needed)
    kinds = np.arange(len(needed))[:, None] * (int(classes.max()) + 1) + classes
    cells = np.bincount(kinds[cut], minlength=kinds.max() + 1)
    squares = np.bincount(kinds[cut], needed[cut] ** 2, len(cells))
    typical = squares.sum() / cells.sum() + 1e-12
    return (
        cut * ((cells + 1) / (squares + typical + 1e-4 * cells * typical)).astype(np.float32)[kinds]
    )


def fit(
    rng: np.random.Generator,
    inputs: Inputs,
    truth: np.ndarray,
    unseen: np.ndarray,
    progress: Progress,
) -> tuple[Network | None, Fill]:
    """Trains where `truth` is known, except on `unseen` steps, and returns its fill of those."""
    from tsjax.training import Training, train

    tape, training = inputs.evidence.tape, inputs.estimators.training
    cut = ~np.isnan(truth)
    if not (cut & unseen).any() or not (cut & ~unseen).any():
        return None, inputs.fill
    weight = _weights(truth - inputs.fill.mean, inputs.evidence.gap_classes)
    needed, taught = np.nan_to_num(truth - inputs.fill.mean), weight * ~unseen
    alike = layout.relatedness(training) - 3 * np.eye(len(truth))
    related = np.argsort(-alike, axis=1)[:, : min(len(truth) - 1, RELATED_CHANNELS)]
    channels, centres = np.nonzero(taught)

    def examples(key: PRNGKeyArray) -> tuple[Crops, np.ndarray, np.ndarray]:
        draw = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        picked = draw.integers(len(centres), size=25 * BATCH)
        first, end = tape.extent(centres[picked])
        starts = centres[picked] - draw.integers(CROP // 4, 3 * CROP // 4, len(picked))
        window = tape.windows(np.maximum(np.minimum(starts, end - CROP), first), CROP)
        # Turning crops over and back to front keeps the network from learning them by heart.
        flipped, backward = draw.random((2, len(picked), 1)) < 0.5
        steps, inside = (np.where(backward, part[:, ::-1], part) for part in window)
        sign, cells = np.where(flipped, -1, 1).astype(np.float32), (channels[picked, None], steps)
        crops = _crops(inputs, related, channels[picked], steps, inside, sign)
        return crops, sign * needed[cells], taught[cells] * inside

    key = jax.random.key(rng.integers(1 << 31))
    params = _initial(key, examples(key)[0], channels=len(truth))
    steps = MOST_STEPS // (1 if training.values.size > 30_000 else 2)
    settings = Training(
        epochs=None,
        steps=steps,
        batch_size=BATCH,
        learning_rate=6e-3,
        schedule="cosine",
        weight_decay=0.1,
        clip=1.0,
    )
    trained = train(
        key, params, _loss, examples, settings=settings, progress=progress, label="network"
    )
    network = Network(jax.device_get(trained.params), related, np.ones((), np.float32))
    mean, scale = apply(network, inputs, cut & unseen)
    change = mean - inputs.fill.mean
    trust = np.sum(weight * change * needed) / (np.sum(weight * change**2) + 1e-12)
    network = network._replace(trust=np.asarray(np.clip(trust, 0, 1), np.float32))
    return network, Fill(inputs.fill.mean + network.trust * change, scale)


@jax.jit
@jax.default_matmul_precision("highest")
def _correct(params: Any, *crops: Array) -> Array:
    return correct(params, Crops(*crops))


def apply(network: Network, inputs: Inputs, wanted: np.ndarray) -> Fill:
    """The blend's fill, corrected on the wanted cells."""
    kernel = functools.partial(_correct, jax.device_put(network.params))

    def for_channel(channel: int) -> np.ndarray:
        def on_windows(steps: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, float]:
            crops = _crops(inputs, network.related, np.full(len(steps), channel), steps, inside)
            return in_batches(kernel, 64, *crops)[:, :, None], 1.0

        tape = Tape(wanted[channel, None], inputs.evidence.tape.bounds)
        return sweep(tape, CROP, wanted[channel], on_windows, fields=2)

    changes = np.concatenate([for_channel(channel) for channel in range(len(wanted))], axis=1)
    change, widening = np.where(wanted, changes, 0)
    return Fill(inputs.fill.mean + network.trust * change, inputs.fill.scale * np.exp(widening))

"""Using a sum, or a sum of squares, that every training series shares.

Series that were normalised before their gaps arose, as most in the UCR archive were, reveal these
totals for their hidden cells. On other data this part finds nothing and does nothing.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from tsjax.imputers.default.blend import Fill
from tsjax.imputers.default.tape import Tape, in_batches


class Totals(NamedTuple):
    values: np.ndarray  # (channel, 2): the sum and the sum of squares, NaN where they vary
    usual_surprise: np.ndarray  # The median of `impose`'s surprise where the totals hold.


def find(tape: Tape) -> Totals | None:
    """The totals of an aligned tape, if its complete series agree on any."""
    values = np.full((len(tape.values), 2), np.nan)
    for channel, rows in enumerate(tape.values.reshape(len(values), len(tape.lengths), -1)):
        rows = rows[~np.isnan(rows).any(axis=1)].astype(float)
        if len(rows) >= 3:
            sums = np.stack([rows.sum(axis=1), (rows**2).sum(axis=1)])
            chance = np.sqrt([rows.var(axis=0).sum(), (rows**2).var(axis=0).sum()])
            values[channel] = np.where(sums.std(axis=1) < 0.01 * chance, sums.mean(axis=1), np.nan)
    return None if np.isnan(values).all() else Totals(values.astype(np.float32), np.array(np.inf))


@jax.default_matmul_precision("highest")
def impose(
    totals: Float[Array, " 2"],
    mean: Float[Array, " time"],
    deviation: Float[Array, " time"],
    hidden: Bool[Array, " time"],
) -> Float[Array, "3 time"]:
    """One Kalman update toward the totals: the mean, the deviation, and how surprising they were.

    Errors are taken as correlated within a gap and independent between gaps.
    """
    gap = jnp.cumsum(~hidden)
    together = (gap[:, None] == gap[None, :]) & hidden[:, None] & hidden[None, :]
    lag = jnp.abs(jnp.arange(len(mean))[:, None] - jnp.arange(len(mean))[None, :])
    reach = together.sum(axis=1, keepdims=True) / 2 + 1e-6
    covariance = together * jnp.outer(deviation, deviation) * jnp.exp(-lag / reach)
    known = ~jnp.isnan(totals)
    expected = jnp.array([mean.sum(), (mean**2).sum() + jnp.trace(covariance)])
    misses = jnp.where(known, totals - expected, 0)
    slopes = jnp.stack([jnp.ones_like(mean), 2 * mean]) * known[:, None]
    cross = slopes @ covariance
    spread = cross @ slopes.T
    # The sum of squares is not linear in the errors, so it counts as a noisy reading.
    noise = jnp.array([0.02, 0.1]) * jnp.diag(spread) + jnp.array([0, 8]) * (covariance**2).sum()
    spread += jnp.diag(noise + 1e-12)
    inverse = jnp.linalg.inv(spread)
    gains, surprise = inverse @ cross, jnp.sqrt(misses @ inverse @ misses)
    belief = 1 / (1 + (surprise / 10) ** 4)  # A series that is far off was not normalised alike.
    variance = jnp.maximum(deviation**2 - belief * (gains * cross).sum(axis=0), deviation**2 / 4)
    return jnp.stack(
        [mean + belief * misses @ gains, jnp.sqrt(variance), jnp.full_like(mean, surprise)]
    )


@jax.jit
def _impose(*batch: Array) -> Array:
    return jax.vmap(impose)(*batch)


def apply(totals: Totals, tape: Tape, fill: Fill, length: int) -> tuple[Fill, float]:
    """Updates the series of `length` steps, and returns their median surprise.

    Nothing changes if that is well above the usual, or for a series whose observed cells meet
    the totals by themselves: either shows that the data was not normalised as in training.
    """
    steps = tape.bounds[:-1][tape.lengths == length, None] + np.arange(length)
    mean, scale, surprises = fill.mean.copy(), fill.scale.copy(), []
    for channel in np.flatnonzero(~np.isnan(totals.values).all(axis=1)):
        rows = np.ma.masked_invalid(tape.values[channel][steps])
        seen = np.stack(
            [rows.mean(axis=1).filled(np.inf), (rows**2).mean(axis=1).filled(np.inf)], axis=1
        )
        by_itself = ~(np.abs(seen - totals.values[channel] / length) > [1e-5, 0.03]).any(axis=1)
        cells = steps[np.ma.getmaskarray(rows).any(axis=1) & ~by_itself]
        if len(cells):
            batch = (
                np.tile(totals.values[channel], (len(cells), 1)),
                mean[channel][cells],
                scale[channel][cells],
            )
            results = in_batches(
                _impose, 2**19 // length**2, *batch, np.isnan(tape.values[channel][cells])
            )
            mean[channel][cells], scale[channel][cells] = results[:, 0], results[:, 1]
            surprises += results[:, 2, 0].tolist()
    surprise = float(np.median(surprises)) if surprises else np.inf
    plausible = surprise < totals.usual_surprise * (1.8 + 3 / np.sqrt(len(surprises) + 1e-9))
    return Fill(mean, scale) if plausible else fill, surprise

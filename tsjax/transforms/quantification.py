"""Recurrence quantification (Zbilut and Webber, 1992), a row of the plot at a time."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from tsjax._arrays import Array, padded
from tsjax.errors import InputError

from .batching import over_batch, prefetching_scan, tiles
from .checks import check_choice, check_counts, is_list
from .dispatch import transform
from .distances import NORMS, channel_vectors, distances, observed_pixels
from .embedding import as_embeddable
from .host import padded_to_standard
from .ops import divide
from .scaling import Scale
from .thresholds import as_step, by_distance

_STRIP = 16  # Rows whose lines are counted in integers before they join the float totals.


class Quantification(NamedTuple):
    """Measures of a thresholded recurrence plot. Diagonal lines leave out the main diagonal."""

    recurrence_rate: Array  # The share of observed pixels that recur.
    determinism: Array  # The share of recurrences that lie in diagonal lines.
    laminarity: Array  # The share that lie in vertical lines.
    mean_line: Array  # The mean length of the diagonal lines.
    longest_line: Array  # The longest diagonal run.
    trapping_time: Array  # The mean length of the vertical lines.
    entropy: Array  # Of the diagonal lines' lengths, in nats.


def _runs(
    norm: str, theiler: int, vectors: Float[Array, "coordinate vector"], level: Float[Array, ""]
) -> Float[Array, "2 vector"]:
    """Returns how many diagonal runs, and how many vertical ones, there are of each length."""
    strips = tiles(vectors, _STRIP).mT
    column = jnp.arange(vectors.shape[-1])

    def row(state: tuple[Array, ...], vector: Array) -> tuple[Any, Any]:
        index, diagonal, vertical = state
        distance, known = distances(norm, vector[:, None], vectors)
        recurs = ((distance < level) & known)[0] & (abs(column - index) >= theiler)
        diagonal = jnp.pad(diagonal[:-1], (1, 0))
        ended = jnp.where(recurs, 0, diagonal), jnp.where(recurs, 0, vertical)
        diagonal = jnp.where(recurs & (column != index), diagonal + 1, 0)
        return (index + 1, diagonal, jnp.where(recurs, vertical + 1, 0)), ended

    def strip(carry: tuple[Any, Array], rows: Array) -> tuple[tuple[Any, Array], None]:
        state, ended = prefetching_scan(row, carry[0], rows)
        # No run ends twice in two rows, so pairs of rows merge and leave half as much to count.
        diagonal = ended[0][::2] + jnp.roll(ended[0][1::2], -1, axis=-1)
        vertical = ended[1][::2] + ended[1][1::2]
        counts = [jnp.bincount(ends.ravel(), length=len(column)) for ends in (diagonal, vertical)]
        return (state, carry[1] + jnp.stack(counts)), None

    none = jnp.zeros_like(vectors[0] < level, int)  # Made from the data, to be sharded as it is.
    start = (0, none, none), jnp.stack([none, none]).astype(float)
    return jax.lax.scan(strip, start, strips)[0][1]


def _measures(
    norm: str,
    shortest: tuple[int, int],
    theiler: int,
    vectors: Float[Array, "coordinate vector"],
    levels: Float[Array, " layer"],
) -> Float[Array, "layer measure"]:
    """Returns the fields of `Quantification` at each level."""
    pixels = observed_pixels(vectors, vectors, theiler)

    def measure(level: Array) -> Array:
        runs = _runs(norm, theiler, vectors, level)
        length = jnp.arange(runs.shape[-1])[None]
        lines = jnp.where(length >= jnp.array(shortest)[:, None], runs, 0)
        recurrences, in_lines = (length * runs).sum(axis=-1), (length * lines).sum(axis=-1)
        share = divide(in_lines, recurrences, otherwise=0)
        mean = divide(in_lines, lines.sum(axis=-1), otherwise=0)
        longest = jnp.where(runs[0] > 0, length[0], 0).max()
        entropy = jax.scipy.special.entr(divide(lines[0], lines[0].sum(), otherwise=0)).sum()
        measures = [recurrences[1] / pixels, *share, mean[0], longest, mean[1], entropy]
        return jnp.where(pixels > 0, jnp.stack(measures), jnp.nan)

    return jax.lax.map(measure, levels)


@transform
def quantify_recurrence(
    x: Any,
    *,
    threshold: Any,
    by: str = "distance",
    dimension: int = 3,
    delay: int = 10,
    norm: str = "euclidean",
    scale: Scale | None = None,
    shortest_diagonal: int = 2,
    shortest_vertical: int = 2,
    theiler: int = 0,
) -> Quantification:
    """Measures the lines of a thresholded `recurrence_plot`, whose arguments it shares.

    The plot is never held, so memory is linear in the length. A run counts as a line from
    `shortest_diagonal` or `shortest_vertical` pixels on, and a gap ends it as the plot's edge does.
    With no line a measure is 0, and with no observed vector NaN. Each measure has the batch's
    shape, with one more axis for a list of thresholds.

    Pixels with |i - j| < `theiler` count as gaps, in every measure and in a threshold by rate or
    share, since vectors that are close in time recur only because the series is smooth.

    >>> found = quantify_recurrence([0, 5, 0, 5, 0], dimension=1, threshold=1)
    >>> print(found.recurrence_rate, found.longest_line)
    0.52 3.0
    """
    x = as_embeddable(x, dimension, delay)
    check_choice("norm", norm, NORMS)
    check_counts(shortest_diagonal=shortest_diagonal, shortest_vertical=shortest_vertical)
    if not isinstance(theiler, int | np.integer) or theiler < 0:
        raise InputError(f"theiler must be a whole number of steps, 0 or more, not {theiler!r}.")
    vectors = channel_vectors(x, x, dimension, delay, scale)
    step = by_distance(
        as_step(threshold, by, None, vectors.unit), by, vectors, norm, theiler=theiler
    )
    # Whole strips, and a last gap to end every run.
    rows = padded_to_standard(padded(vectors.rows, (vectors.rows.shape[-1] // _STRIP + 1) * _STRIP))
    static = (norm, (shortest_diagonal, shortest_vertical), theiler)
    work = 2 * _STRIP * rows.shape[-1]
    measures = over_batch(_measures, static, rows, step.threshold, batch=x.shape[:-1], pixels=work)
    measures = measures if is_list(threshold) else measures[..., 0, :]
    return Quantification(*(measures[..., i] for i in range(measures.shape[-1])))

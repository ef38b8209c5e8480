"""Standard normal values that are correlated, within a gap and across channels, as errors are.

A pool of errors is simulated once from the fitted Gaussian process. A draw is a random mixture of
the pool, scaled cell by cell, so it is exactly standard normal and costs no further solving.
"""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
lazy from jaxtyping import Bool, Float

from tsjax._system.threads import single_threaded_blas
from tsjax.imputers.default.experts.spectral import expert as spectral
from tsjax.imputers.default.model import Model, prepare
from tsjax.imputers.default.preprocessing import sizes
from tsjax.imputers.default.window import distances_to_readings, interpolate


@dataclasses.dataclass(frozen=True)
class DrawSettings:
    """How many errors are simulated for each cell."""

    pool_size: int = 32
    max_pool_cells: int = 40_000_000  # A large batch gets a smaller pool, to save memory,
    min_pool_size: int = 8  # but never a smaller one than this.


SETTINGS = DrawSettings()


class ErrorPool:
    """Simulated errors for a batch of series. Nothing is simulated until the first draw."""

    def __init__(self, model: Model, series: Float[np.ndarray, "series channel time"]) -> None:
        self._model = model
        self._series = series

    def samplers(self) -> list[Callable[[np.random.Generator], np.ndarray]]:
        """Returns, for each series, a function that draws its standard normal values."""
        return [functools.partial(self._sample, row) for row in range(len(self._series))]

    def _sample(self, row: int, rng: np.random.Generator) -> Float[np.ndarray, "channel time"]:
        """Returns standard normal values for the series at `row`, as a random mix of the pool."""
        pool = self._errors[:, row]
        # A small pool would correlate distant gaps by chance, so each run of steps that have gaps
        # gets a mixture of its own.
        run = np.cumsum(~np.isnan(self._series[row]).any(axis=0))
        mixtures = rng.standard_normal((len(pool), run[-1] + 1), np.float32)
        return np.einsum("mct,mt->ct", pool, mixtures[:, run])

    @functools.cached_property
    def _errors(self) -> Float[np.ndarray, "member series channel time"]:
        """The pool, with unit length along its first axis."""
        model = self._model
        series = self._series
        rng = np.random.default_rng(0)
        size = np.clip(
            SETTINGS.max_pool_cells // series.size, SETTINGS.min_pool_size, SETTINGS.pool_size
        )
        pool = np.array([_brownian_bridges(rng, ~np.isnan(series)) for _ in range(size)])
        if params := model.process:
            with single_threaded_blas():
                window = prepare(model, sizes.rescale(model.sizes, series)[0]).window
                for member in pool:
                    member[:, model.structure.modelled_channels] = spectral.simulate_errors(
                        rng, params, window
                    )
        return pool / (np.linalg.norm(pool, axis=0) + 1e-30)


def _brownian_bridges(
    rng: np.random.Generator, observed: Bool[np.ndarray, "... time"]
) -> Float[np.ndarray, "... time"]:
    """Returns the errors of linear interpolation on a random walk."""
    walk = rng.standard_normal(observed.shape).cumsum(axis=-1)
    return (walk - interpolate(walk, distances_to_readings(observed))).astype(np.float32)

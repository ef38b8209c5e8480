"""Standard normal values that are correlated, within a gap and across channels, as errors are.

A pool of errors is simulated once from the fitted Gaussian process. A draw is a random mixture of
the pool, scaled cell by cell, so it is exactly standard normal and costs no further solving.
"""

import numpy as np

from tsjax.imputers.default import sizes
from tsjax.imputers.default.experts import spectrum
from tsjax.imputers.default.model import Model, prepared_for
from tsjax.imputers.default.window import find_reach, straight_line

POOL = 32
MOST_POOL_CELLS = 40_000_000


def _bridges(rng: np.random.Generator, observed: np.ndarray) -> np.ndarray:
    """What a straight line gets wrong of a random walk."""
    walk = rng.standard_normal(observed.shape).cumsum(axis=-1)
    return (walk - straight_line(walk, find_reach(observed))).astype(np.float32)


def make_pool(model: Model, series: np.ndarray) -> np.ndarray:
    """`(member, series, channel, time)`, of unit length along the first axis."""
    rng, observed = np.random.default_rng(0), ~np.isnan(series)
    size = int(np.clip(MOST_POOL_CELLS // series.size, 8, POOL))
    pool = np.array([_bridges(rng, observed) for _ in range(size)])
    if params := model.process:
        window = prepared_for(model, sizes.resized(model.sizes, series)[0]).window
        for member in pool:
            member[:, model.design.taught] = spectrum.simulate_errors(rng, params, window)
    return pool / (np.linalg.norm(pool, axis=0) + 1e-30)


def normals(rng: np.random.Generator, pool: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """One series' draw, from its `(member, channel, time)` part of a pool."""
    # A small pool ties distant gaps together by chance, so each spell of gaps has its own mixture.
    spell = np.cumsum(observed.all(axis=0))
    mixtures = rng.standard_normal((len(pool), spell[-1] + 1), np.float32)
    return np.einsum("mct,mt->ct", pool, mixtures[:, spell])

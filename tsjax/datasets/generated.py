"""Generated series, for tests and for a first run without data."""

import numpy as np

from tsjax.datasets.dataset import Dataset

_SHAPES = {
    "wave": lambda t: np.sin(4 * np.pi * t),
    "chirp": lambda t: np.sin(7 * np.pi * t**2),
    "beat": lambda t: np.exp(-(((t - 0.35) / 0.05) ** 2)) * 2 - np.exp(-(((t - 0.6) / 0.12) ** 2)),
}


def generate(
    *, series: int = 90, length: int = 96, seed: int = 0, name: str = "Generated"
) -> Dataset:
    """Makes `series` training and as many test series: waves, chirps and beats in turn.

    Each is warped in time, given a trend and noise, and standardised, as archive series are.

    >>> generate(series=6, length=32).train.shape
    (6, 32)
    """
    rng = np.random.default_rng(seed)
    labels = np.arange(series) % len(_SHAPES)
    time = np.linspace(0, 1, length)

    def one(label: int) -> np.ndarray:
        shift, warp, trend = rng.normal(0, [0.03, 0.04, 0.4])
        shape = list(_SHAPES.values())[label](time + shift + warp * np.sin(np.pi * time))
        values = shape + trend * time + rng.normal(0, 0.04, length)
        return (values - values.mean()) / values.std()

    train, test = (np.stack([one(label) for label in labels.tolist()]) for _ in range(2))
    return Dataset(name, train, test, labels, labels.copy(), tuple(_SHAPES), generated=True)

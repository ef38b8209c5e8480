"""Generated series, for tests and for a first run without data."""

import numpy as np

from tsjax.datasets.dataset import Dataset

# Each class's curve, as a function of time on [0, 1].
_CURVES = {
    "wave": lambda t: np.sin(4 * np.pi * t),
    "chirp": lambda t: np.sin(7 * np.pi * t**2),
    "beat": lambda t: np.exp(-(((t - 0.35) / 0.05) ** 2)) * 2 - np.exp(-(((t - 0.6) / 0.12) ** 2)),
}


def generate(
    *, series: int = 90, length: int = 96, seed: int = 0, name: str = "Generated"
) -> Dataset:
    """Returns `series` training and as many test series: waves, chirps and beats in turn.

    Each is warped in time, given a trend and noise, and standardised, as archive series are.

    >>> generate(series=6, length=32).train.shape
    (6, 32)
    """
    rng = np.random.default_rng(seed)
    labels = np.arange(series) % len(_CURVES)
    time = np.linspace(0, 1, length)

    def draw_series(label: int) -> np.ndarray:
        shift, warp, trend = rng.normal(0, [0.03, 0.04, 0.4])
        curve = list(_CURVES.values())[label](time + shift + warp * np.sin(np.pi * time))
        values = curve + trend * time + rng.normal(0, 0.04, length)
        return (values - values.mean()) / values.std()

    return Dataset(
        name=name,
        train=np.stack([draw_series(label) for label in labels.tolist()]),
        test=np.stack([draw_series(label) for label in labels.tolist()]),
        train_labels=labels,
        test_labels=labels.copy(),
        classes=tuple(_CURVES),
        generated=True,
    )

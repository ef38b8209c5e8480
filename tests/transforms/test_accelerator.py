"""The path that NumPy input takes with an accelerator, against the one that it takes on a CPU."""

import numpy as np
import pytest

import tsjax
from tsjax import _devices

SERIES = np.random.default_rng(0).normal(size=(2, 3, 61)).cumsum(axis=-1)
GAPPY = np.where(np.arange(61) == 7, np.nan, SERIES)


@pytest.mark.parametrize(
    "transform",
    [
        lambda: tsjax.gasf(GAPPY),
        lambda: tsjax.mtf(GAPPY, size=16),
        lambda: tsjax.recurrence_plot(GAPPY, size=80),
        lambda: tsjax.inverse_recurrence_plot(tsjax.recurrence_plot(SERIES), GAPPY),
    ],
    ids=["gasf", "mtf", "enlarged plot", "inverse"],
)
def test_both_paths_give_the_same_values_and_type(transform, monkeypatch):
    monkeypatch.setattr(_devices, "accelerated", lambda: False)
    on_cpu = transform()
    monkeypatch.setattr(_devices, "accelerated", lambda: True)
    np.testing.assert_allclose(transform(), on_cpu, atol=1e-4, strict=True)

"""Deep imputers, through PyPOTS."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tsjax.studies.benchmarks.peers.extras import import_extra
from tsjax.studies.benchmarks.peers.scikit_learn import standardised
from tsjax.studies.method import Filler


def _time_first(series: np.ndarray) -> np.ndarray:
    """Returns the series as `(series, time, channel)`, which is PyPOTS's order."""
    return series.reshape(len(series), -1, series.shape[-1]).swapaxes(1, 2)


@contextlib.contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """Seeds NumPy's and PyTorch's global generators, which PyPOTS uses, and then restores them."""
    torch = import_extra("torch")
    state = np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


def _fit(
    network: str,
    train: np.ndarray,
    *,
    seed: int,
    learning_rate: float,
    validation: Any = None,
    **options: Any,
) -> Filler:
    """Trains the PyPOTS model of that name, built with `options`, and returns its fill function."""
    _, steps, channels = _time_first(train).shape
    with _global_seed(seed):
        model_class = getattr(import_extra("pypots.imputation"), network)
        optimizer = import_extra("pypots.optim").Adam(lr=learning_rate)
        model = model_class(steps, channels, optimizer=optimizer, verbose=False, **options)
        model.fit({"X": _time_first(train)}, validation)
    return lambda gappy: model.impute({"X": _time_first(gappy)}).swapaxes(1, 2)


@standardised
def saits(train: np.ndarray, seed: int, *, steps: int = 1500) -> Filler:
    """Trains SAITS (Du, Côté and Liu, 2023) on the squared error, and returns its fill function."""
    sizes = {"n_layers": 2, "d_model": 64, "n_heads": 2, "d_k": 32, "d_v": 32, "d_ffn": 128}
    epochs = math.ceil(steps / math.ceil(len(train) / 32))
    loss = import_extra("pypots.nn.modules.loss").MSE
    return _fit(
        "SAITS", train, seed=seed, learning_rate=1e-3, epochs=epochs, training_loss=loss, **sizes
    )


@standardised
def helix(train: np.ndarray, seed: int) -> Filler:
    """Trains HELIX (Zhang et al., 2026) on the absolute error, and returns its fill function.

    The settings are its authors' for ETTh1. Training stops after ten epochs without progress.
    They measure that on the validation months, which no method here is given, so this measures it
    on a tenth of the training series.
    """
    sizes = {"d_pe": 24, "d_feature_embed": 12, "d_model": 128, "n_heads": 4, "n_layers": 2}
    training = {"epochs": 1000, "patience": 10, "batch_size": 8, "dropout": 0.0}
    held = np.arange(len(train)) % 10 == 0
    # Three copies, each with its own gaps, make the loss on so few series less noisy.
    whole = np.tile(_time_first(train[held]), (3, 1, 1))
    hidden = np.random.default_rng(seed).random(whole.shape) < 0.1
    validation = {"X": np.where(hidden, np.nan, whole), "X_ori": whole}
    return _fit(
        "HELIX",
        train[~held],
        seed=seed,
        learning_rate=5.752e-4,
        validation=validation,
        **sizes,
        **training,
    )

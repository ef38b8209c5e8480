"""Deep imputers, through PyPOTS."""

import math
from typing import Any

import numpy as np

from tsjax.studies.benchmarks.peers.extras import need
from tsjax.studies.benchmarks.peers.learners import standardised
from tsjax.studies.method import Filler


def _time_down(series: np.ndarray) -> np.ndarray:
    return series.reshape(len(series), -1, series.shape[-1]).swapaxes(1, 2)


def _fit(
    network: str, train: np.ndarray, seed: int, rate: float, validation: Any = None, **shape: Any
) -> Filler:
    need("torch").manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (PyPOTS cuts its training gaps from the global state)
    _, steps, features = _time_down(train).shape
    model = getattr(need("pypots.imputation"), network)(
        steps, features, optimizer=need("pypots.optim").Adam(lr=rate), verbose=False, **shape
    )
    model.fit({"X": _time_down(train)}, validation)
    return lambda gappy: model.impute({"X": _time_down(gappy)}).swapaxes(1, 2)


@standardised
def saits(train: np.ndarray, seed: int, *, steps: int = 1500) -> Filler:
    """SAITS (Du, Côté and Liu, 2023): two layers of width 64, trained on the squared error."""
    shape = {"n_layers": 2, "d_model": 64, "n_heads": 2, "d_k": 32, "d_v": 32, "d_ffn": 128}
    epochs = math.ceil(steps / math.ceil(len(train) / 32))
    loss = need("pypots.nn.modules.loss").MSE
    return _fit("SAITS", train, seed, 1e-3, epochs=epochs, training_loss=loss, **shape)


@standardised
def helix(train: np.ndarray, seed: int) -> Filler:
    """HELIX (Zhang et al., 2026) at its authors' setting for ETTh1, on the absolute error.

    It stops after ten epochs without progress. Its authors judge that on the validation months,
    and this on a tenth of the training series, since no method here is given more.
    """
    shape = {"d_pe": 24, "d_feature_embed": 12, "d_model": 128, "n_heads": 4, "n_layers": 2}
    limits = {"epochs": 1000, "patience": 10, "batch_size": 8, "dropout": 0.0}
    held = np.arange(len(train)) % 10 == 0
    whole = np.tile(_time_down(train[held]), (3, 1, 1))  # More gaps steady so small a sample.
    hidden = np.random.default_rng(seed).random(whole.shape) < 0.1
    validation = {"X": np.where(hidden, np.nan, whole), "X_ori": whole}
    return _fit("HELIX", train[~held], seed, 5.752e-4, validation, **shape, **limits)

"""SAITS (Du, Côté and Liu, 2023), through PyPOTS."""

import math
from typing import Any

import numpy as np

from tsjax.studies.method import Filler
from tsjax.studies.peers.extras import need
from tsjax.studies.peers.learners import standardised


def _time_down(series: np.ndarray) -> np.ndarray:
    return series.reshape(len(series), -1, series.shape[-1]).swapaxes(1, 2)


def _fit(train: np.ndarray, seed: int, rate: float, validation: Any = None, **shape: Any) -> Filler:
    need("torch").manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (PyPOTS cuts its training gaps from the global state)
    _, steps, features = _time_down(train).shape
    model = need("pypots.imputation").SAITS(
        steps, features, optimizer=need("pypots.optim").Adam(lr=rate), verbose=False, **shape
    )
    model.fit({"X": _time_down(train)}, validation)
    return lambda gappy: model.impute({"X": _time_down(gappy)}).swapaxes(1, 2)


@standardised
def small(train: np.ndarray, seed: int, *, steps: int = 1500) -> Filler:
    """Two layers of width 64, trained on the squared error."""
    shape = {"n_layers": 2, "d_model": 64, "n_heads": 2, "d_k": 32, "d_v": 32, "d_ffn": 128}
    epochs = math.ceil(steps / math.ceil(len(train) / 32))
    loss = need("pypots.nn.modules.loss").MSE
    return _fit(train, seed, 1e-3, epochs=epochs, training_loss=loss, **shape)


@standardised
def tuned(train: np.ndarray, seed: int) -> Filler:
    """TSI-Bench's setting for ETTh1: up to 100 epochs on the absolute error.

    It stops after ten epochs without progress. TSI-Bench judges that on the validation months,
    and this on a twentieth of the training series, since no method here is given more.
    """
    shape = {"n_layers": 3, "d_model": 64, "n_heads": 8, "d_k": 256, "d_v": 128, "d_ffn": 512}
    held = np.arange(len(train)) % 20 == 0
    whole = _time_down(train[held])
    hidden = np.random.default_rng(seed).random(whole.shape) < 0.1
    validation = {"X": np.where(hidden, np.nan, whole), "X_ori": whole}
    limits = {"epochs": 100, "patience": 10, "attn_dropout": 0.1}
    return _fit(train[~held], seed, 1.3619e-4, validation, **shape, **limits)

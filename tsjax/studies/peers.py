"""Other imputers. Each takes a TRAIN split and a seed to a function that fills `(series, time)`.

Their libraries are in the `peers` extra, and are imported only when the peer runs.
"""

import contextlib
import functools
import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import interpolate

from tsjax.imputers.default.tape import single_threaded_blas
from tsjax.studies.scoring import Filler


def _spline(kind: Any) -> Callable[[np.ndarray, int], Filler]:
    def fill_one(series: np.ndarray) -> np.ndarray:
        seen = np.flatnonzero(~np.isnan(series))
        if len(seen) < 2:
            return np.full_like(series, series[seen].sum())
        return kind(seen, series[seen])(np.arange(len(series)).clip(seen[0], seen[-1]))

    return lambda train, seed: functools.partial(np.apply_along_axis, fill_one, -1)


@contextlib.contextmanager
def _sklearn_fitting() -> Iterator[None]:
    """Quiet, and on one BLAS thread as our imputer is: with two, a fit can be six times slower."""
    from sklearn.exceptions import ConvergenceWarning

    quiet = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
    with quiet, single_threaded_blas():
        yield


def gaussian_process(train: np.ndarray, seed: int) -> Filler:
    """TRAIN's mean curve plus the likeliest of three Matérn kernels with noise."""
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    mean, time = np.nanmean(train, axis=0), np.arange(train.shape[1])[:, None]
    mean = np.where(np.isnan(mean), np.nanmean(train), mean)
    residuals = np.nan_to_num(np.random.default_rng(seed).permutation(train)[:100] - mean)
    residuals /= residuals.std()
    with _sklearn_fitting():
        fits = [
            GaussianProcessRegressor(
                1.0 * kernels.Matern(10, nu=nu) + kernels.WhiteKernel(0.01, (1e-8, 10))
            ).fit(time, residuals.T)
            for nu in (0.5, 1.5, 2.5)
        ]
    covariance = max(fits, key=lambda fit: fit.log_marginal_likelihood_value_).kernel_(time)

    def fill_one(series: np.ndarray) -> np.ndarray:
        seen = ~np.isnan(series)
        weights = np.linalg.solve(covariance[np.ix_(seen, seen)], (series - mean)[seen])
        return mean + covariance[:, seen] @ weights

    return functools.partial(np.apply_along_axis, fill_one, -1)


def knn(train: np.ndarray, seed: int) -> Filler:
    from sklearn.impute import KNNImputer

    return KNNImputer(weights="distance", keep_empty_features=True).fit(train).transform


def iterative(train: np.ndarray, seed: int) -> Filler:
    """It learns from the gappy series as well as from TRAIN, which no other method here does."""
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    def fill(gappy: np.ndarray) -> np.ndarray:
        nearest = 100 if train.shape[1] > 200 else None
        imputer = IterativeImputer(
            n_nearest_features=nearest, random_state=seed, keep_empty_features=True
        )
        with _sklearn_fitting():
            return imputer.fit_transform(np.concatenate([train, gappy]))[len(train) :]

    return fill


def saits(train: np.ndarray, seed: int, *, steps: int = 1500) -> Filler:
    """Two layers of width 64, on standardised series, trained on the squared error we score."""
    import torch
    from pypots.imputation import SAITS
    from pypots.nn.modules.loss import MSE
    from pypots.optim import Adam

    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (PyPOTS cuts its training gaps from the global state)
    mean, spread = np.nanmean(train), np.nanstd(train)
    model = SAITS(
        n_steps=train.shape[1],
        n_features=1,
        n_layers=2,
        d_model=64,
        n_heads=2,
        d_k=32,
        d_v=32,
        d_ffn=128,
        epochs=math.ceil(steps / math.ceil(len(train) / 32)),
        training_loss=MSE,
        optimizer=Adam(lr=1e-3),
        verbose=False,
    )
    model.fit({"X": (train[..., None] - mean) / spread})
    return lambda gappy: (
        mean + spread * model.impute({"X": (gappy[..., None] - mean) / spread})[..., 0]
    )


PEERS: dict[str, Callable[[np.ndarray, int], Filler]] = {
    "linear": _spline(functools.partial(interpolate.make_interp_spline, k=1)),
    "pchip": _spline(interpolate.PchipInterpolator),
    "akima": _spline(interpolate.Akima1DInterpolator),
    "cubic": _spline(interpolate.CubicSpline),
    "gp": gaussian_process,
    "knn": knn,
    "iterative": iterative,
    "saits": saits,
}

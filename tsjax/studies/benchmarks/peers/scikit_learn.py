"""scikit-learn's imputers, on `(series, time)` or `(series, channel, time)`."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator

import numpy as np

from tsjax._system.threads import single_threaded_blas
from tsjax.studies.benchmarks.peers.extras import import_extra
from tsjax.studies.benchmarks.peers.interpolators import channel_means
from tsjax.studies.method import Filler


@contextlib.contextmanager
def _quiet_and_single_threaded() -> Iterator[None]:
    """Hides convergence warnings, and uses one BLAS thread: two can be six times slower."""
    category = import_extra("sklearn.exceptions").ConvergenceWarning
    with warnings.catch_warnings(action="ignore", category=category), single_threaded_blas():
        yield


def gaussian_process(train: np.ndarray, seed: int) -> Filler:
    """Returns a function that fills each channel with a Gaussian process's posterior mean.

    The prior mean is the training set's mean curve m. The covariance K is a Matérn kernel plus
    noise, with the smoothness (1/2, 3/2 or 5/2) that is likeliest on 100 training series. With
    the observed times o, the fill is m + K[:, o] K[o, o]^-1 (x - m)[o].
    """
    if train.ndim == 3:
        fillers = [gaussian_process(channel, seed) for channel in train.swapaxes(0, 1)]
        return lambda gappy: np.stack([fill(gappy[:, i]) for i, fill in enumerate(fillers)], 1)
    gp = import_extra("sklearn.gaussian_process")
    mean = np.nanmean(train, axis=0)
    time = np.arange(train.shape[1])[:, None]
    mean = np.where(np.isnan(mean), np.nanmean(train), mean)
    residuals = np.nan_to_num(np.random.default_rng(seed).permutation(train)[:100] - mean)
    residuals /= residuals.std()
    with _quiet_and_single_threaded():
        fits = [
            gp.GaussianProcessRegressor(
                1.0 * gp.kernels.Matern(length_scale=10, nu=nu)
                + gp.kernels.WhiteKernel(noise_level=0.01, noise_level_bounds=(1e-8, 10))
            ).fit(time, residuals.T)
            for nu in (0.5, 1.5, 2.5)
        ]
    covariance = max(fits, key=lambda fit: fit.log_marginal_likelihood_value_).kernel_(time)

    def fill_one(series: np.ndarray) -> np.ndarray:
        seen = ~np.isnan(series)
        weights = np.linalg.solve(covariance[np.ix_(seen, seen)], (series - mean)[seen])
        return mean + covariance[:, seen] @ weights

    return functools.partial(np.apply_along_axis, fill_one, -1)


def standardised(fit: Callable[[np.ndarray, int], Filler]) -> Callable[[np.ndarray, int], Filler]:
    """Wraps `fit` so that it sees channels of mean 0 and variance 1, which then count equally."""

    def fit_standardised(train: np.ndarray, seed: int) -> Filler:
        mean = channel_means(train)
        std = np.sqrt(channel_means((train - mean) ** 2))
        std = np.where(std > 0, std, 1)
        fill = fit((train - mean) / std, seed)
        return lambda gappy: mean + std * fill((gappy - mean) / std).reshape(gappy.shape)

    return fit_standardised


def _flat(series: np.ndarray) -> np.ndarray:
    """Returns one row for each series, with its channels end to end."""
    return series.reshape(len(series), -1)


@standardised
def knn(train: np.ndarray, seed: int) -> Filler:
    """Returns a function that fills from the 5 nearest training series, by inverse distance."""
    imputer = import_extra("sklearn.impute").KNNImputer(
        weights="distance", keep_empty_features=True
    )
    imputer.fit(_flat(train))
    return lambda gappy: imputer.transform(_flat(gappy))


@standardised
def iterative(train: np.ndarray, seed: int) -> Filler:
    """Returns a function that fills by regressing each time step on the others, in rounds.

    Unlike the other methods, it learns from the gappy series as well as from the training set.
    """
    import_extra("sklearn.experimental.enable_iterative_imputer")
    imputer = import_extra("sklearn.impute").IterativeImputer(
        n_nearest_features=100 if train[0].size > 200 else None,
        random_state=seed,
        keep_empty_features=True,
    )

    def fill(gappy: np.ndarray) -> np.ndarray:
        with _quiet_and_single_threaded():
            return imputer.fit_transform(_flat(np.concatenate([train, gappy])))[len(train) :]

    return fill

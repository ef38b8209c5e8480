"""scikit-learn estimators over collections: `(series, time)` or `(series, channel, time)`.

They need the `sklearn` extra.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, Self, dataclass_transform

import numpy as np

import tsjax

try:
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "tsjax.sklearn needs scikit-learn: install tsjax[sklearn]."
    ) from error

from tsjax.tables.estimator import TableImputer as TableImputer


@dataclass_transform(kw_only_default=True, eq_default=False)
def _with_parameters(cls: Any) -> Any:
    """Writes the `__init__` from which scikit-learn reads an estimator's parameters."""
    return dataclasses.dataclass(cls, kw_only=True, eq=False, repr=False)


class _Transformer(TransformerMixin, BaseEstimator):
    def _checked(self, X: Any, *, reset: bool) -> np.ndarray:
        return validate_data(
            self,
            X,
            reset=reset,
            allow_nd=True,
            dtype=[float, np.float32],
            ensure_all_finite="allow-nan",
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


@_with_parameters
class Imputer(OneToOneFeatureMixin, _Transformer):
    """The default imputer: `tsjax.fit`, then `tsjax.impute`. NaN is a gap."""

    seed: int = 0
    fast: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        self.model_ = tsjax.fit(self._checked(X, reset=True), seed=self.seed, fast=self.fast)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.asarray(tsjax.impute(self.model_, self._checked(X, reset=False)))


@_with_parameters
class _Imager(_Transformer):
    size: int | None = None
    shared_scale: bool = False  # Scale each channel by its range in `fit`, so amplitude survives.
    flatten: bool = False  # One row a series, as most classifiers want.

    def _function(self) -> Callable[..., Any]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        series = self._checked(X, reset=True)
        self.scale_ = tsjax.fit_scale(series, axis=(0, -1)) if self.shared_scale else None
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        options = self.get_params()
        del options["shared_scale"], options["flatten"]
        images = self._function()(self._checked(X, reset=False), scale=self.scale_, **options)
        return np.asarray(images).reshape(len(images), -1) if self.flatten else np.asarray(images)


@_with_parameters
class RecurrencePlot(_Imager):
    """`tsjax.recurrence_plot`, with its options and `shared_scale` and `flatten`."""

    dimension: int = 3
    delay: int = 10
    norm: str = "euclidean"
    threshold: float | None = None
    by: str = "distance"

    def _function(self) -> Callable[..., Any]:
        return tsjax.recurrence_plot


@_with_parameters
class GASF(_Imager):
    """`tsjax.gasf`, with its options and `shared_scale` and `flatten`."""

    span: tuple[float, float] = (-1, 1)
    reduce: str = "series"
    overlapping: bool = False

    def _function(self) -> Callable[..., Any]:
        return tsjax.gasf


class GADF(GASF):
    """`tsjax.gadf`, with the options of `GASF`."""

    def _function(self) -> Callable[..., Any]:
        return tsjax.gadf


@_with_parameters
class MTF(_Imager):
    """`tsjax.mtf`, with its options and `shared_scale` and `flatten`."""

    bins: int = 5
    strategy: str = "quantile"
    overlapping: bool = False

    def _function(self) -> Callable[..., Any]:
        return tsjax.mtf

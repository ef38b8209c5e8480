"""scikit-learn estimators, which need the `sklearn` extra.

All but `TableImputer` take collections: `(series, time)` or `(series, channel, time)`.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, Self, dataclass_transform

import numpy as np

import tsjax
from tsjax.errors import InputError

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'tsjax.sklearn needs scikit-learn. In the clone, run: pip install ".[sklearn]"'
    ) from error


@dataclass_transform(kw_only_default=True, eq_default=False)
def _with_parameters(cls: Any) -> Any:
    """Returns the class with an `__init__` for its fields, which scikit-learn reads them from."""
    return dataclasses.dataclass(cls, kw_only=True, eq=False, repr=False)


class _CollectionEstimator(BaseEstimator):
    """The base of estimators that take a collection of series, with NaN for gaps."""

    def _validated(self, X: Any, *, reset: bool) -> np.ndarray:
        """Returns `X` after scikit-learn's checks. `reset` records its shape, as `fit` must."""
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
class Imputer(OneToOneFeatureMixin, TransformerMixin, _CollectionEstimator):
    """The default imputer: `tsjax.fit`, then `tsjax.impute`. NaN is a gap."""

    seed: int = 0
    fast: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        self.model_ = tsjax.fit(self._validated(X, reset=True), seed=self.seed, fast=self.fast)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.asarray(tsjax.impute(self.model_, self._validated(X, reset=False)))


@_with_parameters
class Classifier(ClassifierMixin, _CollectionEstimator):
    """`tsjax.fit_classifier`, then `tsjax.classify`. NaN is a gap."""

    seed: int = 0
    images: tuple[str, ...] = ()

    def fit(self, X: Any, y: Any) -> Self:
        series, labels = self._validated(X, reset=True), column_or_1d(y, warn=True)
        check_classification_targets(labels)
        self.model_ = tsjax.fit_classifier(series, labels, seed=self.seed, images=self.images)
        self.classes_ = self.model_.classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return tsjax.classify(self.model_, self._validated(X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=-1)
        return self.classes_[likeliest]


@_with_parameters
class _ImageTransformer(TransformerMixin, _CollectionEstimator):
    """The base of transformers that turn each series into an image."""

    size: int | None = None
    shared_scale: bool = False  # Scale each channel by its range in `fit`, so amplitude survives.
    flatten: bool = False  # One row a series, as most classifiers want.

    def _transform_function(self) -> Callable[..., Any]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        series = self._validated(X, reset=True)
        self.scale_ = tsjax.fit_scale(series, axis=(0, -1)) if self.shared_scale else None
        self.series_shape_ = series.shape[1:]
        return self

    def _images(self, series: np.ndarray) -> np.ndarray:
        """Returns the images, with the estimator's parameters as the function's options."""
        options = self.get_params()
        del options["shared_scale"], options["flatten"]
        return np.asarray(self._transform_function()(series, scale=self.scale_, **options))

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        images = self._images(self._validated(X, reset=False))
        return images.reshape(len(images), -1) if self.flatten else images

    def set_output(self, *, transform: str | None = None) -> Self:
        """Chooses the container of the output. A data frame needs `flatten=True`."""
        if transform not in (None, "default") and not self.flatten:
            raise InputError(f"A {transform} table has one row for each series. Pass flatten=True.")
        return super().set_output(transform=transform)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Returns pixel names such as "gasf_3_5": any channel, then the row and the column."""
        check_is_fitted(self)
        shape = self._images(np.full((1, *self.series_shape_), np.nan)).shape[1:]
        prefix = type(self).__name__.lower()
        return np.array(["_".join([prefix, *map(str, cell)]) for cell in np.ndindex(shape)], object)


@_with_parameters
class RecurrencePlot(_ImageTransformer):
    """`tsjax.recurrence_plot`, with its options and `shared_scale` and `flatten`."""

    dimension: int = 3
    delay: int = 10
    norm: str = "euclidean"
    threshold: float | None = None
    by: str = "distance"

    def _transform_function(self) -> Callable[..., Any]:
        return tsjax.recurrence_plot


@_with_parameters
class GASF(_ImageTransformer):
    """`tsjax.gasf`, with its options and `shared_scale` and `flatten`."""

    span: tuple[float, float] = (-1, 1)
    reduce: str = "series"
    overlapping: bool = False

    def _transform_function(self) -> Callable[..., Any]:
        return tsjax.gasf


class GADF(GASF):
    """`tsjax.gadf`, with the options of `GASF`."""

    def _transform_function(self) -> Callable[..., Any]:
        return tsjax.gadf


@_with_parameters
class MTF(_ImageTransformer):
    """`tsjax.mtf`, with its options and `shared_scale` and `flatten`."""

    bins: int = 5
    strategy: str = "quantile"
    overlapping: bool = False

    def _transform_function(self) -> Callable[..., Any]:
        return tsjax.mtf


@_with_parameters
class TableImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills tables with time down the rows, by a model that `fit` learns from one.

    The parameters are the options of `tsjax.fill`. A table comes back as the kind that it was.
    """

    time: Any = None
    id: Any = None
    columns: Any = None
    missing: Any = None
    real: Any = None
    kinds: Any = None
    bounds: Any = (None, None)
    past_only: bool = False
    periods: Any = None
    fast: bool = False
    effort: float = 1
    seed: int = 0

    def _validated(self, X: Any, *, reset: bool) -> Any:
        """Returns `X` after scikit-learn's checks. `reset` records its shape, as `fit` must."""
        if hasattr(X, "columns"):  # A frame may hold times, ids and text, which an array cannot.
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, ensure_all_finite="allow-nan")

    def fit(self, X: Any, y: Any = None) -> Self:
        # The model is fitted to all rows either way, so the fits of past_only are skipped.
        options = self.get_params() | {"past_only": False}
        self.model_ = tsjax.fill_details(self._validated(X, reset=True), **options).model
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Returns `X` filled. With `past_only`, its rows too are filled from their own past."""
        details = tsjax.fill_details(self._validated(X, reset=True), **self.get_params())
        self.model_ = details.model
        return details.filled

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return tsjax.fill(self._validated(X, reset=False), model=self.model_, **self.get_params())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

"""`tsjax.fill` as a scikit-learn transformer."""

from typing import Any, Self

from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from tsjax.tables.api import fill, fill_details


class TableImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills tables with time down the rows, by a model that `fit` learns from one.

    The parameters are the options of `tsjax.fill`. A table comes back as the kind that it was.
    """

    def __init__(
        self,
        *,
        time: Any = None,
        id: Any = None,
        columns: Any = None,
        missing: Any = None,
        real: Any = None,
        kinds: Any = None,
        bounds: Any = (None, None),
        past_only: bool = False,
        periods: Any = None,
        fast: bool = False,
        effort: float = 1,
        seed: int = 0,
    ) -> None:
        self.time, self.id, self.columns, self.missing, self.real = time, id, columns, missing, real
        self.kinds, self.bounds, self.past_only, self.periods = kinds, bounds, past_only, periods
        self.fast, self.effort, self.seed = fast, effort, seed

    def _checked(self, X: Any, *, reset: bool) -> Any:
        framed = hasattr(X, "columns")  # Its times, ids and text are not for scikit-learn to check.
        options = {} if framed else {"ensure_all_finite": "allow-nan"}
        return validate_data(self, X, reset=reset, skip_check_array=framed, **options)

    def fit(self, X: Any, y: Any = None) -> Self:
        options = self.get_params() | {"past_only": False}
        self.model_ = fill_details(self._checked(X, reset=True), **options).model
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """With `past_only`, the training rows too are filled from their own past alone."""
        details = fill_details(self._checked(X, reset=True), **self.get_params())
        self.model_ = details.model
        return details.filled

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return fill(self._checked(X, reset=False), model=self.model_, **self.get_params())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

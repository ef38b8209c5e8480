"""Arrays and lists of numbers, filled by way of a DataFrame."""

from typing import Any

import numpy as np
lazy import pandas as pd

from tsjax.errors import InputError
from tsjax.tables.formats.containers.pandas import PandasContainer


def open_array(data: Any) -> PandasContainer:
    """Returns the container for numbers shaped `(time,)` or `(time, column)`."""
    array = _as_numbers(data)
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise InputError(
            f"Give numbers shaped (time,) or (time, column), not {array.dtype} shaped "
            f"{array.shape}. For a collection of series use tsjax.fit and tsjax.impute."
        )
    if array.ndim == 2 and array.shape[1] > max(10 * array.shape[0], 50):
        raise InputError(
            f"An array shaped {array.shape} looks like (series, time), but time runs down the rows "
            "of a table. Transpose it, or use tsjax.fit and tsjax.impute."
        )

    def to_array(frame: pd.DataFrame) -> np.ndarray:
        """Returns a DataFrame as an array with the dimensions of the user's."""
        return frame.to_numpy(copy=True).reshape(-1, *array.shape[1:])

    options = {"columns": "column1"} if array.ndim == 1 else {}
    return PandasContainer(pd.DataFrame(array), to_array, only_readings=True, options=options)


def _as_numbers(data: Any) -> np.ndarray:
    """Returns a NumPy copy, with NaN for None and for masked cells."""
    if np.ma.isMA(data):
        return np.ma.filled(data.astype(float), np.nan)
    array = np.array(data)
    if array.dtype == object and array.ndim and pd.api.types.infer_dtype(array.ravel()) != "string":
        return pd.DataFrame(array).apply(pd.to_numeric).to_numpy(float).reshape(array.shape)
    return array

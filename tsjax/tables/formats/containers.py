"""Which kind of Python object a table is. No library is loaded to find out."""

from typing import Any, Protocol

import numpy as np
import pandas as pd
from pandas.api import types

from tsjax.errors import InputError
from tsjax.tables.formats.columnar import Arrow, Polars
from tsjax.tables.formats.frames import Frame
from tsjax.tables.formats.labelled import from_xarray
from tsjax.tables.settings import Settings
from tsjax.tables.table import Edits, Table


class Container(Protocol):
    table: Table
    options: dict[str, Any]  # Those that its form implies, unless the user gives them.

    def edited(self, edits: Edits) -> Any:
        """A copy of the same kind."""

    def flags(self, edits: Edits) -> Any:
        """The same kind of object, True where a cell is filled."""


def _is(data: Any, library: str, *names: str) -> bool:
    classes = type(data).__mro__
    return any(one.__module__.split(".")[0] == library and one.__name__ in names for one in classes)


def is_dask(data: Any) -> bool:
    return _is(data, "dask", "DataFrame")


def open_container(data: Any, settings: Settings) -> Container:
    if isinstance(data, pd.DataFrame):
        return Frame(data.copy())
    if isinstance(data, pd.Series):
        # To pass one column is to name it, however empty it is.
        frame = data.to_frame("values" if data.name is None else data.name).copy()
        return Frame(frame, lambda f: f.iloc[:, 0].rename(data.name), plain=True, columns="column1")
    if _is(data, "polars", "DataFrame", "Series"):
        return Polars(data)
    if _is(data, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray"):
        return Arrow(data)
    if _is(data, "xarray", "DataArray", "Dataset"):
        return from_xarray(data, settings)
    if isinstance(data, np.ndarray | list | tuple) or _is(data, "jaxlib", "ArrayImpl"):
        return _from_array(data)
    raise InputError(_refusal(data))


def _refusal(data: Any) -> str:
    kind = f"{type(data).__module__.split('.')[0]}.{type(data).__name__}".removeprefix("builtins.")
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        return f"Give a table, not a {kind}. For a file use the command `tsjax fill`."
    if _is(data, "polars", "LazyFrame"):
        return f"A {kind} cannot be filled. Call its collect() first."
    if is_dask(data):
        return "A Dask DataFrame can only go to tsjax.fill. For details, compute a part of it."
    return (
        f"A {kind} cannot be filled. Give a table of pandas, polars, Arrow, xarray or Dask, or a "
        "NumPy array."
    )


def _from_array(data: Any) -> Frame:
    array = np.ma.filled(data.astype(float), np.nan) if np.ma.isMA(data) else np.array(data)
    if array.dtype == object and array.ndim and types.infer_dtype(array.ravel()) != "string":
        array = pd.DataFrame(array).apply(pd.to_numeric).to_numpy(float).reshape(array.shape)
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

    def back(frame: pd.DataFrame) -> np.ndarray:
        return frame.to_numpy(copy=True).reshape(-1, *array.shape[1:])

    options = {"columns": "column1"} if array.ndim == 1 else {}
    return Frame(pd.DataFrame(array), back, plain=True, **options)

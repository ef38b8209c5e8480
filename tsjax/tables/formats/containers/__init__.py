"""Tables in memory. Each kind of Python object becomes a `Table`, and takes the fills back.

`open_container` sends an object to one of these:

pandas   DataFrames and Series. The others use its rules for reading a column.
polars   DataFrames and Series.
arrow    Tables, record batches and arrays, and so the contents of Parquet files.
xarray   DataArrays and Datasets, by way of a pandas DataFrame.
numpy    Arrays and lists, by way of a pandas DataFrame.
"""

from typing import Any, Protocol

from tsjax.errors import InputError
from tsjax.tables.formats.containers.arrow import ArrowContainer
from tsjax.tables.formats.containers.numpy import open_array
from tsjax.tables.formats.containers.pandas import open_pandas
from tsjax.tables.formats.containers.polars import PolarsContainer
from tsjax.tables.formats.containers.xarray import open_xarray
from tsjax.tables.settings import Settings
from tsjax.tables.table import Edits, Table


class Container(Protocol):
    """A user's table in memory."""

    table: Table
    options: dict[str, Any]  # Options of `tsjax.fill` that its form implies, such as the time.

    def edited(self, edits: Edits) -> Any:
        """Returns a copy of the user's object with the edits made."""

    def flags(self, edits: Edits) -> Any:
        """Returns the same kind of object, with True where a cell is filled."""


def open_container(data: Any, settings: Settings) -> Container:
    """Returns the container for a user's table, or refuses an object that is not one."""
    if _is(data, "pandas", "DataFrame", "Series"):
        return open_pandas(data)
    if _is(data, "polars", "DataFrame", "Series"):
        return PolarsContainer(data)
    if _is(data, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray"):
        return ArrowContainer(data)
    if _is(data, "xarray", "DataArray", "Dataset"):
        return open_xarray(data, settings)
    if isinstance(data, list | tuple) or _is(data, "numpy", "ndarray"):
        return open_array(data)
    if _is(data, "jaxlib", "ArrayImpl"):
        return open_array(data)
    raise InputError(_why_refused(data))


def is_dask(data: Any) -> bool:
    """Returns whether an object is a Dask DataFrame."""
    return _is(data, "dask", "DataFrame")


def _is(data: Any, library: str, *class_names: str) -> bool:
    """Returns what `isinstance` would, without importing the library."""
    return any(
        base.__module__.split(".")[0] == library and base.__name__ in class_names
        for base in type(data).__mro__
    )


def _why_refused(data: Any) -> str:
    """Returns the message for an object that cannot be filled."""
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

"""xarray's DataArray and Dataset, filled by way of a DataFrame.

Variables are columns, and each place along their other dimensions is a series. If a DataArray has
just one other dimension, that gives its columns, unless it is long or is named as the id.
"""

import math
from typing import Any

import numpy as np
lazy import pandas as pd

from tsjax.errors import InputError
from tsjax.tables.formats.containers.pandas import PandasContainer
from tsjax.tables.settings import Settings
from tsjax.tables.table import check_size
from tsjax.tables.time.date_fields import TIME_WORDS

_MAX_COLUMNS = 200


def open_xarray(data: Any, settings: Settings) -> PandasContainer:
    """Returns the container for a DataArray or a Dataset."""
    time = _time_dimension(data, settings)
    if hasattr(data, "data_vars"):
        return _as_long_table(data, time)
    if data.ndim == 2 and not settings.id and data.size <= _MAX_COLUMNS * len(data[time]):
        return _as_wide_table(data, time)
    name = "values" if data.name in (None, *data.coords) else data.name
    container = _as_long_table(data.to_dataset(name=name), time)
    to_dataset = container.restore
    container.restore = lambda frame: to_dataset(frame)[name].rename(data.name)
    container.options["columns"] = name
    return container


def _as_long_table(dataset: Any, time: Any) -> PandasContainer:
    """Returns a table with a column for each variable, indexed by every dimension, time last."""
    arrays = {key: array for key, array in dataset.data_vars.items() if time in array.dims}
    others = list(dict.fromkeys(d for array in arrays.values() for d in array.dims if d != time))
    sizes = {dimension: dataset.sizes[dimension] for dimension in (*others, time)}
    check_size(math.prod(sizes.values()), len(arrays))
    levels = [_labels(dataset, dimension, unique=dimension != time) for dimension in sizes]
    index = pd.MultiIndex.from_product(levels) if others else levels[0]
    columns = {key: array.variable.set_dims(sizes).values.ravel() for key, array in arrays.items()}

    def to_dataset(frame: pd.DataFrame) -> Any:
        """Returns a copy of the user's Dataset with the values and times of the long table."""
        series_shape = [sizes[dimension] for dimension in others]
        times = frame.index.get_level_values(-1)[: len(frame) // math.prod(series_shape)]
        result = _with_times(dataset, time, times)
        for key, array in arrays.items():
            values = frame[key].to_numpy().reshape(*series_shape, -1)
            # A variable that lacks a dimension was repeated along it.
            values = values[tuple(slice(None) if d in array.dims else 0 for d in sizes)]
            dimensions = [d for d in sizes if d in array.dims]
            values = values.transpose([dimensions.index(d) for d in array.dims])
            result[key] = result[key].copy(data=values.copy())
        return result

    options = {"time": str(time), "id": list(map(str, others))}
    frame = pd.DataFrame(columns, index)
    return PandasContainer(frame, to_dataset, only_readings=True, options=options)


def _as_wide_table(array: Any, time: Any) -> PandasContainer:
    """Returns a table with a column for each place along a DataArray's other dimension."""
    (other,) = (dimension for dimension in array.dims if dimension != time)
    values = array.transpose(time, other).values
    frame = pd.DataFrame(values, index=_labels(array, time), columns=_labels(array, other))

    def to_array(frame: pd.DataFrame) -> Any:
        """Returns a copy of the user's DataArray with the values and times of the wide table."""
        result = _with_times(array, time, frame.index).transpose(time, other)
        return result.copy(data=frame.to_numpy(copy=True)).transpose(*array.dims)

    return PandasContainer(frame, to_array, only_readings=True, options={"time": str(time)})


def _time_dimension(data: Any, settings: Settings) -> Any:
    """Returns the dimension that the user gave, or the one that is named like time or has dates."""
    names = list(data.dims)
    if settings.time:
        found = [name for name in names if str(name) == str(settings.time[0])]
    elif len(names) == 1:
        found = names
    else:
        found = [name for name in names if str(name).lower() in TIME_WORDS]
        found = found or [name for name in names if data[name].dtype.kind == "M"]
    if len(found) != 1:
        raise InputError(f"Name the time dimension with time=. It is one of {names}.")
    return found[0]


def _labels(data: Any, dimension: Any, *, unique: bool = False) -> pd.Index:
    """Returns a dimension's coordinates, or 0, 1, 2 ... if it has none that can serve as labels."""
    index = data.indexes.get(dimension)
    if index is None or index.nlevels > 1 or (unique and not index.is_unique):
        return pd.Index(np.arange(data.sizes[dimension]), name=str(dimension))
    if type(index).__name__ == "CFTimeIndex":  # A climate model's calendar, taken as numbers.
        return pd.Index(index.asi8, name=str(dimension))
    return index.rename(str(dimension))


def _with_times(data: Any, time: Any, times: pd.Index) -> Any:
    """Returns a copy that has these times, which include any inserted ones."""
    if len(times) == data.sizes[time]:
        return data.copy()
    if type(data.indexes[time]).__name__ == "CFTimeIndex":
        raise InputError("Rows cannot be inserted in a cftime calendar. Reindex the data first.")
    return data.reindex({time: times.rename(time)})

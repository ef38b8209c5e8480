"""xarray's DataArray and Dataset, by way of a DataFrame.

Variables are columns, and each place along their other dimensions is a series. The second
dimension of a DataArray that has only two is its columns, unless it is named as the id.
"""

from typing import Any

import numpy as np
import pandas as pd

from tsjax.errors import InputError
from tsjax.tables.formats.frames import Frame
from tsjax.tables.settings import Settings
from tsjax.tables.table import check_size
from tsjax.tables.time.fields import TIME_WORDS

_MOST_COLUMNS = 200


def from_xarray(data: Any, settings: Settings) -> Frame:
    time = _time_dimension(data, settings)
    single = not hasattr(data, "data_vars")
    if (
        single
        and data.ndim == 2
        and not settings.id
        and data.size <= _MOST_COLUMNS * len(data[time])
    ):
        return _as_columns(data, time)
    name = "values" if not single or data.name in (None, *data.coords) else data.name
    dataset = data.to_dataset(name=name) if single else data
    arrays = {key: array for key, array in dataset.data_vars.items() if time in array.dims}
    others = list(dict.fromkeys(d for array in arrays.values() for d in array.dims if d != time))
    sizes = {dimension: dataset.sizes[dimension] for dimension in (*others, time)}
    check_size(int(np.prod([*sizes.values()])), len(arrays))
    levels = [_labels(dataset, dimension, unique=dimension != time) for dimension in sizes]
    index = pd.MultiIndex.from_product(levels) if others else levels[0]
    columns = {key: one.variable.set_dims(sizes).values.ravel() for key, one in arrays.items()}

    def back(frame: pd.DataFrame) -> Any:
        shape = (*(sizes[dimension] for dimension in others), -1)
        times = frame.index.get_level_values(-1)
        result = _with_times(dataset, time, times[: len(times) // int(np.prod(shape[:-1]))])
        for key, array in arrays.items():
            values = frame[key].to_numpy().reshape(shape)
            # A variable that lacks a dimension was repeated along it.
            values = values[tuple(slice(None) if d in array.dims else 0 for d in sizes)]
            order = [[d for d in sizes if d in array.dims].index(d) for d in array.dims]
            result[key] = result[key].copy(data=values.transpose(order).copy())
        return result[name].rename(data.name) if single else result

    options = {"time": str(time), "id": list(map(str, others))} | (
        {"columns": name} if single else {}
    )
    return Frame(pd.DataFrame(columns, index), back, plain=True, **options)


def _as_columns(data: Any, time: Any) -> Frame:
    (other,) = (dimension for dimension in data.dims if dimension != time)
    values = data.transpose(time, other).values
    frame = pd.DataFrame(values, _labels(data, time, False), _labels(data, other, False))

    def back(frame: pd.DataFrame) -> Any:
        result = _with_times(data, time, frame.index).transpose(time, other)
        return result.copy(data=frame.to_numpy(copy=True)).transpose(*data.dims)

    return Frame(frame, back, plain=True, time=str(time))


def _time_dimension(data: Any, settings: Settings) -> Any:
    names = list(data.dims)
    if settings.time:
        found = [name for name in names if str(name) == str(settings.time[0])]
    else:
        dated = [name for name in names if data[name].dtype.kind == "M"]
        named = [name for name in names if str(name).lower() in TIME_WORDS]
        found = names if len(names) == 1 else named or dated
    if len(found) != 1:
        raise InputError(f"Name the time dimension with time=. It is one of {names}.")
    return found[0]


def _labels(data: Any, dimension: Any, unique: bool) -> pd.Index:
    index = data.indexes.get(dimension)
    if index is None or index.nlevels > 1 or (unique and not index.is_unique):
        return pd.Index(np.arange(data.sizes[dimension]), name=str(dimension))
    if type(index).__name__ == "CFTimeIndex":  # A climate model's calendar, taken as numbers.
        return pd.Index(index.asi8, name=str(dimension))
    return index.rename(str(dimension))


def _with_times(data: Any, time: Any, times: pd.Index) -> Any:
    if len(times) == data.sizes[time]:
        return data.copy()
    if type(data.indexes[time]).__name__ == "CFTimeIndex":
        raise InputError("Rows cannot be inserted in a cftime calendar. Reindex the data first.")
    return data.reindex({time: times.rename(time)})

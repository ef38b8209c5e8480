"""The forms in which an experiment may be told its data sets."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from tsjax import datasets
from tsjax.datasets import Dataset
from tsjax.errors import InputError

Sets = Sequence[str | Dataset] | Mapping[str, tuple[Any, Any]] | str | Dataset | None

_FORMS = 'Give names of sets, `Dataset`s, or your own arrays as {"name": (train, test)}.'


def listed(given: Sets) -> list[str | Dataset]:
    """The names and the user's own sets, as one list."""
    if isinstance(given, Mapping):
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in given.values()):
            raise InputError(f"Each set needs a training and a test array. {_FORMS}")
        return [datasets.from_arrays(*pair, name=name) for name, pair in given.items()]
    single = isinstance(given, str | os.PathLike | Dataset)
    items: Any = [] if given is None else [given] if single else given
    sets = [os.fspath(one) if isinstance(one, os.PathLike) else one for one in items]
    if not all(isinstance(one, str | Dataset) for one in sets):
        raise InputError(f"datasets holds something that is not a set. {_FORMS}")
    return sets


def load_sets(given: Sets, data_dir: str | None) -> list[Dataset]:
    """The named sets and then the user's own; with neither, the paper's seven."""
    own = [one for one in listed(given) if isinstance(one, Dataset)]
    names = [one for one in listed(given) if isinstance(one, str)]
    sets = (datasets.select(",".join(names), data_dir=data_dir) if names or not own else []) + own
    if len({dataset.name for dataset in sets}) < len(sets):
        raise InputError("Two sets have one name, which would mix their scores. Rename one.")
    return sets

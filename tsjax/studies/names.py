"""What tables call a user's functions, networks and other choices."""

import dataclasses
import functools
import sys
from collections.abc import Iterable, Iterator
from typing import Any

_MOST_DIFFERENCES = 3  # In one label.


def label(choice: object) -> str:
    """Returns a short name for a setting's value, which may be a user's function or network.

    >>> label(functools.partial(round, ndigits=2))
    'round(ndigits=2)'
    """
    choice = getattr(choice, "draw", choice)
    if isinstance(choice, functools.partial) and not hasattr(choice, "__name__"):
        options = ", ".join(f"{name}={label(value)}" for name, value in choice.keywords.items())
        return f"{label(choice.func)}({options})" if options else label(choice.func)
    if callable(choice):
        return getattr(choice, "__name__", type(choice).__name__)
    return str(getattr(choice, "name", choice))


def by_label(choices: Any) -> dict[str, Any]:
    """Returns the distinct choices by their labels.

    Those that would share a label, such as two networks of one class, are told apart by the
    attributes in which they differ or, failing that, by a number.
    """
    distinct: list[Any] = []
    for choice in [choices] if isinstance(choices, str) or callable(choices) else choices:
        if choice not in distinct:
            distinct.append(choice)
    labelled: dict[str, Any] = {}
    for choice in distinct:
        namesakes = [other for other in distinct if label(other) == label(choice)]
        name = label(choice) + _differences(choice, namesakes)
        labelled[f"{name} {len(labelled) + 1}" if name in labelled else name] = choice
    return labelled


def _differences(choice: Any, namesakes: Iterable[Any]) -> str:
    """Returns text such as "(widths=(8, 16))", or none if no attribute differs."""
    others = [dict(_attributes(other)) for other in namesakes]
    differing = [
        f"{path}={value}"
        for path, value in _attributes(choice)
        if path and any(other.get(path) != value for other in others)
    ]
    return f"({', '.join(differing[:_MOST_DIFFERENCES])})" if differing else ""


def _attributes(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Yields the path and the label of each setting of a network, and of the layers inside it."""
    nnx = sys.modules.get("flax.nnx")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value)]
        parts = {name: getattr(value, name) for name in names if name not in ("parent", "name")}
    elif nnx and isinstance(value, nnx.Module):
        public = {name: part for name, part in vars(value).items() if not name.startswith("_")}
        parts = {name: part for name, part in public.items() if not isinstance(part, nnx.Variable)}
    elif isinstance(value, list | tuple) and any(map(callable, value)):
        parts = {str(index): part for index, part in enumerate(value)}
    else:
        yield path, label(value)
        return
    for name, part in parts.items():
        yield from _attributes(part, f"{path}.{name}" if path else name)

"""What tables call a user's functions and other choices."""

import functools
from typing import Any


def label(choice: object) -> str:
    """A short name for a setting's value, which may be a user's function, network or drawing.

    >>> label(functools.partial(round, ndigits=2))
    'round(ndigits=2)'
    """
    choice = getattr(choice, "draw", choice)
    if isinstance(choice, functools.partial) and not hasattr(choice, "__name__"):
        options = ", ".join(f"{name}={label(value)}" for name, value in choice.keywords.items())
        return label(choice.func) + f"({options})" * bool(options)
    if callable(choice):
        return getattr(choice, "__name__", type(choice).__name__)
    return str(getattr(choice, "name", choice))


def by_label(choices: Any) -> dict[str, Any]:
    """The distinct choices by their labels. Two that share one, as lambdas do, are numbered."""
    labelled: dict[str, Any] = {}
    for choice in [choices] if isinstance(choices, str) or callable(choices) else choices:
        if choice not in labelled.values():
            name = label(choice)
            labelled[f"{name} {len(labelled) + 1}" if name in labelled else name] = choice
    return labelled

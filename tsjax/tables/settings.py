"""The options for filling a table, and how a message spells them."""

import dataclasses
import difflib
import math
import shlex
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from tsjax.errors import InputError

Bounds = tuple[float | None, float | None]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `tsjax.fill`, which documents them."""

    columns: Any = ()
    missing: Any = ()
    real: Any = ()
    kinds: Mapping[Any, str] = dataclasses.field(default_factory=dict)
    bounds: Bounds | Mapping[Any, Bounds] = (None, None)
    max_gap: int | None = None
    inside_only: bool = False
    past_only: bool = False
    time: Any = ()
    id: Any = ()
    date_format: str | None = None
    insert_rows: bool = False
    level: float = 0.9
    model: Any = None
    periods: Any = None
    fast: bool = False
    effort: float = 1
    without: Any = ()
    seed: int = 0

    @classmethod
    def from_keywords(cls, options: Mapping[str, Any]) -> Self:
        """Returns the settings, or raises TypeError with the nearest name for an unknown one."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in options.keys() - known:
            close = difflib.get_close_matches(name, known, 1)
            advice = f"Did you mean {close[0]}=?" if close else f"It has {', '.join(known)}."
            raise TypeError(f"tsjax.fill has no option {name}=. {advice}")
        return cls(**options)

    def __post_init__(self) -> None:
        for name in ("columns", "missing", "real", "time", "id", "without"):
            object.__setattr__(self, name, _as_tuple(getattr(self, name)))
        if self.periods is not None:
            object.__setattr__(self, "periods", _as_tuple(self.periods))
        object.__setattr__(self, "kinds", self.kinds or {})
        if not isinstance(self.kinds, Mapping):
            raise InputError(f'Give kinds by column, as in {{"wd": "angle"}}, not {self.kinds!r}.')
        if self.max_gap is not None and not (isinstance(self.max_gap, Real) and self.max_gap >= 1):
            raise InputError(f"The longest gap to fill must be 1 row or more, not {self.max_gap}.")
        if not 0 < self.level < 1:
            raise InputError(f"The level must lie between 0 and 1, as 0.9 does, not {self.level}.")
        if not 0 < self.effort < math.inf:
            raise InputError(f"The effort must be above 0, and is 1 by default, not {self.effort}.")
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**31):
            raise InputError(f"The seed must lie between 0 and 2**31, not {self.seed}.")


def _as_tuple(value: Any) -> tuple[Any, ...]:
    """Returns one item, several or None as a tuple. A string is one item."""
    if value is None:
        return ()
    return tuple(value) if np.iterable(value) and not isinstance(value, str) else (value,)


# `keyword` or `flag`: spells an option, and perhaps its value, as the user would type it.
Option = Callable[..., str]


def keyword(name: str, value: Any = None) -> str:
    """Returns an option as a keyword of `tsjax.fill`.

    >>> keyword("missing", -200), keyword("time", False), keyword("columns")
    ('missing=-200', 'time=False', 'columns=')
    """
    return f"{name}=" if value is None else f"{name}={value!r}"


def flag(name: str, value: Any = None) -> str:
    """Returns an option as a flag of `tsjax fill`.

    >>> flag("missing", -200), flag("time", False), flag("insert_rows", True), flag("id", "a b")
    ('--missing=-200', '--time=none', '--insert-rows', "--id='a b'")
    """
    spelled = "--" + {"kinds": "kind"}.get(name, name).replace("_", "-")
    if value is None or value is True:
        return spelled
    if isinstance(value, dict):
        value = ",".join(f"{key}={item}" for key, item in value.items())
    elif isinstance(value, list):
        value = ",".join(value)
    return f"{spelled}={'none' if value is False else shlex.quote(str(value))}"

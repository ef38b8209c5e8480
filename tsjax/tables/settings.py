"""What a user may say about how to fill a table. Nothing is required."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

Bounds = tuple[float | None, float | None]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `tsjax.fill`, which documents them."""

    columns: Any = ()
    missing: Any = ()
    real: Any = ()
    time: Any = ()
    id: Any = ()
    date_format: str | None = None
    insert_rows: bool = False
    max_gap: int | None = None
    bounds: Bounds | Mapping[Any, Bounds] = (None, None)
    level: float = 0.9
    model: Any = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("columns", "missing", "real", "time", "id"):
            value = getattr(self, name)
            listed = () if value is None else (value,) if np.isscalar(value) else tuple(value)
            object.__setattr__(self, name, listed)
        if self.max_gap is not None and not self.max_gap >= 1:
            raise ValueError(f"The longest gap to fill must be 1 or more, not {self.max_gap}.")
        if not 0 < self.level < 1:
            raise ValueError(f"The level must lie between 0 and 1, as 0.9 does, not {self.level}.")
        if not 0 <= self.seed < 2**31:
            raise ValueError(f"The seed must lie between 0 and 2**31, not {self.seed}.")

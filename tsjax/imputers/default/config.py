"""What a user may choose, and how much work each choice buys."""

import dataclasses
import math
from collections.abc import Collection, Mapping, Sequence

from tsjax.errors import InputError
from tsjax.imputers.default.experts import EXPERTS, Expert

STAGES = ("warp", "glitches", "jumps", "trend", "cycles", "other series", "stacker", "network")
PARTS = (*EXPERTS, *STAGES)
SLOW_PARTS = ("regression", "anomalies", "short recurrence", "network")
LEAST_TO_TUNE = 6000  # Readings. On fewer, a network learns only their noise.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The options of `tsjax.fit`, which documents them."""

    seed: int = 0
    fast: bool = False
    effort: float = 1
    without: Collection[str] = ()
    periods: Sequence[float] | None = None
    calendar: Sequence[float] = ()  # The day, week and year, in steps. Used if the data has them.
    experts: Mapping[str, Expert] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        left_out = {self.without} if isinstance(self.without, str) else set(self.without)
        if unknown := left_out - {*PARTS, *self.experts}:
            raise InputError(f"Unknown part {min(unknown)!r}. Choose from: {', '.join(PARTS)}.")
        object.__setattr__(self, "without", frozenset(left_out | set(SLOW_PARTS * bool(self.fast))))
        if not 0 < self.effort <= 1000:
            raise InputError(f"effort must be above 0 and at most 1,000, not {self.effort}.")
        if self.fast and self.effort > 1:
            raise InputError("fast asks for less work and effort for more. Give one of them.")
        if not all(2 <= period < math.inf for period in self.periods or ()):
            raise InputError(f"A period must be 2 steps or more, not {self.periods}.")
        if not self.chosen_experts():
            raise InputError("Every expert is left out. Keep at least one, such as 'line'.")

    def uses(self, part: str) -> bool:
        return part not in self.without

    def leaving_out(self, part: str) -> "Config":
        return dataclasses.replace(self, without={*self.without, part})

    def for_data(self, readings: int) -> "Config":
        """Without what so few readings cannot teach."""
        return self if readings >= LEAST_TO_TUNE else self.leaving_out("network")

    def chosen_experts(self) -> dict[str, Expert]:
        every = EXPERTS | {name: Expert(*pair) for name, pair in self.experts.items()}
        return {name: expert for name, expert in every.items() if self.uses(name)}

    @property
    def tunes(self) -> bool:
        return self.uses("network") and self.uses("stacker")

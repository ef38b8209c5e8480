"""The options of a fit, and the fixed description of the model that a fit arrives at."""

import dataclasses
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

from tsjax.errors import InputError
from tsjax.imputers.default.experts import EXPERTS, Expert
from tsjax.imputers.default.window import TimeAxis
lazy from tsjax import storage

# The parts that are not experts. "stacker" is the shipped network that corrects the experts' blend.
# "network" is only its fine-tuning on the user's data, so leaving out "stacker" leaves out both.
STAGES = ("warp", "glitches", "jumps", "trend", "cycles", "other series", "stacker", "network")
PARTS = (*EXPERTS, *STAGES)  # The names that `without` takes.
MIN_READINGS_TO_TUNE = 6000  # On fewer, the network learns only their noise.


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
        if self.fast:
            left_out.update(name for name, expert in EXPERTS.items() if expert.slow)
            left_out.add("network")
        object.__setattr__(self, "without", frozenset(left_out))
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

    def leaving_out(self, part: str) -> Self:
        """Returns the config with one more part in `without`."""
        return dataclasses.replace(self, without={*self.without, part})

    def for_data(self, readings: int) -> Self:
        """Returns the config without `network`, if there are too few readings to train it."""
        return self if readings >= MIN_READINGS_TO_TUNE else self.leaving_out("network")

    def chosen_experts(self) -> dict[str, Expert]:
        """Returns the built-in experts and then the user's own, less those that are left out."""
        every = EXPERTS | {name: Expert(*pair) for name, pair in self.experts.items()}
        return {name: expert for name, expert in every.items() if self.uses(name)}

    @property
    def tunes(self) -> bool:
        """Whether the stacker is fine-tuned on the user's data."""
        return self.uses("network") and self.uses("stacker")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelStructure:
    """The part of a fitted model that is not arrays. Under `jit` it is static."""

    time_axis: TimeAxis
    experts: tuple[tuple[str, Expert], ...]  # In the order in which they run.
    without: frozenset[str]
    # The channels that varied and had enough readings in training. The others are interpolated.
    modelled_channels: tuple[int, ...]
    unseen_channels: tuple[int, ...]  # Those that had no reading at all.

    def uses(self, part: str) -> bool:
        return part not in self.without

    def to_tree(self) -> dict[str, Any]:
        """Returns the fields for a model file, with names in place of the experts' functions."""
        own = [name for name, expert in self.experts if EXPERTS.get(name) != expert]
        return storage.fields_of(self) | {"experts": list(dict(self.experts)), "own_experts": own}

    @classmethod
    def from_tree(cls, tree: dict[str, Any], experts: Mapping[str, Expert] | None = None) -> Self:
        """Returns the structure in a model file. `experts` are the user's own, passed to `load`."""
        own = {name: Expert(*pair) for name, pair in (experts or {}).items()}
        if lacking := [name for name in tree.pop("own_experts") if name not in own]:
            raise InputError(
                f"The model has an expert of your own, and a file holds no code. Pass it again: "
                f"tsjax.load(path, experts={{{lacking[0]!r}: ...}})."
            )
        named = tuple((name, (EXPERTS | own)[name]) for name in tree["experts"])
        return storage.from_fields(cls, tree | {"experts": named})

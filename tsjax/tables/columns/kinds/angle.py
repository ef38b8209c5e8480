"""An angle, such as a wind direction or a longitude."""

import dataclasses
import math
from collections.abc import Callable
from typing import ClassVar, Self

import numpy as np

from tsjax.tables.columns.kinds.base import ColumnPosterior, Kind, Readings, Sample, normal_cdf
from tsjax.tables.time.gaps import interpolate

_BEARING_WORDS = {"direction", "dir", "wd", "wdir", "wdf", "winddir", "winddirection", "mwd"}
_BEARING_WORDS |= {"windrichtung", "heading", "bearing", "azimuth", "course", "cog", "drct"}
# These are angles too, but often stay within a small arc, and are then best filled as numbers.
_ANGLE_WORDS = {"angle", "phase", "yaw", "lon", "lng", "long", "longitude", "deg", "rad"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Angle(Kind):
    """The imputer gets the sine and the cosine, so that a fill takes the short way round.

    An interval runs upwards from its lower end, so it may be from 350 to 10.
    """

    name: ClassVar[str] = "angle"
    circular: ClassVar[bool] = True
    can_be_suspect: ClassVar[bool] = False
    has_total: ClassVar[bool] = False
    has_seasonal_mean: ClassVar[bool] = False
    in_sums: ClassVar[bool] = False
    in_orders: ClassVar[bool] = False

    start: float = 0.0  # The lowest angle: 0, or minus half a turn.
    turn: float = 360.0  # A full circle: 360 or 2π.

    @classmethod
    def matches(cls, readings: Readings) -> bool:
        """Returns whether it fits on a circle, and is headed like a bearing or wraps around."""
        start, turn = _find_circle(readings)
        if readings.lowest < start - turn / 1000 or readings.highest > start + turn * 1.001:
            return False
        span = (readings.highest - readings.lowest) / turn
        if readings.words & _BEARING_WORDS and turn == 360:
            return span > 1 / 8 or readings.highest > 315
        changes = np.abs(readings.changes) / turn
        wraps = changes > 0.75
        if readings.words & (_BEARING_WORDS | _ANGLE_WORDS):
            return bool(wraps.any()) and span > 0.8
        if wraps.sum() < 3 or span < 0.95 or len(readings.histogram.values) < 20:
            return False
        # With no hint in the header, tell wraps from noise: other large changes must be rare, and
        # a wrap, taken the short way round, must be about as small as the usual change.
        large_changes = ((changes > 0.25) & ~wraps).sum()
        usual_change = np.median(changes[(changes > 0) & ~wraps])
        usual_wrap = np.median(1 - changes[wraps])
        return bool(large_changes < wraps.sum() / 2 and usual_wrap < 3 * usual_change)

    @classmethod
    def fit(cls, readings: Readings) -> Self:
        """Returns the angle with bounds that write north as the column does: 0, 360 or either."""
        start, turn = _find_circle(readings)
        uses_360, uses_0 = readings.highest >= start + turn, readings.lowest <= start
        low = start + 1e-5 * turn if uses_360 and not uses_0 else start
        high = start + turn if uses_360 else start + turn * (1 - 1e-8)
        return cls(low=low, high=high, start=start, turn=turn)

    def describe(self) -> str:
        return "an angle" if self.turn == 360 else "an angle in radians"

    def channel_suffixes(self) -> tuple[str, ...]:
        return " (sine)", " (cosine)"

    def encode(self, readings: np.ndarray, time: np.ndarray) -> np.ndarray:
        radians = readings * (math.tau / self.turn)
        return np.column_stack([np.sin(radians), np.cos(radians)])

    def decode(self, posterior: ColumnPosterior) -> np.ndarray:
        """Returns the circular mean, atan2(E[sin], E[cos])."""
        return np.arctan2(posterior.mean[:, 0], posterior.mean[:, 1]) * (self.turn / math.tau)

    def decode_sample(self, posterior: ColumnPosterior, sample: Sample) -> np.ndarray:
        """Returns a quantile of the wrapped normal distribution about the circular mean.

        Its deviation s comes from Var[sin] + Var[cos] = 1 - exp(-s²). The quantile lies no
        further out than that of a uniform direction.
        """
        variance = np.minimum((posterior.std() ** 2).sum(axis=1), 1 - 1e-9)
        z_scores = sample.z_scores[:, 0]
        normal_offset = np.sqrt(-np.log1p(-variance)) * np.abs(z_scores)
        uniform_offset = np.abs(2 * normal_cdf(z_scores) - 1) * math.pi
        radians = np.sign(z_scores) * np.minimum(normal_offset, uniform_offset)
        return self.decode(posterior) + radians * (self.turn / math.tau)

    def wrap(self, values: np.ndarray, rounding: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Returns the rounded angles on the circle, with north written as the column writes it."""
        values = (rounding(values) - self.start) % self.turn + self.start
        return np.where(values < self.low, self.start + self.turn, values)

    def interpolate(self, readings: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Returns straight lines that take the short way round."""
        unwrapped = readings.copy()
        observed = ~np.isnan(readings)
        unwrapped[observed] = np.unwrap(readings[observed], period=self.turn)
        return interpolate(time, unwrapped)

    def error(self, fills: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Returns the signed difference, the short way round."""
        return (fills - truth + self.turn / 2) % self.turn - self.turn / 2

    def distance_up(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return (end - start) % self.turn

    def covers(self, lower: np.ndarray, upper: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self.distance_up(lower, values) <= self.distance_up(lower, upper)


def _find_circle(readings: Readings) -> tuple[float, float]:
    """Returns the `start` and the `turn` that the readings' range and header suggest."""
    largest = max(-readings.lowest, readings.highest)
    span = readings.highest - readings.lowest
    looks_like_radians = largest < 6.3 and span > 3 and not readings.whole
    turn = math.tau if looks_like_radians or "rad" in readings.words else 360.0
    start = -turn / 2 if readings.lowest < 0 else 0.0
    return start, turn

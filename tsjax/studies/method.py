"""What the evaluator asks of an imputer."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tsjax.imputers.default.api import Interval

Filler = Callable[[Any], Any]
"""Takes series or a table with NaN in the gaps to the fill, or to a `Fill`."""


class Fill(NamedTuple):
    """A fill with more to it than one value for each cell. Each part has the input's form.

    Attributes:
        values: The fill that squared errors score.
        lower: The lower end of a 90% interval.
        upper: Its upper end.
        quantiles: Takes a list of levels to one array for each.
        own_scores: Takes the truth, once the fill is made, to scores that only this method has.
    """

    values: Any
    lower: Any = None
    upper: Any = None
    quantiles: Callable[[Sequence[float]], Any] | None = None
    own_scores: Callable[[Any], dict[str, float]] | None = None


def as_fill(result: Any) -> Fill:
    """Returns as a `Fill` whatever a `Filler` gave, `tsjax.impute_interval`'s triple included."""
    return Fill(*result) if isinstance(result, Fill | Interval) else Fill(result)


@dataclasses.dataclass(frozen=True)
class Method:
    """An imputer, as two steps so that one fit can serve many cases.

    Attributes:
        name: What its rows are called.
        fit: Takes the training data and a seed to a `Filler`. For a table, that data is the gappy
            table itself.
        refits: Whether each run fits it again with the run's seed. If not, one fit serves all.
        takes: "series" for arrays, "tables" for DataFrames, or both.
        settings: Plain values that decide its fills, such as a version that you raise with each
            edit. With them, a resumed experiment reuses its scores. Without, it runs again.
        threaded: A study may run it in a thread while its networks train. It must not use JAX.
        description: A phrase that says what it is, for the legend under a table.
    """

    name: str
    fit: Callable[[Any, int], Filler]
    refits: bool = True
    takes: tuple[str, ...] = ("series", "tables")
    settings: Any = None
    threaded: bool = False
    description: str = ""

"""The experts, by name. A new one is a pair of functions and an entry here, or in `experts=`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tsjax.imputers.default.experts import (
    anomalies,
    gramian,
    line,
    recurrence,
    regression,
    spectrum,
)
from tsjax.imputers.default.window import Estimate, Window


class Expert(NamedTuple):
    """One way to estimate hidden cells, as two pure functions.

    `fit(rng, train)` gives parameters: arrays, in dicts if there are several. `predict(params,
    window)` gives a mean and a variance for every cell, which on a reading should come from the
    other cells. Either returns None for data that it cannot serve.
    """

    fit: Callable[[np.random.Generator, Window], Any]
    predict: Callable[[Any, Window], Estimate | tuple[Any, Any] | None]
    guesses: bool = False  # Whether the experts after it start from its estimate.


EXPERTS = {
    "line": Expert(line.fit, line.predict, guesses=True),
    "spectrum": Expert(spectrum.fit_alone, spectrum.predict, guesses=True),
    "coherence": Expert(spectrum.fit_together, spectrum.predict, guesses=True),
    "regression": Expert(regression.fit, regression.predict),
    "anomalies": Expert(anomalies.fit, anomalies.predict),
    "gramian": Expert(gramian.fit, gramian.predict),
    "long recurrence": Expert(recurrence.fit_long, recurrence.predict_long, guesses=True),
    "short recurrence": Expert(recurrence.fit_short, recurrence.predict_short),
}

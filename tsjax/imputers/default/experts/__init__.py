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

    The experts are tried on data that is held out from their fit. To save time there, `refit(rng,
    params, train)` may keep whatever a fit to all the data has not learned by heart.
    """

    fit: Callable[[np.random.Generator, Window], Any]
    predict: Callable[[Any, Window], Estimate | tuple[Any, Any] | None]
    guesses: bool = False  # Whether the experts after it start from its estimate.
    refit: Callable[[np.random.Generator, Any, Window], Any] | None = None


EXPERTS = {
    "line": Expert(line.fit, line.predict, guesses=True),
    "spectrum": Expert(spectrum.fit_alone, spectrum.predict, True, spectrum.refit),
    "coherence": Expert(spectrum.fit_together, spectrum.predict, True, spectrum.refit),
    "regression": Expert(regression.fit, regression.predict, refit=regression.refit),
    "anomalies": Expert(anomalies.fit, anomalies.predict, refit=anomalies.refit),
    "gramian": Expert(gramian.fit, gramian.predict, refit=gramian.refit),
    "long recurrence": Expert(
        recurrence.fit_long, recurrence.predict_long, True, recurrence.refit_long
    ),
    "short recurrence": Expert(recurrence.fit_short, recurrence.predict_short),
}

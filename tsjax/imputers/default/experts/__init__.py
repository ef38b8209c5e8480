"""The experts: models that each estimate every cell, and whose estimates the stacker combines.

    line.py       The straight line across a gap.
    spectral/     Stationary Gaussian processes: `spectrum` and `coherence`.
    regression/   Each channel from related ones and from the cycles: `regression` and `anomalies`.
    gramian.py    A Gaussian whose covariance is the Gram matrix of aligned series.
    recurrence/   Nearest neighbours: `long recurrence` and `short recurrence`.
    common.py     What several of them use.

To add an expert, write one file here with `fit` and `predict` (see `Expert`; line.py is the
simplest example), and give it one entry in `EXPERTS`. Its weight is learned from held-out gaps, its
parameters are saved with the model, and `without=` takes its name. The shipped stacker treats it as
an unknown expert until experiments/pretrain.py is run again, which gives it weights of its own.

To try one without changing the package, pass `experts={name: (fit, predict)}` to `tsjax.fit`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tsjax.imputers.default.experts import gramian, line
from tsjax.imputers.default.experts.recurrence import expert as recurrence
from tsjax.imputers.default.experts.regression import anomalies
from tsjax.imputers.default.experts.regression import expert as regression
from tsjax.imputers.default.experts.spectral import expert as spectral
from tsjax.imputers.default.window import Estimate, Window


class Expert(NamedTuple):
    """One way to estimate hidden cells, as pure functions.

    Attributes:
        fit: `fit(rng, train)` returns the parameters as arrays, in nested dicts if there are
            several, or None if the expert does not apply to the data. It gets NumPy's arrays.
        predict: `predict(params, window)` returns a mean and a variance for every cell, or None if
            the expert does not apply to the window. For a reading they should come from the other
            cells. A variance of 0 means that it has no estimate of that cell. The window may hold
            JAX's arrays, so take the array functions from `tsjax._arrays.namespace`, or outside
            the package from `window.values.__array_namespace__()`.
        updates_guess: Whether the later experts find this one's estimate in the window's gaps.
        refit: A quicker `fit`, for when the experts are fitted again without some held-out cells.
            `refit(rng, params, train)` may keep any of the full fit's `params` that could not have
            memorised a reading.
        slow: Whether `fast=True` leaves out this entry of `EXPERTS`.
    """

    fit: Callable[[np.random.Generator, Window], Any]
    predict: Callable[[Any, Window], Estimate | tuple[Any, Any] | None]
    updates_guess: bool = False
    refit: Callable[[np.random.Generator, Any, Window], Any] | None = None
    slow: bool = False


# They run in this order.
EXPERTS = {
    "line": Expert(line.fit, line.predict, updates_guess=True),
    "spectrum": Expert(
        spectral.fit_independent, spectral.predict, refit=spectral.refit, updates_guess=True
    ),
    "coherence": Expert(
        spectral.fit_joint, spectral.predict, refit=spectral.refit, updates_guess=True
    ),
    "regression": Expert(regression.fit, regression.predict, refit=regression.refit, slow=True),
    "anomalies": Expert(anomalies.fit, anomalies.predict, refit=anomalies.refit, slow=True),
    "gramian": Expert(gramian.fit, gramian.predict, refit=gramian.refit),
    "long recurrence": Expert(
        recurrence.fit_long,
        recurrence.predict_long,
        refit=recurrence.refit_long,
        updates_guess=True,
    ),
    "short recurrence": Expert(recurrence.fit_short, recurrence.predict_short, slow=True),
}

"""Other people's imputers. A peer's library is imported only when the peer runs."""

import functools
from collections.abc import Callable

import pandas as pd
from scipy import interpolate

from tsjax.imputers import baselines
from tsjax.studies.benchmarks.peers import (
    chronos,
    interpolators,
    learners,
    networks,
    seasonal,
    trees,
)
from tsjax.studies.method import Method

_once = functools.partial(Method, refits=False)
_on_series = functools.partial(_once, takes=("series",))


def _on_tables(name: str, fill: Callable[..., pd.DataFrame]) -> Method:
    return _once(name, lambda _, seed: functools.partial(fill, seed=seed), takes=("tables",))


PEERS = (
    _once("linear", interpolators.through(interpolators.line)),
    _once("pchip", interpolators.through(interpolate.PchipInterpolator)),
    _once("akima", interpolators.through(interpolate.Akima1DInterpolator)),
    _once("cubic", interpolators.through(interpolate.CubicSpline)),
    _once("adjacent_mean", interpolators.in_float32(baselines.adjacent_mean)),
    _once("ar3", interpolators.in_float32(baselines.autoregressive)),
    _on_series("gp", learners.gaussian_process),
    _on_series("knn", learners.knn),
    _on_series("iterative", learners.iterative),
    _on_series("saits", networks.saits),
    _on_series("helix", networks.helix),
    _on_tables("seasonal", seasonal.fill),
    _on_tables("trees", trees.fill),
    _on_tables("chronos2", lambda table, seed: chronos.fill(table)),
)

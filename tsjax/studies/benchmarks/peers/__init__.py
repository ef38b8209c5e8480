"""The peers: established imputers that tsjax is compared with. `PEERS` lists them.

interpolators.py   Curves through one channel's readings, for collections and for tables.
scikit_learn.py    A Gaussian process, nearest neighbours and iterative imputation, for collections.
networks.py        Deep imputers through PyPOTS, for collections.
seasonal.py        A seasonal profile, for tables.
trees.py           Gradient-boosted trees, for tables.
table_arrays.py    A table as arrays, which the last two share.
chronos.py         A pretrained forecaster, for tables.
extras.py          Imports a peer's library when the peer runs, or says how to get it.
"""

import functools
from collections.abc import Callable

import pandas as pd
from scipy import interpolate

from tsjax.imputers import baselines
from tsjax.studies.benchmarks.peers import (
    chronos,
    interpolators,
    networks,
    scikit_learn,
    seasonal,
    trees,
)
from tsjax.studies.method import Method


def _on_both(name: str, fit: interpolators.FitFunction) -> Method:
    """Returns a method for collections and for tables, which is fitted once for all runs."""
    return Method(name, fit, refits=False)


def _on_series(name: str, fit: interpolators.FitFunction) -> Method:
    """Returns a method for collections only, which is fitted once for all runs."""
    return Method(name, fit, refits=False, takes=("series",))


def _on_tables(name: str, fill: Callable[..., pd.DataFrame]) -> Method:
    """Returns a method for tables only. `fill(table, seed)` learns from the table that it fills."""

    def fit(table: pd.DataFrame, seed: int) -> Callable[[pd.DataFrame], pd.DataFrame]:
        return functools.partial(fill, seed=seed)

    return Method(name, fit, refits=False, takes=("tables",))


PEERS = (
    _on_both("linear", interpolators.from_curve(interpolators.line)),
    _on_both("pchip", interpolators.from_curve(interpolate.PchipInterpolator)),
    _on_both("akima", interpolators.from_curve(interpolate.Akima1DInterpolator)),
    _on_both("cubic", interpolators.from_curve(interpolate.CubicSpline)),
    _on_both("adjacent_mean", interpolators.from_baseline(baselines.adjacent_mean)),
    _on_both("ar3", interpolators.from_baseline(baselines.autoregressive)),
    _on_series("gp", scikit_learn.gaussian_process),
    _on_series("knn", scikit_learn.knn),
    _on_series("iterative", scikit_learn.iterative),
    _on_series("saits", networks.saits),
    _on_series("helix", networks.helix),
    _on_tables("seasonal", seasonal.fill),
    _on_tables("trees", trees.fill),
    _on_tables("chronos2", lambda table, seed: chronos.fill(table)),
)

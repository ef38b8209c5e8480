"""Scores that others published. They are quoted, and were not run here."""

import pandas as pd

# The mean absolute errors of HELIX, CSDI and SAITS, by data set and pattern.
_TSI_BENCH = {
    ("beijing", "point10"): (0.073, 0.102, 0.155),
    ("beijing", "point50"): (0.102, 0.144, 0.194),
    ("beijing", "point90"): (0.190, 0.423, 0.331),
    ("beijing", "runs"): (0.166, 0.211, 0.223),
    ("etth1", "point10"): (0.128, 0.151, 0.144),
    ("etth1", "point50"): (0.189, 0.318, 0.223),
    ("etth1", "point90"): (0.429, 0.640, 0.507),
    ("etth1", "runs"): (0.489, 0.558, 0.635),
    ("physionet", "point10"): (0.215, 0.252, 0.257),
}
MAE = {
    ("aqi36", "fixed"): {"PriSTI": 9.03, "CSDI": 9.51, "GRIN": 12.08, "BRITS": 14.50},
    **{
        case: dict(zip(("HELIX", "CSDI", "SAITS"), row, strict=True))
        for case, row in _TSI_BENCH.items()
    },
}
_PRISTI_CRPS = 0.0997  # On aqi36.
_T1_MSE = {"ETTh1": 0.049, "ETTh2": 0.036}

SOURCES = """\
HELIX, CSDI, SAITS, PriSTI, GRIN and BRITS are quoted, and were not run here.
HELIX (Zhang et al., ICML 2026) is from the tables of github.com/milaogou/HELIX.
Except on aqi36, CSDI and SAITS are from TSI-Bench (Du et al., 2024), on other draws of the gaps.
On aqi36 all figures are on the same cells as ours. PriSTI's (ICDE 2023) are from a third party's
notes on the paper, and it also uses the stations' coordinates."""
T1_SOURCE = (
    "T1 (ICLR 2026) has a mean of {ETTh1} on ETTh1 and {ETTh2} on ETTh2, over 10, 30, 50 and 70% "
    "hidden. That is quoted from a third party's notes on the paper, and was not run here."
).format(**_T1_MSE)


def quoted(results: pd.DataFrame) -> pd.DataFrame:
    """Returns a row for each published score of a case that is in `results`."""
    rows = [
        {"dataset": dataset, "pattern": pattern, "method": method, "mae": mae, "source": "quoted"}
        | ({"crps": _PRISTI_CRPS} if method == "PriSTI" else {})
        for (dataset, pattern), scores in MAE.items()
        for method, mae in scores.items()
    ]
    return results[["dataset", "pattern", "seed"]].drop_duplicates().merge(pd.DataFrame(rows))

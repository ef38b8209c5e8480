"""The gate's tests, and the targets of each."""

from typing import Any, NamedTuple

from tsjax.datasets import PAPER_SETS
from tsjax.studies.benchmarks import records
from tsjax.studies.benchmarks.checks import Check, by_seed, coverage_by_gap, each, mean_of

OTHER_SETS = (
    *("Adiac", "ArrowHead", "Beef", "CBF", "Chinatown", "CricketX", "DodgerLoopDay", "ECGFiveDays"),
    *("Earthquakes", "GunPoint", "HouseTwenty", "ItalyPowerDemand", "Lightning7"),
    *("MelbournePedestrian", "PickupGestureWiimoteZ", "PowerCons", "Trace", "TwoLeadECG"),
)
_FIELD = (
    *("building_meters", "carparts_long", "flux_tharandt", "fuel_monthly", "river_cauquenes"),
    *("solar_pv", "stocks"),
)
_RECORDINGS = (
    *("tsAirgap.csv", "tsNH4.csv", "tsHeating.csv.gz", "ETTh1.csv", "ETTh2.csv"),
    *("weather_2012.csv", "nyc_taxi.csv"),
)
HIGH_EFFORT = 10


class Suite(NamedTuple):
    """One test.

    Attributes:
        settings: Of its `Comparison`.
        checks: Its targets.
        stored: The file of its peers' scores.
        stronger: A file of further scores, which count in `gain_over_all` but in no target.
        peers: Those that are quick enough to run each time.
        files: Its tables, within the data folder.
        harder: The targets from `HIGH_EFFORT` on, where they differ.
    """

    settings: dict[str, Any]
    checks: tuple[Check, ...]
    stored: str | None = None
    stronger: str | None = None
    peers: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    harder: tuple[Check, ...] | None = None


def _gains(overall: float | None = None, least: float | None = None) -> tuple[Check, ...]:
    return Check("gain", by_seed("gain"), overall), Check("least gain", each("gain"), least)


def _field(names: tuple[str, ...], checks: tuple[Check, ...], *seeds: int) -> Suite:
    files = tuple(f"field/{name}.csv" for name in names)
    settings = {"test": "field", "seeds": seeds}
    return Suite(settings, checks, "field_reference.csv", "field.csv", files=files)


def _ett(test: str, *limits: float) -> Suite:
    pairs = zip(("ETTh1", "ETTh2"), limits, strict=True)
    checks = [Check("mean MSE", mean_of("mse", name), most=limit) for name, limit in pairs]
    return Suite({"test": test}, (*checks, _COVERAGE))


_COVERAGE = Check("coverage", mean_of("coverage"))
_BY_GAP = Check("least coverage by gap", coverage_by_gap, 0.8)
_CALIBRATED = _COVERAGE._replace(least=0.87, most=0.93), _BY_GAP
_BY_CASE = Check("least coverage by case", each("coverage"), 0.8)
_NEAR_A_LINE = Check("error over a line's", each("against_linear"), most=1.05)
_OVER_ALL = Check("gain, with the stronger peers", by_seed("gain_over_all"))
_FIELD_CHECKS = (*_gains(1.2, 0.95), _OVER_ALL, *_CALIBRATED, _BY_CASE)
_FEW = {"datasets": (*OTHER_SETS, *PAPER_SETS), "test_series": 100}

FULL = {
    "field": _field(_FIELD, _FIELD_CHECKS, 0),
    "published": Suite(
        {"test": "published"},
        (*_gains(1.05, 0.92), Check("seconds for a case", each("seconds"), most=120), *_CALIBRATED),
        "published.csv",
        harder=(
            *_gains(1.15, 1),
            Check("CRPS", mean_of("crps", "aqi36"), most=records.AQI36_CRPS),
            Check("seconds for a case", each("seconds"), most=900),
            Check("peak memory, GB", each("peak_gb"), most=6),
            *_CALIBRATED,
        ),
    ),
    "collections": Suite(
        {"datasets": PAPER_SETS}, (*_gains(1.7, 0.9), *_CALIBRATED), "collections.csv"
    ),
    "recordings": Suite(
        {"test": "recordings"},
        (*_gains(1.89), *_CALIBRATED),
        "recordings.csv",
        files=tuple(f"real/{name}" for name in _RECORDINGS),
    ),
    "field_fresh": _field(_FIELD, _FIELD_CHECKS, 1, 2),
    "others": Suite(
        {
            "datasets": OTHER_SETS,
            "patterns": ("point20", "point50", "block20", "point80"),
            "test_series": 200,
        },
        (*_gains(1.94), *_CALIBRATED),
        "collections.csv",
    ),
    "ett": _ett("ett", 0.0356, 0.0355),
    "ett_t1": _ett("ett_t1", *records.T1_MSE.values()),
    "five": Suite(_FEW | {"train_series": 5}, (_NEAR_A_LINE, _COVERAGE), peers=("linear",)),
    "twenty": Suite(
        _FEW | {"train_series": 20}, (*_gains(), _NEAR_A_LINE, _COVERAGE), "collections.csv"
    ),
    "shifted": Suite(
        {"test": "shifted", "datasets": PAPER_SETS, "test_series": 100},
        (_NEAR_A_LINE, _COVERAGE),
        peers=("linear",),
    ),
}
MAIN = ("field", "published", "collections", "recordings")

_SMALL = {"seeds": (3,), "split": "validation", "datasets": ("ECG200",)}
QUICK = {
    "field": _field(
        ("building_meters", "fuel_monthly", "solar_pv"),
        (*_gains(least=0.95), _COVERAGE, _BY_GAP, _BY_CASE),
        3,
    )._replace(stored="field.csv", stronger=None),
    "published": Suite(
        _SMALL | {"test": "published", "datasets": ("etth1",), "patterns": ("point50",)},
        (*_gains(), _COVERAGE),
        peers=("linear",),
    ),
    "five": Suite(_SMALL | {"train_series": 5}, (_NEAR_A_LINE, _COVERAGE), peers=("linear",)),
    "shifted": Suite(_SMALL | {"test": "shifted"}, (_NEAR_A_LINE, _COVERAGE), peers=("linear",)),
    "collections": Suite(
        _SMALL, (*_gains(least=0.9), _COVERAGE), peers=("linear", "pchip", "akima", "gp", "knn")
    ),
}
"""For daily work, and so on gaps and splits that no reported figure uses."""

"""The gate's tests, each with the figures that the default imputer reaches in it.

A limit is such a reference figure, loosened by a tolerance. When the imputer improves, write its
new figures here and in docs/accuracy.md.
"""

from typing import Any, NamedTuple

from tsjax.datasets import PAPER_SETS
from tsjax.studies.gate.checks import (
    Check,
    coverage_by_gap,
    each_case,
    geometric_mean_of,
    mean_of,
)

# Another machine, or a change in the order of random draws, moves a mean by 1 or 2%.
MEAN_TOLERANCE = 0.03
CASE_TOLERANCE = 0.10  # One case varies more than a mean over many.
COVERAGE_TOLERANCE = 0.03  # How far coverage may stray, as a share of the hidden cells.

OTHER_SETS = (
    *("Adiac", "ArrowHead", "Beef", "CBF", "Chinatown", "CricketX", "DodgerLoopDay", "ECGFiveDays"),
    *("Earthquakes", "GunPoint", "HouseTwenty", "ItalyPowerDemand", "Lightning7"),
    *("MelbournePedestrian", "PickupGestureWiimoteZ", "PowerCons", "Trace", "TwoLeadECG"),
)
_FIELD_TABLES = (
    *("building_meters", "carparts_long", "flux_tharandt", "fuel_monthly", "river_cauquenes"),
    *("solar_pv", "stocks"),
)
_RECORDINGS = (
    *("tsAirgap.csv", "tsNH4.csv", "tsHeating.csv.gz", "ETTh1.csv", "ETTh2.csv"),
    *("weather_2012.csv", "nyc_taxi.csv"),
)


class Suite(NamedTuple):
    """One test of the gate.

    Attributes:
        settings: The keyword arguments of its `Comparison`.
        checks: What its scores must satisfy.
        peers: The peers that are quick enough to run every time.
        stored: The file that has the other peers' scores.
        stronger: A file of further peers' scores, which count only in the column `gain_over_all`.
        files: Its tables, as paths within the data folder.
    """

    settings: dict[str, Any]
    checks: tuple[Check, ...]
    peers: tuple[str, ...] = ()
    stored: str | None = None
    stronger: str | None = None
    files: tuple[str, ...] = ()


def _gains(*, mean: float, lowest: float) -> tuple[Check, Check]:
    """Returns checks on the gain over the best peer: its geometric mean, and its worst case."""
    return (
        Check("gain", geometric_mean_of("gain"), at_least=mean * (1 - MEAN_TOLERANCE)),
        Check("lowest gain", each_case("gain"), at_least=lowest * (1 - CASE_TOLERANCE)),
    )


def _error(column: str, *, dataset: str, mean: float) -> Check:
    """Returns a check on the mean of an error over the cases of one set."""
    limit = mean * (1 + MEAN_TOLERANCE)
    return Check(f"mean {column.upper()}", mean_of(column, dataset=dataset), at_most=limit)


def _coverage(mean: float = 0.9) -> Check:
    """Returns a check that the intervals' mean coverage lies between `mean` and the nominal 90%."""
    low, high = sorted([mean, 0.9])
    return Check(
        "coverage",
        mean_of("coverage"),
        at_least=low - COVERAGE_TOLERANCE,
        at_most=high + COVERAGE_TOLERANCE,
    )


def _table_coverage(*, by_gap: float, by_case: float) -> tuple[Check, Check]:
    """Returns checks on the lowest coverage of any class of gap length, and of any case."""
    return (
        _COVERAGE_BY_GAP._replace(at_least=by_gap - COVERAGE_TOLERANCE),
        Check("lowest coverage by case", each_case("coverage"), by_case - COVERAGE_TOLERANCE),
    )


def _field(*, seeds: tuple[int, ...], gain: float) -> Suite:
    """Returns the test on all the field tables, with these seeds for the gaps."""
    return Suite(
        settings={"test": "field", "seeds": seeds},
        checks=(
            *_gains(mean=gain, lowest=0.86),
            Check("gain, with the stronger peers", geometric_mean_of("gain_over_all")),
            _coverage(),
            *_table_coverage(by_gap=0.88, by_case=0.83),
        ),
        stored="field_reference.csv",
        stronger="field.csv",
        files=tuple(f"field/{name}.csv" for name in _FIELD_TABLES),
    )


def _ett(test: str, *, etth1: float, etth2: float) -> Suite:
    """Returns one of the two ETT tests, with the reference MSE of each set."""
    errors = _error("mse", dataset="ETTh1", mean=etth1), _error("mse", dataset="ETTh2", mean=etth2)
    return Suite(settings={"test": test}, checks=(*errors, _coverage()))


_COVERAGE_BY_GAP = Check("lowest coverage by gap", coverage_by_gap, at_least=0.8)
_ALL_SETS = {"datasets": (*OTHER_SETS, *PAPER_SETS), "test_series": 100}

FULL = {
    "field": _field(seeds=(0,), gain=1.17),
    "published": Suite(
        settings={"test": "published"},
        checks=(
            *_gains(mean=1.09, lowest=0.89),
            _error("crps", dataset="aqi36", mean=0.111),
            _coverage(),
            _COVERAGE_BY_GAP,
            Check("peak memory, GB", each_case("peak_gb"), at_most=6),  # effort=10 takes 5.1.
        ),
        stored="published.csv",
    ),
    "collections": Suite(
        settings={"datasets": PAPER_SETS},
        checks=(*_gains(mean=1.64, lowest=0.78), _coverage(), _COVERAGE_BY_GAP),
        stored="collections.csv",
    ),
    "recordings": Suite(
        settings={"test": "recordings"},
        checks=(*_gains(mean=1.92, lowest=0.56), _coverage(), _COVERAGE_BY_GAP),
        stored="recordings.csv",
        files=tuple(f"real/{name}" for name in _RECORDINGS),
    ),
    "field_fresh": _field(seeds=(1, 2), gain=1.19),
    "others": Suite(
        settings={
            "datasets": OTHER_SETS,
            "patterns": ("point20", "point50", "block20", "point80"),
            "test_series": 200,
        },
        checks=(*_gains(mean=2.04, lowest=0.75), _coverage(), _COVERAGE_BY_GAP),
        stored="collections.csv",
    ),
    "ett": _ett("ett", etth1=0.0323, etth2=0.0302),
    "ett_t1": _ett("ett_t1", etth1=0.0423, etth2=0.0356),
    "five": Suite(
        settings=_ALL_SETS | {"train_series": 5},
        checks=(*_gains(mean=2.41, lowest=0.73), _coverage()),
        peers=("linear",),
    ),
    "twenty": Suite(
        settings=_ALL_SETS | {"train_series": 20},
        checks=(
            *_gains(mean=1.58, lowest=0.67),
            Check(
                "highest error over linear's",
                each_case("error_over_linear"),
                at_most=1.11 * (1 + CASE_TOLERANCE),
            ),
            _coverage(),
        ),
        stored="collections.csv",
    ),
    "shifted": Suite(
        settings={"test": "shifted", "datasets": PAPER_SETS, "test_series": 100},
        checks=(*_gains(mean=3.24, lowest=1.10), _coverage(mean=0.82)),
        peers=("linear",),
    ),
}
MAIN = ("field", "published", "collections", "recordings")
"""The tests in which parts are ablated, and for which error is plotted against time."""

_VALIDATION = {"seeds": (3,), "split": "validation", "datasets": ("ECG200",)}
QUICK = {
    "generated": Suite(
        settings={"seeds": (3,), "datasets": ("GeneratedSmall",), "train_series": 5},
        checks=(*_gains(mean=4.47, lowest=3.80), _coverage(mean=0.91)),
        peers=("linear",),
    ),
    "field": Suite(
        settings={"test": "field", "seeds": (3,)},
        checks=(
            *_gains(mean=1.15, lowest=0.90),
            _coverage(),
            *_table_coverage(by_gap=0.90, by_case=0.83),
        ),
        stored="field.csv",
        files=("field/building_meters.csv", "field/fuel_monthly.csv", "field/solar_pv.csv"),
    ),
    "published": Suite(
        settings=_VALIDATION
        | {"test": "published", "datasets": ("etth1",), "patterns": ("point50",)},
        checks=(*_gains(mean=1.71, lowest=1.71), _coverage()),
        peers=("linear",),
    ),
    "five": Suite(
        settings=_VALIDATION | {"train_series": 5},
        checks=(*_gains(mean=2.72, lowest=1.75), _coverage(mean=0.94)),
        peers=("linear",),
    ),
    "shifted": Suite(
        settings=_VALIDATION | {"test": "shifted"},
        checks=(*_gains(mean=2.51, lowest=1.59), _coverage(mean=0.84)),
        peers=("linear",),
    ),
    "collections": Suite(
        settings=_VALIDATION,
        checks=(*_gains(mean=2.55, lowest=1.75), _coverage()),
        peers=("linear", "pchip", "akima", "gp", "knn"),
    ),
}
"""Short tests for daily work. No reported figure uses their gaps, so tuning on them spoils none."""

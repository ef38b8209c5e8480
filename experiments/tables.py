"""Measures the printed errors, the draws, `past_only` and saved models of `tsjax.fill`.

python experiments/tables.py --test=trust --datasets=solar_pv.csv,stocks.csv
python experiments/tables.py --test=past --datasets=solar_pv.csv,stocks.csv
python experiments/tables.py --test=daily --datasets=nyc_taxi.csv
"""

import warnings

from absl import flags as absl

from tsjax._system.commands import progress_bar
from tsjax.studies import Report, flags
from tsjax.studies.benchmarks.table_features import FEATURE_TESTS, FeatureTest, run_feature_test

TEST = absl.DEFINE_enum(
    "test",
    "trust",
    list(FEATURE_TESTS),
    "trust: the printed error and the draws' totals. past: past_only beside the last value and "
    "cycle. daily: a saved model, a day at a time.",
)
DATASETS = absl.DEFINE_list(
    "datasets", None, "CSV files of ids, dates and numbers, or folders.", required=True
)
SEEDS = absl.DEFINE_multi_integer(
    "seeds", [0], "The seed of the gaps; repeat for more.", lower_bound=0
)
DAYS = absl.DEFINE_integer("days", 25, "How many days the daily test fills.", lower_bound=1)
absl.DEFINE_string("out_dir", "results/tables", "Where the results are written.")


def experiment() -> Report:
    """Returns the report of the test that the flags describe."""
    settings = FeatureTest(
        datasets=DATASETS.value, test=TEST.value, seeds=SEEDS.value, days=DAYS.value
    )
    # Each fill would warn of the gaps that it leaves, which are not scored.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return run_feature_test(settings, progress=progress_bar)


if __name__ == "__main__":
    flags.run(experiment)

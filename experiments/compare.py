"""Scores the default imputer beside its peers on the same hidden cells, with error and time.

python experiments/compare.py --methods=default,fast,linear,gp,knn
python experiments/compare.py --test=published --datasets=etth1 --split=validation
python experiments/compare.py --test=field --datasets=solar_pv.csv --methods=default,trees,chronos2
python experiments/compare.py --test=recordings --datasets=ETTh1.csv,nyc_taxi.csv
"""

import dataclasses
from typing import Any

from absl import flags as absl

from tsjax._system.commands import progress_bar
from tsjax.studies import Report, flags
from tsjax.studies.benchmarks.comparison import TESTS, Comparison, run_comparison
from tsjax.studies.benchmarks.peers import PEERS

absl.DEFINE_string("test", "collections", f"One of {', '.join(TESTS)}.")
absl.DEFINE_list("datasets", None, "Sets by name, CSV files, or folders. Default: the test's own.")
absl.DEFINE_string("data_dir", None, "Where the sets are. Default: TSJAX_DATA, else download.")
absl.DEFINE_list(
    "methods",
    None,
    "From default, fast, an effort such as effort10, default-PART to leave out a part, dae, "
    f"{', '.join(peer.name for peer in PEERS)}.",
)
absl.DEFINE_list("patterns", None, "Such as point20 or block50. Default: the test's own.")
absl.DEFINE_string("split", "test", "test, or validation to choose settings on.")
absl.DEFINE_list("metrics", [], "More scores, such as mae, mre, crps or coverage_by_gap.")
absl.DEFINE_boolean("keep_fills", False, "Write every fill into fills.npz, to be scored again.")
absl.DEFINE_multi_integer("seeds", [0], "The seed of the gaps; repeat for more.", lower_bound=0)
absl.DEFINE_integer("train_series", None, "Learn from only this many series.", lower_bound=1)
absl.DEFINE_integer("test_series", 1000, "Fill at most this many series.", lower_bound=1)
absl.DEFINE_string("stored", None, "A CSV file of peers' scores, such as an earlier results.csv.")
absl.DEFINE_string("out_dir", "results/compare", "Where the results are written.")


def experiment() -> Report:
    """Returns the report of the comparison that the flags describe."""
    given: dict[str, Any] = {
        field.name: absl.FLAGS[field.name].value for field in dataclasses.fields(Comparison)
    }
    return run_comparison(Comparison(**given), cells=flags.cells(), progress=progress_bar)


if __name__ == "__main__":
    flags.run(experiment)

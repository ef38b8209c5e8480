"""From the paper's autoencoder to the improved one, a switch at a time, with a 1-D control."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tsjax.imputers.autoencoder import IMPROVEMENTS, look_up
from tsjax.progress import Progress, silent
from tsjax.studies import scoring
from tsjax.studies.cells import Folder, Rows
from tsjax.studies.imputation import COLUMNS, describe_gaps, label
from tsjax.studies.report import Report, markdown, with_spread
from tsjax.studies.study import Study, flatten, improved, load_data, vary

RUNGS = {
    "the paper": (),
    "tiles": ("tiles", "size", "training"),  # Tiles multiply an epoch's steps, so those need a cap.
    "interpolate": ("interpolate",),
    "mask": ("mask",),
    "residual": ("residual",),
    "rows": ("rows",),
    "dimension 1": ("dimension",),
    "series loss": ("series_loss",),
    "skips": ("network",),
    "curvature": ("curvature",),
    "own TRAIN": ("train_set", "spread"),  # Short gaps leave `spread` nothing to do.
}
"""Each rung takes these settings from the improved study, and keeps those of the rungs before."""
_METHODS = {"gasf": "gasf", "rp": "rp", "1d": "raw"}


def _rungs(study: Study) -> Iterator[tuple[str, Study]]:
    best = flatten(improved(study))
    for rung, names in RUNGS.items():
        study = vary(study, **{name: best[name] for name in names})
        yield rung, study


def _score(study: Study, method: str, cells: Folder, progress: Progress) -> Rows:
    study = vary(study, rep=_METHODS[method])
    if method != "rp":  # The embedding plays no part, so rungs that differ only in it share a cell.
        study = vary(study, dimension=IMPROVEMENTS["dimension"])
    data = load_data(study)
    return scoring.score_autoencoder(study, data, method=method, cells=cells, progress=progress)


def _relative(results: pd.DataFrame) -> pd.DataFrame:
    """Adds each error over linear interpolation's on the same gaps."""
    keys = ["pattern", "dataset", "run"]
    linear = results[results.method == "linear"].set_index(keys).mse_hidden.rename("linear")
    joined = results.join(linear, on=keys)
    return joined.assign(ratio=joined.mse_hidden / joined.linear)


def _over_sets(results: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """The geometric mean of the ratio over the sets, for each run."""
    ratios = results.groupby([*keys, "run"], sort=False).ratio
    return ratios.agg(lambda values: np.exp(np.log(values).mean())).reset_index()


def _tables(results: pd.DataFrame, study: Study) -> list[str]:
    results = _relative(results).query("method != 'linear'")
    ladder = results[results.pattern == label(study.autoencoder.pattern)]
    table = with_spread(_over_sets(ladder, "rung", "method"), "ratio", "rung", "method")
    parts = [f"Switch by switch ({describe_gaps(study.autoencoder)}).\n\n{markdown(table)}"]
    for pattern, last in results[results.rung == list(RUNGS)[-1]].groupby("pattern", sort=False):
        last = pd.concat([last, _over_sets(last, "method").assign(dataset="geometric mean")])
        table = with_spread(last, "ratio", "dataset", "method")
        parts.append(f"The last rung, {pattern}.\n\n{markdown(table)}")
    return parts


def run_improvement(
    study: Study,
    *,
    reference: str = "default",
    cells: Folder = None,
    progress: Progress = silent,
) -> Report:
    """Climbs `RUNGS` on the study's gaps, and scores the last rung on one block as well.

    The 1-D control, the same network on the series itself, joins for the last two rungs.

    Args:
        study: The first rung.
        reference: The one of `scoring.REFERENCES` to show beside the last rung.
        cells: A folder that keeps finished runs, as for `run_ablation`.
        progress: Wraps the long loops.
    """
    look_up("reference", reference, scoring.REFERENCES)
    data = load_data(vary(study, rep="rp"))
    rungs = list(_rungs(study))
    top, best = rungs[-1]
    finals = [vary(best, pattern=p) for p in dict.fromkeys([best.autoencoder.pattern, "block"])]
    rows: Rows = []

    def add(rung: str, one: Study, scores: Rows) -> None:
        rows.extend({"rung": rung, "pattern": label(one.autoencoder.pattern), **r} for r in scores)

    for rung, one in progress([*rungs[:-1], *((top, final) for final in finals)], "rungs"):
        for method in _METHODS if rung in list(RUNGS)[-2:] else ("gasf", "rp"):
            add(rung, one, _score(one, method, cells, progress))
    for method in dict.fromkeys(["linear", reference]):
        scores = scoring.score_reference(method, finals, data, cells=cells, progress=progress)
        for one, part in zip(finals, scores, strict=True):
            add(top, one, part)
    results = pd.DataFrame(rows, columns=["rung", "pattern", *COLUMNS])
    heading = (
        "MSE on hidden values over linear interpolation's: under 1 is a win. Mean ± standard "
        f"deviation of {study.runs} runs.\nUntil the last rung: {data.describe()}"
    )
    settings = {"study": study, **data.names(), "improvements": IMPROVEMENTS}
    return Report("\n\n".join([heading, *_tables(results, study)]), results, settings)

"""From the paper's autoencoder to the improved one, a switch at a time, with a 1-D control."""

from collections.abc import Iterator

import pandas as pd

from tsjax.imputers.autoencoder import IMPROVEMENTS
from tsjax.progress import Progress, silent
from tsjax.studies.cache import Folder, Rows
from tsjax.studies.data import load_data
from tsjax.studies.names import label
from tsjax.studies.publishing import latex_table
from tsjax.studies.registry import Choice, resolve
from tsjax.studies.report import Report, geometric_mean, markdown, with_spread
from tsjax.studies.study import Study, and_with_block_gaps, describe_gaps, flatten, improved, vary

from .autoencoders import train_autoencoders
from .scoring import Scorer, results_table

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
    # Short gaps leave `spread` nothing to do, as series of one channel do `multichannel`.
    "own TRAIN": ("train_set", "spread", "multichannel"),
}
"""Each rung takes these settings from the improved study, and keeps those of the rungs before."""
_METHODS = {"gasf": "gasf", "rp": "rp", "1d": "raw"}


def _rungs(study: Study) -> Iterator[tuple[str, Study]]:
    """Yields each rung's name and its study."""
    best = flatten(improved(study))
    for rung, names in RUNGS.items():
        study = vary(study, **{name: best[name] for name in names})
        yield rung, study


def _score(study: Study, method: str, cells: Folder, progress: Progress) -> Rows:
    """Trains the network that `method` names in `_METHODS`, and returns its scores."""
    study = vary(study, rep=_METHODS[method])
    if method != "rp":  # The embedding plays no part, so rungs that differ only in it share a cell.
        study = vary(study, dimension=IMPROVEMENTS["dimension"])
    data = load_data(study)
    trained = train_autoencoders(study, data, cells=cells, progress=progress)
    return Scorer(data, study, cells=cells).score([trained.as_method(method)], progress).rows


def _relative(results: pd.DataFrame) -> pd.DataFrame:
    """Returns the results with a column "ratio": each error over linear interpolation's."""
    keys = ["pattern", "dataset", "run"]
    linear = results[results.method == "linear"].set_index(keys).mse_hidden.rename("linear")
    joined = results.join(linear, on=keys)
    return joined.assign(ratio=joined.mse_hidden / joined.linear)


def _over_sets(results: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """Returns the geometric mean of the ratio over the sets, for each run."""
    ratios = results.groupby([*keys, "run"], sort=False).ratio
    return ratios.agg(geometric_mean).reset_index()


def _tables(results: pd.DataFrame, study: Study) -> tuple[list[str], str]:
    """Returns the tables of the rungs and of the last rung as text, and the first as LaTeX."""
    results = _relative(results).query("method != 'linear'")
    ladder = results[results.pattern == label(study.tested.pattern)]
    ladder = _over_sets(ladder, "rung", "method")
    table = with_spread(ladder, "ratio", "rung", "method")
    parts = [f"Switch by switch ({describe_gaps(study.tested)}).\n\n{markdown(table)}"]
    for pattern, last in results[results.rung == list(RUNGS)[-1]].groupby("pattern", sort=False):
        last = pd.concat([last, _over_sets(last, "method").assign(dataset="geometric mean")])
        table = with_spread(last, "ratio", "dataset", "method")
        parts.append(f"The last rung, {pattern}.\n\n{markdown(table)}")
    return parts, latex_table(ladder, "ratio", rows="rung")


def run_improvement(
    study: Study,
    *,
    reference: Choice = "default",
    cells: Folder = None,
    progress: Progress = silent,
) -> Report:
    """Climbs `RUNGS` on the study's gaps, and scores the last rung on one block as well.

    The 1-D control, the same network on the series itself, joins for the last two rungs.

    Args:
        study: The first rung.
        reference: The method to show beside the last rung.
        cells: A folder that keeps finished runs, as for `run_ablation`.
        progress: Wraps the long loops.
    """
    resolve([reference])
    data = load_data(vary(study, rep="rp"))
    rungs = list(_rungs(study))
    top, best = rungs[-1]
    finals = and_with_block_gaps(best)
    rows: Rows = []

    def add(rung: str, one: Study, scores: Rows) -> None:
        rows.extend({"rung": rung, "pattern": label(one.tested.pattern), **r} for r in scores)

    for rung, one in progress([*rungs[:-1], *((top, final) for final in finals)], "rungs"):
        for method in _METHODS if rung in list(RUNGS)[-2:] else ("gasf", "rp"):
            add(rung, one, _score(one, method, cells, progress))
    references = Scorer(data, *finals, cells=cells).score(["linear", reference], progress)
    for row in references.rows:
        add(top, finals[row.get("study", 0)], [row])
    results = results_table(rows, "rung", "pattern")
    heading = (
        "MSE on hidden values over linear interpolation's: under 1 is a win. Mean ± standard "
        f"deviation of {study.runs} runs.\nUntil the last rung: {data.describe()}"
    )
    settings = {"study": study, **data.names(), "improvements": IMPROVEMENTS}
    tables, latex = _tables(results, study)
    return Report("\n\n".join([heading, *tables]), results, settings, latex=latex)

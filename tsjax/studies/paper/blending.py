"""Would the improved autoencoder add anything to the default imputer? Decided on TRAIN alone."""

import functools

import numpy as np
import pandas as pd

from tsjax.datasets import Dataset
from tsjax.errors import InputError
from tsjax.imputers import autoencoder
from tsjax.metrics import best_weight, mse
from tsjax.progress import Progress, silent
from tsjax.studies.cache import Folder, Rows, cached
from tsjax.studies.data import load_data, with_gaps
from tsjax.studies.names import label
from tsjax.studies.publishing import latex_tabular
from tsjax.studies.registry import Choice, fit_plain
from tsjax.studies.report import Report, geometric_mean, markdown, means
from tsjax.studies.study import Study, and_with_block_gaps, vary


def _blend(study: Study, dataset: Dataset, reference: Choice, progress: Progress) -> Rows:
    """Returns, for each gap pattern, the errors of the reference, the autoencoder and their blend.

    Both are fitted on three quarters of TRAIN. Each half of the rest is scored with the blending
    weight that is best on the other half.
    """
    if len(dataset.train) < 8:
        raise InputError(f"{dataset.name} has under 8 training series. Choose a larger set.")
    order = np.random.default_rng(study.seed).permutation(len(dataset.train))
    held, train = (dataset.train[part] for part in np.split(order, [len(order) // 4]))
    sides = np.resize(np.arange(len(held)) % 2 == 0, max(len(held), 128))
    truth = np.resize(held, (len(sides), *held.shape[1:]))  # A few series get many sets of gaps.
    fill, rows = fit_plain(reference, train, study.seed), []
    for one in and_with_block_gaps(study):
        model = autoencoder.fit(train, one.autoencoder, seed=study.seed, progress=progress)
        gappy = with_gaps(truth, one.tested, study.seed)
        ours, theirs = autoencoder.impute(model, gappy), np.asarray(fill(gappy))
        blend = theirs.copy()
        for side in (sides, ~sides):
            weight = best_weight(ours[~side], theirs[~side], truth[~side])
            blend[side] += weight * (ours - theirs)[side]
        row = {"dataset": dataset.name, "pattern": label(one.tested.pattern)}
        fills = {"mse_reference": theirs, "mse_dae": ours, "mse_blend": blend}
        rows.append(row | {name: mse(x, truth, where=np.isnan(gappy)) for name, x in fills.items()})
    return rows


def run_blending(
    study: Study,
    *,
    reference: Choice = "default",
    cells: Folder = None,
    progress: Progress = silent,
) -> Report:
    """Reports how the error of `reference` changes when the autoencoder is blended into it."""
    study = vary(study, runs=1)  # Its many sets of gaps stand in for runs.
    data, rows = load_data(vary(study, train_set="own")), []
    for dataset in progress(data.sets, "data sets"):
        inputs = "blend", study.autoencoder, study.tested, study.seed, dataset, reference
        rows += cached(
            cells, inputs, functools.partial(_blend, study, dataset, reference, progress)
        )
    results = pd.DataFrame(rows)
    ratios = results.assign(ratio=results.mse_blend / results.mse_reference)
    table = means(ratios, "ratio", "dataset", "pattern")
    table.loc["geometric mean"] = geometric_mean(table)
    heading = f"MSE of the blend over that of {label(reference)} alone, on held-out TRAIN series."
    table = table.map("{:.3f}".format)
    text = f"{heading}\n{data.describe()}\n\n{markdown(table)}"
    settings = {"study": study, **data.names(), "reference": reference}
    return Report(text, results, settings, latex=latex_tabular(table))

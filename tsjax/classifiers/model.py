"""A classifier of series with gaps: fill them, pool random filters, and fit a ridge regression."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from tsjax.errors import InputError
from tsjax.progress import Progress, silent

from . import image_features
from .extractor import FeatureExtractor, draw_extractor
from .filling import Filler, augment, fit_filler
from .inputs import PaddedSeries, as_labels, as_padded_series, has_varying_lengths
from .ridge import RidgeClassifier, fit_ridge


class ClassifierModel(NamedTuple):
    """What `fit_classifier` returns. `classes` holds the labels, in the order of `classify`."""

    classes: np.ndarray
    length: int | None  # None if the training series differed in length.
    filler: Filler
    extractor: FeatureExtractor
    ridge: RidgeClassifier

    @staticmethod
    def upgrade(tree: dict[str, Any], version: int) -> dict[str, Any]:
        """Returns today's tree for a classifier of format 2, the first that could hold one."""
        filters = tree["filters"]
        head = tree["head"]
        return {
            "classes": tree["classes"],
            "length": tree["length"],
            "filler": {"imputer": tree["imputer"], "mean": tree["level"], "std": tree["unit"]},
            "extractor": {
                "filters": {
                    "dilations": filters["dilations"],
                    "channel_mask": filters["channels"],
                    "kernels": filters["kernels"],
                    "thresholds": filters["levels"],
                    "shapelets": filters["snippets"],
                },
                "image_filters": {
                    kind: {"kernels": one["kernels"], "thresholds": one["levels"]}
                    for kind, one in tree["image_filters"].items()
                },
            },
            "ridge": {
                "feature_means": head["centre"],
                "weights": head["weights"],
                "class_shares": head["prior"],
                "inverse_temperature": head["sharpness"],
            },
        }


def fit_classifier(
    series: Any,
    labels: Any,
    *,
    seed: int = 0,
    images: Sequence[str] = (),
    progress: Progress = silent,
) -> ClassifierModel:
    """Returns a classifier that is fitted to labelled series, with or without gaps.

    Args:
        series: `(series, time)`, `(series, channel, time)`, or a list of series of any lengths.
            NaN is a gap, or padding if most of it lies at the ends of series.
        labels: One number or text for each series.
        seed: The same data and seed give the same classifier.
        images: Any of "rp" and "gasf", to add features of those images.
        progress: Wraps the long loops, as `tqdm.tqdm` does.
    """
    images = _as_image_kinds(images)
    given = as_padded_series(series)
    labels = as_labels(labels, count=len(given.values))
    rng = np.random.default_rng(seed)
    order = rng.permutation(np.flatnonzero(given.has_readings))
    classes, class_indices = np.unique(labels[order], return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            f"The series with values have {len(classes)} class(es). Give at least two."
        )
    train = given.take(order)
    length: int | None = train.values.shape[-1]
    if has_varying_lengths(train):
        train = train.trimmed()
        length = None

    filler = fit_filler(train, seed=seed, progress=progress)
    examples, sources = augment(rng, train, filler, progress)
    originals = examples.take(slice(len(order)))
    extractor = draw_extractor(rng, originals, images=images)
    features, widths = _feature_matrix(extractor, examples, progress)
    ridge = fit_ridge(features, class_indices[sources], widths=widths, sources=sources)
    return ClassifierModel(
        classes=classes, length=length, filler=filler, extractor=extractor, ridge=ridge
    )


def classify(
    classifier: ClassifierModel, series: Any, *, progress: Progress = silent
) -> Float[np.ndarray, "series class"]:
    """Returns the probability of each of `classifier.classes`, for each series.

    A series' answer does not depend on the others. One with no value gets the classes' shares of
    the training set.
    """
    if not isinstance(classifier, ClassifierModel):
        raise InputError(
            "The first argument must be a model from tsjax.fit_classifier, "
            f"not a {type(classifier).__name__}."
        )
    given = as_padded_series(series)
    _check_shape(classifier, given)
    if classifier.length is None:
        given = given.trimmed()
    filled = classifier.filler.fill(given, progress)
    probabilities = [
        classifier.ridge.probabilities(np.hstack(list(chunk.values())))
        for chunk in classifier.extractor.extract(filled, progress)
    ]
    return np.where(
        given.has_readings[:, None], np.concatenate(probabilities), classifier.ridge.class_shares
    )


def _as_image_kinds(images: Sequence[str]) -> list[str]:
    """Returns `images` as a list of known names, or raises `InputError`."""
    kinds = [images] if isinstance(images, str) else list(images)
    known = image_features.TRANSFORMS
    if unknown := set(kinds) - known.keys():
        raise InputError(f"Unknown image {min(unknown)!r}. Choose from {', '.join(known)}.")
    return kinds


def _check_shape(classifier: ClassifierModel, series: PaddedSeries) -> None:
    """Raises `InputError` unless `series` has the channels and length of the training series."""
    channels = series.values.shape[1]
    fitted_channels = len(classifier.filler.mean)
    if channels != fitted_channels:
        raise InputError(
            f"The classifier was fitted on {fitted_channels} channel(s), and these series have "
            f"{channels}. Give (series, {fitted_channels}, time)."
        )
    other_lengths = set(series.lengths.tolist()) - {classifier.length}
    if classifier.length is not None and other_lengths:
        raise InputError(
            f"The classifier was fitted on series of {classifier.length} points, not "
            f"{min(other_lengths)}. Pad them with NaN, or bring them to that length with "
            "tsjax.resize_series."
        )


def _feature_matrix(
    extractor: FeatureExtractor, examples: PaddedSeries, progress: Progress
) -> tuple[Float[np.ndarray, "example feature"], dict[str, int]]:
    """Returns all the features side by side, and the number of columns that each kind has."""
    rows = []
    widths = {}
    for chunk in extractor.extract(examples, progress):
        rows.append(np.hstack(list(chunk.values())))
        widths = {kind: part.shape[1] for kind, part in chunk.items()}
    return np.concatenate(rows, dtype=np.float32), widths

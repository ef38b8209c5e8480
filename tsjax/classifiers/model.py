"""A classifier of series that takes gaps: fill them, pool fixed filters, and weigh the result."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Float

import tsjax
from tsjax._arrays import padded
from tsjax.errors import InputError
from tsjax.imputers.baselines import linear
from tsjax.progress import Progress, silent
from tsjax.transforms.host import standard

from . import features
from . import images as imaging
from .head import Head, fit_head
from .series import Batch, as_batch, as_labels, is_padded, unpadded

# These three were chosen on folds of the TRAIN splits of UCR sets.
_WEIGHTS = {"above": 1.0, "wins": 1.0, "peak": 0.5, "nearest": 0.5, "likest": 0.5}
_IMAGE_WEIGHT = 0.5
_HIDDEN = 0.5  # The share of a training copy that is hidden and filled again.
_MOST_COPIED = 2000  # Series that get such copies, which would otherwise triple a large job.
_CHUNK = 16  # Series in a call: one shape compiles once, and this one stays in cache.


class Reader(NamedTuple):
    """What turns series into features."""

    level: Float[np.ndarray, "channel 1"]
    unit: Float[np.ndarray, "channel 1"]
    filters: features.Filters
    image_filters: dict[str, imaging.ImageFilters]

    def chunks(self, batch: Batch, progress: Progress) -> Iterator[list[np.ndarray]]:
        """The features of standardised series with no gap, kind by kind, a few series at a time."""
        for start in progress(range(0, len(batch.values), _CHUNK), "features"):
            rows = np.arange(start, start + _CHUNK)
            chunk = batch.take(rows.clip(max=len(batch.values) - 1))
            values = padded(chunk.values, standard(chunk.values.shape[-1])).astype(np.float32)
            found = list(features.pool(self.filters, values, chunk.lengths))
            for kind, filters in self.image_filters.items():
                found.append(imaging.pool(filters, imaging.draw(kind, chunk)))
            yield [part[rows < len(batch.values)] for part in jax.device_get(found)]


class ClassifierModel(NamedTuple):
    """What `fit_classifier` gives. `classes` holds the labels, in the order of `classify`."""

    classes: np.ndarray
    length: int | None  # None if the training series differed in length.
    imputer: Any
    reader: Reader
    head: Head

    def to_tree(self) -> dict[str, Any]:
        """What a model file holds."""
        reader = self.reader
        return {
            "classes": self.classes.tolist(),
            "length": self.length,
            "imputer": self.imputer,
            "level": reader.level,
            "unit": reader.unit,
            "filters": reader.filters._asdict(),
            "image_filters": {kind: one._asdict() for kind, one in reader.image_filters.items()},
            "head": self.head._asdict(),
        }

    @classmethod
    def from_tree(cls, tree: dict[str, Any], **own: Any) -> Self:
        """Undoes `to_tree`."""
        images = {kind: imaging.ImageFilters(**one) for kind, one in tree["image_filters"].items()}
        reader = Reader(tree["level"], tree["unit"], features.Filters(**tree["filters"]), images)
        classes, head = np.array(tree["classes"]), Head(**tree["head"])
        return cls(classes, tree["length"], tree["imputer"], reader, head)


def _listed(batch: Batch) -> list[np.ndarray]:
    return [one[:, :length] for one, length in zip(*batch, strict=True)]


def _filled(imputer: Any, batch: Batch, progress: Progress) -> Batch:
    """With the imputer's fills in the gaps."""
    values = batch.values.copy()
    rows = np.flatnonzero([np.isnan(one).any() for one in _listed(batch)] & batch.observed)
    fills = tsjax.impute(imputer, _listed(batch.take(rows)), progress=progress) if len(rows) else []
    for row, fill in zip(rows, fills, strict=True):
        values[row, :, : fill.shape[-1]] = fill
    return batch._replace(values=values)


def _standardised(batch: Batch, level: np.ndarray, unit: np.ndarray) -> Batch:
    """What could not be filled, such as a channel that was never seen, takes the mean."""
    return batch._replace(values=np.nan_to_num((batch.values - level) / unit))


def _thinned(random: np.random.Generator, batch: Batch) -> Batch:
    """With random cells hidden, but never a channel's last value."""
    ranks = np.where(np.isnan(batch.values), -1, random.random(batch.values.shape))
    hidden = (ranks < _HIDDEN) & (ranks < ranks.max(axis=-1, keepdims=True))
    return batch._replace(values=np.where(hidden, np.nan, batch.values))


def _examples(
    random: np.random.Generator, batch: Batch, imputer: Any, scale: Any, progress: Progress
) -> tuple[Batch, np.ndarray]:
    """The series, then copies whose lost halves the imputer and a line have filled; and sources.

    The copies teach the head to pass over what filling changes.
    """
    level, unit = scale
    copied = np.arange(min(len(batch.values), _MOST_COPIED))
    parts = [batch, _thinned(random, batch.take(copied))]
    parts = [_standardised(_filled(imputer, part, progress), level, unit) for part in parts]
    thinned = _thinned(random, batch.take(copied))
    lines = np.nan_to_num(linear((thinned.values - level) / unit))
    values = np.concatenate([*(part.values for part in parts), lines])
    sources = np.concatenate([np.arange(len(batch.values)), copied, copied])
    return Batch(values, batch.lengths[sources]), sources


def _channel_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    known = np.ma.masked_invalid(np.concatenate(values, axis=-1))
    level, unit = (np.ma.filled(f(axis=1, keepdims=True), 0) for f in (known.mean, known.std))
    return level, np.where(unit > 0, unit, 1)


def fit_classifier(
    series: Any,
    labels: Any,
    *,
    seed: int = 0,
    images: Sequence[str] = (),
    progress: Progress = silent,
) -> ClassifierModel:
    """Learns to tell the labels of series, with or without gaps.

    Args:
        series: `(series, time)`, `(series, channel, time)`, or a list of series of any lengths.
            NaN is a gap, or padding if most of it lies at the ends of series.
        labels: One number or text for each series.
        seed: The same data and seed give the same classifier.
        images: Any of "rp" and "gasf", to add features of those images.
        progress: Wraps the long loops; `tqdm.tqdm` will do.
    """
    images = [images] if isinstance(images, str) else list(images)
    if unknown := set(images) - imaging.IMAGES.keys():
        raise InputError(
            f"Unknown image {min(unknown)!r}. Choose from {', '.join(imaging.IMAGES)}."
        )
    batch, random = as_batch(series), np.random.default_rng(seed)
    order = random.permutation(np.flatnonzero(batch.observed))
    classes, codes = np.unique(as_labels(labels, len(batch.values))[order], return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            f"The series with values have {len(classes)} class(es). Give at least two."
        )
    batch = batch.take(order)
    length = None if is_padded(batch) else batch.values.shape[-1]
    batch = batch if length else unpadded(batch)

    imputer = tsjax.fit(_listed(batch), seed=seed, fast=True, progress=progress)
    scale = _channel_scale(batch.values)
    examples, sources = _examples(random, batch, imputer, scale, progress)
    whole = examples.take(slice(len(batch.values)))
    filters = features.draw_filters(random, whole.values.astype(np.float32), whole.lengths)
    reader = Reader(
        *scale, filters, {kind: imaging.draw_filters(random, kind, whole) for kind in images}
    )

    chunks = reader.chunks(examples, progress)
    first = next(chunks)
    weights = [_WEIGHTS[kind] for kind in features.Pooled._fields] + [_IMAGE_WEIGHT] * len(
        reader.image_filters
    )
    blocks = [(part.shape[1], weight) for part, weight in zip(first, weights, strict=True)]
    table = np.concatenate([np.hstack(first), *map(np.hstack, chunks)], dtype=np.float32)
    return ClassifierModel(
        classes, length, imputer, reader, fit_head(table, blocks, codes[sources], sources)
    )


def classify(
    classifier: ClassifierModel, series: Any, *, progress: Progress = silent
) -> Float[np.ndarray, "series class"]:
    """The probability of each of `classifier.classes`, for each series.

    A series' answer does not depend on the others. One with no value gets the classes' shares.
    """
    if not isinstance(classifier, ClassifierModel):
        raise InputError(
            "The first argument must be a model from tsjax.fit_classifier, "
            f"not a {type(classifier).__name__}."
        )
    batch, reader, head = as_batch(series), classifier.reader, classifier.head
    if batch.values.shape[1] != len(reader.level):
        raise InputError(
            f"The classifier was fitted on {len(reader.level)} channel(s), and these series have "
            f"{batch.values.shape[1]}. Give (series, {len(reader.level)}, time)."
        )
    if classifier.length and (other := set(batch.lengths.tolist()) - {classifier.length}):
        raise InputError(
            f"The classifier was fitted on series of {classifier.length} points, not {min(other)}. "
            "Pad them with NaN, or bring them to that length with tsjax.resize_series."
        )
    batch = batch if classifier.length else unpadded(batch)
    ready = _standardised(_filled(classifier.imputer, batch, progress), reader.level, reader.unit)
    found = [head.probabilities(np.hstack(chunk)) for chunk in reader.chunks(ready, progress)]
    return np.where(batch.observed[:, None], np.concatenate(found), head.prior)

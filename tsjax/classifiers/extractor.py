"""Turns filled series into features, a few series at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from tsjax._arrays import padded
from tsjax.progress import Progress
from tsjax.transforms.host import standard

from . import image_features, series_features
from .inputs import PaddedSeries

# Every call takes this many series, so it compiles once. More would not fit in the CPU's cache.
_CHUNK_SIZE = 16


class FeatureExtractor(NamedTuple):
    """The filters for the series, and for each kind of image that the user asked for."""

    filters: series_features.Filters
    image_filters: dict[str, image_features.ImageFilters]

    def extract(
        self, series: PaddedSeries, progress: Progress
    ) -> Iterator[dict[str, Float[np.ndarray, "series _feature"]]]:
        """Yields the features by kind, for one chunk of the series after another."""
        count = len(series.values)
        length = standard(series.values.shape[-1])
        for start in progress(range(0, count, _CHUNK_SIZE), "features"):
            # A short last chunk is made up with copies of the last series.
            chunk = series.take(np.arange(start, start + _CHUNK_SIZE).clip(max=count - 1))
            values = padded(chunk.values, length).astype(np.float32)
            features = series_features.extract(self.filters, values, chunk.lengths)._asdict()
            for kind, filters in self.image_filters.items():
                images = image_features.to_images(chunk, kind=kind)
                features[kind] = image_features.extract(filters, images)
            yield {kind: np.asarray(part)[: count - start] for kind, part in features.items()}


def draw_extractor(
    rng: np.random.Generator, series: PaddedSeries, *, images: Sequence[str]
) -> FeatureExtractor:
    """Returns random filters that suit `series`, which must be filled and standardised."""
    filters = series_features.draw_filters(rng, series.values.astype(np.float32), series.lengths)
    image_filters = {kind: image_features.draw_filters(rng, series, kind=kind) for kind in images}
    return FeatureExtractor(filters=filters, image_filters=image_filters)

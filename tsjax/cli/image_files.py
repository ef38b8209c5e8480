"""The files that `tsjax image` writes: one array, or a picture for each image."""

import contextlib
import itertools
import math
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
lazy import matplotlib.image

from tsjax._system.files import folder_written_whole, written_whole
from tsjax.errors import InputError

_GAP_COLOUR = "0.6"  # Grey.
_MAX_NAME_PART = 40  # Characters of a file's name that a series' name or label may take.


class NamedSeries(NamedTuple):
    """The series to draw."""

    series: np.ndarray  # (series, time) or (series, channel, time), padded with NaN.
    names: list[str]
    labels: np.ndarray | None


class ColourScale(NamedTuple):
    """A matplotlib colour map, and the values at its ends."""

    colour_map: str
    low: float
    high: float | np.ndarray | None  # One for all, one for each channel, or each picture's largest.


def write_array(path: Path, images: Iterator[np.ndarray], data: NamedSeries) -> str:
    """Writes a .npy file, or a .npz with the names and labels too. Returns what it wrote, in words.

    The images are written as they come, so the file may be larger than memory.
    """
    first = next(images)
    shape = (len(data.names), *first.shape)
    byte_count = len(data.names) * first.nbytes
    with written_whole(path) as scratch, contextlib.ExitStack() as files:
        if byte_count > shutil.disk_usage(scratch.parent).free:
            raise InputError(f"The disk has no room for {byte_count / 1e9:,.1f} GB. Lower --size.")
        stream: IO[bytes] = files.enter_context(scratch.open("wb"))
        if path.suffix.lower() == ".npz":
            bundle = files.enter_context(zipfile.ZipFile(stream, "w"))
            for name, values in {"names": data.names, "labels": data.labels}.items():
                if values is not None:
                    with bundle.open(f"{name}.npy", "w") as member:
                        np.save(member, np.array(values, str))
            stream = files.enter_context(bundle.open("images.npy", "w", force_zip64=True))
        header = {"descr": first.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(stream, header)
        for image in itertools.chain([first], images):
            stream.write(image.tobytes())
    return f"an array of shape {shape}"


def write_pictures(
    path: Path, images: Iterable[np.ndarray], data: NamedSeries, colours: ColourScale
) -> str:
    """Writes a PNG file for each series and channel. Returns what it wrote, in words."""
    count = math.prod(data.series.shape[:-1])
    colour_map = matplotlib.colormaps[colours.colour_map].with_extremes(bad=_GAP_COLOUR)
    highs = itertools.cycle(np.ravel(np.asarray(colours.high)))
    channels = (channel for image in images for channel in image.reshape(-1, *image.shape[-2:]))
    with _scratch_paths(path, data, count) as paths:
        for channel, scratch, high in zip(channels, paths, highs, strict=False):
            matplotlib.image.imsave(
                scratch,
                np.ma.masked_invalid(channel),
                vmin=colours.low,
                vmax=high,
                cmap=colour_map,
                format="png",
                pil_kwargs={"compress_level": 1},  # Higher levels take longer than the drawing.
            )
    return f"{count} picture{'s' if count > 1 else ''}"


@contextlib.contextmanager
def _scratch_paths(path: Path, data: NamedSeries, count: int) -> Iterator[Iterable[Path]]:
    """Yields scratch paths for the pictures, which take their place only when all are written."""
    if path.suffix.lower() == ".png":
        if count > 1:
            raise InputError(f"There are {count} pictures. Name a folder, or one of --columns.")
        with written_whole(path) as scratch:
            yield [scratch]
        return
    if re.fullmatch(r"\.[a-zA-Z]{3,4}", path.suffix) and not path.is_dir():
        raise InputError(f"Cannot write {path.suffix}. Name a folder, .png, .npy or .npz.")
    with folder_written_whole(path) as folder:
        yield (folder / name for name in _file_names(data))


def _file_names(data: NamedSeries) -> Iterator[str]:
    """Yields names such as 07_test_3_class_b.png. The number keeps them distinct and in order."""
    digits = len(str(len(data.names) - 1))
    for index, name in enumerate(data.names):
        parts = [f"{index:0{digits}}"]
        if name != str(index):
            parts.append(name)
        if data.labels is not None:
            parts.append(f"class_{data.labels[index]}")
        stem = "_".join(re.sub(r"[^\w-]+", "-", part).strip("-")[:_MAX_NAME_PART] for part in parts)
        if data.series.ndim == 2:
            yield f"{stem}.png"
        else:
            yield from (f"{stem}_channel_{channel}.png" for channel in range(data.series.shape[1]))

"""Turns the series of a table or of a UCR or UEA archive file into images.

A table gives one image for each measured column. An archive file (.ts, .arff, .zip, or a name that
ends in _TRAIN or _TEST) gives one for each line and channel. Gaps are grey in a picture and NaN in
an array.
"""

import argparse
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tsjax import datasets, transforms
from tsjax._system.commands import progress_bar
from tsjax.cli.image_files import ColourScale, NamedSeries, write_array, write_pictures
from tsjax.errors import InputError
lazy from tsjax.tables.formats.arrays import read_series

_EXAMPLES = """examples:
  tsjax image weather.csv -o pictures
  tsjax image air.csv -o co.png --columns=CO --missing=-200 --threshold=0.1 --by=rate
  tsjax image ECG200_TRAIN.tsv -o train.npz --kind=gasf --size=64 --shared-range"""

_MAX_DEFAULT_SIZE = 1024  # In pixels.
_DEFAULT_DIMENSION, _DEFAULT_DELAY = 3, 10  # Those of `transforms.recurrence_plot`.
_ARCHIVE_NAME = re.compile(r"\.(ts|arff|zip)$|_(train|test)(\.\w+)?$", re.IGNORECASE)
_TRANSFORMS: dict[str, Any] = {
    "rp": transforms.recurrence_plot,
    "gasf": transforms.gasf,
    "gadf": transforms.gadf,
    "mtf": transforms.mtf,
}
# The flags that apply to only one kind of image, or to only one layout of the input.
_FLAGS_OF = {
    "rp": ("dimension", "delay", "norm", "threshold", "by"),
    "mtf": ("bins",),
    "table": ("columns", "missing", "real", "time", "id", "date_format", "decimal"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the flags of `tsjax image` to its parser."""
    parser.epilog = _EXAMPLES
    parser.usage = "tsjax image IN -o OUT [options]"
    add = parser.add_argument
    add("input", help="a table (- is stdin) or an archive file")
    add("-o", "--output", required=True, metavar="OUT", help="a new folder, .png, .npy or .npz")
    add("--kind", type=str.lower, choices=_TRANSFORMS, default="rp", help="default: rp")
    add("--size", type=int, metavar="N", help=f"default: full, up to {_MAX_DEFAULT_SIZE} pixels")
    add("--shared-range", action="store_true", help="one range for all, so that amplitude shows")
    add("--layout", choices=["table", "archive"], help="default: told from the file's name")
    add("--bins", type=int, metavar="N", help="of a Markov transition field (default: 5)")

    add = parser.add_argument_group("recurrence plots").add_argument
    add("--dimension", type=int, metavar="N", help=f"default: {_DEFAULT_DIMENSION}")
    add("--delay", type=int, metavar="N", help=f"default: {_DEFAULT_DELAY}")
    add("--norm", choices=["euclidean", "manhattan", "maximum"], help="default: euclidean")
    add("--threshold", type=float, metavar="X", help="default: draw the distances")
    add("--by", choices=["distance", "rate", "share"], help="what X is (default: distance)")

    add = parser.add_argument_group("tables, read as by tsjax fill").add_argument
    add("--columns", action="append", metavar="A,B", help="draw only these")
    add("--missing", action="append", metavar="VALUE", help="a value that marks a gap")
    add("--real", action="append", metavar="VALUE", help="a reading that looks like such a marker")
    add("--time", action="append", metavar="A,B", help="the time columns; none goes by row order")
    add("--id", action="append", metavar="COLUMN", help="what tells several series apart")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or ,")


def run(args: argparse.Namespace) -> None:
    """Reads the input's series, and writes their images as pictures or as one array."""
    source, output = Path(args.input), Path(args.output)
    if output.exists() and source.exists() and output.samefile(source):
        raise InputError(f"{output} is the input. Choose another name.")
    layout = args.layout or ("archive" if _ARCHIVE_NAME.search(source.name) else "table")
    _check_flags_apply(args, layout)
    data = _read_archive(source) if layout == "archive" else _read_table(args)

    options = _given_flags(args, args.kind)
    scale = transforms.fit_scale(data.series, axis=(0, -1)) if args.shared_range else None
    if scale and args.kind != "rp":  # Distances keep the amplitude as they are.
        options["scale"] = scale
    if scale and args.kind == "mtf":
        options["strategy"] = "uniform"
    is_array = output.suffix.lower() in (".npy", ".npz")
    images = _make_images(data.series, args.kind, args.size, options, same_shape=is_array)
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", UserWarning)
        if is_array:
            written = write_array(output, images, data)
        else:
            written = write_pictures(output, images, data, _colour_scale(args.kind, options, scale))
    if notes:
        more = f" There are {len(notes) - 1} more such notes." if len(notes) > 1 else ""
        print(f"note: {notes[0].message}{more}", file=sys.stderr)
    print(f"Wrote {written} to {output}, from the {layout} {source}.", file=sys.stderr)


def _given_flags(args: argparse.Namespace, kind_or_layout: str) -> dict[str, Any]:
    """Returns the values that the user gave for the flags of one kind of image, or of a layout."""
    values = {flag: getattr(args, flag) for flag in _FLAGS_OF.get(kind_or_layout, ())}
    return {flag: value for flag, value in values.items() if value is not None}


def _check_flags_apply(args: argparse.Namespace, layout: str) -> None:
    """Refuses a flag that would have no effect."""
    for kind_or_layout in _FLAGS_OF:
        given = list(_given_flags(args, kind_or_layout))
        if given and kind_or_layout not in (args.kind, layout):
            needed = "kind" if kind_or_layout in _TRANSFORMS else "layout"
            flag = given[0].replace("_", "-")
            raise InputError(f"--{flag} needs --{needed}={kind_or_layout}.")


def _read_archive(path: Path) -> NamedSeries:
    """Returns the series of one archive file, or of both splits in a zip file."""
    if path.suffix.lower() != ".zip":
        series, labels = datasets.read_archive(path)
        return NamedSeries(series, [str(i) for i in range(len(series))], labels)
    path.stat()  # A mistyped path must not be taken for the name of a set to download.
    data = datasets.load(str(path))
    splits = {"train": data.train, "test": data.test}
    names = [f"{split}_{i}" for split, series in splits.items() for i in range(len(series))]
    codes = np.concatenate([data.train_labels, data.test_labels])
    labels = np.array(data.classes)[codes] if data.classes else None
    return NamedSeries(np.concatenate([data.train, data.test]), names, labels)


def _read_table(args: argparse.Namespace) -> NamedSeries:
    """Returns a table's columns of readings, as `tsjax fill` finds them."""
    columns = read_series(args.input, **_given_flags(args, "table"))
    if not columns:
        raise InputError(f"{args.input} has no column of measurements. Name one with --columns.")
    series = np.full((len(columns), max(map(len, columns.values()))), np.nan)
    for row, values in zip(series, columns.values(), strict=True):
        row[: len(values)] = values
    return NamedSeries(series, list(columns), None)


def _make_images(
    collection: np.ndarray,
    kind: str,
    size: int | None,
    options: dict[str, Any],
    *,
    same_shape: bool,
) -> Iterator[np.ndarray]:
    """Yields each series' image, or one for each of its channels.

    The NaN that pad a short series are cut off, unless the images need them for the `same_shape`.
    """
    embedding_span = 0  # A recurrence plot is smaller than its series by this many steps.
    if kind == "rp":
        dimension = options.get("dimension", _DEFAULT_DIMENSION)
        embedding_span = (dimension - 1) * options.get("delay", _DEFAULT_DELAY)
    if size is None and collection.shape[-1] - embedding_span > _MAX_DEFAULT_SIZE:
        size = _MAX_DEFAULT_SIZE
    for series in progress_bar(collection, "Drawing"):
        observed = np.flatnonzero(~np.isnan(np.atleast_2d(series)).all(axis=0))
        if len(observed) and (size is not None or not same_shape):
            series = series[..., : max(observed[-1] + 1, embedding_span + 1, 2)]
        yield _TRANSFORMS[kind](series, size=size, **options)


def _colour_scale(
    kind: str, options: dict[str, Any], scale: transforms.Scale | None
) -> ColourScale:
    """Returns the colours that suit a kind of image. With a `scale`, all pictures share them."""
    if kind in ("gasf", "gadf"):
        return ColourScale("RdBu_r", low=-1, high=1)
    if kind == "mtf":
        return ColourScale("viridis", low=0, high=1)
    if "threshold" in options:
        return ColourScale("Blues", low=0, high=1)
    if scale is None:
        return ColourScale("viridis", low=0, high=None)
    # The largest distance is that between opposite corners of a cube with the range as its side.
    dimension = options.get("dimension", _DEFAULT_DIMENSION)
    diagonals = {"euclidean": dimension**0.5, "manhattan": dimension, "maximum": 1}
    diagonal = diagonals[options.get("norm", "euclidean")]
    return ColourScale("viridis", low=0, high=(scale.high - scale.low).ravel() * diagonal)

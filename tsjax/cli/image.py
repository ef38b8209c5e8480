"""Turns the series of a CSV file or of a UCR or UEA archive file into images.

A table gives one image for each measured column. An archive file (.ts, .arff, .zip, or a name that
ends in _TRAIN or _TEST) gives one for each line and channel. Gaps are grey in a picture and NaN in
an array.
"""

import argparse
import contextlib
import itertools
import math
import re
import shutil
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from tsjax import datasets, transforms
from tsjax._system.commands import progress_bar
from tsjax._system.files import written_whole
from tsjax.errors import InputError

_EXAMPLES = """examples:
  tsjax image weather.csv -o pictures
  tsjax image air.csv -o co.png --columns=CO --missing=-200 --threshold=0.1 --by=rate
  tsjax image ECG200_TRAIN.tsv -o train.npz --kind=gasf --size=64 --shared-range"""

_LARGEST_DEFAULT = 1024
_KINDS: dict[str, Any] = {
    "rp": transforms.recurrence_plot,
    "gasf": transforms.gasf,
    "gadf": transforms.gadf,
    "mtf": transforms.mtf,
}
_OWN_FLAGS = {
    "rp": ("dimension", "delay", "norm", "threshold", "by"),
    "mtf": ("bins",),
    "table": ("columns", "missing", "real", "time", "id", "date_format", "decimal"),
}


class _Cases(NamedTuple):
    series: np.ndarray  # (case, time) or (case, channel, time), padded with NaN.
    names: list[str]
    labels: np.ndarray | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.usage = _EXAMPLES, "tsjax image IN -o OUT [options]"
    add = parser.add_argument
    add("input", help="a CSV file (- is stdin) or an archive file")
    add("-o", "--output", required=True, metavar="OUT", help="a new folder, .png, .npy or .npz")
    add("--kind", type=str.lower, choices=_KINDS, default="rp", help="default: rp")
    add("--size", type=int, metavar="N", help=f"default: full, up to {_LARGEST_DEFAULT} pixels")
    add("--shared-range", action="store_true", help="one range for all, so that amplitude shows")
    add("--layout", choices=["table", "archive"], help="default: told from the file's name")
    add("--bins", type=int, metavar="N", help="of a Markov transition field (default: 5)")

    add = parser.add_argument_group("recurrence plots").add_argument
    add("--dimension", type=int, metavar="N", help="default: 3")
    add("--delay", type=int, metavar="N", help="default: 10")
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
    source, output = Path(args.input), Path(args.output)
    if output.exists() and source.exists() and output.samefile(source):
        raise InputError(f"{output} is the input. Choose another name.")
    archived = re.search(r"\.(ts|arff|zip)$|_(train|test)(\.\w+)?$", source.name, re.IGNORECASE)
    layout = args.layout or ("archive" if archived else "table")
    options = _options(args, layout)
    cases = _read_archive(source) if layout == "archive" else _read_table(source, options["table"])
    drawing = options.get(args.kind, {})
    scale = transforms.fit_scale(cases.series, axis=(0, -1)) if args.shared_range else None
    if scale and args.kind != "rp":  # Distances keep the amplitude as they are.
        drawing |= {"scale": scale} | ({"strategy": "uniform"} if args.kind == "mtf" else {})
    as_array = output.suffix.lower() in (".npy", ".npz")
    images = _images(cases, args.kind, args.size, drawing, alike=as_array)
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", UserWarning)
        if as_array:
            wrote = _write_array(output, images, cases)
        else:
            wrote = _write_pictures(output, images, cases, _colours(args.kind, drawing, scale))
    if notes:
        more = f" There are {len(notes) - 1} more such notes." * (len(notes) > 1)
        print(f"note: {notes[0].message}{more}", file=sys.stderr)
    print(f"Wrote {wrote} to {output}, from the {layout} {source}.", file=sys.stderr)


def _options(args: argparse.Namespace, layout: str) -> dict[str, dict[str, Any]]:
    """The flags given, by what they belong to. One that would have no effect is refused."""
    options = {}
    for owner, flags in _OWN_FLAGS.items():
        options[owner] = {f: getattr(args, f) for f in flags if getattr(args, f) is not None}
        if options[owner] and owner not in (args.kind, layout):
            flag = next(iter(options[owner])).replace("_", "-")
            raise InputError(f"--{flag} needs --{'kind' if owner in _KINDS else 'layout'}={owner}.")
    return options


def _read_archive(path: Path) -> _Cases:
    if path.suffix.lower() != ".zip":
        series, labels = datasets.read_archive(path)
        return _Cases(series, [str(i) for i in range(len(series))], labels)
    path.stat()  # A mistyped path must not be taken for the name of a set to download.
    data = datasets.load(str(path))
    splits = {"train": data.train, "test": data.test}
    names = [f"{split}_{i}" for split, series in splits.items() for i in range(len(series))]
    codes = np.concatenate([data.train_labels, data.test_labels])
    labels = np.array(data.classes)[codes] if data.classes else None
    return _Cases(np.concatenate([data.train, data.test]), names, labels)


def _read_table(path: Path, options: dict[str, Any]) -> _Cases:
    from tsjax.tables.formats.arrays import read_series  # Loading pandas takes a while.

    columns = read_series(path, **options)
    if not columns:
        raise InputError(f"{path} has no column of measurements. Name one with --columns.")
    series = np.full((len(columns), max(map(len, columns.values()))), np.nan)
    for row, values in zip(series, columns.values(), strict=True):
        row[: len(values)] = values
    return _Cases(series, list(columns), None)


def _images(
    cases: _Cases, kind: str, size: int | None, options: dict[str, Any], *, alike: bool
) -> Iterator[np.ndarray]:
    """Each case's image, or one for each of its channels, without the padding where it can go."""
    lost = (options.get("dimension", 3) - 1) * options.get("delay", 10) if kind == "rp" else 0
    if size is None and cases.series.shape[-1] - lost > _LARGEST_DEFAULT:
        size = _LARGEST_DEFAULT
    for series in progress_bar(cases.series, "Drawing"):
        observed = np.flatnonzero(~np.isnan(np.atleast_2d(series)).all(axis=0))
        if len(observed) and (size is not None or not alike):
            series = series[..., : max(observed[-1] + 1, lost + 1, 2)]
        yield _KINDS[kind](series, size=size, **options)


def _write_array(path: Path, images: Iterator[np.ndarray], cases: _Cases) -> str:
    """Writes the images as they come, so that the file may be larger than memory."""
    first = next(images)
    shape, needed = (len(cases.names), *first.shape), len(cases.names) * first.nbytes
    with written_whole(path) as scratch, contextlib.ExitStack() as files:
        if needed > shutil.disk_usage(scratch.parent).free:
            raise InputError(f"The disk has no room for {needed / 1e9:,.1f} GB. Lower --size.")
        stream: IO[bytes] = files.enter_context(scratch.open("wb"))
        if path.suffix.lower() == ".npz":
            bundle = files.enter_context(zipfile.ZipFile(stream, "w"))
            for name, values in {"names": cases.names, "labels": cases.labels}.items():
                if values is not None:
                    with bundle.open(f"{name}.npy", "w") as member:
                        np.save(member, np.array(values, str))
            stream = files.enter_context(bundle.open("images.npy", "w", force_zip64=True))
        header = {"descr": first.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(stream, header)
        for image in itertools.chain([first], images):
            stream.write(image.tobytes())
    return f"an array of shape {shape}"


def _colours(
    kind: str, options: dict[str, Any], scale: transforms.Scale | None
) -> tuple[str, Any, Any]:
    """A colour map and the values at its ends. None is each picture's largest."""
    if kind in ("gasf", "gadf"):
        return "RdBu_r", -1, 1
    if "threshold" in options:
        return "Blues", 0, 1
    if kind == "mtf" or scale is None:
        return "viridis", 0, 1 if kind == "mtf" else None
    power = {"euclidean": 0.5, "manhattan": 1, "maximum": 0}[options.get("norm", "euclidean")]
    return "viridis", 0, (scale.high - scale.low).ravel() * options.get("dimension", 3) ** power


def _file_names(cases: _Cases) -> Iterator[str]:
    """Numbered, so that they are distinct and in order whatever the names are."""
    channels = range(cases.series.shape[1]) if cases.series.ndim == 3 else [None]
    for (i, name), channel in itertools.product(enumerate(cases.names), channels):
        parts = [f"{i:0{len(str(len(cases.names) - 1))}}"] + [name] * (name != str(i))
        parts += [] if cases.labels is None else [f"class_{cases.labels[i]}"]
        parts += [] if channel is None else [f"channel_{channel}"]
        yield "_".join(re.sub(r"[^\w-]+", "-", part).strip("-")[:40] for part in parts) + ".png"


def _write_pictures(
    path: Path, images: Iterable[np.ndarray], cases: _Cases, colours: tuple[str, Any, Any]
) -> str:
    import matplotlib.image  # Loading it takes a while.

    count = math.prod(cases.series.shape[:-1])
    colour_map = matplotlib.colormaps[colours[0]].with_extremes(bad="0.6")
    low, tops = colours[1], itertools.cycle(np.atleast_1d(colours[2]))
    planes = (plane for image in images for plane in image.reshape(-1, *image.shape[-2:]))
    with _picture_files(path, cases, count) as files:
        for plane, file, top in zip(planes, files, tops, strict=False):
            shown, quick = np.ma.masked_invalid(plane), {"compress_level": 1}
            matplotlib.image.imsave(file, shown, low, top, colour_map, "png", pil_kwargs=quick)
    return f"{count} picture{'s' * (count > 1)}"


@contextlib.contextmanager
def _picture_files(path: Path, cases: _Cases, count: int) -> Iterator[Iterable[Path]]:
    """Scratch paths for the pictures, which take their place only when all are written."""
    if path.suffix.lower() == ".png":
        if count > 1:
            raise InputError(f"There are {count} pictures. Name a folder, or one of --columns.")
        with written_whole(path) as scratch:
            yield [scratch]
        return
    if re.fullmatch(r"\.[a-zA-Z]{3,4}", path.suffix) and not path.is_dir():
        raise InputError(f"Cannot write {path.suffix}. Name a folder, .png, .npy or .npz.")
    path = path.resolve()
    if not path.parent.is_dir() or (path.exists() and (not path.is_dir() or any(path.iterdir()))):
        raise InputError(f"Cannot write {path}. Name a new or empty folder in one that exists.")
    with tempfile.TemporaryDirectory(prefix=".partial", dir=path.parent) as hidden:
        (folder := Path(hidden, "pictures")).mkdir()
        yield (folder / name for name in _file_names(cases))
        folder.replace(path)

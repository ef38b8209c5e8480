"""The files that `tsjax fill` writes for each input, checked before any work is done."""

import argparse
import itertools
import sys
from pathlib import Path
from typing import NamedTuple

from tsjax._system.files import check_writable, is_stream
from tsjax.errors import InputError


class Targets(NamedTuple):
    """A name of "-" is standard input or output."""

    source: str
    output: str
    report: str | None
    draws: list[str]


def find_targets(args: argparse.Namespace) -> list[Targets]:
    """Refuses at once what would otherwise fail, or destroy a file, after the long part."""
    several = len(args.inputs) > 1
    if "-" in args.inputs and (several or args.in_place or sys.stdin.isatty()):
        raise InputError("Name the file to fill, as in: tsjax fill IN.csv -o OUT.csv")
    if "-" in (args.report, args.save_model):
        raise InputError("Give --report and --save-model the name of a file.")
    if several and args.save_model:
        raise InputError("Each file gets its own model, so give --save-model only one file.")
    for flag, path in {
        "-o": None if args.in_place else args.output,
        "--report": args.report,
    }.items():
        if several and path and not Path(path).is_dir():
            raise InputError(f"For several files, give {flag} a folder that exists.")
    if args.draws is not None and args.draws < 1:
        raise InputError(f"The number of draws must be at least 1, not {args.draws}.")
    targets = [_of(source, args) for source in args.inputs]
    _check_apart(targets, args)
    return targets


def _of(source: str, args: argparse.Namespace) -> Targets:
    def inside(path: str, name: str) -> str:
        return str(Path(path) / name) if path and source != "-" and Path(path).is_dir() else path

    output = source if args.in_place else inside(args.output, Path(source).name)
    if args.draws and (output == "-" or is_stream(output)):
        raise InputError("Draws are written beside the output, so give -o the name of a file.")
    zipped = ".gz" * output.endswith(".gz")
    plain = Path(output.removesuffix(zipped))
    draws = [plain.with_suffix(f".draw{n + 1}{plain.suffix}") for n in range(args.draws or 0)]
    report = inside(args.report, f"{Path(source).name}.html")
    return Targets(source, output, report, [f"{draw}{zipped}" for draw in draws])


def _check_apart(targets: list[Targets], args: argparse.Namespace) -> None:
    written = [("--save-model", args.save_model)]
    for one in targets:
        written += [("-o", one.output), ("--report", one.report)]
        written += [("--draws", draw) for draw in one.draws]
    written = [(flag, path) for flag, path in written if path not in (None, "-")]
    for _, path in written:
        check_writable(path)
    read = [("--model", args.model), *(("the input", one.source) for one in targets)]
    owners: dict[object, str] = {}
    for flag, path in itertools.chain(written, read):
        if path in (None, "-") or (is_stream(path) and not Path(path).is_file()):
            continue
        status = Path(path).stat() if Path(path).exists() else None
        file = (status.st_dev, status.st_ino) if status else Path(path).resolve()
        pair = owners.get(file), flag
        allowed = [("--save-model", "--model"), *[("-o", "the input")] * args.in_place]
        if pair[0] and pair not in allowed and not (is_stream(path) and flag != "the input"):
            hint = ", or give --in-place" if pair == ("-o", "the input") else ""
            raise InputError(f"{pair[0]} and {flag} are both {path}. Choose another name{hint}.")
        owners[file] = flag

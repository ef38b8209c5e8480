"""The files that `tsjax fill` reads and writes, checked before any work is done."""

import argparse
import glob
import sys
from pathlib import Path
from typing import NamedTuple

from tsjax._system.files import check_writable, is_stream
from tsjax.errors import InputError


class FillPaths(NamedTuple):
    """One input, and what is written for it. The name "-" is standard input or output."""

    source: str
    output: str
    report: str | None
    draws: list[str]


def expand_patterns(names: list[str]) -> list[str]:
    """Returns the names with patterns such as *.xlsx expanded, which Windows leaves to programs."""
    expanded = []
    for name in names:
        matches = [] if Path(name).exists() else sorted(glob.glob(name))  # noqa: PTH207
        expanded += matches or [name]
    return expanded


def find_paths(args: argparse.Namespace) -> list[FillPaths]:
    """Returns the paths for each input. It refuses what would fail, or destroy a file, later on."""
    several = len(args.inputs) > 1
    if "-" in args.inputs and (several or args.in_place or sys.stdin.isatty()):
        raise InputError("Name the file to fill, as in: tsjax fill IN.csv -o OUT.csv")
    if "-" in (args.report, args.save_model):
        raise InputError("Give --report and --save-model the name of a file.")
    if several and args.save_model:
        raise InputError("Each file gets its own model, so give --save-model only one file.")
    if several and not args.in_place and not Path(args.output).is_dir():
        raise InputError("For several files, give -o a folder that exists.")
    if several and args.report and not Path(args.report).is_dir():
        raise InputError("For several files, give --report a folder that exists.")
    if args.draws is not None and args.draws < 1:
        raise InputError(f"The number of draws must be at least 1, not {args.draws}.")
    paths = [_paths_for(source, args) for source in args.inputs]
    _check_all_differ(paths, args)
    return paths


def _paths_for(source: str, args: argparse.Namespace) -> FillPaths:
    """Returns the paths for one input. In a folder, an output is named after its input."""

    def file_at(path: str, name: str) -> str:
        """Returns the file `name` inside `path` if that is a folder, and otherwise `path`."""
        is_folder = path and source != "-" and Path(path).is_dir()
        return str(Path(path) / name) if is_folder else path

    output = source if args.in_place else file_at(args.output, Path(source).name)
    if args.draws and (output == "-" or is_stream(output)):
        raise InputError("Draws are written beside the output, so give -o the name of a file.")
    gz = ".gz" if output.endswith(".gz") else ""
    plain = Path(output.removesuffix(gz))
    draws = [
        f"{plain.with_suffix(f'.draw{n + 1}{plain.suffix}')}{gz}" for n in range(args.draws or 0)
    ]
    return FillPaths(source, output, file_at(args.report, f"{Path(source).name}.html"), draws)


def _check_all_differ(paths: list[FillPaths], args: argparse.Namespace) -> None:
    """Refuses outputs that cannot be written, or that are the same file as another or an input."""
    written = [("--save-model", args.save_model)]
    for one in paths:
        written += [("-o", one.output), ("--report", one.report)]
        written += [("--draws", draw) for draw in one.draws]
    written = [(flag, path) for flag, path in written if path not in (None, "-")]
    for _, path in written:
        check_writable(path)
    read = [("--model", args.model), *(("the input", one.source) for one in paths)]
    may_share = {("--save-model", "--model")} | ({("-o", "the input")} if args.in_place else set())
    flag_of_file: dict[object, str] = {}
    for flag, path in written + read:
        if path in (None, "-") or (is_stream(path) and not Path(path).is_file()):
            continue
        earlier = flag_of_file.get(_identity(path))
        is_appended = is_stream(path) and flag != "the input"  # As to /dev/stdout.
        if earlier and (earlier, flag) not in may_share and not is_appended:
            hint = ", or give --in-place" if (earlier, flag) == ("-o", "the input") else ""
            raise InputError(f"{earlier} and {flag} are both {path}. Choose another name{hint}.")
        flag_of_file[_identity(path)] = flag


def _identity(path: str) -> object:
    """Returns a value that is equal for all names of one file, links included."""
    if not Path(path).exists():
        return Path(path).resolve()
    status = Path(path).stat()
    return status.st_dev, status.st_ino

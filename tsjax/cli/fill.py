"""Fills the gaps in a CSV file. Every byte outside a filled cell is kept."""

import argparse
import contextlib
import gzip
import itertools
import os
import re
import sys
from pathlib import Path

import tsjax
from tsjax.files import written_whole
from tsjax.runtime import progress_bar
from tsjax.tables.estimate import fill_table
from tsjax.tables.formats.text.sheet import parse_sheet, read_bytes
from tsjax.tables.formats.text.writing import write_sheet
from tsjax.tables.reading import read_table
from tsjax.tables.report.summary import summarise
from tsjax.tables.settings import Bounds, Settings

_EXAMPLES = """examples:
  tsjax fill weather.csv -o filled.csv
  tsjax fill air.csv -o filled.csv --missing=-200 --report=air.html
  tsjax fill stations.csv -o filled.csv --id=station --insert-rows --max-gap=24
  tsjax fill log.csv.gz -o filled.csv --columns=humidity --max=100 --flags --intervals
  cat new.csv | tsjax fill - --model=saved.safetensors > filled.csv"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.usage = _EXAMPLES, "tsjax fill IN.csv [-o OUT.csv] [options]"
    parser.add_argument("input", nargs="?", default="-", help="CSV, also gzipped; - is stdin")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("-o", "--output", default="-", metavar="FILE", help="default: stdout")
    output.add_argument("--in-place", action="store_true", help="write over the input")

    def repeatable(group: argparse._ArgumentGroup, flag: str, metavar: str, help: str) -> None:
        group.add_argument(flag, action="append", default=[], metavar=metavar, help=help)

    group = parser.add_argument_group("what to fill")
    repeatable(group, "--missing", "VALUE", "a value that marks a gap, such as -9999 (repeatable)")
    repeatable(group, "--real", "VALUE", "a value that looks like such a marker but is a reading")
    repeatable(group, "--columns", "A,B", "fill only these; the others are still learned from")
    group.add_argument("--max-gap", type=int, metavar="N", help="leave gaps of more than N rows")
    repeatable(group, "--min", "[COLUMN=]X", "the lowest fill, for all columns or for one")
    repeatable(group, "--max", "[COLUMN=]X", "the highest fill")

    group = parser.add_argument_group("time")
    repeatable(group, "--time", "A,B", "the time column or columns; none goes by row order")
    repeatable(group, "--id", "COLUMN", "what tells several series in one table apart")
    group.add_argument("--insert-rows", action="store_true", help="add and fill absent rows")
    group.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")

    group = parser.add_argument_group("more output")
    group.add_argument("--flags", action="store_true", help="add NAME_filled: 1 for a fill")
    group.add_argument("--intervals", action="store_true", help="add NAME_lower and NAME_upper")
    group.add_argument("--level", type=float, default=0.9, help="of the intervals (default: 0.9)")
    group.add_argument("--report", metavar="FILE.html", help="draw each column with its fills")

    group = parser.add_argument_group("the model")
    group.add_argument("--save-model", metavar="FILE", help="keep the model; it holds your data")
    group.add_argument("--model", metavar="FILE", help="use a saved model in place of fitting one")
    group.add_argument("--seed", type=int, default=0, help="default: 0")

    group = parser.add_argument_group("the file's layout, if it is not found by itself")
    group.add_argument("--separator", choices=[",", ";", "|", "tab", "none"], metavar="MARK",
                       help=", ; | tab or none")  # fmt: skip
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help=". or ,")
    group.add_argument("--header", type=int, metavar="LINE", help="the line of names; 0 for none")


def run(args: argparse.Namespace) -> None:
    output = args.input if args.in_place else args.output
    _check_paths(args, output)
    settings = _settings(args)
    data = read_bytes(args.input)
    separator = {"tab": "\t", "none": ""}.get(args.separator, args.separator)
    sheet = parse_sheet(data, missing=settings.missing, separator=separator, header=args.header)
    table, decimals = read_table(sheet, missing=settings.missing, decimal=args.decimal)
    outcome = fill_table(table, settings, progress=progress_bar, need_model=bool(args.save_model))
    filled = write_sheet(sheet, outcome, decimals, flags=args.flags, intervals=args.intervals)

    contents = {}
    if output != "-":
        zipped = output.lower().endswith(".gz")
        contents[output] = _gzipped(filled, data, args.input) if zipped else filled
    if args.report:
        from tsjax.tables.report.page import render_report  # Loading matplotlib takes a while.

        title = "Filled table" if args.input == "-" else Path(args.input).name
        contents[args.report] = render_report(outcome, title=title, progress=progress_bar)
    # All slow work is done, so scratch files are short-lived. All are written before any is kept.
    with contextlib.ExitStack() as files:
        for path, content in contents.items():
            files.enter_context(written_whole(path)).write_bytes(content)
        if args.save_model:
            if outcome.model is None:
                raise ValueError("No column has enough values to make a model from.")
            tsjax.save(outcome.model, files.enter_context(written_whole(args.save_model)))
        if output == "-":
            sys.stdout.buffer.write(filled)
            sys.stdout.buffer.flush()
    print(summarise(outcome), file=sys.stderr)


def _gzipped(filled: bytes, original: bytes, source: str) -> bytes:
    if filled == original and source.lower().endswith(".gz") and Path(source).is_file():
        return Path(source).read_bytes()
    return gzip.compress(filled, compresslevel=6, mtime=0)


def _check_paths(args: argparse.Namespace, output: str) -> None:
    """Refuses at once what would otherwise fail, or destroy a file, after the long part."""
    if args.input == "-" and (args.in_place or sys.stdin.isatty()):
        raise ValueError("Name the file to fill, as in: tsjax fill IN.csv -o OUT.csv")
    if "-" in (args.report, args.save_model):
        raise ValueError("Give --report and --save-model the name of a file.")
    written = {"-o": output, "--report": args.report, "--save-model": args.save_model}
    paths = written | {"--model": args.model, "the input": None if args.in_place else args.input}
    given = {flag: Path(path) for flag, path in paths.items() if path not in (None, "-")}
    for flag in written.keys() & given.keys():
        folder = given[flag].resolve().parent
        if given[flag].is_dir() or not folder.is_dir():
            raise ValueError(f"Cannot write {given[flag]}. Name a file in a folder that exists.")
        if not os.access(given[flag] if given[flag].exists() else folder, os.W_OK):
            raise ValueError(f"Cannot write {given[flag]}: permission denied.")
    for (flag, path), (other, other_path) in itertools.combinations(given.items(), 2):
        linked = path.is_file() and other_path.is_file() and path.samefile(other_path)
        if linked or path.resolve() == other_path.resolve():
            hint = ", or give --in-place" if (flag, other) == ("-o", "the input") else ""
            raise ValueError(f"{flag} and {other} are both {path}. Choose another name{hint}.")


def _settings(args: argparse.Namespace) -> Settings:
    return Settings(
        columns=args.columns,
        missing=_markers(args.missing),
        real=_markers(args.real),
        time=args.time,
        id=args.id,
        date_format=args.date_format,
        insert_rows=args.insert_rows,
        max_gap=args.max_gap,
        bounds=_bounds(args.min, args.max),
        level=args.level,
        model=tsjax.load(args.model) if args.model else None,
        seed=args.seed,
    )


def _markers(values: list[str]) -> list[str]:
    """Splits a list such as -99,-999, but not a number with a decimal comma such as -200,0."""
    one_number = re.compile(r"-?\d+,\d{1,2}").fullmatch
    return [
        part for value in values for part in ([value] if one_number(value) else value.split(","))
    ]


def _bounds(lows: list[str], highs: list[str]) -> dict[str | None, Bounds]:
    sides: list[dict[str | None, float]] = [{}, {}]
    for side, texts in zip(sides, (lows, highs), strict=True):
        for text in texts:
            name, _, number = text.rpartition("=")
            try:
                side[name or None] = float(number.replace(",", "."))
            except ValueError:
                raise ValueError(f"Give a bound as 0 or as COLUMN=0, not {text!r}.") from None
    return {name: (sides[0].get(name), sides[1].get(name)) for name in sides[0] | sides[1]}

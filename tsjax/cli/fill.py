"""Fills the gaps in CSV, Parquet and Excel files, and changes nothing else in them."""

import argparse
import contextlib
import gzip
import re
import sys
from pathlib import Path

import tsjax
from tsjax._system.commands import progress_bar
from tsjax._system.files import check_writable, written_whole
from tsjax.cli.targets import Targets, find_targets
from tsjax.errors import InputError
from tsjax.tables.formats import documents
from tsjax.tables.formats.added import FLAG
from tsjax.tables.formats.parquet import is_dataset
from tsjax.tables.formats.text.spaces import SPACES
from tsjax.tables.pipeline import fill_table
from tsjax.tables.report.summary import summarise
from tsjax.tables.report.wording import printable
from tsjax.tables.result import ColumnValues, FilledTable
from tsjax.tables.settings import Bounds, Settings

_EXAMPLES = """examples:
  tsjax fill weather.csv -o filled.csv
  tsjax fill air.csv -o filled.csv --missing=-200 --report=air.html
  tsjax fill stations.parquet -o filled.parquet --id=station --insert-rows --max-gap=24
  tsjax fill log.csv.gz -o filled.csv --columns=humidity --max=100 --flags --intervals
  tsjax fill meters/*.xlsx -o filled/ --kind=reading=total
  cat today.csv | tsjax fill - --model=m.safetensors --save-model=m.safetensors > filled.csv"""
_SEPARATORS = {",": ",", ";": ";", "|": "|", "tab": "\t", "space": SPACES, "none": ""}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.usage = _EXAMPLES, "tsjax fill IN [IN ...] [-o OUT] [options]"
    source = "a file, or a folder that is a Parquet data set; - is stdin"
    parser.add_argument("inputs", nargs="*", default=["-"], metavar="IN", help=source)
    output = parser.add_mutually_exclusive_group()
    target = "a file, whose name gives its format, or a folder; default: stdout"
    output.add_argument("-o", "--output", default="-", metavar="OUT", help=target)
    output.add_argument("--in-place", action="store_true", help="write over the input")

    def repeatable(flag: str, metavar: str, help: str) -> None:
        group.add_argument(flag, action="append", default=[], metavar=metavar, help=help)

    def switch(flag: str, help: str) -> None:
        group.add_argument(flag, action="store_true", help=help)

    group = parser.add_argument_group("what to fill")
    repeatable("--missing", "VALUE", "a value that marks a gap, such as -9999 (repeatable)")
    repeatable("--real", "VALUE", "a value that looks like such a marker but is a reading")
    repeatable("--columns", "A,B", "fill only these; the others are still learned from")
    repeatable("--kind", "COLUMN=KIND", "number, angle, total, state, count or mass")
    repeatable("--min", "[COLUMN=]X", "the lowest fill, for all columns or for one")
    repeatable("--max", "[COLUMN=]X", "the highest fill")
    group.add_argument("--max-gap", type=int, metavar="N", help="leave gaps of more than N rows")
    switch("--inside-only", "leave gaps before a series' first reading and after its last")
    switch("--past-only", "let no fill depend on a later row, as a backtest needs")

    group = parser.add_argument_group("time")
    repeatable("--time", "A,B", "the time column or columns; none for row order; or across")
    repeatable("--id", "COLUMN", "what tells several series in one table apart")
    switch("--insert-rows", "add and fill absent rows")
    group.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")

    group = parser.add_argument_group("more output")
    switch("--flags", "add NAME_filled: 1 for a fill")
    switch("--intervals", "add NAME_lower and NAME_upper")
    group.add_argument("--level", type=float, default=0.9, help="of the intervals (default: 0.9)")
    group.add_argument("--draws", type=int, metavar="N", help="write N plausible completions too")
    group.add_argument("--report", metavar="FILE.html", help="the gaps, totals, fills and errors")
    switch("--no-check", "save the time that it takes to measure the error")

    group = parser.add_argument_group("the model")
    group.add_argument("--save-model", metavar="FILE", help="keep the model; it holds your data")
    group.add_argument("--model", metavar="FILE", help="use a saved model in place of fitting one")
    repeatable("--periods", "A,B", "the data's cycles, in rows or as durations such as 7D")
    switch("--fast", "take less time, for a little more error")
    group.add_argument("--effort", type=float, default=1, help="above 1, train a network too")
    group.add_argument("--seed", type=int, default=0, help="default: 0")
    group.add_argument("--workers", type=int, default=2, help="for a data set (default: 2)")

    group = parser.add_argument_group("the file's layout, if it is not found by itself")
    group.add_argument(
        "--separator", choices=_SEPARATORS, metavar="MARK", help=" ".join(_SEPARATORS)
    )
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help=". or ,")
    group.add_argument("--header", type=int, metavar="LINE", help="the line of names; 0 for none")
    group.add_argument("--sheet", metavar="NAME", help="default: the first with numbers")


def run(args: argparse.Namespace) -> None:
    if any(map(is_dataset, args.inputs)):
        return _run_on_dataset(args)
    targets, settings = find_targets(args), _settings(args)
    if len(targets) == 1:
        return _fill_file(targets[0], settings, args)
    failed = []
    for one in targets:  # One bad file does not keep the others from being filled.
        _say(f"\n== {printable(one.source)}")
        try:
            _fill_file(one, settings, args)
        except (ValueError, OSError) as error:
            _say(f"error: {error}")
            failed.append(one.source)
    if failed:
        raise InputError(f"{len(failed)} of {len(targets)} files failed: {', '.join(failed)}")


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _fill_file(targets: Targets, settings: Settings, args: argparse.Namespace) -> None:
    data = documents.read_bytes(targets.source)
    wanted = _output_format(data, targets, args)
    layout = documents.FileLayout(
        _SEPARATORS.get(args.separator), args.decimal, args.header, args.sheet
    )
    document = documents.open_document(data, settings, layout, wanted)
    outcome = fill_table(document.table, settings, progress_bar, check=not args.no_check)

    def contents(values: ColumnValues, extras: dict[str, ColumnValues]) -> bytes:
        edits = {suffix: outcome.edits(own) for suffix, own in extras.items()}
        written = document.write(outcome.edits(values), edits)
        if documents.format_of(written) != wanted:
            from tsjax.tables.formats.converting import converted

            written = converted(written, wanted, outcome.plan.timeline.clock, settings, layout)
        zipped = targets.output.lower().endswith(".gz")
        return _gzipped(written, data, targets.source) if zipped else written

    extras = {FLAG: outcome.fills} if args.flags else {}
    extras |= dict(zip(("lower", "upper"), outcome.interval, strict=True)) if args.intervals else {}
    filled, summary = contents(outcome.fills, extras), summarise(outcome, checked=not args.no_check)
    with contextlib.ExitStack() as files:  # All are written before any is kept.
        if targets.report:
            from tsjax.tables.report.page import render_report  # matplotlib is slow to load.

            title = "Filled table" if targets.source == "-" else Path(targets.source).name
            page = render_report(outcome, title=title)
            files.enter_context(written_whole(targets.report)).write_bytes(page)
        draws = outcome.draw_values(args.draws, settings.seed) if args.draws else ()
        for path, values in zip(targets.draws, draws, strict=True):
            files.enter_context(written_whole(path)).write_bytes(contents(values, {}))
        if args.save_model:
            _save_model(outcome, files.enter_context(written_whole(args.save_model)))
        if targets.output != "-":
            files.enter_context(written_whole(targets.output)).write_bytes(filled)
    if targets.output == "-":  # Last, since its reader may stop early, as `head` does.
        sys.stdout.buffer.write(filled)
        sys.stdout.buffer.flush()
    _say(summary)


def _output_format(data: bytes, targets: Targets, args: argparse.Namespace) -> str:
    given = documents.format_of(data)
    wanted = given if args.in_place else documents.format_named(targets.output) or given
    if wanted != "text" and targets.output == "-" and sys.stdout.isatty():
        raise InputError("The input is not text, so name a file to write with -o.")
    suffixes = {Path(name).suffix.lower() for name in (targets.source, targets.output)}
    if wanted == "excel" and ".xlsm" in suffixes and len(suffixes) > 1 and targets.output != "-":
        raise InputError("A workbook with macros keeps the ending .xlsm, and no other may take it.")
    return wanted


def _save_model(outcome: FilledTable, path: Path | str) -> None:
    if outcome.model is None or outcome.model.imputer is None:
        raise InputError("No column has enough values to make a model from.")
    tsjax.save(outcome.model, path)


def _gzipped(filled: bytes, original: bytes, source: str) -> bytes:
    if filled == original and source.lower().endswith(".gz") and Path(source).is_file():
        return Path(source).read_bytes()
    return gzip.compress(filled, compresslevel=6, mtime=0)


def _run_on_dataset(args: argparse.Namespace) -> None:
    from tsjax.tables.formats.dataset import fill_dataset

    source = args.inputs[0]
    for name in ("in_place", "flags", "intervals", "draws", "report"):
        if getattr(args, name):
            raise InputError(f"A data set cannot be filled with --{name.replace('_', '-')}.")
    if (
        len(args.inputs) > 1
        or args.output == "-"
        or documents.format_named(args.output) not in (None, "parquet")
    ):
        raise InputError("Fill one Parquet data set at a time, and give -o a new folder for it.")
    if args.workers < 1:
        raise InputError(f"Give at least 1 worker, not {args.workers}.")
    if args.save_model:
        check_writable(args.save_model)
    result = fill_dataset(source, args.output, _settings(args), args.workers, progress_bar)
    if args.save_model:
        _save_model(result.sample, args.save_model)
    _say(f"Filled {result.series:,} series. This is of the sample that the model was fitted to:")
    _say(summarise(result.sample, checked=not args.no_check))


def _settings(args: argparse.Namespace) -> Settings:
    same = ["columns", "time", "id", "date_format", "insert_rows", "max_gap", "inside_only"]
    same += ["past_only", "level", "fast", "effort", "seed"]
    if unnamed := [text for text in args.kind if "=" not in text]:
        raise InputError(f"Give a kind as COLUMN=KIND, such as wd=angle, not {unnamed[0]!r}.")
    return Settings(
        **{name: getattr(args, name) for name in same},
        missing=_markers(args.missing),
        real=_markers(args.real),
        kinds=dict(text.rsplit("=", 1) for text in args.kind),
        bounds=_bounds(args.min, args.max),
        periods=[part for text in args.periods for part in text.split(",")] or None,
        model=tsjax.load(args.model) if args.model else None,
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
                raise InputError(f"Give a bound as 0 or as COLUMN=0, not {text!r}.") from None
    return {name: (sides[0].get(name), sides[1].get(name)) for name in sides[0] | sides[1]}

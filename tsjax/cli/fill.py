"""Fills the gaps in files of time series, and changes nothing else in them."""

import argparse
import contextlib
import gzip
import sys
from collections.abc import Mapping
from pathlib import Path

import tsjax
from tsjax._system.commands import progress_bar
from tsjax._system.files import check_writable, written_whole
from tsjax.cli.fill_options import add_arguments, read_layout, read_settings
from tsjax.cli.fill_paths import FillPaths, expand_patterns, find_paths
from tsjax.errors import InputError
from tsjax.tables.formats import excel, files, parquet, text
from tsjax.tables.formats.document import FileFormat
from tsjax.tables.pipeline import fill_table
from tsjax.tables.report.summary import summarise
from tsjax.tables.report.wording import printable
from tsjax.tables.result import ColumnValues, FilledTable
from tsjax.tables.settings import Settings
from tsjax.tables.table import Edits
lazy from tsjax.tables.formats.parquet.dataset import fill_dataset
lazy from tsjax.tables.report.page import render_report

__all__ = ["add_arguments", "run"]


def run(args: argparse.Namespace) -> None:
    """Fills each input. Of several files, a bad one does not keep the others from being filled."""
    args.inputs = expand_patterns(args.inputs)
    if any(map(parquet.is_dataset, args.inputs)):
        return _fill_dataset(args)
    all_paths = find_paths(args)
    settings = read_settings(args)
    if len(all_paths) == 1:
        return _fill_file(all_paths[0], settings, args)
    failed = []
    for paths in all_paths:
        _say(f"\n== {printable(paths.source)}")
        try:
            _fill_file(paths, settings, args)
        except (ValueError, OSError) as error:
            _say(f"error: {error}")
            failed.append(paths.source)
    if failed:
        raise InputError(f"{len(failed)} of {len(all_paths)} files failed: {', '.join(failed)}")


def _say(message: str) -> None:
    """Prints to standard error, since the filled table may go to standard output."""
    print(message, file=sys.stderr)


def _fill_file(paths: FillPaths, settings: Settings, args: argparse.Namespace) -> None:
    """Fills one file, writes all that was asked for or nothing, and prints the summary."""
    data = files.read_bytes(paths.source)
    file = files.InputFile(data, settings, read_layout(args), _output_format(data, paths, args))
    result = fill_table(file.table, settings, progress_bar, check=not args.no_check)

    def contents(values: ColumnValues, extras: Mapping[str, Edits | None]) -> bytes:
        """Returns the output's bytes, with these values in its gaps and these columns added."""
        written = file.filled(result.edits(values), extras, result.plan.timeline.clock)
        is_gzip = paths.output.lower().endswith(".gz")
        return _gzipped(written, data, paths.source) if is_gzip else written

    filled = contents(result.fills, _extra_columns(result, args))
    summary = summarise(result, checked=not args.no_check)
    with contextlib.ExitStack() as outputs:  # All are written before any is put in place.

        def scratch_for(path: str) -> Path:
            """Returns a scratch file that replaces `path` once all the outputs are written."""
            return outputs.enter_context(written_whole(path))

        if paths.report:
            title = "Filled table" if paths.source == "-" else Path(paths.source).name
            scratch_for(paths.report).write_bytes(render_report(result, title=title))
        draws = result.draw_values(args.draws, settings.seed) if args.draws else ()
        for path, values in zip(paths.draws, draws, strict=True):
            scratch_for(path).write_bytes(contents(values, {}))
        if args.save_model:
            _save_model(result, scratch_for(args.save_model))
        if paths.output != "-":
            scratch_for(paths.output).write_bytes(filled)
    if paths.output == "-":  # Last, since its reader may stop early, as `head` does.
        sys.stdout.buffer.write(filled)
        sys.stdout.buffer.flush()
    _say(summary)


def _extra_columns(result: FilledTable, args: argparse.Namespace) -> dict[str, Edits | None]:
    """Returns by the suffix of each column to add an interval's end, or None for the flags."""
    extras: dict[str, Edits | None] = {"filled": None} if args.flags else {}
    if args.intervals:
        lower, upper = result.interval
        extras |= {"lower": result.edits(lower), "upper": result.edits(upper)}
    return extras


def _output_format(data: bytes, paths: FillPaths, args: argparse.Namespace) -> FileFormat:
    """Returns the format that the output's name asks for, or else that of the input."""
    named = None if args.in_place else files.format_named(paths.output)
    output_format = named or files.format_of(data)
    if paths.output == "-":
        if output_format is not text.FORMAT and sys.stdout.isatty():
            raise InputError("The input is not text, so name a file to write with -o.")
        return output_format
    has_macros = {Path(name).suffix.lower() == ".xlsm" for name in (paths.source, paths.output)}
    if output_format is excel.FORMAT and len(has_macros) > 1:
        raise InputError("A workbook with macros keeps the ending .xlsm, and no other may take it.")
    return output_format


def _save_model(result: FilledTable, path: Path | str) -> None:
    """Writes the model, or refuses if the table gave none."""
    if result.model is None or result.model.imputer is None:
        raise InputError("No column has enough values to make a model from.")
    tsjax.save(result.model, path)


def _gzipped(filled: bytes, original: bytes, source: str) -> bytes:
    """Returns the output compressed. If nothing changed, that is the input's own bytes."""
    if filled == original and source.lower().endswith(".gz") and Path(source).is_file():
        return Path(source).read_bytes()
    return gzip.compress(filled, compresslevel=6, mtime=0)


def _fill_dataset(args: argparse.Namespace) -> None:
    """Fills a Parquet data set into a new folder, and prints the summary of its sample."""
    for name in ("in_place", "flags", "intervals", "draws", "report"):
        if getattr(args, name):
            raise InputError(f"A data set cannot be filled with --{name.replace('_', '-')}.")
    is_folder = args.output != "-" and files.format_named(args.output) in (None, parquet.FORMAT)
    if len(args.inputs) > 1 or not is_folder:
        raise InputError("Fill one Parquet data set at a time, and give -o a new folder for it.")
    if args.workers < 1:
        raise InputError(f"Give at least 1 worker, not {args.workers}.")
    if args.save_model:
        check_writable(args.save_model)
    sample, notes = fill_dataset(
        args.inputs[0],
        args.output,
        read_settings(args),
        workers=args.workers,
        progress=progress_bar,
    )
    if args.save_model:
        _save_model(sample, args.save_model)
    _say("\n".join([*notes, summarise(sample, checked=not args.no_check)]))

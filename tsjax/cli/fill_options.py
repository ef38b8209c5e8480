"""The flags of `tsjax fill`, and the settings that they stand for."""

import argparse
import re

import tsjax
from tsjax.errors import InputError
from tsjax.tables.columns.kinds import KINDS
from tsjax.tables.formats.document import FileLayout
from tsjax.tables.formats.files import usual_suffixes
from tsjax.tables.formats.text.spaces import SPACES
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
    """Adds the flags of `tsjax fill` to its parser."""
    parser.epilog = _EXAMPLES
    parser.usage = "tsjax fill IN [IN ...] [-o OUT] [options]"
    source = f"a file ({usual_suffixes()}), or a folder that is a Parquet data set; - is stdin"
    parser.add_argument("inputs", nargs="*", default=["-"], metavar="IN", help=source)
    output = parser.add_mutually_exclusive_group()
    target = "a file, whose name gives its format, or a folder; default: stdout"
    output.add_argument("-o", "--output", default="-", metavar="OUT", help=target)
    output.add_argument("--in-place", action="store_true", help="write over the input")

    def repeatable(flag: str, metavar: str, help: str) -> None:
        """Adds to the current group a flag that may be given several times."""
        group.add_argument(flag, action="append", default=[], metavar=metavar, help=help)

    def switch(flag: str, help: str) -> None:
        """Adds to the current group a flag that takes no value."""
        group.add_argument(flag, action="store_true", help=help)

    group = parser.add_argument_group("what to fill")
    repeatable("--missing", "VALUE", "a value that marks a gap, such as -9999 (repeatable)")
    repeatable("--real", "VALUE", "a value that looks like such a marker but is a reading")
    repeatable("--columns", "A,B", "fill only these; the others are still learned from")
    repeatable("--kind", "COLUMN=KIND", f"KIND is one of: {', '.join(KINDS)}")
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
    group.add_argument(
        "--sheet", metavar="NAME", help="default: the first visible one with numbers"
    )


def read_settings(args: argparse.Namespace) -> Settings:
    """Returns the settings that the flags give, with any saved model loaded."""
    return Settings(
        columns=args.columns,
        missing=_markers(args.missing),
        real=_markers(args.real),
        kinds=_kinds(args.kind),
        bounds=_bounds(args.min, args.max),
        max_gap=args.max_gap,
        inside_only=args.inside_only,
        past_only=args.past_only,
        time=args.time,
        id=args.id,
        date_format=args.date_format,
        insert_rows=args.insert_rows,
        level=args.level,
        model=tsjax.load(args.model) if args.model else None,
        periods=[part for text in args.periods for part in text.split(",")] or None,
        fast=args.fast,
        effort=args.effort,
        seed=args.seed,
    )


def read_layout(args: argparse.Namespace) -> FileLayout:
    """Returns what the flags state about the file's layout."""
    separator = _SEPARATORS.get(args.separator)
    return FileLayout(separator, decimal=args.decimal, header=args.header, sheet=args.sheet)


def _markers(texts: list[str]) -> list[str]:
    """Returns each value of lists such as -99,-999. A number such as -200,0 stays whole."""
    markers = []
    for text in texts:
        markers += [text] if re.fullmatch(r"-?\d+,\d{1,2}", text) else text.split(",")
    return markers


def _kinds(texts: list[str]) -> dict[str, str]:
    """Returns the kinds by column, from texts such as wd=angle."""
    for text in texts:
        if "=" not in text:
            raise InputError(f"Give a kind as COLUMN=KIND, such as wd=angle, not {text!r}.")
    return dict(text.rsplit("=", 1) for text in texts)


def _bounds(lowest: list[str], highest: list[str]) -> dict[str | None, Bounds]:
    """Returns the lowest and highest fill by column, with those for all columns under None.

    A bound that was not given is None.
    """
    lows, highs = dict(map(_bound, lowest)), dict(map(_bound, highest))
    return {name: (lows.get(name), highs.get(name)) for name in lows | highs}


def _bound(text: str) -> tuple[str | None, float]:
    """Returns the column, or None, and the number in a text such as humidity=100."""
    name, _, number = text.rpartition("=")
    try:
        return name or None, float(number.replace(",", "."))
    except ValueError:
        raise InputError(f"Give a bound as 0 or as COLUMN=0, not {text!r}.") from None

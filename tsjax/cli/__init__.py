"""The `tsjax` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`."""

import argparse
import importlib
import importlib.metadata
import sys
from collections.abc import Sequence

_SUBCOMMANDS = {
    "fill": "fill the gaps in a CSV file",
    "image": "turn series into recurrence plots and other images",
}


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the command line `argv`, by default that of the process."""
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="tsjax", description="Fill gaps in time series, and turn series into images."
    )
    parser.add_argument("--version", action="version", version=importlib.metadata.version("tsjax"))
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _SUBCOMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name in argv[:1]:  # Only the chosen subcommand pays for its imports.
            module = importlib.import_module(f"tsjax.cli.{name}")
            subparser.description = module.__doc__
            subparser.set_defaults(run=module.run)
            module.add_arguments(subparser)
    args = parser.parse_args(argv)

    from tsjax.runtime import command

    with command():
        args.run(args)

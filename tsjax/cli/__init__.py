"""The `tsjax` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`.

`main` imports only the one that is asked for. They go through these files in order:

fill           `tsjax fill`: reads each file, fills it with `tsjax.tables`, and writes the outputs.
  fill_options   Defines its flags, and turns them into settings.
  fill_paths     Finds and checks the paths to read and write, before any work is done.
image          `tsjax image`: defines its flags, reads the series, and transforms them.
  image_files    Writes the images, as pictures or as one array.
"""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence
lazy from importlib.metadata import version

from tsjax._system.commands import command, reporting_bad_input, stopping_cleanly
lazy from tsjax._system.memory import reuse_freed_arrays

_SUBCOMMANDS = {
    "fill": "fill the gaps in files of time series",
    "image": "turn series into recurrence plots and other images",
}


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the command line `argv`. By default it runs that of the process, and then ends it."""
    if argv is not None:
        return _run(argv)
    # Collecting garbage while libraries load, and unloading them, are a third of a short run.
    gc.set_threshold(500_000)
    _run(sys.argv[1:])
    with stopping_cleanly():
        sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def _run(argv: Sequence[str]) -> None:
    """Runs a subcommand. JAX starts only for one that needs it."""
    with stopping_cleanly():
        args = _parser(argv).parse_args(argv)
        reuse_freed_arrays()
        needs_jax = argv[0] != "fill" or args.effort > 1
        with command() if needs_jax else reporting_bad_input():
            args.run(args)


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    """Returns the parser. Only the subcommand that `argv` names is imported, to start quickly."""
    parser = argparse.ArgumentParser(
        prog="tsjax", description="Fill gaps in time series, and turn series into images."
    )
    chosen = next((name for name in _SUBCOMMANDS if name in argv[:1]), None)
    if not chosen:
        parser.add_argument("--version", action="version", version=version("tsjax"))
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _SUBCOMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name == chosen:
            module = importlib.import_module(f"tsjax.cli.{name}")
            subparser.description = module.__doc__
            subparser.set_defaults(run=module.run)
            module.add_arguments(subparser)
    return parser

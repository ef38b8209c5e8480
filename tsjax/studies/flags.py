"""The command-line flags that the experiments share. Importing this defines none."""

import ast
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from absl import app, flags, logging

from tsjax._system.commands import command
from tsjax.errors import InputError
from tsjax.studies.report import Report
from tsjax.studies.study import Study, flatten, improved, vary

_FLAGS: dict[str, tuple[Callable[..., Any], str]] = {
    "datasets": (flags.DEFINE_list, "Archive sets, or their folders. Default: the paper's seven."),
    "data_dir": (flags.DEFINE_string, "Where the sets are. Default: TSJAX_DATA, else download."),
    "train_set": (flags.DEFINE_string, "The set to train on, or 'own'. Default: ECG200."),
    "test_series": (flags.DEFINE_integer, "Score at most this many series of each set."),
    "runs": (flags.DEFINE_integer, "Repeats, each with its own weights and gaps."),
    "seed": (flags.DEFINE_integer, "The first run's seed."),
    "rep": (flags.DEFINE_string, "gasf, gadf, rp, mtf, raw, or images stacked as in rp+gasf."),
    "rate": (flags.DEFINE_float, "The share of each series that is hidden."),
    "pattern": (flags.DEFINE_string, "How it is hidden: scattered, block, ends or peaks."),
    "test_rate": (flags.DEFINE_float, "The share that is hidden for scoring. Default: --rate."),
    "test_pattern": (flags.DEFINE_string, "How that is hidden. Default: --pattern."),
    "size": (flags.DEFINE_integer, "The side of an image, a multiple of 4."),
    "dimension": (flags.DEFINE_integer, "The embedding dimension of a recurrence plot."),
    "delay": (flags.DEFINE_integer, "The embedding delay of a recurrence plot."),
    "epochs": (flags.DEFINE_integer, "The most epochs that the autoencoder trains for."),
    "steps": (flags.DEFINE_integer, "The most steps that it trains for."),
    "metrics": (flags.DEFINE_list, "More scores, such as mae, mre, crps or coverage."),
    "keep_fills": (flags.DEFINE_boolean, "Write every fill into fills.npz, to be scored again."),
    "patience_in_steps": (flags.DEFINE_boolean, "Count the plateau's patience of 10 in steps."),
}


def define(base: Study, *, out_dir: str, without: Sequence[str] = ()) -> None:
    """Defines the shared flags as the running script's own, with `base` for their defaults."""
    defaults = flatten(base)
    script: dict[str, Any] = {"module_name": sys.argv[0]}
    for name, (kind, text) in _FLAGS.items():
        if name not in without:
            kind(name, defaults[name], text, **script)
    flags.DEFINE_string("out_dir", out_dir, "Where the results are written.", **script)
    flags.DEFINE_multi_string("set", [], "Any other setting, as NAME=VALUE.", **script)
    if "improved" not in without:
        text = "Start from the best autoencoder, trained on each set, rather than the paper's."
        flags.DEFINE_boolean("improved", False, text, **script)


def _value(name: str, text: str) -> Any:
    """`text` as the kind of value that the setting takes."""
    default = flatten(
        vary(Study(), steps=1, clip=1.0, test_series=1, test_rate=0.5, fused=False)
    ).get(name)
    if not isinstance(default, int | float):
        return text
    try:
        value = ast.literal_eval(text.capitalize())
    except ValueError, SyntaxError:
        value = text
    optional = value is None and (name == "epochs" or flatten(Study())[name] is None)
    if not optional and type(value) not in {type(default), int}:
        raise InputError(f"{name} takes a value such as {default}, not {text!r}.")
    return value if optional else type(default)(value)


def assignments(texts: Sequence[str]) -> dict[str, list[Any]]:
    """Reads settings given as NAME=VALUE,VALUE.

    >>> assignments(["rate=0.2, 0.5", "mask=true", "rep=rp"])
    {'rate': [0.2, 0.5], 'mask': [True], 'rep': ['rp']}
    """
    values: dict[str, list[Any]] = {}
    for text in texts:
        name, equals, listed = map(str.strip, text.partition("="))
        if not equals or name in ("autoencoder", "training"):
            raise InputError(
                f"Cannot read {text!r}. Write one setting as NAME=VALUE, like rate=0.5."
            )
        values.setdefault(name, []).extend(_value(name, part.strip()) for part in listed.split(","))
    return values


def read(base: Study) -> Study:
    """`base`, changed by the flags that were given."""
    given = flags.FLAGS
    changes = {name: given[name].value for name in _FLAGS if name in given and given[name].present}
    for name, values in assignments(given.set).items():
        if len(values) > 1:
            raise InputError(f"--set gives {name} several values. Give it one.")
        changes[name] = values[0]
    return vary(improved(base) if "improved" in given and given.improved else base, **changes)


def cells() -> Path:
    """The folder in which finished runs wait for a stopped experiment to resume."""
    return Path(flags.FLAGS.out_dir) / "cells"


def run(experiment: Callable[[], Report]) -> None:
    """Parses the flags, runs the experiment, prints its report and writes it into --out_dir."""

    def main(arguments: list[str]) -> int:
        logging.set_verbosity(logging.WARNING)  # JAX logs each backend that it lacks.
        with command(runs_user_code=True):
            if arguments[1:]:
                raise InputError(f"Unexpected {arguments[1]!r}. Write each option as --name=value.")
            folder = Path(flags.FLAGS.out_dir)
            if not next(p for p in (folder, *folder.absolute().parents) if p.exists()).is_dir():
                raise InputError(f"--out_dir={folder} is not a folder. Name another.")
            report = experiment()
            print(report)
            report.write(folder)
            print(f"\nWritten to {folder}", file=sys.stderr)
            return int(report.failed)

    app.run(main)

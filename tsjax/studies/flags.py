"""The command-line flags that the experiments share. Importing this defines none.

Each field of `Study`, `Autoencoder` and `Training` is a flag. Its annotation says how to read it,
and its entry in the class's docstring is its help.
"""

import inspect
import re
import sys
import typing
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from absl import app, flags, logging

from tsjax._system.commands import command, stopping_cleanly
from tsjax.errors import InputError
from tsjax.imputers.autoencoder import Autoencoder
from tsjax.studies.report import Report
from tsjax.studies.study import NESTED, Study, flatten, improved, vary
from tsjax.training import Training

_CLASSES = Study, Autoencoder, Training
_TYPES = {
    name: typing.get_args(annotation) or (annotation,)
    for cls in _CLASSES
    for name, annotation in typing.get_type_hints(cls).items()
    if name not in NESTED
}
"""For each setting, the alternatives of its annotation."""
_LISTS = ("datasets", "metrics")
_PARSERS: dict[type, tuple[Any, str]] = {
    bool: (flags.BooleanParser(), "true or false"),
    int: (flags.IntegerParser(), "a whole number"),
    float: (flags.FloatParser(), "a number"),
}


def _help_texts() -> dict[str, str]:
    """Returns each setting's entry under Attributes in its class's docstring."""
    docstrings = "\n".join(inspect.getdoc(cls) or "" for cls in _CLASSES)
    entries = re.findall(r"^    (\w+): (.*(?:\n        .*)*)", docstrings, re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}


def _parse(name: str, text: str) -> Any:
    """Returns `text` as the type that the setting takes. "none" is None, where that is allowed."""
    types = _TYPES.get(name, ())
    if text.lower() == "none" and type(None) in types:
        return None
    for kind, (parser, wanted) in _PARSERS.items():
        if kind in types:
            try:
                return parser.parse(text)
            except ValueError:
                raise InputError(f"{name} takes {wanted}, not {text!r}.") from None
    return text


def define(base: Study, *, out_dir: str, without: Sequence[str] = ()) -> None:
    """Defines the shared flags as the running script's own, with `base` for their defaults."""
    defaults, help_texts = flatten(base), _help_texts()
    script: dict[str, Any] = {"module_name": sys.argv[0]}
    for name in _TYPES:
        if name in without:
            continue
        default, text = defaults[name], help_texts.get(name, name)
        if name in _LISTS:
            flags.DEFINE_list(name, default, text, **script)
        elif bool in _TYPES[name]:
            flags.DEFINE_boolean(name, default, text, **script)
        else:
            flags.DEFINE_string(name, None if default is None else str(default), text, **script)
    flags.DEFINE_string("out_dir", out_dir, "Where the results are written.", **script)
    flags.DEFINE_multi_string("set", [], "Any setting, as NAME=VALUE.", **script)
    if "improved" not in without:
        text = "Start from the best autoencoder, trained on each set, rather than the paper's."
        flags.DEFINE_boolean("improved", False, text, **script)


def assignments(texts: Sequence[str]) -> dict[str, list[Any]]:
    """Returns the values of settings that are given as NAME=VALUE,VALUE.

    >>> assignments(["rate=0.2, 0.5", "mask=true", "rep=rp"])
    {'rate': [0.2, 0.5], 'mask': [True], 'rep': ['rp']}
    """
    values: dict[str, list[Any]] = {}
    for text in texts:
        name, equals, listed = map(str.strip, text.partition("="))
        if not equals or name in NESTED:
            raise InputError(
                f"Cannot read {text!r}. Write one setting as NAME=VALUE, like rate=0.5."
            )
        values.setdefault(name, []).extend(_parse(name, part.strip()) for part in listed.split(","))
    return values


def read(base: Study) -> Study:
    """Returns `base`, changed by the flags that were given."""
    given, changes = flags.FLAGS, {}
    for name in _TYPES:
        if name in given and given[name].present:
            value = given[name].value
            changes[name] = _parse(name, value) if isinstance(value, str) else value
    for name, values in assignments(given.set).items():
        if len(values) > 1:
            raise InputError(f"--set gives {name} several values. Give it one.")
        changes[name] = values[0]
    return vary(improved(base) if "improved" in given and given.improved else base, **changes)


def cells() -> Path:
    """Returns the folder in which finished runs wait for a stopped experiment to resume."""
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

    with stopping_cleanly():  # --help may be piped into `head`.
        app.run(main)

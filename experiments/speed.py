"""Times tsjax beside its peers and beside the machine's limit, on whatever device is present.

python experiments/speed.py --suites=transforms
python experiments/speed.py --check --write=docs/timings.md  # All that a new device needs.
"""

import os
from pathlib import Path

import jax
from absl import app, flags, logging
from benchmarks import report

from tsjax._system.commands import command
from tsjax.errors import InputError

_SUITES = flags.DEFINE_list("suites", list(report.SUITES), "What to time; empty for nothing.")
_ONLY = flags.DEFINE_string("only", "", "Time only the cases whose name contains this.")
_CHECK = flags.DEFINE_bool("check", False, "First check the device's results against float64.")
_QUICK = flags.DEFINE_bool("quick", False, "Use tiny inputs, to see that everything runs.")
_SECONDS = flags.DEFINE_float("seconds", 0.2, "How long to repeat each case.", lower_bound=0)
_WRITE = flags.DEFINE_string("write", None, "A Markdown page whose tables are to be replaced.")


def main(argv: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)  # JAX logs each backend that it lacks.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch needs room too.
    with command():
        if argv[1:]:
            raise InputError(f"Unexpected argument {argv[1]!r}. See --help.")
        jax.config.update("jax_enable_compilation_cache", False)  # A first call pays in full.
        page = Path(_WRITE.value) if _WRITE.value else None
        options = _ONLY.value, _CHECK.value, _QUICK.value, _SECONDS.value, page
        report.run(report.Config(tuple(_SUITES.value), *options))


if __name__ == "__main__":
    app.run(main)

"""Inside an experiment, only bad input gets one line."""

import numpy as np
import pytest

from tsjax import datasets, metrics
from tsjax._system.commands import command
from tsjax.studies import Study, run_ablation, vary


def with_pattern(pattern):
    return lambda: run_ablation(
        vary(Study(datasets="GeneratedSmall"), pattern=pattern), {"seed": [0]}
    )


BUGS = {
    "in the script": lambda: np.ones(3) + np.ones(4),
    "in a user's function": with_pattern(lambda key, shape, rate: np.ones(3).reshape(shape)),
    "a library fails under tsjax": lambda: metrics.mse(np.ones(3), np.ones(4)),
}
BAD_INPUT = {
    "a setting": lambda: vary(Study(), rate=2),
    "a name": lambda: datasets.load("NoSuchSet"),
    "a file that tsjax opens": lambda: datasets.read_archive("/no/such/file"),
}


def run(experiment):
    with command(runs_user_code=True):
        experiment()


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_keeps_its_traceback(name):
    with pytest.raises(ValueError):
        run(BUGS[name])


@pytest.mark.parametrize("name", BAD_INPUT)
def test_bad_input_gets_one_line(name):
    with pytest.raises(SystemExit, match=r"^error: "):
        run(BAD_INPUT[name])

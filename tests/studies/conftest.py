import subprocess
import sys
from pathlib import Path

import flax.linen as nn
import pytest

from tsjax.studies import Study, vary

EXPERIMENTS = Path(__file__).parents[2] / "experiments"


@pytest.fixture
def tiny():
    """A study whose network, one weight for each channel, compiles in a moment."""
    return vary(Study(datasets="GeneratedSmall"), network=nn.Dense(1), size=16, epochs=2)


@pytest.fixture
def start():
    def launch(script, *flags):
        command = [sys.executable, EXPERIMENTS / script, *flags]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return launch


@pytest.fixture
def run(start):
    def finish(script, *flags, code=0):
        process = start(script, *flags)
        out, err = process.communicate()
        assert process.returncode == code, err
        return out, err

    return finish

import re

import numpy as np
import pytest

from tsjax.cli import main
from tsjax.imputers import recording


def straight_lines(values):
    filled = values.copy()
    for column in filled.T:
        if len(seen := np.flatnonzero(~np.isnan(column))):
            column[:] = np.interp(np.arange(len(column)), seen, column[seen])
    return filled


class Belief:
    """A guess with a 90% interval of 1 to each side."""

    def __init__(self, values, guess):
        self.gaps = np.isnan(values)
        self.mean = np.where(self.gaps, guess, values)

    def at(self, normal):
        return self.mean + self.gaps * normal / 1.6448536269514722


@pytest.fixture
def core(monkeypatch):
    """Replaces the numerical imputer, which takes seconds, with straight lines.

    Set `core.guess` to a function of (time, column) arrays for other fills.
    """

    def infer(model, recordings, **options):
        infer.seen = [one.values for one in recordings]
        return [Belief(values, infer.guess(values)) for values in infer.seen]

    def fit(recordings, *, columns, **options):
        return recording.RecordingModel((), tuple(columns), None)

    infer.guess = straight_lines
    monkeypatch.setattr(recording, "fit", fit)
    monkeypatch.setattr(recording, "infer", infer)
    return infer


@pytest.fixture
def fill_text(tmp_path, capsys):
    """Runs `tsjax fill` on text. Returns the output, and keeps what was printed in `.said`."""

    def run(text, *flags):
        source, target = tmp_path / "in.csv", tmp_path / "out.csv"
        source.write_bytes(text.encode("utf-8", "surrogateescape"))
        main(["fill", str(source), "-o", str(target), *map(str, flags)])
        run.said = capsys.readouterr().err
        return target.read_bytes().decode("utf-8", "surrogateescape")

    return run


@pytest.fixture
def fills(core, fill_text):
    """Checks a file written with «cell→fill» at each gap, and «→row» at each inserted row."""

    def check(template, *flags):
        before, after = (re.sub("«(.*?)→(.*?)»", g, template, flags=re.S) for g in (r"\1", r"\2"))
        assert fill_text(before, *flags) == after
        return fill_text.said

    return check

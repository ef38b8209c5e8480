import re
import types

import numpy as np
import pytest

from tsjax.cli import main
from tsjax.imputers.default import api
from tsjax.imputers.default.config import Config


def straight_lines(values):
    filled = values.copy()
    for column in filled.T:
        if len(seen := np.flatnonzero(~np.isnan(column))):
            column[:] = np.interp(np.arange(len(column)), seen, column[seen])
    return filled


def last_readings(values):
    rows = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))[:, None]))
    return np.take_along_axis(values, rows, axis=0)


class FakePosterior:
    """A guess with independent normal errors, whose 90% interval is `margin` to each side."""

    def __init__(self, values, core, past_only):
        self.gaps = np.isnan(values)
        guess = core.onward(values) if past_only else core.guess(values)
        self.mean = np.where(self.gaps, guess, values).T
        self.scale = (self.gaps * core.margin).T / 1.6448536269514722
        self.suspect = core.suspect(values).T

    def at(self, normal):
        return self.mean + self.scale * normal

    def normals(self, rng):
        return rng.standard_normal(self.gaps.shape).T


class Core:
    """Stands in for the imputer. Set `guess` to a function of (time, column) arrays."""

    def __init__(self):
        self.guess, self.onward, self.margin = straight_lines, last_readings, 1
        self.suspect = lambda values: np.zeros(values.shape, bool)
        self.fits, self.inferences = [], []

    def fit(self, recordings, *, columns, periods, progress, **options):
        Config(periods=periods, **options)  # Refuses whatever options the real imputer refuses.
        assert all(one.values.shape[1] == len(columns) for one in recordings)
        self.fits.append({"recordings": recordings, "periods": periods, **options})
        # Like a real fit, this one depends on every reading that it is given.
        level = sum(np.nansum(one.values) for one in recordings)
        return types.SimpleNamespace(periods=periods or (), columns=tuple(columns), level=level)

    def infer(self, model, recordings, *, past_only=False, progress=None):
        assert all(one.values.shape[1] == len(model.columns) for one in recordings)
        self.inferences.append(recordings)
        self.model, self.seen = model, [one.values for one in recordings]
        return [FakePosterior(values, self, past_only) for values in self.seen]

    def extend(self, model, recordings):
        return model


@pytest.fixture
def core(monkeypatch):
    """Replaces the numerical imputer, which takes seconds, with straight lines."""
    core = Core()
    monkeypatch.setattr(api, "fit_recordings", core.fit)
    monkeypatch.setattr(api, "infer_recordings", core.infer)
    monkeypatch.setattr(api, "extend_history", core.extend)
    return core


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

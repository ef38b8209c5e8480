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


@pytest.fixture
def core(monkeypatch):
    """Replaces the numerical imputer, which takes seconds, with straight lines.

    Set `core.guess` to a function of (time, column) arrays for other fills.
    """

    def fill_recordings(recordings, **options):
        fill_recordings.seen = recordings
        fills = []
        for values in recordings:
            hidden = (np.arange(len(values)) % 7 == 5)[:, None] & ~np.isnan(values)
            held_out = fill_recordings.guess(np.where(hidden, np.nan, values))
            filled = np.where(np.isnan(values), fill_recordings.guess(values), values)
            margin = np.isnan(values) * 1.0
            ends = filled - margin, filled + margin
            fills.append(recording.RecordingFill(filled, *ends, np.where(hidden, held_out, np.nan)))
        return fills, None

    fill_recordings.guess = straight_lines
    monkeypatch.setattr(recording, "fill_recordings", fill_recordings)
    return fill_recordings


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

import sys

import pytest

from tsjax.progress import when_slow


@pytest.mark.parametrize(
    ("terminal", "patience", "drawn"), [(True, 0, True), (True, 60, False), (False, 0, False)]
)
def test_a_bar_is_drawn_only_in_a_terminal_and_only_once_a_call_is_slow(
    capsys, monkeypatch, terminal, patience, drawn
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert list(when_slow(patience)(range(3), "fitting")) == [0, 1, 2]
    assert ("fitting" in capsys.readouterr().err) == drawn

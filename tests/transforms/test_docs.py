import re
from pathlib import Path

import matplotlib


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "transforms.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert (tmp_path / "gallery.png").exists()
    assert abs(names["plot"](names["weights"]) - names["target"]).max() < 0.02

import re
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


# The examples of the transforms and the experiments have tests of their own.
@pytest.mark.parametrize(
    "page", ["../README", "imputer", "classifier", "fill", "pipelines", "data", "speed"]
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples), {})


def test_the_method_in_50_lines_learns_to_fill():
    text = (ROOT / "docs/method.md").read_text(encoding="utf-8")
    own, library = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert len([line for line in own.splitlines() if line]) <= 52
    exec(own + library, names := {"__name__": "example"})
    assert names["error"] < 0.5 * names["test"].var()  # The error of the zeros in the gaps.
    assert np.isfinite(names["influence"]).all()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []

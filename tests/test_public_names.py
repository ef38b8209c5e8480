import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tsjax

DOCS = "".join(
    p.read_text(encoding="utf-8") for p in (Path(__file__).parents[1] / "docs").glob("*.md")
)


@pytest.mark.parametrize("name", tsjax.__all__)
def test_an_export_is_documented_and_takes_its_options_by_keyword(name):
    export = getattr(tsjax, name)
    # A NamedTuple or a dataclass with no docstring gets its signature for one.
    assert export.__doc__ and not export.__doc__.startswith(f"{name}(")
    assert re.search(rf"(`|tsjax\.){name}\b", DOCS)
    if inspect.isfunction(export):
        for parameter in inspect.signature(export).parameters.values():
            assert parameter.default is parameter.empty or parameter.kind is parameter.KEYWORD_ONLY


def test_making_an_image_loads_no_heavy_library_and_changes_no_setting():
    script = """
import sys, jax
before = dict(jax.config.values)
import tsjax
tsjax.gasf([1, 2, 3])
assert not {"pandas", "matplotlib", "flax", "scipy"} & set(sys.modules)
assert jax.config.values == before
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0

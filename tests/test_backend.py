import os
import warnings

import jax
import jax.numpy as jnp
import pytest

from tsjax import backend


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "tsjax" / "compiled"


def compile_anew(power=2):
    def raised(x):
        return x**power

    with backend.computing():
        return jax.jit(raised)(3.0)


def test_the_cache_is_used_only_inside_and_heals(folder):
    before = dict(jax.config.values)
    compile_anew()
    (entry,) = folder.glob("jit_raised-*")
    size = entry.stat().st_size
    entry.write_bytes(entry.read_bytes()[:50])
    with warnings.catch_warnings(record=True, action="always") as said:
        assert compile_anew() == 9
    assert not said and entry.stat().st_size > size / 2
    jax.jit(jnp.cosh)(1.0)
    assert jax.config.values == before and not list(folder.glob("*cosh*"))


def test_the_cache_is_bounded_and_drops_its_oldest(folder, monkeypatch):
    folder.mkdir(parents=True)
    for age in range(3):
        (folder / f"old{age}").write_bytes(bytes(400_000))
        os.utime(folder / f"old{age}", (1000 - age, 1000 - age))
    monkeypatch.setattr(backend, "CACHE_BYTES", 900_000)
    compile_anew(3)
    assert sorted(path.name for path in folder.glob("old*")) == ["old0", "old1"]
    assert list(folder.glob("jit_raised-*"))


def test_a_forked_child_gets_an_error_and_not_a_hang(folder, monkeypatch):
    compile_anew()
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(RuntimeError, match="spawn"):
        compile_anew()

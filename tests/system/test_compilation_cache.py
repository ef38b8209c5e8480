import os
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tsjax
from tsjax._system import compilation_cache, forks


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "tsjax" / "compilations"


def compile_anew(power=2):
    def raised(x):
        return x**power

    with compilation_cache.cached_compilations():
        return jax.jit(raised)(3.0)


def test_the_cache_is_used_only_inside_and_heals(folder):
    before = dict(jax.config.values)
    compile_anew()
    (entry,) = folder.glob("jit_raised-*-cache")
    size = entry.stat().st_size
    entry.write_bytes(entry.read_bytes()[:50])
    with warnings.catch_warnings(record=True, action="always") as said:
        assert compile_anew() == 9
    assert not said and entry.stat().st_size > size / 2
    jax.jit(jnp.cosh)(1.0)
    assert jax.config.values == before and not list(folder.glob("*cosh*"))


def test_the_cache_is_bounded(folder, monkeypatch):
    compile_anew()
    (first,) = folder.glob("*-cache")
    monkeypatch.setattr(compilation_cache, "CACHE_BYTES", int(1.5 * first.stat().st_size))
    compile_anew(3)
    (second,) = folder.glob("*-cache")
    assert second != first


def test_a_library_call_changes_no_setting_even_while_it_runs():
    before, seen = (dict(jax.config.values), warnings.showwarning), []

    def look(steps, label):
        seen.append((dict(jax.config.values), warnings.showwarning))
        if label == "network":
            raise KeyboardInterrupt
        return steps

    with pytest.raises(KeyboardInterrupt):
        tsjax.fit(np.random.default_rng(0).normal(size=(130, 48)), progress=look)
    assert all(settings == before for settings in seen)


def test_a_forked_child_gets_an_error_and_not_a_hang(monkeypatch):
    forks.check_not_forked()
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(RuntimeError, match="spawn"):
        tsjax.fit(np.random.default_rng(0).normal(size=(130, 48)))

"""The state of training in a file, so that a stopped run goes on as if it had never stopped."""

import dataclasses
import hashlib
import os
import re
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import serialization

from tsjax._system.files import written_whole
from tsjax.errors import InputError

from .steps import Run


class Checkpoint:
    """A file that belongs to one job. `job` is a pytree of all that decides how training goes."""

    def __init__(self, path: str | os.PathLike[str], job: Any) -> None:
        self.path, self.job = Path(path), _digest(job)

    def save(self, runs: list[Run]) -> None:
        """Replaces the file, whole or not at all."""
        stored = [vars(run) | {"state": _plain_leaves(run.state)} for run in runs]
        with written_whole(self.path) as scratch:
            scratch.write_bytes(serialization.msgpack_serialize({"job": self.job, "runs": stored}))

    def restore(self, fresh: list[Run]) -> list[Run]:
        """Returns the runs in the file or, if there is none yet, the `fresh` ones."""
        if not self.path.exists():
            return fresh
        try:
            stored = serialization.msgpack_restore(self.path.read_bytes())
            job, runs = stored["job"], stored["runs"]
        except ValueError, KeyError, TypeError:
            raise InputError(f"{self.path} is not a checkpoint. Name another file.") from None
        if job != self.job:
            raise InputError(
                f"{self.path} is the checkpoint of other settings, data, seeds or code. Name "
                "another file, or delete it to start afresh."
            )
        return [
            dataclasses.replace(run, **kept | {"state": _like(run.state, kept["state"])})
            for run, kept in zip(fresh, runs, strict=True)
        ]


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _plain_leaves(tree: Any) -> list[Any]:
    leaves = jax.tree.leaves(tree)
    return jax.device_get([jax.random.key_data(x) if _is_key(x) else x for x in leaves])


def _like(tree: Any, plain: list[np.ndarray]) -> Any:
    """Undoes `_plain_leaves`."""
    pairs = zip(jax.tree.leaves(tree), jax.device_put(plain), strict=True)
    leaves = [jax.random.wrap_key_data(new) if _is_key(old) else new for old, new in pairs]
    return jax.tree.unflatten(jax.tree.structure(tree), leaves)


def _digest(job: Any) -> str:
    """Returns a hash of the arrays' values and of all else's `repr`, less memory addresses."""
    digest = hashlib.sha256()
    for part in _plain_leaves(job):
        if isinstance(part, np.ndarray):
            digest.update(part.tobytes())
        else:
            digest.update(re.sub(r"0x\w+", "", repr(part)).encode())
    return digest.hexdigest()

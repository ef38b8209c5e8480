"""Finished pieces of an experiment on disk, each filed under everything that it depends on."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from flax import serialization

from tsjax._system.commands import describe_device
from tsjax._system.files import written_whole
from tsjax.studies.cache import sources
from tsjax.studies.cache.values import fingerprint

Rows = list[dict[str, Any]]
Folder = str | os.PathLike[str] | None

_JAX_SETTINGS = (
    "jax_enable_x64",
    "jax_default_matmul_precision",
    "jax_default_prng_impl",
    "jax_threefry_partitionable",
)


class Cell:
    """The result of one set of inputs: lists and dicts of numbers, text and NumPy arrays.

    `value` is None until there is one. With no folder, nothing is kept.
    """

    def __init__(self, folder: Folder, *inputs: Any) -> None:
        self.path: Path | None = None
        self.value: Any = None
        if folder is not None:
            machine = describe_device(), [jax.config.values[name] for name in _JAX_SETTINGS]
            self.path = Path(folder) / f"{fingerprint([inputs, machine])}.msgpack"
            self.value = _read(self.path)

    def get(self, compute: Callable[..., Any], *arguments: Any) -> Any:
        """The kept value, or else that of `compute(*arguments)`, which is then kept."""
        if self.value is None:
            self.value = compute(*arguments)
            if self.path:
                _write(self.path, self.value)
        return self.value


def _record_path(cell: Path, name: str) -> Path:
    """Cells that were made by the same code share one record of it."""
    return cell.with_name(f".sources-{name}.json")


def _read(path: Path) -> Any:
    try:
        kept = serialization.msgpack_restore(path.read_bytes())
        record = json.loads(_record_path(path, kept["sources"]).read_bytes())
        return kept["value"] if sources.unchanged(record) else None
    except FileNotFoundError, ValueError, KeyError, TypeError:  # A damaged cell is made again.
        return None


def _write(path: Path, value: Any) -> None:
    record = json.dumps(sources.record()).encode()
    kept = {"sources": sources.digest(record), "value": value}
    contents = {
        _record_path(path, kept["sources"]): record,
        path: serialization.msgpack_serialize(kept, in_place=True),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    for target, content in contents.items():
        with written_whole(target) as scratch:
            scratch.write_bytes(content)

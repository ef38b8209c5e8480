"""Models on disk: one safetensors file, with a format version and a checksum. No pickle."""

import hashlib
import json
import os
import typing
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from tsjax.files import written_whole
from tsjax.imputers.default.units import Model
from tsjax.imputers.recording import RecordingModel

FORMAT_VERSION = 1
_KINDS = {"collection": Model, "recording": RecordingModel}


def _outline(node: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    """The tree as JSON, with each array moved to `arrays` and replaced by its name there."""
    if isinstance(node, np.ndarray):
        arrays[path] = np.asarray(node, order="C")  # safetensors scrambles any other layout.
        return {"array": path}
    if hasattr(node, "_asdict") or isinstance(node, dict):
        fields = node if isinstance(node, dict) else node._asdict()
        return {name: _outline(part, f"{path}/{name}", arrays) for name, part in fields.items()}
    if isinstance(node, list | tuple):
        return [_outline(part, f"{path}/{index}", arrays) for index, part in enumerate(node)]
    return node


def _rebuild(node: Any, kind: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Undoes `_outline`. The classes come from our own annotations, never from the file."""
    if isinstance(node, list):
        return typing.get_origin(kind)(
            _rebuild(part, typing.get_args(kind)[0], arrays) for part in node
        )
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return arrays[node["array"]]
    for record in (kind, *typing.get_args(kind)):  # The second form is `Record | None`.
        if hasattr(record, "_fields"):
            hints = typing.get_type_hints(record)
            return record(**{name: _rebuild(node[name], hints[name], arrays) for name in hints})
    return {name: _rebuild(part, None, arrays) for name, part in node.items()}


def _checksum(outline: Any, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(outline).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def save(model: Model | RecordingModel, path: str | os.PathLike[str]) -> None:
    """Writes a model whole or not at all. The file holds the training series: share it as such."""
    kind = next((name for name, record in _KINDS.items() if isinstance(model, record)), None)
    if kind is None:
        raise ValueError(f"Cannot save a {type(model).__name__}. Call tsjax.save(model, path).")
    arrays: dict[str, np.ndarray] = {}
    outline = _outline(model, "model", arrays)
    header = {
        "version": FORMAT_VERSION,
        "kind": kind,
        "tree": outline,
        "sha256": _checksum(outline, arrays),
    }
    with written_whole(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, {"tsjax": json.dumps(header)}))


def load(path: str | os.PathLike[str]) -> Any:
    """Reads a model that `save` wrote. Nothing in the file is executed."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file at {path}. Check the path.")
    try:
        with safetensors.safe_open(path, "np") as file:
            if "tsjax" not in (file.metadata() or {}):
                raise ValueError(f"{path} is not a tsjax model. Give a file that tsjax saved.")
            header = json.loads(file.metadata()["tsjax"])
            if header["version"] > FORMAT_VERSION:
                raise ValueError(
                    f"{path} has format version {header['version']}, and this tsjax reads up to "
                    f"{FORMAT_VERSION}. Upgrade tsjax."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["sha256"] == _checksum(header["tree"], arrays):
            return _rebuild(header["tree"], _KINDS[header["kind"]], arrays)
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError):
        pass
    raise ValueError(f"{path} is damaged, or is not a tsjax model. Restore it, or fit again.")

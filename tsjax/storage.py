"""Models on disk: one safetensors file, with a format version and a checksum. No pickle.

The file's metadata key `tsjax` holds one JSON object:

    version   2
    kind      A name in `_KINDS`.
    tree      The model as JSON values, under names that its kind keeps stable. An array stands
              there as `{"array": NAME}`, where NAME is a tensor of the file, and a model inside the
              model as `{"model": KIND, "tree": TREE}`.
    sha256    The digest of the tree and the tensors.

A kind's class has `to_tree()`, which gives nested dicts and lists of JSON values, arrays and
models, and the class method `from_tree(tree, **own)`. `own` is whatever code the user passed to
`load`. The file names no class and holds no code.
"""

import hashlib
import json
import os
import pkgutil
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from tsjax._system.files import written_whole
from tsjax.errors import InputError

FORMAT_VERSION = 2
# Classes are named, not imported, so that one kind does not wait for another's libraries.
_KINDS = {
    "autoencoder": "tsjax.imputers.autoencoder.fitted:Fitted",
    "classifier": "tsjax.classifiers.model:ClassifierModel",
    "collection": "tsjax.imputers.default.model:Model",
    "table": "tsjax.tables.model:TableModel",
    "recording": "tsjax.imputers.recording:RecordingModel",
}


def _kind_of(model: Any) -> str | None:
    name = f"{type(model).__module__}:{type(model).__qualname__}"
    return next((kind for kind, known in _KINDS.items() if known == name), None)


def _from_tree(tree: Any, kind: str, own: dict[str, Any]) -> Any:
    return pkgutil.resolve_name(_KINDS[kind]).from_tree(tree, **own)


def _outline(node: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    """The tree as JSON, with each array moved to `arrays` and replaced by its name there."""
    if hasattr(node, "__array__") and not np.isscalar(node):
        arrays[path] = np.asarray(node, order="C")  # safetensors scrambles any other layout.
        return {"array": path}
    if kind := _kind_of(node):
        return {"model": kind, "tree": _outline(node.to_tree(), path, arrays)}
    if isinstance(node, dict):
        return {name: _outline(part, f"{path}/{name}", arrays) for name, part in node.items()}
    if isinstance(node, list | tuple):
        return [_outline(part, f"{path}/{index}", arrays) for index, part in enumerate(node)]
    return node.item() if isinstance(node, np.generic) else node


def _filled(node: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Undoes `_outline`."""
    if isinstance(node, list):
        return [_filled(part, arrays) for part in node]
    if not isinstance(node, dict):
        return node
    if isinstance(node.get("array"), str):
        return arrays[node["array"]]
    if isinstance(node.get("model"), str):
        return _from_tree(_filled(node["tree"], arrays), node["model"], {})
    return {name: _filled(part, arrays) for name, part in node.items()}


def _checksum(outline: Any, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(outline).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Writes an imputer, a classifier or a trained autoencoder, whole or not at all.

    The file of an imputer or a classifier holds the training series: share it as such.
    """
    kind = _kind_of(model)
    if kind is None:
        raise InputError(f"Cannot save a {type(model).__name__}. Call tsjax.save(model, path).")
    arrays: dict[str, np.ndarray] = {}
    outline = _outline(model.to_tree(), "model", arrays)
    header = {
        "version": FORMAT_VERSION,
        "kind": kind,
        "tree": outline,
        "sha256": _checksum(outline, arrays),
    }
    with written_whole(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, {"tsjax": json.dumps(header)}))


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays of a file that is whole."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file at {path}. Check the path.")
    try:
        with safetensors.safe_open(path, "np") as file:
            if "tsjax" not in (file.metadata() or {}):
                raise InputError(f"{path} is not a tsjax model. Give a file that tsjax saved.")
            header = json.loads(file.metadata()["tsjax"])
            if header["version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {header['version']}, and this tsjax reads up to "
                    f"{FORMAT_VERSION}. Upgrade tsjax."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["sha256"] == _checksum(header["tree"], arrays):
            return header, arrays
    except safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError:
        pass
    raise InputError(f"{path} is damaged, or is not a tsjax model. Restore it, or fit again.")


def load(path: str | os.PathLike[str], **own: Any) -> Any:
    """Reads a model that `save` wrote. Nothing in the file is executed.

    A file holds no code, so pass an autoencoder's own `network=` and `rep=` again. Its own `loss=`,
    `pattern=` and `optimizer=` are needed only in order to train with its settings. An imputer's
    own `experts=` are passed again too. A file of version 1 is fitted anew to the series it holds.
    """
    header, arrays = _read(path)
    if header.get("kind") not in _KINDS:
        raise InputError(f"{path} holds an unknown kind of model. Upgrade tsjax.")
    tree = _filled(header["tree"], arrays)
    if header["version"] == 1:
        from tsjax.imputers.migration import from_version_1

        return from_version_1(tree, header["kind"])
    return _from_tree(tree, header["kind"], own)

"""Models on disk: one safetensors file, with a format version and a checksum. No pickle.

The file's metadata key `tsjax` holds one JSON object:

    version   3
    kind      A name in `_KINDS`.
    tree      The model's fields by name, as nested JSON values.
    sha256    The digest of the tree and the tensors.

These objects in the tree stand for something else:

    {"array": NAME}                            A tensor of the file.
    {"array": NAME, "start": I, "shape": S}    A stretch of a tensor that many arrays share.
    {"model": KIND, "tree": TREE}              A model inside the model.
    {"pairs": [[KEY, VALUE], ...]}             A dict whose keys JSON cannot hold as they are.

The file names no class and holds no code. A model is a NamedTuple or a dataclass, and the type
annotations of its fields tell `load` what to build from each value. A class may have hooks:

    to_tree(self), from_tree(cls, tree, **own)
        For a part that annotations cannot describe, such as a user's function. They replace the
        walk over its fields. `own` is the code that the user passed to `load`.
    upgrade(tree, version)
        For a kind whose fields have changed. It turns the tree of an older file into today's.
"""

import dataclasses
import functools
import hashlib
import json
import math
import os
import pkgutil
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from tsjax._system.files import written_whole
from tsjax.errors import InputError

FORMAT_VERSION = 3
# Classes are named, not imported, so that one kind does not wait for another's libraries.
_KINDS = {
    "autoencoder": "tsjax.imputers.autoencoder.fitted:Fitted",
    "classifier": "tsjax.classifiers.model:ClassifierModel",
    "collection": "tsjax.imputers.default.model:Model",
    "recording": "tsjax.imputers.default.panel:RecordingModel",
    "table": "tsjax.tables.fill.model:TableModel",
}
_KIND_BY_CLASS_NAME = {class_name: kind for kind, class_name in _KINDS.items()}
_RESERVED_KEYS = {"array", "model", "pairs"}
# The arrays in a longer list or dict share tensors. A table can have a million series, and a
# tensor for each would be slow and would overflow the file's header.
_MAX_SEPARATE_ITEMS = 256


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Writes an imputer, a classifier or a trained autoencoder, whole or not at all.

    The file of an imputer or a classifier holds the training series: share it as such.
    """
    kind = _kind_of(model)
    if kind is None:
        raise InputError(f"Cannot save a {type(model).__name__}. Call tsjax.save(model, path).")
    writer = _TreeWriter()
    tree = writer.encode(model, "model")["tree"]
    tensors = writer.tensors()
    header = {
        "version": FORMAT_VERSION,
        "kind": kind,
        "tree": tree,
        "sha256": _checksum(tree, tensors),
    }
    with written_whole(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(tensors, {"tsjax": json.dumps(header)}))


def load(path: str | os.PathLike[str], **own: Any) -> Any:
    """Returns the model that `save` wrote. Nothing in the file is executed.

    A file holds no code, so pass an autoencoder's own `network=` and `rep=` again. Its own `loss=`,
    `pattern=` and `optimizer=` are needed only in order to train with its settings. An imputer's
    own `experts=` are passed again too. A file of version 1 is fitted anew to the series it holds.
    """
    header, tensors = _read(path)
    if header.get("kind") not in _KINDS:
        raise InputError(f"{path} holds an unknown kind of model. Upgrade tsjax.")
    return _TreeReader(tensors, header["version"]).model(header["kind"], header["tree"], own)


def fields_of(record: Any) -> dict[str, Any]:
    """Returns the fields of a NamedTuple or a dataclass by name. A `to_tree` hook may use it."""
    if isinstance(record, tuple):
        return record._asdict()  # type: ignore[attr-defined]
    fields = dataclasses.fields(record)
    return {field.name: getattr(record, field.name) for field in fields if field.init}


def from_fields[T](cls: type[T], tree: dict[str, Any] | list[Any], /, **own: Any) -> T:
    """Returns a `cls` built from its stored fields. A `from_tree` hook may use it.

    The fields are given by name or in order. One that is absent takes its default.
    """
    annotations = _annotations(cls)  # type: ignore[arg-type]
    if isinstance(tree, list):
        tree = dict(zip(annotations, tree, strict=False))
    return cls(**{name: _build(annotations[name], value, own) for name, value in tree.items()})


def _kind_of(model: Any) -> str | None:
    return _KIND_BY_CLASS_NAME.get(f"{type(model).__module__}:{type(model).__qualname__}")


def _is_record(cls: Any) -> bool:
    """Returns whether `cls` is a NamedTuple or a dataclass."""
    return dataclasses.is_dataclass(cls) or hasattr(cls, "_fields")


class _TreeWriter:
    """Turns a model into JSON values, and collects its arrays."""

    def __init__(self) -> None:
        self._separate: dict[str, np.ndarray] = {}
        self._shared: dict[str, list[np.ndarray]] = {}
        self._shared_sizes: dict[str, int] = {}

    def tensors(self) -> dict[str, np.ndarray]:
        shared = {name: np.concatenate(parts) for name, parts in self._shared.items()}
        return self._separate | shared

    def encode(self, node: Any, path: str) -> Any:
        """Returns `node` as JSON values. `path` names its arrays, with * for any of many items."""
        if isinstance(node, np.generic):
            return node.item()
        if node is None or isinstance(node, str | int | float):
            return node
        if hasattr(node, "__array__"):
            # safetensors scrambles any layout but C's.
            return self._array(np.asarray(node, order="C"), path)
        if hasattr(node, "to_tree") or _is_record(type(node)):
            return self._record(node, path)
        if isinstance(node, Mapping):
            values = self._items(node, path)
            if all(isinstance(key, str) and key not in _RESERVED_KEYS for key in node):
                return dict(zip(node, values, strict=True))
            keys = self.encode(list(node), path)
            return {"pairs": [list(pair) for pair in zip(keys, values, strict=True)]}
        if isinstance(node, set | frozenset):
            return self.encode(sorted(node), path)
        if isinstance(node, list | tuple):
            return self._items(dict(enumerate(node)), path)
        raise InputError(f"A model file cannot hold the {type(node).__name__} at {path}.")

    def _record(self, record: Any, path: str) -> Any:
        tree = self.encode(
            record.to_tree() if hasattr(record, "to_tree") else fields_of(record), path
        )
        kind = _kind_of(record)
        return tree if kind is None else {"model": kind, "tree": tree}

    def _items(self, items: Mapping[Any, Any], path: str) -> list[Any]:
        if len(items) > _MAX_SEPARATE_ITEMS:
            return [self.encode(item, f"{path}/*") for item in items.values()]
        return [self.encode(item, f"{path}/{key}") for key, item in items.items()]

    def _array(self, array: np.ndarray, path: str) -> Any:
        if array.dtype.kind in "OU":  # A tensor cannot hold text.
            return self.encode(array.tolist(), path)
        if "*" not in path and path not in self._separate:
            self._separate[path] = array
            return {"array": path}
        name = f"*{path} {array.dtype}"
        start = self._shared_sizes.get(name, 0)
        self._shared.setdefault(name, []).append(array.ravel())
        self._shared_sizes[name] = start + array.size
        return {"array": name, "start": start, "shape": array.shape}


@dataclasses.dataclass(frozen=True)
class _TreeReader:
    """Turns the JSON values of one file back into models."""

    tensors: dict[str, np.ndarray]
    version: int

    def model(self, kind: str, encoded: Any, own: dict[str, Any]) -> Any:
        cls = pkgutil.resolve_name(_KINDS[kind])
        tree = self._decode(encoded)
        if self.version < FORMAT_VERSION and hasattr(cls, "upgrade"):
            tree = cls.upgrade(tree, self.version)
        return _build(cls, tree, own)

    def _decode(self, node: Any) -> Any:
        """Returns nested dicts and lists, with arrays and inner models in their places."""
        if isinstance(node, list):
            return [self._decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(node.get("array"), str):
            tensor = self.tensors[node["array"]]
            if "start" not in node:
                return tensor
            return tensor[node["start"] :][: math.prod(node["shape"])].reshape(node["shape"])
        if isinstance(node.get("model"), str):
            return self.model(node["model"], node["tree"], {})
        if node.keys() == {"pairs"}:
            return {_hashable(key): self._decode(value) for key, value in node["pairs"]}
        return {name: self._decode(item) for name, item in node.items()}


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key)) if isinstance(key, list) else key


@functools.cache
def _annotations(cls: type) -> dict[str, Any]:
    return typing.get_type_hints(cls)


def _build(annotation: Any, value: Any, own: dict[str, Any]) -> Any:
    """Returns a decoded value as the type that `annotation` gives it."""
    if not isinstance(value, dict | list):  # A scalar, an array or a finished model.
        return value
    if isinstance(annotation, typing.TypeAliasType):
        return _build(annotation.__value__, value, own)
    if hasattr(annotation, "from_tree"):
        return annotation.from_tree(value, **own)
    if _is_record(annotation):
        return from_fields(annotation, value, **own)

    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is typing.Union:  # Only the first alternative may be a record or a container.
        return _build(arguments[0], value, own)
    if origin is np.ndarray:
        return np.array(value)
    if isinstance(value, dict):
        item_type = arguments[-1] if arguments else Any
        items = {key: _build(item_type, item, own) for key, item in value.items()}
        return frozendict(items) if origin is frozendict else items
    if origin is tuple and arguments and arguments[-1] is not ...:
        return tuple(_build(*pair, own) for pair in zip(arguments, value, strict=True))
    container = origin if origin in (tuple, set, frozenset) else list
    return container(_build(arguments[0] if arguments else Any, item, own) for item in value)


def _checksum(tree: Any, tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(tree).encode())
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Returns the header and the tensors of a file, after checking that it is whole."""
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
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["sha256"] == _checksum(header["tree"], tensors):
            return header, tensors
    except safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError:
        pass
    raise InputError(f"{path} is damaged, or is not a tsjax model. Restore it, or fit again.")

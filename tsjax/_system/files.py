"""Writing a file or a folder whole or not at all."""

import contextlib
import os
import re
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from tsjax.errors import InputError

_MAX_LINKS = 40  # Linux follows no more symbolic links than this in one path.
_unfinished: set[Path] = set()  # The scratch files and folders that are in use.


def _descriptor(path: Path) -> int | None:
    """Returns the file descriptor that a name such as /dev/stdout stands for, or else None."""
    for _ in range(_MAX_LINKS):
        place = os.path.realpath(path.parent) + f"/{path.name}"
        if match := re.fullmatch(rf"(?:/dev|/proc/{os.getpid()})/fd/(\d+)", place):
            return int(match[1])
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    raise InputError(f"The symbolic links of {path} go round in a loop. Name a real file.")


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Returns whether the path is a pipe, a device or a descriptor, which cannot be replaced."""
    path = Path(path)
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raises an `InputError` with the reason if `written_whole` could not write this path."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if is_stream(path):
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist. Create it first.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(
            f"Cannot write {path}: its folder is read-only, and a file is replaced whole. Choose "
            "another folder."
        )


@contextlib.contextmanager
def _scratch(folder: Path, suffix: str) -> Iterator[Path]:
    """Yields an unused hidden path in `folder`, and afterwards removes whatever is left there."""
    scratch = folder / f".{uuid.uuid4().hex[:12]}.partial{suffix}"
    _unfinished.add(scratch)
    try:
        yield scratch
    finally:
        _remove(scratch)
        _unfinished.discard(scratch)


def _remove(path: Path) -> None:
    """Removes a file or a folder, if it exists."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def remove_unfinished() -> None:
    """Removes all scratch files, for a process that will end without running `finally` blocks."""
    for scratch in list(_unfinished):
        _remove(scratch)


@contextlib.contextmanager
def written_whole(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a scratch path, with the same suffix, that becomes `path` if the block succeeds."""
    check_writable(path)
    if is_stream(path):
        with _scratch(Path(tempfile.gettempdir()), Path(path).suffix) as scratch:
            scratch.touch(mode=0o600)
            yield scratch
            _copy_to_stream(scratch, Path(path))
        return
    target = Path(path).resolve()
    with _scratch(target.parent, target.suffix) as scratch:
        if target.exists():
            scratch.touch(mode=0o600)  # The file being replaced may be private.
        yield scratch
        with scratch.open("rb+") as stream:
            os.fsync(stream.fileno())
        if target.exists():
            _copy_owner(target, scratch)
            shutil.copymode(target, scratch)
        scratch.replace(target)


def _copy_to_stream(source: Path, target: Path) -> None:
    """Writes a file's bytes to a pipe, a device or a file descriptor."""
    sys.stdout.flush()
    # A descriptor is duplicated, as opening its name again would overwrite earlier output.
    descriptor = _descriptor(target)
    descriptor = os.open(target, os.O_WRONLY) if descriptor is None else os.dup(descriptor)
    with os.fdopen(descriptor, "wb") as stream:
        stream.write(source.read_bytes())


def _copy_owner(source: Path, target: Path) -> None:
    """Gives `target` the group and the owner of `source`, as far as this user is allowed to."""
    if not hasattr(os, "chown"):  # Windows.
        return
    status = source.stat()
    with contextlib.suppress(OSError):  # Any member of the group may do this.
        os.chown(target, -1, status.st_gid)
    with contextlib.suppress(OSError):  # Only root may do this.
        os.chown(target, status.st_uid, -1)


@contextlib.contextmanager
def folder_written_whole(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a hidden folder that becomes `path` if the block succeeds. It replaces no file."""
    target = Path(path)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{path} exists. Name a new or empty folder to write.")
    if not target.exists():
        check_writable(target)
    with _scratch(target.resolve().parent, "") as scratch:
        scratch.mkdir()
        yield scratch
        if target.exists():  # Windows cannot rename over a folder, even an empty one.
            shutil.copymode(target, scratch)
            target.resolve().rmdir()
        scratch.rename(target.resolve())

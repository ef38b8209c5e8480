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

_unfinished: set[Path] = set()


def _descriptor(path: Path) -> int | None:
    """The open file of this process that a name such as /dev/stdout stands for."""
    for _ in range(40):
        place = os.path.realpath(path.parent) + f"/{path.name}"
        if match := re.fullmatch(rf"(?:/dev|/proc/{os.getpid()})/fd/(\d+)", place):
            return int(match[1])
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    raise InputError(f"The symbolic links of {path} go round in a loop. Name a real file.")


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether it is a pipe, a device or an open file, which is written to and not replaced."""
    path = Path(path)
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def check_writable(path: str | os.PathLike[str]) -> None:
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
    scratch = folder / f".{uuid.uuid4().hex[:12]}.partial{suffix}"
    _unfinished.add(scratch)
    try:
        yield scratch
    finally:
        _remove(scratch)
        _unfinished.discard(scratch)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def remove_unfinished() -> None:
    """For a process that is about to stop without unwinding."""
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
            sys.stdout.flush()
            # To open such a name anew would empty the file behind it.
            number = _descriptor(Path(path))
            number = os.open(path, os.O_WRONLY) if number is None else os.dup(number)
            with os.fdopen(number, "wb") as stream:
                stream.write(scratch.read_bytes())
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


def _copy_owner(source: Path, target: Path) -> None:
    """As far as this user may: root can keep the owner, and a member can keep the group."""
    status = source.stat()
    for owner in (-1, status.st_uid) if hasattr(os, "chown") else ():
        with contextlib.suppress(OSError):
            os.chown(target, owner, status.st_gid)


@contextlib.contextmanager
def folder_written_whole(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a hidden folder that becomes `path`, a new one, if the block succeeds."""
    target = Path(path)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{path} exists. Name a new folder to write.")
    if not target.exists():
        check_writable(target)
    with _scratch(target.resolve().parent, "") as scratch:
        scratch.mkdir()
        yield scratch
        scratch.replace(target.resolve())

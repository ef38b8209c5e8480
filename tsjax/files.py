"""Writing a file whole or not at all."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def written_whole(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a scratch path, with the same suffix, that becomes `path` if the block succeeds."""
    if Path(path).is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file to write.")
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # A pipe or a device such as /dev/null must not be replaced.
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise ValueError(f"Cannot write {path}: its folder does not exist. Create it first.")
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}.partial{target.suffix}")
    try:
        if target.exists():
            scratch.touch(mode=0o600)  # The file being replaced may be private.
        yield scratch
        with scratch.open("rb+") as stream:
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)

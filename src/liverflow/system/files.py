"""Knowing files by content or by stamp, and writing them so that a reader never sees a part."""

import errno
import hashlib
import json
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from liverflow.errors import InUseError, OutputError

_Answer = TypeVar("_Answer")
# A virus scanner, a sync program or another process of ours lets go of a file within this time.
_PAUSES_S = (0.01, 0.02, 0.05, 0.1, 0.3, 0.5)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure of the file system into one line that names `path`."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror}") from error


def is_in_use(error: OSError) -> bool:
    """Windows denies access to an open file. Its shared folders say that it is busy, to other systems."""
    return error.errno == errno.EBUSY or (sys.platform == "win32" and isinstance(error, PermissionError))


def patiently(action: Callable[[], _Answer]) -> _Answer:
    """Try again for a second while the file is in use."""
    for pause_s in _PAUSES_S:
        try:
            return action()
        except OSError as error:
            if not is_in_use(error):
                raise
        time.sleep(pause_s)
    return action()


def change(path: Path, action: Callable[[], _Answer]) -> _Answer:
    """Do what needs `path` to be closed in every other program."""
    try:
        return patiently(action)
    except OSError as error:
        if not is_in_use(error):
            raise
        raise InUseError(
            f"{path}: is open in another program, or read-only; close it and try again"
        ) from error


def move(source: Path, target: Path) -> Path:
    """To a free name. On Windows a folder stays where it is while any file in it is open."""
    return change(source, lambda: source.rename(target))


def move_over(source: Path, target: Path) -> Path:
    return change(target, lambda: source.replace(target))


def remove(path: Path) -> None:
    change(path, lambda: path.unlink(missing_ok=True))


def write_durably(path: Path, content: bytes) -> None:
    """Create a new file, on disk before this returns."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_atomically(path: Path, content: bytes, *, scratch: Path | None = None) -> None:
    """Replace `path` with `content`, all or nothing. A kill may leave remains in `scratch`, or beside it."""
    draft = (scratch or path.parent) / f".liverflow-{secrets.token_hex(6)}.part"
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            write_durably(draft, content)
            move_over(draft, path)
        finally:
            remove(draft)


def read_json(path: Path) -> dict[str, Any]:
    """A record of ours; empty when it is missing or damaged, which means that its work is not done."""
    try:
        return dict(json.loads(patiently(path.read_bytes)))
    except (OSError, ValueError, TypeError):
        return {}


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_checksum(path: Path) -> str | None:
    """None for what is not a file."""
    if not path.is_file():
        return None
    with patiently(lambda: path.open("rb")) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(files: Iterable[os.DirEntry[str] | Path]) -> str:
    """A digest of the files' names, sizes and times of change. While it stays, they need not be read."""
    states = [(file.name, file.stat()) for file in files]
    return digest(sorted((name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in states))


def digest(value: object) -> str:
    return checksum(json.dumps(value).encode())[:32]

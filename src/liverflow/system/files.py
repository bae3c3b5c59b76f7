"""Knowing files by content or by stamp, and writing them so that a reader never sees a part."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from liverflow.errors import OutputError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure of the file system into one line that names `path`."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror}") from error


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
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def read_json(path: Path) -> dict[str, Any]:
    """A record of ours; empty when it is missing or damaged, which means that its work is not done."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_checksum(path: Path) -> str | None:
    """None for what is not a file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(files: Iterable[os.DirEntry[str] | Path]) -> str:
    """A digest of the files' names, sizes and times of change. While it stays, they need not be read."""
    states = [(file.name, file.stat()) for file in files]
    return digest(sorted((name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in states))


def digest(value: object) -> str:
    return checksum(json.dumps(value).encode())[:32]

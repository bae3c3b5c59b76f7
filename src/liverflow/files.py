"""Writing files so that a reader sees the old content or the new, never a part."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content`, all or nothing."""
    draft = path.with_name(f".liverflow-{secrets.token_hex(6)}.part")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            write_durably(draft, content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

"""Writing files so that a reader sees the old content or the new, never a part."""

import os
import secrets
from pathlib import Path

from liverflow.errors import OutputError


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content`, on disk before this returns."""
    draft = path.with_name(f".liverflow-{secrets.token_hex(6)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror}") from error

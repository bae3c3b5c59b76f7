"""Copying what the user drops into the workspace. A drop arrives whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from threading import Lock
from typing import BinaryIO

from liverflow.app.workspace_folder import PRIVATE, WorkspaceFolder
from liverflow.errors import InputError, OutputError
from liverflow.readers import is_image_file
from liverflow.readers.refusals import printable
from liverflow.system.files import move, writing
from liverflow.system.paths import is_windows_name

MOST_BYTES = 20 * 10**9
MOST_FILES = 200_000
SPARE_BYTES = 500 * 10**6  # left on the disk for the results
_BLOCK_BYTES = 4096  # what a file may take beyond its size
_MOST_DEPTH = 40


@dataclass
class _Drop:
    folder: Path
    files_left: int
    bytes_left: int
    unfinished: int  # files


class Drops:
    def __init__(self, workspace: WorkspaceFolder) -> None:
        self._scans, self._incoming = workspace.scans, workspace.directory / ".liverflow-incoming"
        self._drops: dict[str, _Drop] = {}
        self._lock = Lock()
        shutil.rmtree(
            self._incoming, ignore_errors=True
        )  # what a closed tab or a killed app left half copied

    def begin(self, files: int, size_bytes: int) -> str:
        """Refuses past a limit, before anything is copied. Returns the drop's ID."""
        if files < 1 or size_bytes < 1:
            raise InputError("That holds no files, or only empty ones.")
        if files > MOST_FILES or size_bytes > MOST_BYTES:
            raise InputError(
                f"That is {_gigabytes(size_bytes)} in {files:,} files, but one drop may have at most "
                f"{_gigabytes(MOST_BYTES)} and {MOST_FILES:,} files. Add it in parts."
            )
        needed = size_bytes + files * _BLOCK_BYTES + SPARE_BYTES
        with self._lock, writing(self._incoming):
            if (free := shutil.disk_usage(self._scans).free) < needed:
                raise OutputError(
                    f"That needs {_gigabytes(needed)} with room for its results, but the workspace's disk "
                    f"has {_gigabytes(free)} free. Make room, or add fewer scans."
                )
            name = secrets.token_hex(8)
            for folder in (self._incoming, self._incoming / name):
                folder.mkdir(PRIVATE, exist_ok=True)
            self._drops[name] = _Drop(self._incoming / name, files, size_bytes, files)
            return name

    @contextmanager
    def file(self, drop_id: str, name: str, size_bytes: int) -> Iterator[BinaryIO]:
        """`name` is the file's path within the drop, with slashes."""
        with writing(Path(printable(name))):
            with self._lock:
                drop = self._drop(drop_id)
                if drop.files_left < 1 or not 0 <= size_bytes <= drop.bytes_left:
                    raise InputError("The files have grown since they were dropped. Add them again.")
                path = _inside(drop.folder, name)
                if not _is_new(path, drop.folder):
                    raise InputError(
                        f"{printable(name)}: this computer cannot tell its name from another in this drop. "
                        "Add the two one after the other."
                    )
                path.parent.mkdir(PRIVATE, parents=True, exist_ok=True)
                opened = open(path, "xb", opener=_privately)  # noqa: SIM115 - written outside the lock
                drop.files_left -= 1
                drop.bytes_left -= size_bytes
            with opened:
                yield opened
                if opened.tell() != size_bytes:
                    raise InputError(f"{printable(name)}: arrived only in part. Add it again.")
            with self._lock:
                drop.unfinished -= 1

    def finish(self, drop_id: str) -> str:
        """Returns the name that it has among the scans. Nothing that is there is replaced."""
        with self._lock, writing(self._scans):
            drop = self._drop(drop_id)
            if drop.unfinished:
                raise InputError("Some of the files have not arrived. Add them again.")
            only, *others = drop.folder.iterdir()
            stands_alone = only.is_dir() or is_image_file(only) or only.suffix.lower() == ".zip"
            is_free = not os.path.lexists(self._scans / only.name) and not only.name.startswith(".")
            if stands_alone and is_free and not others:
                placed = move(only, self._scans / only.name)
                drop.folder.rmdir()
            else:
                paths = (self._scans / f"drop-{number}" for number in count(1))
                placed = move(drop.folder, next(path for path in paths if not os.path.lexists(path)))
            del self._drops[drop_id]
            return placed.name

    def cancel(self, drop_id: str) -> None:
        with self._lock:
            drop = self._drops.pop(drop_id, None)
        if drop:
            shutil.rmtree(drop.folder, ignore_errors=True)

    def add(self, name: str, content: bytes) -> str:
        """A drop of one file that is in memory."""
        drop_id = self.begin(1, len(content))
        with self.file(drop_id, name, len(content)) as file:
            file.write(content)
        return self.finish(drop_id)

    def _drop(self, drop_id: str) -> _Drop:
        if drop_id not in self._drops:
            raise InputError("That drop has ended. Add the files again.")
        return self._drops[drop_id]


def _inside(folder: Path, name: str) -> Path:
    parts = name.split("/")
    is_plain = len(parts) <= _MOST_DEPTH and "\0" not in name and not {"", ".", ".."} & set(parts)
    if sys.platform == "win32":
        is_plain = is_plain and all(map(is_windows_name, parts))
    if not is_plain or not (path := folder.joinpath(*parts)).resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{printable(name)}: a file cannot have this name. Rename it, and add it again.")
    return path


def _is_new(path: Path, folder: Path) -> bool:
    """Windows and macOS take names that differ only in case for one. Two patients' folders must not merge."""
    is_spelled_so = path.resolve().relative_to(folder.resolve()).parts == path.relative_to(folder).parts
    return is_spelled_so and not os.path.lexists(path)


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _gigabytes(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:.1f} GB"

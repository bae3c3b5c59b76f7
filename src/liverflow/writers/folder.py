"""Replacing the results in a folder, all or none, without touching what is the user's.

New files are first drafted in a hidden folder, so a full disk stops the run before anything
changes. Then, by renames alone, the old `result.json` goes first and the new one comes last:
whenever a `result.json` is there, the files beside it are its own.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from liverflow.errors import InputError, OutputError
from liverflow.files import write_durably, writing
from liverflow.writers.formats import is_output
from liverflow.writers.record import RESULT_NAME, checksum, encode_record, load_result
from liverflow.writers.seal import is_sealed

LOCK_NAME = ".liverflow.lock"
DRAFTS_NAME = ".liverflow-drafts"
LOCK_WAIT_S = 60  # a run holds the lock only while it writes
_ADVICE = "move it, or choose another output folder"


def check_folder(directory: Path, names: Collection[str]) -> None:
    """Refuse unless files of these names can be written without loss. Creates nothing."""
    with _one_line_errors(directory):
        existing = next(path for path in (directory, *directory.absolute().parents) if _is_there(path))
        if not existing.is_dir():
            raise OutputError(f"{directory}: cannot be written: {existing} is not a folder")
        if not os.access(existing, os.W_OK | os.X_OK):
            raise OutputError(f"{directory}: cannot be written: no permission to write in {existing}")
        if existing == directory:
            with _locked(directory):
                _replaceable_files(directory, names)


def replace_results(
    directory: Path, contents: Mapping[str, bytes], record: Mapping[str, Any], *, keep: Collection[str]
) -> list[Path]:
    """Put `contents` and their record in place of earlier results, but for the files named in `keep`."""
    with _one_line_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        with _locked(directory):
            old = [name for name in _replaceable_files(directory, contents) if name not in keep]
            kept = [name for name in outputs_in(directory) if name not in old]
            new = {**contents, RESULT_NAME: encode_record(record, contents, kept)}
            _swap(directory, old, new)
    return [directory / name for name in new]


def outputs_in(directory: Path) -> list[str]:
    with suppress(OSError):
        return sorted(path.name for path in directory.iterdir() if is_output(path.name))
    return []


def _is_there(path: Path) -> bool:
    return path.is_symlink() or path.exists()


def _replaceable_files(directory: Path, wanted: Collection[str]) -> list[str]:
    """Earlier outputs that are as liverflow wrote them, `result.json` first.

    Refuses if any other file has a name that is `wanted`.
    """
    recorded, replaceable = None, []
    if _is_there(directory / RESULT_NAME):
        try:
            recorded = load_result(directory)["files"]
        except InputError as error:
            raise OutputError(f"{error}; {_ADVICE}") from error
        replaceable.append(RESULT_NAME)
    for name in outputs_in(directory):
        path = directory / name
        content = path.read_bytes() if path.is_file() and not path.is_symlink() else b""
        if is_sealed(content) if recorded is None else checksum(content) == recorded.get(name):
            replaceable.append(name)
        elif name in wanted:
            cause = "edited since liverflow wrote it" if name in (recorded or ()) else "a file of your own"
            raise OutputError(f"{path}: {cause}, so it is not overwritten; {_ADVICE}")
    return replaceable


def _swap(directory: Path, old: list[str], new: Mapping[str, bytes]) -> None:
    drafts = directory / DRAFTS_NAME
    shutil.rmtree(drafts, ignore_errors=True)  # left by a killed run
    drafts.mkdir()
    try:
        for name, content in new.items():
            write_durably(drafts / name, content)
        moves = [(directory / name, drafts / f"old-{name}") for name in old]
        moves += [(drafts / name, directory / name) for name in new]
        with ExitStack() as undo:
            for source, target in moves:
                undo.callback(_move_back, source, target)  # first, as Ctrl-C may land between the two
                source.rename(target)
            undo.pop_all()
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def _move_back(source: Path, target: Path) -> None:
    if not source.exists():
        target.rename(source)


@contextmanager
def _locked(directory: Path) -> Iterator[None]:
    """Hold the folder's lock, which the system frees if the process dies."""
    path = directory / LOCK_NAME
    with FileLock(path, timeout=LOCK_WAIT_S):
        try:
            yield
        finally:
            # Safe while held: filelock tries again when it finds that it has locked an unlinked file.
            with suppress(OSError):
                path.unlink()


@contextmanager
def _one_line_errors(directory: Path) -> Iterator[None]:
    with writing(directory):
        try:
            yield
        except Timeout as error:
            raise OutputError(f"{directory}: another run is still writing there") from error

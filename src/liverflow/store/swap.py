"""Replacing files in a folder, all or none.

New files are first drafted in a hidden folder, so a full disk stops the run before anything changes. Then, by
renames alone, the old `result.json` goes first and the new one comes last: whenever a `result.json` is there,
the files beside it are its own. Whoever next takes the lock undoes a swap that a kill has cut off.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from liverflow.errors import OutputError
from liverflow.results.record import RESULT_NAME
from liverflow.system.files import checksum, file_checksum, move, read_json, remove, write_durably, writing
from liverflow.system.threads import in_parallel

LOCK_NAME = ".liverflow.lock"
DRAFTS_NAME = ".liverflow-drafts"
LOCK_WAIT_S = 60  # a run holds the lock only while it writes
_JOURNAL_NAME = "journal.json"
_WRITERS = 8


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Hold the folder's lock, which the system frees if the process dies."""
    from filelock import FileLock, Timeout

    path = directory / LOCK_NAME
    with writing(directory):
        try:
            with FileLock(path, timeout=LOCK_WAIT_S):
                try:
                    _settle(directory)
                    yield
                finally:
                    # Safe while held: filelock tries again when it finds that it has locked an unlinked file.
                    with suppress(OSError):
                        path.unlink()
        except Timeout as error:
            raise OutputError(f"{directory}: another run is still writing there") from error


def swap(directory: Path, old: Iterable[str], new: Mapping[str, bytes]) -> None:
    """Under the lock, remove `old` and add `new`, which includes `result.json`."""
    drafts = directory / DRAFTS_NAME
    try:
        # Side by side, as a disk takes hardly longer to confirm several small files than one.
        in_parallel(lambda name: write_durably(drafts / "new" / name, new[name]), list(new), _WRITERS)
        journal = {name: checksum(content) for name, content in new.items()}
        write_durably(drafts / _JOURNAL_NAME, json.dumps(journal).encode())
        for name in _record_last(old)[::-1]:
            _move(directory, name, drafts / "old")
        for name in _record_last(new):
            _move(drafts / "new", name, directory)
    finally:
        _settle(directory)


def _settle(directory: Path) -> None:
    """Undo an unfinished swap, and clear up. It spares whatever the user has put there or changed since."""
    drafts = directory / DRAFTS_NAME
    new, old, journal = drafts / "new", drafts / "old", drafts / _JOURNAL_NAME
    if (new / RESULT_NAME).exists() and (written := read_json(journal)):
        for name, expected in written.items():
            if not (new / name).exists() and file_checksum(directory / name) == expected:
                _move(directory, name, new)
        for name in _record_last(path.relative_to(old).as_posix() for path in old.rglob("*")):
            if (old / name).is_file() and not os.path.lexists(directory / name):
                _move(old, name, directory)
    remove(journal)  # first, so that half-deleted drafts are not taken for a swap
    shutil.rmtree(drafts, ignore_errors=True)


def _record_last(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: name == RESULT_NAME)


def _move(source: Path, name: str, target: Path) -> None:
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    move(source / name, target / name)
    with suppress(OSError):  # not yet empty
        for folder in Path(name).parents[:-1]:
            (source / folder).rmdir()

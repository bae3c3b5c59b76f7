"""An output folder that one run owns.

Workers write only to private drafts in its scratch folder, and the owner moves finished drafts into place.
So a worker that is left over from an earlier run, as on a cluster, cannot damage a result.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from liverflow.errors import OutputError
from liverflow.files import write_atomically, writing

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Workspace:
    directory: Path

    @property
    def scratch(self) -> Path:
        return self.directory / ".liverflow-scratch"

    def write(self, path: Path, content: bytes) -> None:
        """Write atomically, with any remains of a kill left in the scratch folder."""
        draft = self.scratch / os.urandom(8).hex()
        write_atomically(draft, content)
        with writing(path):
            draft.replace(path)

    def write_json(self, path: Path, content: Mapping[str, Any]) -> None:
        self.write(path, json.dumps(content).encode())


def marker_name(command: str) -> str:
    return f".liverflow-{command}.json"


@contextmanager
def claim(directory: Path, command: str) -> Iterator[Workspace]:
    """Own `directory` for `command`. The system drops the lock however the run ends."""
    workspace = Workspace(directory.absolute())
    with ExitStack() as stack:
        with writing(directory):
            directory.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(directory / ".liverflow-lock", blocking=False))
            except Timeout as error:
                raise OutputError(f"{directory}: another liverflow run is using this folder") from error
            marker = workspace.directory / marker_name(command)
            stored = read_json(marker)
            if stored.get("format_version", 0) > FORMAT_VERSION:
                raise OutputError(f"{directory}: this folder was written by a newer release of liverflow")
            shutil.rmtree(workspace.scratch, ignore_errors=True)
            workspace.scratch.mkdir(exist_ok=True)
        stack.callback(shutil.rmtree, workspace.scratch, ignore_errors=True)
        if not stored:
            workspace.write_json(marker, {"format_version": FORMAT_VERSION})
        yield workspace


def read_json(path: Path) -> dict[str, Any]:
    """A record of ours; empty when it is missing or damaged, which means that its work is not done."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` survive a power cut."""
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def stamp(files: Iterable[os.DirEntry[str] | Path]) -> str:
    """A digest of the files' names, sizes and times of change, in any order."""
    states = sorted((file.name, (state := file.stat()).st_size, state.st_mtime_ns) for file in files)
    return digest(states)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]

"""A batch or node folder, which one run owns at a time.

Workers only draft results, and the owner puts them in place. So a worker that is left over from an earlier
run, as on a cluster, cannot damage a result.
"""

import json
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypedDict

from msgspec import Meta

from liverflow.errors import OutputError
from liverflow.results.record import FileName, converted
from liverflow.system.files import read_json, write_atomically, writing

FORMAT_VERSION = 2


class Marker(TypedDict, total=False):
    """A batch's or node's own file. Besides these it has the settings of the batch's tables."""

    format_version: int
    id: Annotated[str, Meta(pattern=r"^[0-9a-f]{32}$")]  # under which the user's state folder has its places
    raw_link: str | None
    summaries: dict[FileName, list[str]]
    outdated: list[FileName]  # those of the summaries that another program held open when they were due


@dataclass(frozen=True)
class Workspace:
    directory: Path

    @property
    def scratch(self) -> Path:
        return self.directory / ".liverflow-scratch"

    def write(self, path: Path, content: bytes) -> None:
        """Write atomically, with any remains of a killed run left where the next one clears up."""
        write_atomically(path, content, scratch=self.scratch if self.scratch.is_dir() else None)

    def write_json(self, path: Path, content: Mapping[str, Any]) -> None:
        self.write(path, json.dumps(content).encode())


def marker_name(command: str) -> str:
    return f".liverflow-{command}.json"


def read_marker(directory: Path, command: str) -> dict[str, Any]:
    """Empty unless `command` has written to this folder."""
    stored = read_json(directory / marker_name(command))
    marker = {key: value for key, value in stored.items() if converted({key: value}, Marker) is not None}
    if marker.get("format_version", 0) > FORMAT_VERSION:
        raise OutputError(f"{directory}: this folder was written by a newer release of liverflow")
    return marker


@contextmanager
def claim(directory: Path, command: str) -> Iterator[Workspace]:
    """Own `directory` for `command`. The system drops the lock however the run ends."""
    from filelock import FileLock, Timeout

    workspace = Workspace(directory.absolute())
    with ExitStack() as stack:
        with writing(directory):
            directory.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(directory / ".liverflow-lock", blocking=False))
            except Timeout as error:
                raise OutputError(f"{directory}: another liverflow run is using this folder") from error
            marker = read_marker(directory, command)
            shutil.rmtree(workspace.scratch, ignore_errors=True)
            workspace.scratch.mkdir(exist_ok=True)
        stack.callback(shutil.rmtree, workspace.scratch, ignore_errors=True)
        if marker.get("format_version") != FORMAT_VERSION or "id" not in marker:
            marker |= {"format_version": FORMAT_VERSION, "id": secrets.token_hex(16)}
            workspace.write_json(workspace.directory / marker_name(command), marker)
        yield workspace

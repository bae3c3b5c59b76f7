"""Replacing a batch's tables and pages, which the user may have edited, or may have open in Excel."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from liverflow.errors import InUseError
from liverflow.store.workspace import Workspace, marker_name
from liverflow.system.files import change, checksum, file_checksum, move, remove


def replace_tables(workspace: Workspace, contents: Mapping[str, bytes], marker: dict[str, Any]) -> list[Path]:
    """Any file that is not as we wrote it is renamed first; return those new paths.

    A file that is open in another program stays as it is, and the marker lists it as `outdated`.
    """
    directory, known = workspace.directory, marker.get("summaries", {})
    ours: dict[str, list[str]] = {}
    set_aside: list[Path] = []
    outdated: list[str] = []

    @contextmanager
    def unless_in_use(name: str) -> Iterator[None]:
        try:
            yield
        except InUseError:
            outdated.append(name)

    for name in sorted({*contents, *known}):
        path = directory / name
        with unless_in_use(name):
            old = change(path, partial(file_checksum, path))
            if old and old in known.get(name, ()):
                ours[name] = [old]
            elif old:
                set_aside.append(_set_aside(path))
    free = {name: content for name, content in contents.items() if name not in outdated}
    # The old checksums stay beside the new ones, as a kill may come before a file is replaced.
    sums = ours | {name: [*ours.get(name, ()), checksum(content)] for name, content in free.items()}
    marker = marker | {"summaries": {name: known.get(name, []) for name in outdated} | sums}
    workspace.write_json(directory / marker_name("batch"), marker)
    for name, content in free.items():
        if ours.get(name) != sums[name][-1:]:
            with unless_in_use(name):
                workspace.write(directory / name, content)
    for name in ours.keys() - contents.keys():  # left from a larger cohort
        with unless_in_use(name):
            remove(directory / name)
    if outdated != marker.get("outdated", []):
        workspace.write_json(directory / marker_name("batch"), marker | {"outdated": outdated})
    return set_aside


def _set_aside(path: Path) -> Path:
    stem, dot, ending = path.name.partition(".")
    names = (path.with_name(f"{stem}-edited-{number}{dot}{ending}") for number in count(1))
    return move(path, next(name for name in names if not name.exists()))

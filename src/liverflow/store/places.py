"""Where scans and maps lie. A path may name the patient, so it is kept in the user's own state folder.

A place is only a hint: what lies there is always known by its content. So a failure here costs nothing more
than that the user is asked for `--scans`.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from liverflow.errors import OutputError
from liverflow.system.files import read_json, write_atomically

_MOST_PATHS = 6  # for one digest


def remember(places: Mapping[str, Path], folder: Path, *, batch: str | None = None) -> None:
    """Note the path for each digest, also as seen from the results' `folder`: the two may move together.

    A batch keeps all its places in one file, under its ID.
    """
    start, books = folder.resolve(), dict[str, dict[str, list[str]]]()
    for digest, path in places.items():
        paths = [str(path.absolute())]
        with suppress(ValueError):  # on another drive
            paths.append(os.path.relpath(paths[0], start))
        books.setdefault(batch or digest, {})[digest] = paths
    for book, entries in books.items():
        known = _read(book)
        merged = {
            digest: list(dict.fromkeys([*paths, *known.get(digest, ())]))[:_MOST_PATHS]
            for digest, paths in entries.items()
        }
        if known | merged != known:
            with suppress(OSError, OutputError):
                _path(book).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomically(_path(book), json.dumps(known | merged).encode())


def recalled(digest: str, folder: Path, *, batch: str | None = None) -> Iterator[Path]:
    """The latest first."""
    for path in _read(batch or digest).get(digest, ()):
        yield Path(os.path.normpath(folder.resolve() / path))


def _read(book: str) -> dict[str, list[str]]:
    entries = read_json(_path(book)).items()
    return {digest: list(map(str, paths)) for digest, paths in entries if isinstance(paths, list)}


def _path(book: str) -> Path:
    from platformdirs import user_state_path

    return user_state_path("liverflow", appauthor=False) / "places" / f"{book}.json"

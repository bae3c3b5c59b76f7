"""A result's history: plain files that are only ever added to. `rules.py` says what a change does to it.

history/0001-DIGEST.json    a revision. It names its parent by the digest of that one's content
history/DIGEST.gz           an object, such as a mask, by the SHA-256 of its content
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from isal import isal_zlib
from isal.igzip_lib import IsalError

from liverflow.errors import DamagedError
from liverflow.results.record import FORMAT_VERSION, ScanIdentity, StoredOptions, decoded, encoded
from liverflow.results.revisions import Change, IgnoredFilesChange, MasksChange, OptionsChange, Revision, now
from liverflow.system.files import checksum

_REVISION_NAME = re.compile(r"([0-9]{4,9})-([0-9a-f]{16})\.json")
_OBJECT_NAME = re.compile(r"[0-9a-f]{64}\.gz")
_GZIP = 16 + isal_zlib.MAX_WBITS
_Kind = TypeVar("_Kind")


@dataclass(frozen=True, eq=False)
class History:
    """A value: adding a revision gives another history, and writes nothing."""

    scan: ScanIdentity | None = None  # None until it is known whose history it is
    revisions: tuple[Revision, ...] = ()  # oldest first
    digests: tuple[str, ...] = ()  # of the revisions
    folder: Path | None = None  # where it was read
    written: frozenset[str] = field(default=frozenset(), repr=False)  # the names of its files there
    unwritten: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # the others, by name

    @property
    def latest(self) -> str | None:
        """The digest of the latest revision."""
        return self.digests[-1] if self.digests else None

    def changes(self, kind: type[_Kind]) -> list[_Kind]:
        """Those of one kind, the latest first."""
        return [each.change for each in reversed(self.revisions) if isinstance(each.change, kind)]

    @cached_property
    def options(self) -> StoredOptions | None:
        return next((change.options for change in self.changes(OptionsChange)), None)

    @cached_property
    def current(self) -> str | None:
        """The digest of the outlines that count."""
        return next((change.current for change in self.changes(MasksChange)), None)

    @cached_property
    def model_runs(self) -> list[MasksChange]:
        """The latest first."""
        return [change for change in self.changes(MasksChange) if change.source == "model"]

    @cached_property
    def known_files(self) -> set[str]:
        """The checksums of the user's files that were taken in or waved off."""
        taken = [change.files for change in self.changes(MasksChange)]
        return set().union(*taken, *(change.files for change in self.changes(IgnoredFilesChange)))

    def added(
        self,
        change: Change,
        author: str,
        *,
        is_person: bool,
        note: str | None = None,
        time: str | None = None,
        stands_for: str | None = None,
        objects: Iterable[bytes] = (),
    ) -> History:
        assert self.scan, "a history belongs to a scan"
        time = time or now()
        number = len(self.revisions) + 1
        revision = Revision(number, self.latest, self.scan, author, is_person, time, change, note, stands_for)
        files = dict(self.unwritten)
        for content in objects:
            name = f"{checksum(content)}.gz"
            if name not in self.written and name not in files:
                files[name] = isal_zlib.compress(content, wbits=_GZIP)
        content = encoded(revision)
        files[f"{number:04}-{_digest(content)}.json"] = content
        return replace(
            self,
            revisions=(*self.revisions, revision),
            digests=(*self.digests, _digest(content)),
            unwritten=files,
        )

    @property
    def file_names(self) -> list[str]:
        """In an order in which they may be written: an object comes before any revision that names it."""
        return sorted({*self.written, *self.unwritten}, key=lambda name: (name.endswith(".json"), name))

    def file(self, name: str) -> bytes:
        if name in self.unwritten:
            return self.unwritten[name]
        if self.folder is None or name not in self.written:
            raise damage_error(self.folder, f"{name} is missing")
        try:
            return (self.folder / name).read_bytes()
        except OSError as error:
            raise damage_error(self.folder, f"{name} cannot be read") from error

    def object(self, digest: str) -> bytes:
        name = f"{digest}.gz"
        try:
            content = isal_zlib.decompress(self.file(name), wbits=_GZIP)
        except IsalError:  # type: ignore[misc]  # its stub does not say that it is an exception
            content = b""
        if checksum(content) != digest:
            raise damage_error(self.folder, f"{name} has changed")
        return content


def read_history(folder: Path) -> History:
    """Empty if there is none. Refuses one that is not a single, whole chain."""
    try:
        names = os.listdir(folder)  # noqa: PTH208 - quicker
    except (FileNotFoundError, NotADirectoryError):
        return History()
    found = sorted(
        (int(match[1]), match[2], match[0]) for match in map(_REVISION_NAME.fullmatch, names) if match
    )
    written = frozenset([*(name for _, _, name in found), *filter(_OBJECT_NAME.fullmatch, names)])
    history = History(folder=folder, written=written)
    revisions: list[Revision] = []
    for place, (number, digest, name) in enumerate(found):
        if number == place:
            raise DamagedError(
                f"{folder.parent}: its history has forked, as when two copies of it were merged: "
                f"move {found[place - 1][2]} or {name}, with those that follow it, out of {folder.name}"
            )
        if number != place + 1:
            raise damage_error(folder, f"revision {place + 1} is missing")
        content = history.file(name)
        revision = decoded(content, Revision) if _digest(content) == digest else None
        if revision is None and _digest(content) != digest:
            raise damage_error(folder, f"{name} has changed")
        if revision is None or revision.format_version > FORMAT_VERSION:
            raise DamagedError(f"{folder.parent}: written by a newer release of liverflow")
        if revision.parent != (found[place - 1][1] if place else None):
            raise damage_error(folder, f"{name} does not follow from the revision before it")
        revisions.append(revision)
    if not revisions:
        return History()
    digests = tuple(digest for _, digest, _ in found)
    return replace(history, scan=revisions[0].scan, revisions=tuple(revisions), digests=digests)


def damage_error(folder: Path | None, cause: str) -> DamagedError:
    where = folder.parent if folder else "the result"
    return DamagedError(
        f"{where}: its history is damaged: {cause}; restore it from a copy, or move the folder away"
    )


def _digest(content: bytes) -> str:
    return checksum(content.strip())[:16]  # a transfer may change the line's ending

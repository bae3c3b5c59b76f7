"""A look at a result's folder: its history, and how the visible files stand to it."""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from liverflow.errors import DamagedError, InputError, OutputError
from liverflow.imaging.volume import Volume
from liverflow.readers import is_image_file, is_picture
from liverflow.results.exam import SERIES_FOLDER
from liverflow.results.record import (
    FORMAT_VERSION,
    RESULT_NAME,
    Record,
    ScanIdentity,
    SliceRecord,
    decoded,
    record_of,
)
from liverflow.store.copies import Deeds, deeds_in
from liverflow.store.history import History, damage_error, read_history
from liverflow.store.identity import identity_of, image_checksum, is_same
from liverflow.store.manifest import Manifest
from liverflow.store.names import HISTORY, MANIFEST, UNREAD_MASKS, UNSAVED, is_result_file, mask_files
from liverflow.store.objects import stored_outlines
from liverflow.system.files import checksum, digest
from liverflow.writers.record import read_result

if TYPE_CHECKING:
    from liverflow.store.converter import EarlierResult

ADVICE = "move it, or choose another output folder"
_EMPTY = checksum(b"")


@dataclass(frozen=True, eq=False)
class Contents:
    """Each visible file is read when it first matters."""

    path: Path
    is_listed: bool = False  # whether it is part of a batch or node
    history: History = field(default_factory=History)
    manifest: Manifest = field(default_factory=Manifest)
    record: Record | None = None  # of `result.json`, if that is as it was written
    earlier: EarlierResult | None = None  # in place of a history, if an earlier release wrote the folder
    fault: str | None = None  # why nothing here can be trusted
    is_expendable: bool = False  # whether the fault is only a `result.json` with no history behind it
    _checksums: dict[str, str | None] = field(default_factory=dict, repr=False)

    @property
    def has_result(self) -> bool:
        return bool(self.history.revisions or self.earlier)

    def require_result(self) -> None:
        if self.fault or not self.has_result:
            raise InputError(self.fault or f"{self.path}: holds no result")

    @property
    def scan(self) -> ScanIdentity | None:
        return self.history.scan or (self.record and self.record.scan) or None

    def is_of(self, scan: Volume) -> bool:
        if self.scan:
            return is_same(self.scan, identity_of(scan))
        return self.earlier is not None and self.earlier.may_be_of(scan)

    def history_of(self, scan: Volume | None) -> History:
        """The history that the folder holds or will hold. Without the scan, it may lack the masks."""
        if self.earlier:
            from liverflow.store.converter import converted_history

            return converted_history(self.earlier, scan)
        return self.history if self.history.revisions or not scan else History(identity_of(scan))

    def checksum(self, name: str) -> str | None:
        if name not in self._checksums:
            self._checksums[name] = image_checksum(self.path / name)
        return self._checksums[name]

    @cached_property
    def _entries(self) -> list[str]:
        return sorted(os.listdir(self.path)) if self.path.is_dir() else []  # noqa: PTH208 - quicker

    @cached_property
    def names(self) -> list[str]:
        """Whatever lies under an output's name."""
        folders = [name for name in self._entries if "." not in name and name != HISTORY]
        inner = [f"{name}/{path.name}" for name in folders for path in (self.path / name).glob("*.*")]
        exported = [name for name in self.manifest.files if os.path.lexists(self.path / name)]
        return list(dict.fromkeys([*filter(is_result_file, [*self._entries, *inner]), *exported]))

    def is_ours(self, name: str) -> bool:
        """Whether the file is as liverflow wrote it."""
        if name in self.manifest.kept or name not in self.manifest.files or (self.path / name).is_symlink():
            return False
        return self.checksum(name) == self.manifest.files[name]

    def is_empty(self, name: str) -> bool:
        return self.checksum(name) == _EMPTY

    @cached_property
    def edited(self) -> dict[str, str]:
        """The masks that were edited in place, each with its group. They become a revision."""
        if not self.has_result and not self.is_listed:
            return {}
        known = self.manifest.files | self.manifest.foreign
        return {
            name: group
            for name, group in mask_files().items()
            if name in self._entries and self.checksum(name) not in (None, _EMPTY, known.get(name))
        }

    @cached_property
    def unread_edits(self) -> list[str]:
        """The exports with masks that were edited, and cannot be taken in without a person's word."""
        exported = [
            name
            for name in self.manifest.files
            if name in UNREAD_MASKS or (name.startswith(f"{SERIES_FOLDER}/") and is_image_file(name))
        ]
        return [
            name for name in exported if self.checksum(name) not in (None, _EMPTY, self.manifest.files[name])
        ]

    @cached_property
    def strays(self) -> list[str]:
        """The images that have turned up beside the result, and that nobody has taken in or waved off."""
        is_slice = isinstance(self.record, SliceRecord)
        visible = [name for name in self._entries if not name.startswith(".") and not is_result_file(name)]
        images = [name for name in visible if is_image_file(name) or name.lower().endswith(".dcm")]
        others = [name for name in images if is_slice or not is_picture(name)] + self.unread_edits
        if not others:
            return []
        known = {*self.manifest.files.values(), *self.history.known_files}
        known.update(self.earlier.known_files if self.earlier else ())
        return [name for name in others if self.checksum(name) not in {*known, None}]

    @property
    def is_exported(self) -> bool:
        """Whether `result.json` is that of the latest revision."""
        return self.record is not None and self.manifest.revision == self.history.latest

    @property
    def is_whole(self) -> bool:
        """Whether the exports are those of the latest revision, and none is gone or empty."""
        paths = [self.path / name for name in self.manifest.files]
        return self.is_exported and all(path.is_file() and path.stat().st_size for path in paths)

    @cached_property
    def masks_state(self) -> str:
        """Changes when any mask does."""
        if self.earlier:
            return self.earlier.masks_state(self.checksum)
        return digest([self.history.current, [self.checksum(name) for name in self.edited]])

    @cached_property
    def state(self) -> str:
        """Changes with any revision or edit. A commit names the state from which it was made."""
        return digest([self.history.latest or self.checksum(RESULT_NAME), self.masks_state])

    @property
    def has_unsaved(self) -> bool:
        return UNSAVED in self._entries

    @cached_property
    def deeds(self) -> Deeds:
        pending = [
            *(self.earlier.deeds if self.earlier else ()),
            *filter(None, map(self.checksum, self.edited)),
        ]
        return deeds_in(self.history, pending)

    @property
    def is_corrected_or_accepted(self) -> bool:
        if self.record is None:
            return bool(self.deeds) or self.has_unsaved
        is_accepted = self.record.review is not None and self.record.review.verdict == "accepted"
        return bool(self.edited) or self.has_unsaved or is_accepted or self.record.is_corrected

    def check(self, wanted: Collection[str], *, given: Collection[str] = ()) -> None:
        """Refuse to write files of these names over the user's own. `given` are masks that are to stay."""
        if self.fault:
            raise OutputError(f"{self.fault}; {ADVICE}" if self.is_expendable else self.fault)
        if self.has_unsaved:
            raise OutputError(f"{self.path}: has unsaved edits; save or discard them in `liverflow review`")
        for name in set(self.names).intersection(wanted).difference(given, self.edited, self.manifest.kept):
            was_exported = name in self.manifest.files
            if not self.is_ours(name) and not (was_exported and self.is_empty(name)):
                cause = "edited since liverflow wrote it" if was_exported else "a file of your own"
                raise OutputError(f"{self.path / name}: {cause}, so it is not overwritten; {ADVICE}")


def look_at(path: Path, *, is_listed: bool) -> Contents:
    blank = Contents(path, is_listed)
    manifest = decoded(_read(path / MANIFEST), Manifest) or Manifest()
    content = _read(path / RESULT_NAME)
    record = record_of(json.loads(content)) if manifest.files.get(RESULT_NAME) == checksum(content) else None
    try:
        history = read_history(path / HISTORY)
        if manifest.revision and manifest.revision not in history.digests:
            raise damage_error(path / HISTORY, "its latest revision is missing")
        if missing := _missing_masks(history):
            raise damage_error(path / HISTORY, f"{missing[0]} is missing")
    except DamagedError as error:
        return replace(blank, record=record, fault=str(error))
    if history.revisions:
        return replace(blank, history=history, manifest=manifest, record=record)
    return _without_history(blank)


def _missing_masks(history: History) -> list[str]:
    names = (f"{region.mask}.gz" for region in stored_outlines(history, history.current).regions)
    return [name for name in names if name not in history.written]


def _without_history(blank: Contents) -> Contents:
    """The door through which the folders of earlier releases come in."""
    path = blank.path
    if not blank.names and not os.path.lexists(path / RESULT_NAME):
        return blank
    from liverflow.store.converter import EarlierResult, leftover_files

    left = replace(blank, manifest=leftover_files(path, blank.names, is_listed=blank.is_listed))
    if not os.path.lexists(path / RESULT_NAME):
        return left
    try:
        stored = read_result(path)
    except InputError as error:
        return replace(left, fault=str(error), is_expendable=not isinstance(error, DamagedError))
    if (record := record_of(stored)) and record.format_version == FORMAT_VERSION:
        return replace(left, record=record, fault=str(damage_error(path / HISTORY, "it is missing")))
    if earlier := EarlierResult.of(path, stored, is_listed=blank.is_listed):
        return replace(blank, earlier=earlier, manifest=earlier.manifest, record=earlier.record)
    return replace(left, fault=f"{path / RESULT_NAME}: a damaged result", is_expendable=True)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""

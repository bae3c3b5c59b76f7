"""One result's folder, and how new revisions and their exports get there."""

import os
import re
import secrets
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msgspec import structs

from liverflow.errors import ChangedError, OutputError
from liverflow.results.record import RESULT_NAME, Record, converted, encoded
from liverflow.store import places
from liverflow.store.contents import Contents, look_at
from liverflow.store.copies import Copy
from liverflow.store.history import History
from liverflow.store.manifest import LabelMeanings, Manifest
from liverflow.store.names import EARLIER, HISTORY, MANIFEST, UNSAVED
from liverflow.store.swap import DRAFTS_NAME, locked, swap
from liverflow.store.workspace import marker_name
from liverflow.system.files import checksum, move, patiently, read_json, remove, write_atomically, writing
from liverflow.writers.formats import FILE_NAMES

_CHANGE_START, _CHANGE_END = b"<!--change-->", b"<!--/change-->"  # in the report


@dataclass(frozen=True)
class Draft:
    """A history and its exports as bytes, made wherever there is time for it."""

    history: History
    files: Mapping[str, bytes]
    record: Record
    basis: str  # the `Contents.state` of the folder when the work began
    kept: Mapping[str, LabelMeanings] = field(default_factory=dict)  # as in the manifest
    context: str | None = None  # as in the manifest
    places: Mapping[str, Path] = field(default_factory=dict)  # of the scan and its maps, by digest


@dataclass(frozen=True)
class ResultFolder:
    path: Path

    @cached_property
    def home(self) -> Path | None:
        """The batch or node folder that this one is part of."""
        path = self.path.resolve()
        for command, pattern, home in (
            ("batch", r".+-[0-9a-f]{12}", path.parent),
            ("listen", r"run-[0-9]+", path.parent.parent),
        ):
            if re.fullmatch(pattern, path.name) and (home / marker_name(command)).exists():
                return home
        return None

    @property
    def is_in_batch(self) -> bool:
        return self.home == self.path.resolve().parent

    def look(self) -> Contents:
        """Waits for a commit in progress, and undoes one that was cut off. Creates nothing."""
        with writing(self.path):
            contents = self._look()
            # A commit may have begun, or even ended, while the files were being read.
            is_unsettled = contents.fault or (contents.has_result and not contents.is_exported)
            if (self.path / DRAFTS_NAME).exists() or (is_unsettled and os.access(self.path, os.W_OK)):
                with locked(self.path):
                    return self._look()
            return contents

    def _look(self) -> Contents:
        return look_at(self.path, is_listed=self.home is not None)

    def commit(self, draft: Draft, *, despite_unsaved: bool = False) -> list[Path]:
        """Add the draft's revisions and replace the exports, all or none. Return those, `result.json` last.

        Refuses a draft that was made before the folder's latest revision or edit.
        """
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        with locked(self.path):
            now = self._look()
            if draft.basis != now.state or (now.has_unsaved and not despite_unsaved):
                raise ChangedError(f"{self.path}: its result has changed meanwhile")
            others = [name for name in now.names if name not in draft.kept and name != RESULT_NAME]
            superseded = {*draft.files, *now.edited, *now.manifest.kept}
            old = [name for name in others if name in superseded or now.is_ours(name)]
            for name in old:
                if not now.is_ours(name):
                    self._lay_aside(name, unless=draft.files.get(name))
            foreign = {name: now.checksum(name) for name in others if name not in old}
            exports = self._exports(draft, now, foreign)
            added, dropped = self._history_files(draft.history, now.history)
            if not now.is_ours(RESULT_NAME) and read_json(self.path / RESULT_NAME):
                self._lay_aside(RESULT_NAME)
            old += [name for name in (MANIFEST, RESULT_NAME) if os.path.lexists(self.path / name)]
            swap(self.path, [*dropped, *old], added | exports)
        places.remember(draft.places, self.path)
        return [self.path / name for name in exports if name != MANIFEST]

    def _exports(self, draft: Draft, now: Contents, foreign: dict[str, str | None]) -> dict[str, bytes]:
        """The draft's files, with the manifest and `result.json`."""
        written = {name: checksum(content) for name, content in draft.files.items()}
        record = structs.replace(
            draft.record, files=written, kept_files=tuple(sorted([*draft.kept, *foreign]))
        )
        content = encoded(record, indent=2)
        kept = {name: now.checksum(name) or "" for name in draft.kept}
        manifest = Manifest(
            draft.history.latest,
            kept | written | {RESULT_NAME: checksum(content)},
            dict(draft.kept),
            foreign,
            draft.context,
        )
        return {**draft.files, MANIFEST: encoded(manifest), RESULT_NAME: content}

    def show_change(self, passage: bytes) -> None:
        """Put this HTML in the report's place for the change between visits, unless the report was edited."""
        report, wanted = FILE_NAMES["report"], checksum(passage) if passage else ""
        known = converted(read_json(self.path / MANIFEST), Manifest)
        if not known or known.change == wanted or report not in known.files:
            return
        with locked(self.path):
            now = self._look()
            if now.record is None or not now.is_ours(report):
                return
            head, start, rest = (self.path / report).read_bytes().partition(_CHANGE_START)
            if not start:
                return
            page = head + start + passage + rest[rest.index(_CHANGE_END) :]
            sums = {report: checksum(page)}
            record = encoded(structs.replace(now.record, files={**now.record.files, **sums}), indent=2)
            sums[RESULT_NAME] = checksum(record)
            manifest = structs.replace(now.manifest, files=now.manifest.files | sums, change=wanted)
            files = {report: page, MANIFEST: encoded(manifest), RESULT_NAME: record}
            swap(self.path, files, files)

    def _history_files(self, new: History, old: History) -> tuple[dict[str, bytes], list[str]]:
        """Those to add, and those to drop. Any are dropped only where a program's work gives way whole."""
        added = {f"{HISTORY}/{name}": new.file(name) for name in new.file_names if name not in old.written}
        return added, [f"{HISTORY}/{name}" for name in old.written.difference(new.file_names)]

    def _lay_aside(self, name: str, *, unless: bytes | None = None) -> None:
        if (content := (self.path / name).read_bytes()) not in (b"", unless):
            write_atomically(self.path / EARLIER / f"{checksum(content)[:8]}-{Path(name).name}", content)

    def set_aside(self) -> None:
        """Free this name in a batch for another scan. The history is still found by its own scan."""
        with writing(self.path):
            move(self.path, self.path.with_name(f"{self.path.name[:-12]}{secrets.token_hex(6)}"))

    @property
    def unsaved_path(self) -> Path:
        return self.path / UNSAVED

    def load_unsaved(self) -> bytes | None:
        try:
            return patiently(self.unsaved_path.read_bytes)
        except FileNotFoundError:
            return None

    def replace_unsaved(self, old: bytes | None, new: bytes | None) -> None:
        """Keep or drop the unsaved edits, unless someone else has changed them.

        While there are any, no other command changes the masks.
        """
        with locked(self.path):
            if self.load_unsaved() != old:
                raise ChangedError(f"{self.path}: is being edited elsewhere")
            if new is None:
                remove(self.unsaved_path)
            else:
                write_atomically(self.unsaved_path, new)

    def take_unsaved(self, other: Path) -> None:
        """From another folder for the same scan, which this one has succeeded."""
        if (edits := ResultFolder(other).load_unsaved()) is not None:
            with suppress(OutputError):  # it has edits of its own, or the other is read-only
                self.replace_unsaved(None, edits)
                ResultFolder(other).replace_unsaved(edits, None)


def copies_among(folders: Iterable[ResultFolder]) -> dict[str, list[Copy]]:
    """Those in which a person has done something, or may have, by the digest of their scan's voxels."""
    copies: dict[str, list[Copy]] = {}
    for contents in map(ResultFolder.look, folders):
        is_damaged = contents.fault is not None and not contents.is_expendable
        if contents.scan and (contents.deeds or is_damaged):
            series_uid = contents.record.stack.series_uid if contents.record else None
            copy = Copy(contents.path, contents.deeds, is_damaged=is_damaged, series_uid=series_uid)
            copies.setdefault(contents.scan.voxels, []).append(copy)
    return copies

"""One result's folder, and how a new result gets there."""

import json
import os
import re
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from liverflow.errors import ChangedError, InputError
from liverflow.results.record import RESULT_NAME
from liverflow.store import version1
from liverflow.store.contents import (
    EARLIER,
    UNSAVED,
    Contents,
    mask_files,
    users_groups,
)
from liverflow.store.swap import DRAFTS_NAME, locked, swap
from liverflow.store.workspace import marker_name
from liverflow.system.files import checksum, read_json, write_atomically, writing
from liverflow.writers.record import load_result


@dataclass(frozen=True)
class Draft:
    """A result as bytes, made wherever there is time for it."""

    files: Mapping[str, bytes]
    record: Mapping[str, Any]
    kept: Collection[str] = ()  # the names under which the supplied mask itself lies in the folder
    # The `Contents.state` from which it was made, by one who has taken the user's files there into account.
    basis: str | None = None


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

    def look(self) -> Contents:
        """Waits for a swap in progress, and undoes one that was cut off. Creates nothing."""
        with writing(self.path):
            if not (self.path / DRAFTS_NAME).exists():
                return self._look()
            with locked(self.path):
                return self._look()

    def _look(self) -> Contents:
        found = partial(Contents, self.path, is_listed=self.home is not None)
        if not os.path.lexists(self.path / RESULT_NAME):
            return found({})
        from liverflow.store.layouts import FirstRecord, Record, fits

        try:
            record = load_result(self.path)
            if "options" not in record and fits(record, FirstRecord):
                record = version1.upgraded(record, self.path)
        except InputError as error:
            return found({}, str(error))
        except (KeyError, TypeError):
            record = {}
        if not fits(record, Record):
            return found({}, f"{self.path / RESULT_NAME}: a damaged result")
        return found(record)

    def commit(self, draft: Draft, *, despite_unsaved: bool = False) -> list[Path]:
        """Put `draft` in place of the earlier result, all or none. Return its files, `result.json` last."""
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        with locked(self.path):
            now, supplied = self._look(), bool(users_groups(draft.record))
            if draft.basis is None:
                now.check(draft.files, supplied=supplied, kept=draft.kept)
            elif draft.basis != now.state or (now.has_unsaved and not despite_unsaved):
                raise ChangedError(f"{self.path}: its result has changed meanwhile")
            # With a basis, the draft also stands for every mask there, so none may stay to contradict it.
            superseded = (*draft.files, *([*mask_files(), *now.lookalikes] if draft.basis else ()))
            old = [
                name
                for name in now.names
                if name not in draft.kept and (name in superseded or now.may_replace(name, supplied=supplied))
            ]
            for name in old:
                if not now.is_ours(name) or now.is_users_mask(name):
                    self._lay_aside(name, unless=draft.files.get(name))
            kept = {name: now.checksum(name) for name in now.names if name not in old}
            seen = now.record.get("measured_files", {}).items() if supplied else ()
            measured = {
                name: sum_ for name, sum_ in kept.items() if name in draft.kept or (name, sum_) in seen
            }
            # An automatic result does not overrule a correction that waits to be measured.
            waiting = () if supplied else kept if now.record or not self.home else now.lookalikes
            others = [name for name in now.lookalikes if name not in (*old, *measured, *waiting)]
            record = {
                **draft.record,
                "files": {name: checksum(content) for name, content in draft.files.items()},
                "kept_files": sorted(kept),
                "measured_files": measured,
                "other_files": {name: now.checksum(name) for name in others},
            }
            new = {**draft.files, RESULT_NAME: _encoded(record)}
            swap(self.path, old + [RESULT_NAME] * bool(now.record or now.fault), new)
        return [self.path / name for name in new]

    def _lay_aside(self, name: str, *, unless: bytes | None) -> None:
        if (content := (self.path / name).read_bytes()) not in (b"", unless):
            write_atomically(self.path / EARLIER / f"{checksum(content)[:8]}-{Path(name).name}", content)

    def amend(self, basis: str, **keys: Any) -> None:
        """Change keys of `result.json` that no other file depends on."""
        with locked(self.path):
            if self._look().state != basis:
                raise ChangedError(f"{self.path}: its result has changed meanwhile")
            write_atomically(self.path / RESULT_NAME, _encoded(load_result(self.path) | keys))

    def adopt(self, other: Path) -> None:
        """Move here the folder that holds this scan's result. What was here gets another name."""
        with writing(self.path):
            if other.exists():
                if self.path.exists():
                    self.path.rename(self._free_name())
                other.rename(self.path)

    def exchange(self, other: "ResultFolder") -> None:
        """Swap two folders of a batch. A kill leaves one under another name, where the next run finds it."""
        with writing(self.path):
            spare = self.path.rename(self._free_name())
            other.path.rename(self.path)
            spare.rename(other.path)

    def _free_name(self) -> Path:
        return self.path.with_name(f"{self.path.name[:-12]}{secrets.token_hex(6)}")

    def remember_scan(self, identity: Mapping[str, Any]) -> None:
        """For a result of the first release, once its scan has been recognised."""
        path = self.path / version1.JOB_NAME
        write_atomically(path, _encoded(read_json(path) | {"identity": identity}))

    @property
    def unsaved_path(self) -> Path:
        return self.path / UNSAVED

    def load_unsaved(self) -> bytes | None:
        try:
            return self.unsaved_path.read_bytes()
        except FileNotFoundError:
            return None

    def replace_unsaved(self, old: bytes | None, new: bytes | None) -> None:
        """Keep or drop the unsaved edits, unless someone else has changed them.

        While there are any, no other command replaces the result.
        """
        with locked(self.path):
            if self.load_unsaved() != old:
                raise ChangedError(f"{self.path}: is being edited elsewhere")
            if new is None:
                self.unsaved_path.unlink(missing_ok=True)
            else:
                write_atomically(self.unsaved_path, new)


def _encoded(record: Mapping[str, Any]) -> bytes:
    return json.dumps(record, indent=2).encode() + b"\n"

"""The node's folder. All that a restart needs is here, and every change is one rename.

STUDY_UID/images/INSTANCE_UID.dcm
STUDY_UID/run-N/                    a result, with run.json and, once delivered, sent.json
"""

import os
import re
import shutil
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from liverflow.errors import InputError, OutputError
from liverflow.files import writing
from liverflow.jobs.workspace import Workspace, read_json, stamp, sync_folder

SHARE_FOR_IMAGES = 0.9  # the rest is for the results of the images that were accepted
_RECOUNT_INTERVAL_S = 5
_UID = re.compile(r"(?=.{1,64}$)[0-9]+(\.[0-9]+)+")


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Mapping[str, Any]  # run.json

    @property
    def number(self) -> int:
        return int(self.folder.name.removeprefix("run-"))

    @property
    def sent(self) -> bool:
        return (self.folder / "sent.json").exists()

    @property
    def awaits_sending(self) -> bool:
        return bool(self.record.get("forward")) and not self.sent


class Archive:
    def __init__(self, workspace: Workspace, limit_bytes: int) -> None:
        self.workspace = workspace
        self._limit_bytes = limit_bytes
        self._lock = threading.Lock()
        self._recount()

    def studies(self) -> list[str]:
        return sorted(path.name for path in self.workspace.directory.iterdir() if _UID.fullmatch(path.name))

    def images(self, study_uid: str) -> Path:
        return self.workspace.directory / _checked(study_uid) / "images"

    def image_stamp(self, study_uid: str) -> str | None:
        files = list(self.images(study_uid).glob("*.dcm"))
        return stamp(files) if files else None

    def runs(self, study_uid: str) -> list[Run]:
        """Oldest first."""
        folders = self.images(study_uid).parent.glob("run-*")
        ours = (folder for folder in folders if re.fullmatch(r"run-[0-9]+", folder.name))
        return sorted((Run(f, read_json(f / "run.json")) for f in ours), key=lambda run: run.number)

    def latest_run(self, study_uid: str) -> Run | None:
        return next(reversed(self.runs(study_uid)), None)

    def has_new_images(self, study_uid: str) -> bool:
        latest = self.latest_run(study_uid)
        return self.image_stamp(study_uid) not in (None, latest and latest.record.get("images"))

    def store(self, study_uid: str, instance_uid: str, content: bytes) -> None:
        """The image is on the disk when this returns. A repeat of a stored image changes nothing."""
        folder = self.images(study_uid)
        path = folder / f"{_checked(instance_uid)}.dcm"
        with self._lock, writing(path):
            stored = path.read_bytes() if path.exists() else b""
            if stored != content:
                self._require_room(len(content) - len(stored), SHARE_FOR_IMAGES)
                folder.mkdir(parents=True, exist_ok=True)
                self.workspace.write(path, content)
                self._used_bytes += len(content) - len(stored)
            for parent in (folder, folder.parent, self.workspace.directory):
                sync_folder(parent)

    def require_room_for_result(self) -> None:
        with self._lock:
            self._require_room(0, 1)

    def add_run(self, study_uid: str, draft: Path, record: Mapping[str, Any]) -> Run:
        latest = self.latest_run(study_uid)
        folder = self.images(study_uid).with_name(f"run-{latest.number + 1 if latest else 1}")
        self.workspace.write_json(draft / "run.json", record)
        with self._lock, writing(folder):
            sync_folder(draft)
            draft.rename(folder)
            sync_folder(folder.parent)
            self._used_bytes += _size_bytes(folder)
        return Run(folder, record)

    def mark_sent(self, run: Run, destination: str) -> None:
        receipt = {"destination": destination, "time": datetime.now(UTC).isoformat(timespec="seconds")}
        self.workspace.write_json(run.folder / "sent.json", receipt)

    def is_delivered(self, study_uid: str) -> bool:
        """Whether the study still has images, and the destination has the result of all of them."""
        latest = self.latest_run(study_uid)
        if not latest or not (latest.sent or "repeats" in latest.record):
            return False
        return self.image_stamp(study_uid) == latest.record.get("images")

    def drop_images_older_than(self, study_uid: str, age_s: float) -> bool:
        """Only those of a delivered study: any other may need review."""
        images, bin_ = self.images(study_uid), self.workspace.scratch / study_uid
        with self._lock, writing(images):
            if not self.is_delivered(study_uid) or time.time() - images.stat().st_mtime < age_s:
                return False
            images.rename(bin_)  # all or none: a part of them would look like a new study
            self._used_bytes -= _size_bytes(bin_)
            shutil.rmtree(bin_)
        return True

    def _require_room(self, more_bytes: int, share: float) -> None:
        def fits() -> bool:
            return self._used_bytes + more_bytes <= share * self._limit_bytes

        if not fits() and time.monotonic() > self._counted_at + _RECOUNT_INTERVAL_S:
            self._recount()  # the user may have deleted studies
        if not fits():
            raise OutputError("the disk limit is reached: delete finished studies or raise --max-gb")

    def _recount(self) -> None:
        self._used_bytes = sum(_size_bytes(self.images(uid).parent) for uid in self.studies())
        self._counted_at = time.monotonic()


def _checked(uid: str) -> str:
    """The only way for a sender's text to become part of a path."""
    if not _UID.fullmatch(uid):
        raise InputError("a study or instance UID is missing or malformed")
    return uid


def _size_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total

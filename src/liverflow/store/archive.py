"""The node's folder. All that a restart needs is here, and every change is one rename.

STUDY_UID/images/INSTANCE_UID.dcm
STUDY_UID/run-N/                    a result, with run.json and, once delivered, sent.json
STUDY_UID/open/TRANSFER             the last series of a transfer that has not ended in good order
"""

import os
import re
import shutil
import threading
import time
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from liverflow.errors import InputError, OutputError
from liverflow.store.collection import RUN_NAME, run_folders
from liverflow.store.copies import Copy
from liverflow.store.folder import Draft, ResultFolder, copies_among
from liverflow.store.workspace import Workspace
from liverflow.system.files import digest, read_json, stamp, writing
from liverflow.system.walk import walk

SHARE_FOR_IMAGES = 0.9  # the rest is for the results of the images that were accepted
_RECOUNT_INTERVAL_S = 5
_UID = re.compile(r"(?=.{1,64}$)[0-9]+(\.[0-9]+)+")


@dataclass(frozen=True)
class Image:
    study_uid: str
    series_uid: str
    instance_uid: str
    content: bytes
    transfer: str  # our own name for the association that brought it


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Mapping[str, Any]  # run.json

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
        for study_uid in self.studies():  # the first release left them open to all
            with suppress(OSError):
                self.images(study_uid).parent.chmod(0o700)

    def studies(self) -> list[str]:
        return sorted(path.name for path in self.workspace.directory.iterdir() if _UID.fullmatch(path.name))

    def images(self, study_uid: str) -> Path:
        return self.workspace.directory / _checked(study_uid) / "images"

    def image_stamp(self, study_uid: str) -> str | None:
        files = list(self.images(study_uid).glob("*.dcm"))
        return stamp(files) if files else None

    def runs(self, study_uid: str) -> list[Run]:
        """Oldest first."""
        return [Run(run, read_json(run / RUN_NAME)) for run in run_folders(self.images(study_uid).parent)]

    def latest_run(self, study_uid: str) -> Run | None:
        return next(reversed(self.runs(study_uid)), None)

    def copies(self, study_uids: Iterable[str]) -> dict[str, list[Copy]]:
        """The runs in which a person has done something, by the digest of their scan."""
        runs = (run for uid in study_uids for run in reversed(run_folders(self.images(uid).parent)))
        return copies_among(map(ResultFolder, runs))

    def has_new_images(self, study_uid: str) -> bool:
        latest = self.latest_run(study_uid)
        return self.image_stamp(study_uid) not in (None, latest and latest.record.get("images"))

    def store(self, image: Image) -> None:
        """The image is on the disk when this returns. A repeat of a stored image changes nothing."""
        folder, content = self.images(image.study_uid), image.content
        path = folder / f"{_checked(image.instance_uid)}.dcm"
        with self._lock, writing(path):
            stored = path.read_bytes() if path.exists() else b""
            if stored != content:
                self._require_room(len(content) - len(stored), SHARE_FOR_IMAGES)
            note, series = folder.with_name("open") / image.transfer, digest(image.series_uid).encode()
            if not note.exists() or note.read_bytes() != series:
                self.workspace.write(note, series)
                sync_folder(note.parent)
            if stored != content:
                self.workspace.write(path, content)
                self._used_bytes += len(content) - len(stored)
            for parent in (folder, folder.parent, self.workspace.directory):
                sync_folder(parent)

    def close_transfer(
        self, study_uid: str, transfer: str, series_uids: Iterable[str], live: Container[str]
    ) -> None:
        """A transfer has ended in good order. It makes up for any that broke off in one of its series."""
        carried = {digest(uid).encode() for uid in series_uids}
        with self._lock, suppress(OSError):  # the user may have deleted the study
            folder = self.images(study_uid).with_name("open")
            for note in folder.iterdir():
                if note.name == transfer or (note.name not in live and note.read_bytes() in carried):
                    note.unlink()
            folder.rmdir()

    def is_whole(self, study_uid: str) -> bool:
        """Whether no transfer of the study is under way or has broken off."""
        return not any(self.images(study_uid).with_name("open").glob("*"))

    def require_room_for_result(self) -> None:
        with self._lock:
            self._require_room(0, 1)

    def next_run(self, study_uid: str) -> Path:
        latest = self.latest_run(study_uid)
        number = int(latest.folder.name.removeprefix("run-")) + 1 if latest else 1
        return self.images(study_uid).with_name(f"run-{number}")

    def add_run(self, folder: Path, result: Draft | None, record: Mapping[str, Any]) -> None:
        draft = self.workspace.scratch / "run"
        shutil.rmtree(draft, ignore_errors=True)
        if result:
            ResultFolder(draft).commit(replace(result, basis=ResultFolder(draft).look().state))
        self.workspace.write_json(draft / RUN_NAME, record)
        with self._lock, writing(folder):
            sync_folder(draft)
            draft.rename(folder)
            sync_folder(folder.parent)
            self._used_bytes += _size_bytes(folder)

    def restamp(self, run: Run, image_stamp: str | None) -> None:
        self.workspace.write_json(run.folder / RUN_NAME, {**run.record, "images": image_stamp})

    def mark_sent(self, run: Run, destination: str) -> None:
        receipt = {"destination": destination, "time": datetime.now(UTC).isoformat(timespec="seconds")}
        self.workspace.write_json(run.folder / "sent.json", receipt)

    def is_delivered(self, study_uid: str) -> bool:
        """Whether the study still has images, and the destination has the result of all of them."""
        latest = self.latest_run(study_uid)
        if not latest or not (latest.sent or "repeats" in latest.record) or not self.is_whole(study_uid):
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
    return sum(entry.stat().st_size for listing in walk(folder, hidden=True) for entry in listing.files)


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` survive a power cut."""
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

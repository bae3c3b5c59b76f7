"""The app's workspace: a batch folder that holds its own scans, and what the user has chosen for them."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Struct, json, structs

from liverflow.app.bids_drops import visit_folder
from liverflow.cohort.inputs import Input
from liverflow.errors import DamagedError, InputError, OutputError
from liverflow.readers import is_picture
from liverflow.readers.dicom.files import close_zip
from liverflow.results.record import RESULT_NAME, StoredOptions, converted
from liverflow.store.collection import Collection
from liverflow.store.folder import ResultFolder
from liverflow.store.identity import files_of
from liverflow.store.workspace import claim, read_marker
from liverflow.system.files import change, patiently, read_json, remove, write_atomically, writing
from liverflow.system.walk import is_clutter, list_folder

FORMAT_VERSION = 1
PRIVATE = 0o700
_SETTINGS_NAME = ".liverflow-app.json"
_NO_SCAN = "holds no DICOM study or image file. A zip may hold only DICOM: unpack any other first"
_OWN_OPTIONS = ("height_cm", "weight_kg", "resect")  # a result keeps these itself


class Settings(Struct, frozen=True):
    format_version: int = FORMAT_VERSION
    structures: tuple[str, ...] = ()  # of every scan
    series: dict[str, str] = {}  # by the key of an input
    removed: dict[str, str] = {}  # by key, the names of removed scans whose file holds others too


@dataclass(frozen=True)
class WorkspaceFolder:
    directory: Path

    @classmethod
    def opened(cls, directory: Path) -> WorkspaceFolder:
        """Makes a new or empty folder a workspace, and refuses any other that is not one."""
        workspace = cls(directory.resolve())
        with writing(directory):
            if not (directory / _SETTINGS_NAME).exists():
                names = [path.name for path in directory.iterdir()] if directory.exists() else []
                if any(not (name.startswith(".") or is_clutter(name)) for name in names):
                    advice = "open it with liverflow review" if _has_results(directory) else "name a new one"
                    raise OutputError(f"{directory}: this folder is in use, and is no workspace; {advice}")
                directory.mkdir(PRIVATE, parents=True, exist_ok=True)
                workspace.keep(Settings())
            workspace.scans.mkdir(PRIVATE, exist_ok=True)
        workspace.settings()
        if not read_marker(workspace.directory, "batch"):
            with claim(workspace.directory, "batch"):
                pass
        return workspace

    @property
    def scans(self) -> Path:
        return self.directory / "scans"

    def settings(self) -> Settings:
        path = self.directory / _SETTINGS_NAME
        try:
            settings = json.decode(patiently(path.read_bytes), type=Settings)
        except (OSError, DecodeError) as error:
            raise DamagedError(
                f"{path}: cannot be read; restore it, or replace its text with {{}}"
            ) from error
        if settings.format_version > FORMAT_VERSION:
            raise OutputError(f"{self.directory}: this folder was written by a newer release of liverflow")
        return settings

    def keep(self, settings: Settings) -> None:
        write_atomically(self.directory / _SETTINGS_NAME, json.encode(settings))

    def result_folders(self) -> dict[str, ResultFolder]:
        """By the key of their input."""
        entries = (entry for entry in list_folder(self.directory).folders if "-" in entry.name)
        return {entry.name.rpartition("-")[2]: ResultFolder(Path(entry)) for entry in entries}

    def as_chosen(self, found: Sequence[Input]) -> list[Input]:
        """Each scan with its own options, and a failed row for each drop that holds no scan."""
        settings, folders = self.settings(), self.result_folders()
        inputs = [
            replace(each, choices=_choices(each, folders.get(each.key), settings.series.get(each.key)))
            for each in found
            if each.key not in settings.removed
        ]
        # A study that came in several drops has no folder of its own to be called after.
        inputs = [
            replace(each, first_file=" + ".join(sorted(_drops_of([each])))) if each.name == "." else each
            for each in inputs
        ]
        with_scans = _drops_of(each for each in inputs if not each.left_out)
        # A picture is a screenshot only beside a scan that came with it.
        inputs = [
            replace(each, left_out=None)
            if is_picture(each.name) and not _drops_of([each]) & with_scans
            else each
            for each in inputs
        ]
        listing = list_folder(self.scans)
        drops = {entry.name for entry in (*listing.folders, *listing.files) if not entry.name.startswith(".")}
        empty = drops - _drops_of(each for each in inputs if not each.left_out)
        return inputs + [Input(self.scans, name, fault=_NO_SCAN) for name in sorted(empty)]

    def remove(self, scan: Input, inputs: Sequence[Input]) -> None:
        """Delete the workspace's copy of one of the `inputs`, and its result. No run may be in progress."""
        others = [each for each in inputs if each.key != scan.key and not each.left_out]
        own_drops = _drops_of([scan]) - _drops_of(others)
        paths = [self.scans / name for name in own_drops]
        if visit := visit_folder(scan):  # or the visit's next best image would take the scan's place
            is_shared = any((each.root / each.name).is_relative_to(visit) for each in others)
            paths += _files(scan) if is_shared else [visit]
        elif not own_drops >= _drops_of([scan]):
            near = [each for each in others if _drops_of([each]) & _drops_of([scan])]
            paths += _files(scan).difference(*map(_files, near))
        collection, folder = Collection(self.directory), self.result_folders().get(scan.key)
        close_zip()
        with claim(self.directory, "batch"), writing(self.directory):
            for path in paths:
                if path.parent.resolve().is_relative_to(self.scans.resolve()):  # never through a link
                    _delete(path)
            if folder:
                _delete(folder.path)
            settings = self.settings()
            series = {key: each for key, each in settings.series.items() if key != scan.key}
            removed = settings.removed | {scan.key: scan.name}
            removed = {key: name for key, name in removed.items() if (self.scans / name).is_file()}
            self.keep(structs.replace(settings, series=series, removed=removed))
            name = scan.row().input
            collection.publish([row for row in collection.all_rows() if row.folder or row.input != name])


def _has_results(directory: Path) -> bool:
    try:
        Collection(directory).check()
    except InputError:
        return False
    return True


def _choices(scan: Input, folder: ResultFolder | None, series: str | None) -> dict[str, Any]:
    choices = dict(scan.choices)
    if is_picture(scan.name):
        choices["structures"] = ()  # those of the workspace need a volume
    if series:
        choices["series"] = series
    stored = converted(read_json(folder.path / RESULT_NAME).get("options"), StoredOptions) if folder else None
    return choices | {name: value for name in _OWN_OPTIONS if (value := getattr(stored, name, None))}


def _drops_of(inputs: Iterable[Input]) -> set[str]:
    """The entries of the scans' folder that hold these. A study may have come in several drops."""
    places = (
        place.relative_to(each.root) for each in inputs for place in each.shares or [each.root / each.name]
    )
    return {place.parts[0] for place in places if place.parts}


def _files(scan: Input) -> set[Path]:
    found = scan.scan()
    if not isinstance(found, Path):
        return set(found.files)
    return set() if found.is_dir() else set(files_of(found))


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        change(path, lambda: shutil.rmtree(path))
    else:
        remove(path)

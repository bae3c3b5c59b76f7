"""The folders under ROOT and their files, without opening any."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from liverflow.jobs.workspace import marker_name
from liverflow.readers import is_image_file
from liverflow.writers.formats import FILE_NAMES
from liverflow.writers.record import RESULT_NAME


@dataclass
class Listing:
    folder: Path
    images: list[os.DirEntry[str]] = field(default_factory=list)
    zips: list[os.DirEntry[str]] = field(default_factory=list)
    loose: list[os.DirEntry[str]] = field(default_factory=list)  # any of these may be DICOM
    subfolders: list[os.DirEntry[str]] = field(default_factory=list)
    faults: dict[Path, str] = field(default_factory=dict)  # what may be a scan but cannot be opened


def walk(root: Path) -> Iterator[Listing]:
    """Links are followed, each folder is entered once, and the folders of batch results are left out."""
    waiting, visited = [root], {os.path.realpath(root)}
    while waiting:
        listing = list_folder(waiting.pop())
        if listing.folder != root and any(entry.name == marker_name("batch") for entry in listing.loose):
            continue
        yield listing
        for entry in reversed(listing.subfolders):
            if (real := os.path.realpath(entry)) not in visited:
                visited.add(real)
                waiting.append(Path(entry))


def list_folder(folder: Path) -> Listing:
    listing = Listing(folder)
    try:
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
    except OSError as error:
        listing.faults[folder] = f"cannot be read: {error.strerror}"
        return listing
    is_result = any(entry.name == RESULT_NAME for entry in entries)
    for entry in entries:
        if entry.name.startswith("._") or (is_result and entry.name in FILE_NAMES.values()):
            continue
        try:
            entry.stat()  # the entry keeps the answer
        except OSError as error:
            listing.faults[Path(entry)] = f"cannot be read: {error.strerror}"
            continue
        if entry.is_dir():
            if not entry.name.startswith(".") and entry.name != "__MACOSX":
                listing.subfolders.append(entry)
        elif entry.is_file():
            others = listing.zips if entry.name.lower().endswith(".zip") else listing.loose
            (listing.images if is_image_file(entry.name) else others).append(entry)
    return listing

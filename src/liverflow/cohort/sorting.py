"""The files under ROOT by what they may be, without opening any."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from liverflow.readers import is_image_file, is_picture
from liverflow.results.record import RESULT_NAME
from liverflow.store.names import EARLIER, HISTORY, is_result_file
from liverflow.store.workspace import marker_name
from liverflow.system.walk import Listing, list_folder, walk
from liverflow.writers.formats import FILE_NAMES

DERIVATIVES = "derivatives"
_RESULT_FOLDERS = (EARLIER, HISTORY, *(name.partition("/")[0] for name in FILE_NAMES.values() if "/" in name))


@dataclass
class SortedFolder:
    folder: Path
    faults: dict[Path, str]  # what may be a scan but cannot be opened
    images: list[os.DirEntry[str]] = field(default_factory=list)
    pictures: list[os.DirEntry[str]] = field(default_factory=list)
    zips: list[os.DirEntry[str]] = field(default_factory=list)
    loose: list[os.DirEntry[str]] = field(default_factory=list)  # any of these may be DICOM
    derivatives: list[Path] = field(default_factory=list)  # a folder that is not entered


def sorted_folders(root: Path) -> Iterator[SortedFolder]:
    """Every folder but those of batch results."""
    for listing in walk(root):
        if listing.folder != root and listing.holds(marker_name("batch")):
            listing.folders.clear()
        else:
            yield _sorted(listing)


def loose_files(folder: Path) -> list[os.DirEntry[str]]:
    return _sorted(list_folder(folder)).loose


def _sorted(listing: Listing) -> SortedFolder:
    found = SortedFolder(listing.folder, listing.faults)
    if is_result := listing.holds(RESULT_NAME):
        listing.folders[:] = [entry for entry in listing.folders if entry.name not in _RESULT_FOLDERS]
    found.derivatives = [Path(entry) for entry in listing.folders if entry.name.lower() == DERIVATIVES]
    listing.folders[:] = [entry for entry in listing.folders if Path(entry) not in found.derivatives]
    for entry in listing.files:
        if not (is_result and is_result_file(entry.name)):
            others = found.zips if entry.name.lower().endswith(".zip") else found.loose
            images = found.pictures if is_picture(entry.name) else found.images
            (images if is_image_file(entry.name) else others).append(entry)
    return found

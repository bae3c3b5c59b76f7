"""One pass over the headers of many files."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydicom import uid as uids
from pydicom.errors import InvalidDicomError

from liverflow.readers.dicom.attributes import Attributes
from liverflow.readers.dicom.files import File
from liverflow.readers.dicom.frames import Frame, Series, UnusableError, frames_of, series_of
from liverflow.readers.dicom.header import PREAMBLE_BYTES, read_header
from liverflow.readers.refusals import printable
from liverflow.readers.stack import Progress

SCAN_CLASSES = (
    uids.MRImageStorage,
    uids.EnhancedMRImageStorage,
    uids.LegacyConvertedEnhancedMRImageStorage,
    uids.CTImageStorage,
    uids.EnhancedCTImageStorage,
    uids.LegacyConvertedEnhancedCTImageStorage,
)
# Keeping every parsed header saves parsing the chosen ones again, but not at any cost in memory.
_MAX_KEPT_HEADERS = 1000
_MIN_FILES_FOR_PROGRESS = 200


@dataclass(frozen=True)
class DamagedFile:
    """A file that may have been a slice."""

    file: File
    reason: str
    is_dicom: bool
    series: Series | None = None  # as far as it could be read
    instance_uid: str = ""
    series_uid_cut_short: bool = False
    unreadable: bool = False  # the file system would not give it

    @property
    def was_a_slice(self) -> bool:
        """By its content or, where none is left, by its name."""
        name = self.file.location.name.lower()
        numbered = not self.file.size and re.fullmatch(r"(im|mr|i)?[._-]?\d[\d._-]*", name)
        return self.is_dicom or name.endswith((".dcm", ".ima")) or bool(numbered)

    @cached_property
    def folder(self) -> Path:
        return self.file.location.parent

    @cached_property
    def name_pattern(self) -> str:
        return name_pattern(self.file)


def name_pattern(file: File) -> str:
    """The file's folder, and its name with each number blanked."""
    location = file.location
    return f"{location.parent}/{re.sub('[0-9]+', '#', location.name)}"


def survey(files: Sequence[File], progress: Progress | None) -> Iterator[list[Frame] | DamagedFile]:
    """Each image's frames, or its damage. Other files are passed over."""
    for done, file in enumerate(files, 1):
        with without_warnings():
            found = _examine(file, keep_dataset=len(files) <= _MAX_KEPT_HEADERS)
        if found:
            yield found
        if progress and len(files) >= _MIN_FILES_FOR_PROGRESS:
            progress(done, len(files))


@contextmanager
def without_warnings() -> Iterator[None]:
    """pydicom warns of every breach of the standard, and real files are full of harmless ones."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pydicom")
        yield


def _examine(file: File, keep_dataset: bool) -> list[Frame] | DamagedFile:
    if file.size < PREAMBLE_BYTES:
        return DamagedFile(file, "is cut short" if file.size else "is empty", is_dicom=False)
    try:
        header = read_header(file)
    except InvalidDicomError:
        return DamagedFile(file, "is named like a slice but is not DICOM", is_dicom=False)
    except Exception as error:  # whatever the file system, zipfile or pydicom found wrong
        if isinstance(error, OSError) and error.strerror:
            return DamagedFile(file, f"cannot be read: {error.strerror}", is_dicom=False, unreadable=True)
        return DamagedFile(file, f"is cut short or damaged: {printable(str(error))}", _has_preamble(file))
    if header is None:
        return []
    top = Attributes.of(header.dataset)
    try:
        return frames_of(file, header, top, keep_dataset)
    except Exception as error:  # pydicom parses sequences on first use
        # A class UID that is cut short still counts. Screenshots and vendors' own objects do not.
        if not any(uid.startswith(header.sop_class) for uid in SCAN_CLASSES):
            return []
        reason = str(error) if isinstance(error, UnusableError) else f"is damaged: {printable(str(error))}"
        uid, cut_short = top.text("SOPInstanceUID"), top.is_cut_short("SeriesInstanceUID")
        return DamagedFile(file, reason, header.has_preamble, series_of(top), uid, cut_short)


def _has_preamble(file: File) -> bool:
    try:
        return file.read(PREAMBLE_BYTES).endswith(b"DICM")
    except Exception:  # a damaged zip entry
        return False

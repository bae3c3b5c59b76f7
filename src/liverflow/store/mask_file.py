"""The liver's mask as one file with no folder around it, for scripts."""

from __future__ import annotations

import gzip
import re
import zlib
from pathlib import Path

from liverflow.errors import InputError, OutputError
from liverflow.imaging.volume import Array
from liverflow.readers import is_image_file, read_image
from liverflow.readers.images.formats import open_image
from liverflow.readers.images.nifti import parse_header
from liverflow.results.result import Result
from liverflow.store.folder import ResultFolder
from liverflow.store.names import AUTOMATIC_NAMES, MASK_NAME
from liverflow.system.files import write_atomically, writing
from liverflow.writers.nifti import render_nifti


def check_mask_file(path: Path) -> None:
    """Refuse to replace anything but an automatic mask that is as it was written."""
    with writing(path):
        if (path.is_symlink() or path.exists()) and not _marked_status(path):
            raise OutputError(f"{path}: edited, or a file of your own, so it is not overwritten; move it")


def save_mask(result: Result, path: Path) -> None:
    """Without a liver there is no file, and an earlier one goes, lest a script take it for this scan's."""
    check_mask_file(path)
    if result.scan.source.is_picture:
        raise InputError(f"{path}: a picture has no pixel size for a NIfTI mask; name a folder")
    if result.status == "no_liver":
        with writing(path):
            return path.unlink(missing_ok=True)
    # With no record beside it, the header tells the status, and shows whether anyone has edited the voxels.
    mark = "supplied" if result.supplied else _mark(result.mask)
    content = render_nifti(result.scan.with_array(result.mask), f"liverflow {result.status} {mark}")
    write_atomically(path, content if path.suffix.lower() == ".gz" else gzip.decompress(content))


def _mark(voxels: Array) -> str:
    return f"automatic {zlib.crc32(voxels.astype('u1').tobytes('F')):08x}"


def automatic_status(path: Path) -> str | None:
    """The status of a mask that a model made and nobody has edited, or that a person has rejected."""
    path = path / MASK_NAME if path.is_dir() else path
    contents = ResultFolder(path.parent).look()
    record = contents.record
    if record and record.review and record.review.verdict == "rejected":
        listed = contents.manifest.files.get(path.name)  # the user's own mask is listed too
        if listed and listed == contents.checksum(path.name):
            return record.status
    if record is None or not contents.is_ours(path.name):
        return _marked_status(path) if is_image_file(path) else None
    if path.name in AUTOMATIC_NAMES and record.automatic:
        return record.automatic.status
    return None if record.mask_supplied else record.status


def candidate_numbers(mask: Path) -> set[int]:
    """Of the lesions that nobody has confirmed, if the mask is a result's whole folder."""
    record = ResultFolder(mask).look().record if mask.is_dir() else None
    lesions = (record.lesions if record else None) or ()
    return {lesion.number for lesion in lesions if lesion.status == "candidate"}


def _marked_status(path: Path) -> str | None:
    try:
        header = parse_header(open_image(path).source.nifti_header or b"")
        text = "" if header is None else header["descrip"].item().decode("latin-1")
        mark = re.fullmatch(r"liverflow (\w+) (automatic .*)", text)
        return mark[1] if mark and mark[2] == _mark(read_image(path).array) else None
    except InputError:
        return None

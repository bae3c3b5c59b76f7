"""The liver's mask as one file with no folder around it, for scripts."""

from __future__ import annotations

import gzip
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

from liverflow.errors import InputError, OutputError
from liverflow.files import write_atomically, writing
from liverflow.readers import read_image
from liverflow.readers.images.nifti import parse_header
from liverflow.volume import Array
from liverflow.writers.nifti import render_nifti

if TYPE_CHECKING:
    from liverflow.result import Result


def check_mask_file(path: Path) -> None:
    """Refuse to replace anything but an automatic mask that is as it was written."""
    with writing(path):
        if (path.is_symlink() or path.exists()) and not _is_automatic(path):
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


def _is_automatic(path: Path) -> bool:
    try:
        image = read_image(path)
    except InputError:
        return False
    header = parse_header(image.source.nifti_header or b"")
    return header is not None and header["descrip"].item().endswith(_mark(image.array).encode())

"""Knowing a scan, or another image, by its content."""

import os
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from isal import isal_zlib

from liverflow.imaging.grid import to_ras
from liverflow.imaging.volume import Volume
from liverflow.readers import image_stem, is_image_file
from liverflow.results.record import ScanIdentity
from liverflow.system.files import checksum, digest, file_checksum
from liverflow.system.walk import walk

_SAME_PLACE_MM = 0.01
_digests: WeakKeyDictionary[Volume, str] = WeakKeyDictionary()


def identity_of(scan: Volume) -> ScanIdentity:
    """The same whatever the file's name, time, format, number type or axis order. Stored: never change it."""
    ras = to_ras(scan)
    if not (voxels := _digests.get(scan)):
        # In two steps, as numpy is slow to convert what runs backwards in memory.
        slices = (np.ascontiguousarray(plane).astype("<f4", copy=False) for plane in ras.array.T)
        voxels = digest([ras.shape, [isal_zlib.crc32(plane.data) for plane in slices]])
        if scan.source.path:  # a user's own array may change
            _digests[scan] = voxels
    return ScanIdentity(voxels, tuple(map(tuple, ras.affine[:3].round(4).tolist())))


def is_same(one: ScanIdentity, other: ScanIdentity) -> bool:
    return one.voxels == other.voxels and np.allclose(one.affine, other.affine, 0, _SAME_PLACE_MM)


def files_of(path: Path) -> list[Path]:
    """An image that the user has named, with the files that are read along with it."""
    if path.is_dir():
        return [Path(entry) for listing in walk(path) for entry in listing.files]
    if is_image_file(path):
        endings = (".json", ".raw", ".zraw", ".raw.gz")
        beside = (path.with_name(image_stem(path) + ending) for ending in endings)
        return [path, *filter(os.path.exists, beside)]  # unlike Path's, it takes a name that is too long
    return [path]


def content_of(path: Path) -> str:
    return digest(list(map(file_checksum, files_of(path))))


def image_checksum(path: Path) -> str | None:
    """Of a file; for an image's header, together with the voxels beside it."""
    is_header = path.suffix.lower() in (".mhd", ".nhdr") and path.is_file()
    return checksum(content_of(path).encode()) if is_header else file_checksum(path)

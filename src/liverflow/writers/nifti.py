"""Masks and maps as compressed NIfTI, each on its scan's own grid.

As in reading, nibabel is left out for the time that its import takes. The tests read with it and with ITK.
"""

import struct
from typing import Any

import numpy as np
from isal import isal_zlib

from liverflow.grid import bounding_box
from liverflow.readers.images.nifti import NIFTI1, NIFTI2, affine_mm, parse_header
from liverflow.volume import Array, Volume
from liverflow.writers.seal import BLANK_SEAL

# RFC 1952: deflate, with a comment, and no time stamp so that equal masks give equal files.
_GZIP_HEADER = b"\x1f\x8b\x08\x10\0\0\0\0\0\xff" + BLANK_SEAL + b"\0"
_DATATYPE_CODES = {"uint8": 2, "float32": 16}
_MILLIMETRES, _SCANNER_SPACE = 2, 1
_MAX_QFORM_SHEAR = 0.01


def render_nifti(image: Volume) -> bytes:
    """A boolean image is stored as 0 and 1 in bytes, any other as float32."""
    array = image.array
    plane = np.zeros(array.shape[1::-1], "u1" if array.dtype == bool else "<f4")
    header = _header(image, plane.dtype)
    compressor = isal_zlib.compressobj(level=2, wbits=-isal_zlib.MAX_WBITS)
    parts, crc = [_GZIP_HEADER, compressor.compress(header)], isal_zlib.crc32(header)
    # Slice by slice and inside the liver's box, so that no whole-volume copy is made.
    columns, rows, _ = bounding_box(array.astype(bool, copy=False))
    for k in range(array.shape[2]):
        plane[rows, columns] = array[columns, rows, k].T
        parts.append(compressor.compress(plane.data))
        crc = isal_zlib.crc32(plane.data, crc)
    size = len(header) + array.size * plane.itemsize
    return b"".join([*parts, compressor.flush(), struct.pack("<II", crc, size % 2**32)])


def _header(image: Volume, dtype: np.dtype[Any]) -> bytes:
    stored = parse_header(image.source.nifti_header) if image.source.nifti_header else None
    layout = NIFTI2 if stored is not None and stored["sizeof_hdr"] == NIFTI2.itemsize else NIFTI1
    block = bytearray(layout.itemsize + 4)  # the last four say that no extensions follow
    header = np.frombuffer(block, layout, 1)[0]
    header["sizeof_hdr"], header["vox_offset"] = layout.itemsize, len(block)
    header["dim"] = (3, *image.shape, 1, 1, 1, 1)
    header["datatype"], header["bitpix"] = _DATATYPE_CODES[dtype.name], 8 * dtype.itemsize
    header["pixdim"] = header["scl_slope"] = 1
    header["magic"] = b"n+1"
    if layout is NIFTI2:
        block[4:12] = b"n+2\0\r\n\x1a\n"
    if stored is not None and np.allclose(affine_mm(image.source.path, stored), image.affine, rtol=0):
        _copy_geometry(header, stored)
    else:
        _set_geometry(header, image.affine, image.spacing_mm)
    return bytes(block)


def _copy_geometry(header: Any, stored: Any) -> None:
    """Both forms and the units as the scan has them, so the two overlay whichever form a viewer prefers."""
    for name in ("qform_code", "sform_code", "quatern", "qoffset", "srow"):
        header[name] = stored[name]
    header["pixdim"][:4] = stored["pixdim"][:4]
    header["xyzt_units"] = stored["xyzt_units"] & 7


def _set_geometry(header: Any, affine: Array, spacing_mm: Array) -> None:
    handedness = np.sign(np.linalg.det(affine))
    rotation = affine[:3, :3] / spacing_mm * (1, 1, handedness)
    header["xyzt_units"] = _MILLIMETRES
    header["pixdim"][:4] = (handedness, *spacing_mm)
    header["sform_code"], header["srow"] = _SCANNER_SPACE, affine[:3]
    # A qform cannot hold shear. ITK needs one when the sform has a trace of it, but a far-off one misleads.
    if np.abs(rotation.T @ rotation - np.eye(3)).max() < _MAX_QFORM_SHEAR:
        header["qform_code"] = _SCANNER_SPACE
        header["quatern"], header["qoffset"] = _quaternion(rotation), affine[:3, 3]


def _quaternion(rotation: Array) -> Array:
    """The vector part of the nearest rotation's unit quaternion, whose scalar part is not negative."""
    # For an exact rotation this matrix is 4 q q' - I, so q is its leading eigenvector.
    skew, trace = (rotation - rotation.T)[(2, 0, 1), (1, 2, 0)], np.trace(rotation)
    matrix = np.block([[trace, skew], [skew[:, None], rotation + rotation.T - trace * np.eye(3)]])
    quaternion = np.linalg.eigh(matrix).eigenvectors[:, -1]
    return np.asarray(quaternion[1:] * np.copysign(1, quaternion[0]))

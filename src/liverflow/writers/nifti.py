"""The mask as compressed NIfTI, on the scan's own grid."""

import struct
import zlib

import nibabel
import numpy as np

from liverflow.grid import bounding_box
from liverflow.volume import Mask, Volume
from liverflow.writers.seal import BLANK_SEAL

# RFC 1952: deflate, with a comment, and no time stamp so that equal masks give equal files.
_GZIP_HEADER = b"\x1f\x8b\x08\x10\0\0\0\0\0\xff" + BLANK_SEAL + b"\0"
_MAX_QFORM_SHEAR = 0.01


def render_nifti(mask: Mask, scan: Volume) -> bytes:
    header = _header(scan).binaryblock + bytes(4)  # no extensions follow
    compressor = zlib.compressobj(level=1, wbits=-zlib.MAX_WBITS, strategy=zlib.Z_RLE)
    parts, crc = [_GZIP_HEADER, compressor.compress(header)], zlib.crc32(header)
    # Slice by slice and inside the liver's box, so that no whole-volume copy is made.
    columns, rows, _ = bounding_box(mask)
    plane = np.zeros(mask.shape[1::-1], np.uint8)
    for k in range(mask.shape[2]):
        plane[rows, columns] = mask[columns, rows, k].T
        parts.append(compressor.compress(plane.data))
        crc = zlib.crc32(plane.data, crc)
    return b"".join([*parts, compressor.flush(), struct.pack("<II", crc, (len(header) + mask.size) % 2**32)])


def _header(scan: Volume) -> nibabel.Nifti1Header:
    header = nibabel.Nifti1Header()
    header.set_data_shape(scan.shape)
    header.set_data_dtype(np.uint8)
    header.set_data_offset(352)
    header.set_xyzt_units("mm")
    header.set_sform(scan.affine, "scanner")
    # A qform cannot hold shear. ITK needs one when the sform has a trace of it, but a far-off one misleads.
    directions = scan.affine[:3, :3] / scan.spacing_mm
    shear = np.abs(directions.T @ directions - np.eye(3)).max()
    header.set_qform(scan.affine, "scanner" if shear < _MAX_QFORM_SHEAR else "unknown")
    return header

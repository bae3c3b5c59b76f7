"""NIfTI-1 and NIfTI-2, after nifti1.h and nifti2.h.

The header is read here and not by nibabel, whose import brings in pydicom and its decoders and takes
several times as long as reading a scan. The tests compare the two.
"""

import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip

from liverflow.errors import InputError
from liverflow.grid import TOLERANCE_VOXELS
from liverflow.readers.images.image import Image
from liverflow.readers.images.raw import read_block
from liverflow.readers.refusals import check_affine
from liverflow.readers.space import affine_of
from liverflow.volume import Array, Source

# Each field that matters here: its type and offset in NIfTI-1, then in NIfTI-2.
_FIELDS = {
    "sizeof_hdr": (("i4", 0), ("i4", 0)),
    "magic": (("S3", 344), ("S3", 4)),
    "dim": (("8i2", 40), ("8i8", 16)),
    "datatype": (("i2", 70), ("i2", 12)),
    "bitpix": (("i2", 72), ("i2", 14)),
    "pixdim": (("8f4", 76), ("8f8", 104)),
    "vox_offset": (("f4", 108), ("i8", 168)),
    "scl_slope": (("f4", 112), ("f8", 176)),
    "scl_inter": (("f4", 116), ("f8", 184)),
    "xyzt_units": (("u1", 123), ("i4", 500)),
    "qform_code": (("i2", 252), ("i4", 344)),
    "sform_code": (("i2", 254), ("i4", 348)),
    "quatern": (("3f4", 256), ("3f8", 352)),
    "qoffset": (("3f4", 268), ("3f8", 376)),
    "srow": (("(3,4)f4", 280), ("(3,4)f8", 400)),
}
NIFTI1, NIFTI2 = (
    np.dtype(
        {
            "names": list(_FIELDS),
            "formats": [places[version][0] for places in _FIELDS.values()],
            "offsets": [places[version][1] for places in _FIELDS.values()],
            "itemsize": size,
        }
    ).newbyteorder("<")
    for version, size in enumerate((348, 540))
)
_TYPE_OF = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 32: "c8", 64: "f8", 256: "i1", 512: "u2", 768: "u4"}
_TYPE_OF |= {1024: "i8", 1280: "u8", 1792: "c16"}
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # metres and micrometres; anything else is taken as millimetres


def open_file(path: Path) -> Image:
    compressed = path.name.lower().endswith(".gz")
    with igzip.IGzipFile(path) if compressed else path.open("rb") as file:
        block = file.read(NIFTI2.itemsize)
    header = parse_header(block)
    if header["magic"] not in (b"n+1", b"n+2") or not 1 <= header["dim"][0] <= 7:
        raise ValueError("its header is not valid")
    if int(header["datatype"]) not in _TYPE_OF:
        raise InputError(f"{path}: its voxels are not grey values (NIfTI data type {header['datatype']})")
    dtype = np.dtype(_TYPE_OF[int(header["datatype"])]).newbyteorder(header.dtype["sizeof_hdr"].byteorder)
    shape = tuple(header["dim"][1 : header["dim"][0] + 1].tolist())
    shape = (*shape, 1, 1)[:3] + tuple(size or 1 for size in shape[3:])  # some programs leave unused ones 0
    skip = max(int(header["vox_offset"]), header.dtype.itemsize + 4)
    slope, intercept = float(header["scl_slope"]), float(header["scl_inter"])
    if not slope or not math.isfinite(slope):
        slope, intercept = 1.0, 0.0
    return Image(
        shape,
        affine_mm(path, header),
        Source(path=path, nifti_header=block[: header.dtype.itemsize], qform=differing_qform(header)),
        partial(read_block, path, shape, dtype, "gzip" if compressed else "none", 0, skip),
        slope,
        intercept if math.isfinite(intercept) else 0.0,
    )


def parse_header(block: bytes) -> Any:
    """A record with the fields above, of whichever version and byte order the block has."""
    for layout in (NIFTI1, NIFTI2, NIFTI1.newbyteorder(), NIFTI2.newbyteorder()):
        if len(block) >= layout.itemsize:
            header = np.frombuffer(block, layout, 1)[0]
            if header["sizeof_hdr"] == layout.itemsize:
                return header
    raise ValueError("it does not start with a whole NIfTI header")


def affine_mm(name: object, header: Any) -> Array:
    """The sform if it is set, or else the qform."""
    with np.errstate(all="ignore"):
        if header["sform_code"] > 0:
            affine = np.vstack([header["srow"], [0.0, 0.0, 0.0, 1.0]])
        elif header["qform_code"] > 0:
            affine = _qform(header)
        else:
            raise InputError(f"{name}: neither sform nor qform is set, so left and right are unknown")
        return in_mm(affine, header)


def differing_qform(header: Any) -> Array | None:
    """A usable qform that puts some voxel elsewhere than the sform does."""
    if header["sform_code"] <= 0 or header["qform_code"] <= 0:
        return None
    corners = np.array([[*(corner * header["dim"][1:4]), 1] for corner in np.ndindex(2, 2, 2)]).T
    with np.errstate(all="ignore"), suppress(InputError, ValueError):
        qform = in_mm(_qform(header), header)
        check_affine("the qform", qform)
        offsets = np.linalg.solve(qform, affine_mm("the sform", header) @ corners) - corners
        # Twice the tolerance, so that no mask lies on both grids unless they are whole voxels apart.
        return qform if np.abs(offsets).max() > 2 * TOLERANCE_VOXELS else None
    return None


def in_mm(affine: Array, header: Any) -> Array:
    scale = _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    return np.asarray(affine * np.array([[scale], [scale], [scale], [1.0]]))


def _qform(header: Any) -> Array:
    b, c, d = header["quatern"].astype(float)
    a_squared = 1 - (b * b + c * c + d * d)
    if a_squared < -1e-4:
        raise ValueError("its qform is not a rotation")
    # In a half turn a is 0, and the root would magnify the rounding of the other three.
    a = math.sqrt(a_squared) if a_squared > 3 * np.finfo(header["quatern"].dtype).eps else 0.0
    rotation = np.array(
        [
            [a * a + b * b - c * c - d * d, 2 * (b * c - a * d), 2 * (b * d + a * c)],
            [2 * (b * c + a * d), a * a + c * c - b * b - d * d, 2 * (c * d - a * b)],
            [2 * (b * d - a * c), 2 * (c * d + a * b), a * a + d * d - b * b - c * c],
        ]
    ) / (a * a + b * b + c * c + d * d)
    steps = np.abs(header["pixdim"][1:4]) * [1.0, 1.0, -1.0 if header["pixdim"][0] < 0 else 1.0]
    return affine_of((rotation * steps).T, header["qoffset"])

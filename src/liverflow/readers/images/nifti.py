"""NIfTI-1 and NIfTI-2. nibabel reads the header; the voxels are read here, within the limits on size."""

from __future__ import annotations

import math
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nibabel import Nifti1Header, Nifti2Header

from liverflow.errors import InputError
from liverflow.imaging.grid import TOLERANCE_VOXELS
from liverflow.imaging.volume import Array, SizeConflict, Source
from liverflow.readers.images.image import Image
from liverflow.readers.images.raw import read_block, unpacked
from liverflow.readers.refusals import check_affine
from liverflow.readers.space import size_conflict

_HEADER_CLASSES: tuple[Any, ...] = (Nifti1Header, Nifti2Header)
_LONGEST_HEADER_BYTES = 540
_LONGEST_EXTENSION_BYTES = 1 << 22
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # metres and micrometres; anything else is taken as millimetres
_QUATERNION = ("quatern_b", "quatern_c", "quatern_d")


def open_file(path: Path) -> Image:
    """Whatever the suffix says, a file that does not start with a header is taken as gzip."""
    with path.open("rb") as file:
        header = parse_header(file.read(_LONGEST_HEADER_BYTES))
    compressed = header is None
    if compressed:
        header = parse_header(_unpacked_start(path, _LONGEST_HEADER_BYTES))
    if header is None or header["magic"] != header.single_magic or not 1 <= header["dim"][0] <= 7:
        raise ValueError("it does not start with a whole, valid NIfTI header")
    dtype = header.get_data_dtype()
    if dtype.kind not in "iufc":
        raise InputError(f"{path}: its voxels are not grey values (NIfTI data type {header['datatype']})")
    shape = header.get_data_shape()
    shape = (*shape, 1, 1)[:3] + tuple(size or 1 for size in shape[3:])  # some programs leave unused ones 0
    skip = max(header.get_data_offset(), header.single_vox_offset)
    if not math.isfinite(header["scl_inter"]):
        header["scl_inter"] = 0
    slope, intercept = header.get_slope_inter()
    return Image(
        shape,
        affine_mm(path, header),
        source_of(path, header),
        partial(read_block, path, shape, dtype, "gzip" if compressed else "none", 0, skip),
        slope or 1.0,
        intercept or 0.0,
    )


def extension_bytes(path: Path) -> bytes:
    """What lies between the header and the voxels of a file that `open_file` has taken."""
    with path.open("rb") as file:
        start = file.read(_LONGEST_HEADER_BYTES)
        compressed = parse_header(start) is None
        header = parse_header(_unpacked_start(path, _LONGEST_HEADER_BYTES) if compressed else start)
        end = min(max(header.get_data_offset(), header.single_vox_offset), _LONGEST_EXTENSION_BYTES)
        file.seek(0)
        block = _unpacked_start(path, end) if compressed else file.read(end)
    return block[header.single_vox_offset : end]


def _unpacked_start(path: Path, size: int) -> bytes:
    """At least `size` bytes of a gzip file, or as many as can be had."""
    block = b""
    with suppress(ValueError), closing(unpacked(path, "gzip", size=size)) as chunks:
        for chunk, _ in chunks:
            if len(block := block + chunk) >= size:
                break
    return block


def parse_header(block: bytes) -> Any:
    """nibabel's header, of whichever version and byte order the block has; None if it starts with neither."""
    for kind in _HEADER_CLASSES:
        if kind.may_contain_header(block):
            return kind(block[: kind.sizeof_hdr], check=False)
    return None


def source_of(path: Path | None, header: Any) -> Source:
    return Source(
        path=path,
        nifti_header=header.binaryblock,
        qform=_differing_qform(header),
        size_conflict=_size_conflict(header),
    )


def affine_mm(name: object, header: Any) -> Array:
    """The sform if it is set, or else the qform. With neither, nibabel would invent one."""
    if header["sform_code"] <= 0 and header["qform_code"] <= 0:
        raise InputError(f"{name}: neither sform nor qform is set, so left and right are unknown")
    with np.errstate(all="ignore"):
        return in_mm(header.get_sform() if header["sform_code"] > 0 else _qform(header), header)


def in_mm(affine: Array, header: Any) -> Array:
    return np.asarray(np.diag([*[_mm_per_unit(header)] * 3, 1.0]) @ affine)


def _mm_per_unit(header: Any) -> float:
    return _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)


def _qform(header: Any) -> Array:
    """As nifti1_io.c does, this forgives signs in pixdim and a rounded quaternion, which nibabel refuses."""
    header = header.copy()
    header["pixdim"][:4] = -1 if header["pixdim"][0] < 0 else 1, *np.abs(header["pixdim"][1:4])
    if 1 < (length := math.hypot(*(header[name] for name in _QUATERNION))) < 1.0001:
        for name in _QUATERNION:
            header[name] = header[name] / length
    return np.asarray(header.get_qform())


def _differing_qform(header: Any) -> Array | None:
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


def _size_conflict(header: Any) -> SizeConflict | None:
    """The qform's voxel size is pixdim. Without a qform, a pixdim of all ones was never set."""
    stated, has_qform = np.abs(header["pixdim"][1:4]).astype(float), header["qform_code"] > 0
    if header["sform_code"] <= 0 or (not has_qform and (stated == 1).all()):
        return None
    other = "qform" if has_qform else "pixdim"
    return size_conflict("sform", affine_mm("the sform", header), other, stated * _mm_per_unit(header))

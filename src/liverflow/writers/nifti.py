"""Masks and maps as compressed NIfTI, each on its scan's own grid."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np
from isal.igzip import IGzipFile
from nibabel import Nifti1Header, Nifti2Header

from liverflow.imaging.grid import Box, bounding_box
from liverflow.imaging.volume import Array, Volume
from liverflow.readers.images.nifti import affine_mm, parse_header
from liverflow.segmentation.marks import MARK_KEY, Mark, marks_text
from liverflow.segmentation.regions import by_group, paint_box
from liverflow.writers.formats import Request, file_name

if TYPE_CHECKING:
    from liverflow.results.result import Result

_FORM_FIELDS = ("qform_code", "sform_code", "quatern_", "qoffset_", "srow_")
_COMMENT_CODE = 6
_MAX_QFORM_SHEAR = 0.01


def write_masks(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    for numbered in by_group(result.found).values():
        first = numbered[0][1]
        marks = [Mark.of(region, label) for label, region in numbered]
        if first.structure.role == "segment":  # which make up the liver
            marks.append(Mark.of(result.liver))
        content = render_box(result.scan, *paint_box(numbered), first.origin.note or "", marks)
        yield file_name(request.output, first.structure), content


def write_scan(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    """With the masks' own header, as programs built on ITK refuse grids that differ by a rounding error."""
    yield request.output.file, render_nifti(result.scan)


def write_probability(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    yield request.output.file, render_nifti(result.scan.with_array(result.probability()))


def write_fat_map(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    if result.fat_fraction_map:
        yield request.output.file, render_nifti(result.fat_fraction_map)


def render_nifti(image: Volume, description: str = "") -> bytes:
    """Whole numbers of one or two bytes are stored as they are, and any other image as float32."""
    box = bounding_box(image.array.astype(bool, copy=False))
    return render_box(image, box, image.array[box], description)


def render_box(
    grid: Volume, box: Box, values: Array, description: str = "", marks: Sequence[Mark] = ()
) -> bytes:
    """An image that is 0 outside `box`, slice by slice, so that no whole-volume copy is made."""
    dtype = np.promote_types(values.dtype, np.uint8).newbyteorder("<")
    is_small_integer = dtype.kind in "iu" and dtype.itemsize <= 2
    blank, plane = np.zeros((2, *grid.shape[1::-1]), dtype if is_small_integer else "<f4")
    header = _header(grid, plane.dtype, description, _extension(marks))
    packed = BytesIO()
    columns, rows, slices = box
    with IGzipFile(fileobj=packed, mode="wb", mtime=0) as file:  # equal masks are to give equal files
        file.write(header)
        for k in range(grid.shape[2]):
            if slices.start <= k < slices.stop:
                plane[rows, columns] = values[..., k - slices.start].T
                file.write(plane.data)
            else:
                file.write(blank.data)
    return packed.getvalue()


def _extension(marks: Sequence[Mark]) -> bytes:
    """A comment after the header, padded to 16 bytes as NIfTI asks. ITK passes over it."""
    if not marks:
        return b""
    text = f"{MARK_KEY}:{marks_text(marks)}".encode()
    size = (len(text) + 8) // 16 * 16 + 16
    return struct.pack("<ii", size, _COMMENT_CODE) + text.ljust(size - 8, b"\0")


def _header(image: Volume, dtype: np.dtype[Any], description: str, extension: bytes) -> bytes:
    stored = parse_header(image.source.nifti_header or b"")
    header_class: Any = Nifti2Header if isinstance(stored, Nifti2Header) else Nifti1Header
    header = header_class(endianness="<")
    header.set_data_shape(image.shape)
    header.set_data_dtype(dtype)
    header.set_data_offset(header.single_vox_offset + len(extension))
    header.set_slope_inter(1, 0)
    header["descrip"] = description.encode("ascii", "replace")
    if stored is not None and np.allclose(affine_mm(image.source.path, stored), image.affine, rtol=0):
        # Both forms and the units as the scan has them, so the two overlay whichever form a viewer prefers.
        for name in (name for name in header if name.startswith(_FORM_FIELDS)):
            header[name] = stored[name]
        header["pixdim"][:4] = stored["pixdim"][:4]
        header["xyzt_units"] = stored["xyzt_units"] & 7
    else:
        directions = image.affine[:3, :3] / image.spacing_mm
        # A qform cannot hold shear. ITK needs one when the sform has a trace of it; a far-off one misleads.
        square = np.abs(directions.T @ directions - np.eye(3)).max() < _MAX_QFORM_SHEAR
        header.set_xyzt_units("mm")
        header.set_sform(image.affine, "scanner")
        header.set_qform(image.affine, "scanner" if square else "unknown")
    return bytes(header.binaryblock + bytes([bool(extension), 0, 0, 0]) + extension)

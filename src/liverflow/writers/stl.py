"""Each region's surface as binary STL."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from liverflow.imaging.grid import crop
from liverflow.measurements.surface import surface_mesh
from liverflow.segmentation.regions import Region
from liverflow.writers.formats import Request, file_name

if TYPE_CHECKING:
    from liverflow.results.result import Result

_HEADER_CHARACTERS = 69  # of 80 bytes, before the colour
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])


def write_surfaces(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    """In DICOM's patient millimetres (LPS), which is also what 3D Slicer takes an STL to be in."""
    for region in result.found:
        vertices_ras_mm, faces = surface_mesh(region.cropped, crop(result.scan, region.box).affine)
        corners = (vertices_ras_mm * (-1, -1, 1)).astype(np.float32)[faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        triangles = np.zeros(len(faces), _TRIANGLE)
        triangles["corners"] = corners
        triangles["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-20)
        triangles["colour"] = sum(part >> 3 << 5 * n for n, part in enumerate(region.appearance.rgb))
        content = _header(region) + struct.pack("<I", len(faces)) + triangles.tobytes()
        yield file_name(request.output, region.structure, region.number), content


def _header(region: Region) -> bytes:
    """STL has no field for a name or a colour. The colour follows Materialise, as MeshLab reads it."""
    value, scheme, _ = region.structure.code
    code = f" SCT:{value}" if scheme == "SCT" else ""
    status = "candidate" if region.standing == "candidate" else region.status
    said = f"{region.name} status={status} SPACE=LPS {region.origin.short_note or 'mm'}"
    text = said + code if len(said + code) <= _HEADER_CHARACTERS else said  # the name implies the code
    padded = text.encode("ascii", "replace").ljust(_HEADER_CHARACTERS)[:_HEADER_CHARACTERS]
    return padded + b" COLOR=%s\xff" % bytes(region.appearance.rgb)

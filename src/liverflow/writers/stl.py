"""Each region's surface as binary STL."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from liverflow.measurements.surface import surface_mesh
from liverflow.regions import Region
from liverflow.writers.formats import Request, file_name

if TYPE_CHECKING:
    from liverflow.result import Result

_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def write_surfaces(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    for region in result.found:
        yield file_name(request.output, region.structure), _stl(region)


def _stl(region: Region) -> bytes:
    """The mesh in DICOM's patient millimetres (LPS), which is also what 3D Slicer takes an STL to be in."""
    vertices_ras_mm, faces = surface_mesh(region.mask, region.labels.affine)
    corners = (vertices_ras_mm * (-1, -1, 1)).astype(np.float32)[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    triangles = np.zeros(len(faces), _TRIANGLE)
    triangles["corners"] = corners
    triangles["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-20)
    header = b"%s status=%s SPACE=LPS mm" % (region.name.encode(), region.status.encode())
    return struct.pack("<80sI", header, len(faces)) + triangles.tobytes()

"""The liver's surface as binary STL."""

import struct

import numpy as np

from liverflow.measurements.surface import surface_mesh
from liverflow.segmentation import Segmentation
from liverflow.writers.seal import BLANK_SEAL

_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def render_stl(segmentation: Segmentation) -> bytes:
    """The mesh in DICOM's patient millimetres (LPS), which is also what 3D Slicer takes an STL to be in."""
    vertices_ras_mm, faces = surface_mesh(segmentation.mask, segmentation.scan.affine)
    corners = (vertices_ras_mm * (-1, -1, 1)).astype(np.float32)[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    triangles = np.zeros(len(faces), _TRIANGLE)
    triangles["corners"] = corners
    triangles["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-20)
    header = b"liver status=%s SPACE=LPS mm %s" % (segmentation.status.encode(), BLANK_SEAL)
    return struct.pack("<80sI", header, len(faces)) + triangles.tobytes()

"""A mask as JSON, whatever the scan's axis order."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from liverflow.imaging.grid import Orientation
from liverflow.imaging.volume import Mask, Volume
from liverflow.segmentation.regions import Region


def packed(region: Region, scan: Volume) -> dict[str, Any]:
    """Pairs of runs, outside and inside. Each is stored less the pair before, which it resembles."""
    orientation = Orientation.of(scan.affine)
    box = orientation.box(region.box, scan.shape)
    edges = np.flatnonzero(np.diff(orientation.apply(region.cropped).ravel("F"), prepend=False, append=False))
    changes = np.diff(np.diff(edges, prepend=0).reshape(-1, 2), axis=0, prepend=0).astype("<i4", order="C")
    runs = zlib.compress(changes.view("u1").reshape(-1, 4).tobytes("F"), 1)  # the low bytes come together
    return {"box": [[int(side.start), int(side.stop)] for side in box], "runs": runs.hex()}


def unpacked(stored: Mapping[str, Any], scan: Volume) -> Mask | None:
    """None if it is damaged."""
    mask = np.zeros(scan.shape, bool)
    try:
        inside = Orientation.of(scan.affine).apply(mask)[tuple(slice(*ends) for ends in stored["box"])]
        planes = np.frombuffer(zlib.decompress(bytes.fromhex(stored["runs"])), "u1").reshape(4, -1)
        edges = np.frombuffer(planes.tobytes("F"), "<i4").reshape(-1, 2).cumsum(axis=0).cumsum()
        flips = np.zeros(inside.size + 1, bool)
        flips[edges] = True
        inside[...] = np.logical_xor.accumulate(flips)[:-1].reshape(inside.shape, order="F")
    except (KeyError, IndexError, TypeError, ValueError, zlib.error):
        return None
    return mask

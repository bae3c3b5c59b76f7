"""The status of a mask on a single axial slice."""

from collections.abc import Mapping

import numpy as np

from liverflow.imaging.grid import bounding_box, to_ras
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.segmentation.findings import Assessment, Finding
from liverflow.segmentation.prediction import Prediction, failures

NO_LIVER = Assessment("no_liver", (Finding("no_liver", "No liver was found in this slice."),))
_LEAST_SHARE_OF_BODY = 0.005
_LEAST_DOUBTFUL_SHARE = 0.03  # a smaller mask that also fails the checks is no use for correction
_MOST_SHARE_OF_BODY = 0.65
_AIR_SHARE = 0.12  # of white
_MOST_EDGE_SHARE = 0.15  # of the mask's width


def body_in(pixels: Array) -> Mask | None:
    """The pixels with tissue on all four sides. None unless there is a body, with dark air in its corners."""
    some = pixels[:: 1 + len(pixels) // 256, :: 1 + pixels.shape[1] // 256].astype(np.float32)
    black, white = np.percentile(some, [1, 99])
    if white <= black or min(some.shape) < 16:
        return None
    rows, columns = (size // 10 for size in some.shape)
    corners = [np.median(some[::i, ::j][:rows, :columns]) for i in (1, -1) for j in (1, -1)]
    air = np.sort(corners)[1]
    if air > black + _AIR_SHARE * (white - black):
        return None
    tissue = pixels > 2 * air - black + 0.07 * (white - black)
    for axis in (0, 1):  # rids it of specks, ghosts and lettering
        lines = np.moveaxis(tissue, axis, 0)
        for _ in range(1 + len(lines) // 200):
            lines[1:-1] &= lines[2:] & lines[:-2]
    sides = (
        np.flip(np.logical_or.accumulate(np.flip(tissue, flips), axis), flips)
        for axis in (0, 1)
        for flips in ((), axis)
    )
    body = np.asarray(np.logical_and.reduce(list(sides)))
    return body if body.mean() > 0.02 else None


def judge_slice(scan: Volume, prediction: Prediction, limits: Mapping[str, float], body: Mask) -> Assessment:
    doubts = [*prediction.doubts, *failures(prediction, limits)]
    share = np.count_nonzero(prediction.mask) / np.count_nonzero(body)
    if share < (_LEAST_DOUBTFUL_SHARE if doubts else _LEAST_SHARE_OF_BODY):
        return NO_LIVER
    if share > _MOST_SHARE_OF_BODY:
        doubts.append(Finding("implausible_size", "The mask fills most of the body."))
    return slice_coverage(scan, prediction.mask).doubted(*doubts)


def slice_coverage(scan: Volume, mask: Mask) -> Assessment:
    """`partial` if the picture's edge runs through the mask."""
    plane = to_ras(scan.with_array(mask)).array[..., 0]
    width = max(plane[bounding_box(plane)].shape)
    edges = {"left": plane[0], "right": plane[-1], "posterior": plane[:, 0], "anterior": plane[:, -1]}
    if sides := [side for side, edge in edges.items() if edge.sum() > _MOST_EDGE_SHARE * width]:
        noun = "sides" if len(sides) > 1 else "side"
        message = f"The picture cuts off the liver's {' and '.join(sides)} {noun}."
        return Assessment("partial", (Finding("cut_off", message),))
    return Assessment("ok")

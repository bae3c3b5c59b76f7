"""The outlines of a slice as polygons without holes."""

import numpy as np
from skimage.measure import find_contours

from liverflow.imaging.volume import Array, Mask

Point = tuple[float, float]


def outlines(plane: Mask) -> list[Array]:
    """Polygons, in array indices, that hold the centres of the set pixels and no others.

    Each hole is joined to the outline around it by a channel of no width (the keyhole technique of
    PS3.3 C.8.8.6.3). A reader then gets the same region whether it unites polygons or takes their XOR.
    """
    padded = np.pad(plane, 1)
    outer: list[Array] = []
    detours: dict[Point, list[Point]] = {}
    for contour in find_contours(padded, 0.5):
        top = int(contour[:-1, 0].argmin())
        y, x = contour[top].tolist()  # half-way between two rows, in the middle of a column
        above = padded[int(y) :: -1, int(x)]
        if not above[0]:
            outer.append(contour[:-1])
            continue
        # A hole: go up to the next outline, passing beside the pixel centres.
        start, ring = (y - int(above.argmin()), x), _points(contour[:-1])
        channel = [(start[0] + 0.25, x + 0.125), (y - 0.25, x + 0.125)]
        detours[start] = [*channel, *ring[top:], *ring[: top + 1], *channel[::-1], start]
    return [_corners(np.array(_walk(_points(each), detours)) if detours else each) - 1 for each in outer]


def _points(polygon: Array) -> list[Point]:
    return list(map(tuple, polygon.tolist()))


def _walk(ring: list[Point], detours: dict[Point, list[Point]]) -> list[Point]:
    """Follow a ring, taking each detour that starts on it or on another detour."""
    path, ahead = [], ring[::-1]
    while ahead:
        path.append(ahead.pop())
        ahead.extend(reversed(detours.pop(path[-1], ())))
    return path


def _corners(polygon: Array) -> Array:
    """Without the points inside straight runs."""
    step_out = np.roll(polygon, -1, axis=0) - polygon
    return np.asarray(polygon[(step_out != np.roll(step_out, 1, axis=0)).any(axis=1)])

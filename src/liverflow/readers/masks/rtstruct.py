"""DICOM RT Structure Sets (PS3.3 C.8.8.5 to C.8.8.8): contours, filled on the scan's own slices."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.readers.dicom.attributes import Attributes
from liverflow.readers.masks.dicom import legend_of
from liverflow.readers.masks.pieces import LabelPiece, Legend, another_scan
from liverflow.readers.refusals import MAX_ORIGIN_MM
from liverflow.readers.space import LPS_TO_RAS, affine_of

_MOST_OFF_SLICE = 0.25  # in steps between slices
_ON_CENTRE = 0.02  # in pixels
_LEAST_SLICES_TO_TELL = 5
_TYPES_THAT_TELL = ("GTV", "EXTERNAL", "SUPPORT")


def rtstruct_pieces(rtstruct: Dataset, path: Path, scan: Volume) -> list[LabelPiece]:
    """One piece for each ROI in each slice. Points and open lines enclose nothing."""
    if "ROIContourSequence" not in rtstruct:
        raise InputError(f"{path}: is cut short, or has no contours")
    observations = {
        int(item.ReferencedROINumber): item for item in rtstruct.get("RTROIObservationsSequence") or ()
    }
    rois = {int(item.ROINumber): item for item in rtstruct.StructureSetROISequence}
    first = 1 if 0 in rois else 0  # some count from 0, which is no label
    to_scan = np.linalg.solve(scan.affine, LPS_TO_RAS)
    pieces = []
    for item in rtstruct.ROIContourSequence:
        number = int(item.ReferencedROINumber)
        legend = _legend(rois[number], Attributes.of(observations.get(number, Dataset())))
        polygons = [points @ to_scan[:3, :3].T + to_scan[:3, 3] for points in _closed_contours(item, path)]
        pieces += [
            LabelPiece(number + first, legend, voxels) for voxels in _slices(polygons, scan, path, number)
        ]
    return pieces


def _legend(roi: Dataset, observation: Attributes) -> Legend:
    legend = legend_of(
        roi, str(roi.get("ROIName") or ""), observation.item("RTROIIdentificationCodeSequence")
    )
    kind = observation.text("RTROIInterpretedType")
    return (
        replace(legend, code=(kind, "RT", kind)) if kind in _TYPES_THAT_TELL and not legend.code else legend
    )


def _closed_contours(item: Dataset, path: Path) -> Iterator[Array]:
    for contour in item.get("ContourSequence") or ():
        if str(contour.get("ContourGeometricType", "CLOSED")).startswith("CLOSED"):
            # From the bytes, as pydicom would make an object of each number.
            stored = contour.get_item("ContourData").value
            points_mm = np.array(stored.strip(b"\0 ").split(b"\\"), float).reshape(-1, 3)
            if not (np.abs(points_mm) < MAX_ORIGIN_MM).all():
                raise InputError(f"{path}: a contour has an impossible position")
            yield points_mm


def _slices(polygons: list[Array], scan: Volume, path: Path, number: int) -> Iterator[Volume]:
    """`polygons` are in the scan's indices. What lies beyond the scan is cut off."""
    if not polygons:
        return
    extents = np.max([np.ptp(polygon, axis=0) for polygon in polygons], axis=0)
    across = (
        2 if extents[2] <= _MOST_OFF_SLICE else int(extents.argmin())
    )  # a NIfTI file may reorder the axes
    in_plane = [axis for axis in range(3) if axis != across]
    by_slice = defaultdict(list)
    for polygon in polygons:
        k = round(polygon[0, across])
        if np.abs(polygon[:, across] - k).max() > _MOST_OFF_SLICE:
            raise InputError(
                f"{another_scan(path, scan)}: the contours of ROI {number} are not on its slices"
            )
        if 0 <= k < scan.shape[across]:
            by_slice[k].append(polygon[:, in_plane])
    if len(by_slice) >= _LEAST_SLICES_TO_TELL and np.diff(sorted(by_slice)).min() > 1:
        raise InputError(
            f"{path}: ROI {number} has contours on only some slices; interpolate it, and export again"
        )
    on_centres = all(np.abs(polygon - polygon.round()).max() < _ON_CENTRE for polygon in polygons)
    for k, rings in by_slice.items():
        points, size = np.concatenate(rings), np.take(scan.shape, in_plane)
        start = np.floor(points.min(axis=0)).clip(0, size).astype(int)
        stop = (np.ceil(points.max(axis=0)) + 1).clip(0, size).astype(int)
        rings = [ring - start for ring in rings]
        filled = _filled(rings, tuple(stop - start)) | (on_centres and _edges(rings, tuple(stop - start)))
        if filled.any():
            yield Volume(np.expand_dims(filled, across), affine_of(np.eye(3), np.insert(start, across, k)))


def _filled(rings: list[Array], shape: tuple[int, ...]) -> Mask:
    """The pixels whose centres lie inside an odd number of rings, so that an inner ring is a hole."""
    starts, ends = np.concatenate(rings), np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])
    first, last = np.ceil(np.sort([starts[:, 0], ends[:, 0]], axis=0)).clip(0, shape[0]).astype(int)
    # One entry for each row that an edge crosses.
    edges = np.repeat(np.arange(len(starts)), last - first)
    rows = first[edges] + np.arange(len(edges)) - np.searchsorted(edges, edges)
    steps = (ends - starts)[edges]
    crossings = starts[edges, 1] + (rows - starts[edges, 0]) * steps[:, 1] / steps[:, 0]
    switches = np.zeros((shape[0], shape[1] + 1), int)
    np.add.at(switches, (rows, np.ceil(crossings).clip(0, shape[1]).astype(int)), 1)
    return np.asarray(switches.cumsum(axis=1)[:, :-1] % 2 == 1)


def _edges(rings: list[Array], shape: tuple[int, ...]) -> Mask:
    """Programs that trace a mask through its outermost pixels' centres mean those pixels too."""
    from PIL import Image, ImageDraw

    picture = Image.new("1", (shape[1], shape[0]))
    for ring in rings:
        corners = [(column, row) for row, column in ring.round().astype(int).tolist()]
        ImageDraw.Draw(picture).line([*corners, corners[0]], fill=1)
    return np.array(picture, bool)

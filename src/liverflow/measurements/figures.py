"""The figures of an organ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liverflow.imaging.grid import Box, memory_order
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.measurements.fat import FatFraction
from liverflow.measurements.shape import craniocaudal_span_mm, surface_area_cm2
from liverflow.measurements.signal import Signal, signal_statistics
from liverflow.measurements.standard import BodySize, StandardVolume, standard_volume
from liverflow.segmentation.regions import SuppliedLabel


@dataclass(frozen=True)
class LabelVolume:
    """One part of a liver that the user has divided."""

    label: int
    name: str | None
    imaged_volume_ml: float
    share_percent: float | None  # of the whole liver


@dataclass(frozen=True)
class Measurements:
    """Figures that describe the whole liver are None unless the whole liver is in the mask."""

    imaged_volume_ml: float
    craniocaudal_span_mm: float | None
    surface_area_cm2: float | None
    signal: Signal
    standard_volume: StandardVolume | None = None
    fat_fraction: FatFraction | None = None
    labels: tuple[LabelVolume, ...] = ()
    mean_hu: float | None = None  # on CT


def take_measurements(
    scan: Volume,
    mask: Mask,
    box: Box = (),
    *,
    whole: bool,
    body: BodySize | None = None,
    labels: Sequence[SuppliedLabel] = (),
    fat_fraction: FatFraction | None = None,
) -> Measurements:
    """Measure a mask of the scan, or of its `box`. `whole` says that it is trusted to be the whole liver."""
    order = memory_order(scan.array)
    liver, affine = np.ascontiguousarray(mask.transpose(order)), scan.affine[:, [*order, 3]]
    voxel_count = int(np.count_nonzero(liver))
    volume_ml = voxel_count * scan.voxel_ml
    missing = scan.source.missing

    def inside(array: Array) -> Array:
        return array[box].transpose(order)[liver]

    signal = signal_statistics(inside(scan.array), None if missing is None else inside(missing))
    return Measurements(
        imaged_volume_ml=volume_ml,
        craniocaudal_span_mm=craniocaudal_span_mm(liver, affine) if whole else None,
        surface_area_cm2=surface_area_cm2(liver, affine) if whole else None,
        signal=signal,
        mean_hu=signal.mean if scan.is_ct else None,
        standard_volume=standard_volume(volume_ml, body) if whole and body else None,
        fat_fraction=fat_fraction,
        labels=tuple(
            LabelVolume(
                part.label,
                part.name,
                part.voxel_count * scan.voxel_ml,
                100 * part.voxel_count / voxel_count if whole else None,
            )
            for part in labels
            if len(labels) > 1
        ),
    )

"""DICOM Parametric Map objects (PS3.3 A.75), in the units of their Real World Value Mapping."""

from __future__ import annotations

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.encaps import generate_frames
from pydicom.pixels.utils import as_pixel_options

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Patient, Source, Volume
from liverflow.readers.dicom.decoding import Job, decode_apart
from liverflow.readers.dicom.survey import without_warnings
from liverflow.readers.masks.seg import frame_affine, group_of
from liverflow.readers.refusals import check_affine, check_size, printable, refusing
from liverflow.readers.units import is_unit

_MOST_OFF_STEPS = 0.1


def read_parametric_map(path: Path) -> Volume:
    with without_warnings(), np.errstate(all="ignore"), refusing(path, "a DICOM Parametric Map"):
        dataset = dcmread(BytesIO(path.read_bytes()))
        shape = (int(dataset.NumberOfFrames), dataset.Rows, dataset.Columns)
        check_size(path, shape)
        frames = list(
            zip(dataset.PerFrameFunctionalGroupsSequence, _planes(dataset, shape, path), strict=True)
        )
        affines = np.array([frame_affine(dataset, groups) for groups, _ in frames])
        order = np.argsort(affines[:, :3, 3] @ affines[0, :3, 2])
        thickness_mm = float(group_of(dataset, frames[0][0], "PixelMeasuresSequence").SliceThickness)
        affine = _stacked(affines[order], thickness_mm, path)
        mappings = [group_of(dataset, groups, "RealWorldValueMappingSequence") for groups, _ in frames]
        units = printable(str(mappings[0].MeasurementUnitsCodeSequence[0].CodeValue))
        source = Source(
            path=path,
            units=units if is_unit(units) else None,
            patient=Patient(patient_id=str(dataset.get("PatientID") or "") or None),
            frame_of_reference=str(dataset.get("FrameOfReferenceUID") or "") or None,
            slice_thickness_mm=thickness_mm,
        )
        values = [_real_values(frames[k][1], mappings[k], dataset) for k in order]
    return Volume(np.array(values, np.float32).T, affine, source)


def _planes(dataset: Dataset, shape: tuple[int, int, int], path: Path) -> Iterable[Array]:
    """Compressed ones are decoded in another process, as a scan's are."""
    if not (syntax := dataset.file_meta.TransferSyntaxUID).is_compressed:
        return dataset.pixel_array.reshape(shape)
    options = as_pixel_options(dataset, number_of_frames=1, extended_offsets=None)
    streams = generate_frames(dataset.PixelData, number_of_frames=shape[0])
    return decode_apart([Job(str(path), str(syntax), options, stream) for stream in streams])


def _stacked(affines: Array, thickness_mm: float, path: Path) -> Array:
    affine, count = affines[0].copy(), len(affines)
    span = affines[-1, :, 3] - affine[:, 3]
    affine[:, 2] = span / (count - 1) if count > 1 else affine[:, 2] * thickness_mm
    off_mm = np.abs(affines[:, :, 3] - affine[:, 3] - np.outer(range(count), affine[:, 2])).max()
    is_even = off_mm < _MOST_OFF_STEPS * np.linalg.norm(affine[:, 2])
    if not is_even or not np.allclose(affines[:, :, :2], affine[:, :2], atol=1e-3):
        raise InputError(f"{path}: its frames are not one set of evenly spaced slices")
    check_affine(path, affine)
    return np.asarray(affine)


def _real_values(pixels: Array, mapping: Dataset, dataset: Dataset) -> Array:
    """NaN for padding, and for what lies outside the range that is mapped."""
    first, last = (
        mapping.get(
            f"RealWorldValue{end}ValueMapped", mapping.get(f"DoubleFloatRealWorldValue{end}ValueMapped")
        )
        for end in ("First", "Last")
    )
    known = (pixels >= first) & (pixels <= last)
    # dcmqi cuts the range of a map of floats to whole numbers, which leaves nothing of 0 to 0.003.
    if pixels.dtype.kind == "f" and "DoubleFloatRealWorldValueLastValueMapped" not in mapping:
        known = np.isfinite(pixels)
    for kind in ("", "Float", "DoubleFloat"):
        if (padding := dataset.get(f"{kind}PixelPaddingValue")) is not None:
            low, high = sorted((padding, dataset.get(f"{kind}PixelPaddingRangeLimit", padding)))
            known &= (pixels < low) | (pixels > high)
    values = pixels * float(mapping.RealWorldValueSlope) + float(mapping.RealWorldValueIntercept)
    return np.where(known, values, np.nan).astype(np.float32)

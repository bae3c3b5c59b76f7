"""What release 0.1.0 did not record, worked out from what it left."""

import re
from pathlib import Path

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.grid import on_grid_of
from liverflow.imaging.volume import Volume
from liverflow.readers import read_image
from liverflow.results.record import Record, ScanIdentity, StoredOptions, converted
from liverflow.store.manifest import LabelMeanings
from liverflow.store.names import MASK_NAME
from liverflow.system.files import checksum, read_json
from liverflow.writers.formats import FILE_NAMES, FORMATS

SHIPPED_MODELS = ("ca769961", "960966b3")
_JOB_NAME = "job.json"  # in a batch


def options_of(record: Record, folder: Path) -> StoredOptions:
    figures = record.measurements
    took_body_size = record.mask_supplied or not (folder / _JOB_NAME).exists()  # a batch took none
    body = figures.standard_volume if figures and took_body_size else None
    failed_at_fat = any(finding.code.startswith("fat_") for finding in record.findings)
    return StoredOptions(
        formats=tuple(name for name in FORMATS if FILE_NAMES[name] in (*record.files, *record.kept_files)),
        identify=isinstance(record.patient_id, str | None),
        height_cm=body.height_cm if body else None,
        weight_kg=body.weight_kg if body else None,
        fat_fraction=bool(figures and figures.fat_fraction) or failed_at_fat,
    )


def noted_scan(folder: Path) -> ScanIdentity | None:
    """Release 0.2.0 noted it there, once it had recognised the scan."""
    return converted(read_json(folder / _JOB_NAME).get("identity"), ScanIdentity)


def own_mask_reading(record: Record, folder: Path) -> LabelMeanings | None:
    """How the user's own `liver.nii.gz` gives the recorded volume. None if it has been edited since."""
    if not (record.mask_supplied and MASK_NAME in record.kept_files and record.measurements):
        return None
    try:
        mask = read_image(folder / MASK_NAME)
    except InputError:
        return None
    values, counts = np.unique(mask.array[mask.array > 0], return_counts=True)
    sizes = dict(zip(map(int, values), counts, strict=True))
    listed = [part.label for part in record.measurements.labels]
    voxel_count = round(record.measurements.imaged_volume_ml / mask.voxel_ml)
    possible = [listed] if listed else [[label] for label in sizes]
    for labels in possible:
        if sum(sizes.get(label, 0) for label in labels) == voxel_count:
            return LabelMeanings(tuple(labels) if len(labels) < len(sizes) else None)
    return None


def may_be_of(scan: Volume, record: Record, mask: Path | None, labels: tuple[int, ...] | None) -> bool:
    """By the series' UID and grid and, where the measured `mask` is at hand, by the mean signal in it."""
    stack = record.stack
    if (stack.series_uid, stack.shape) != (scan.source.series_uid, scan.shape):
        return False
    if not stack.spacing_mm or not np.allclose(stack.spacing_mm, scan.spacing_mm, rtol=1e-4):
        return False
    if mask is None or record.measurements is None or record.measurements.signal.mean is None:
        return True
    try:
        drawn = on_grid_of(scan, read_image(mask), refusal="")
    except InputError:
        return False
    mean = scan.array[np.isin(drawn, labels) if labels else drawn > 0].mean(dtype=np.float64)
    return bool(np.isclose(mean, record.measurements.signal.mean, rtol=1e-6))


def is_sealed(content: bytes) -> bool:
    """Each output held a checksum of itself, which vouches for it where a kill left no `result.json`."""
    seal = re.search(rb"liverflow:([0-9a-f]{24})", content)
    return seal is not None and checksum(content.replace(seal[1], b"0" * 24)).startswith(seal[1].decode())

"""What the first release did not record, worked out from what it left."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.grid import on_grid_of
from liverflow.imaging.volume import Volume
from liverflow.readers import read_image
from liverflow.system.files import checksum, file_checksum, read_json
from liverflow.writers.formats import FILE_NAMES, FORMATS

JOB_NAME = "job.json"  # in a batch; the scan's identity is added here, so that `result.json` stays as it is
SHIPPED_MODELS = ("ca769961", "960966b3")
_MASK_NAME = FILE_NAMES["nifti"]


def upgraded(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The record with the keys that the store reads."""
    figures, kept = record["measurements"] or {}, record["kept_files"]
    options = {
        "formats": [name for name in FORMATS if FILE_NAMES[name] in (*record["files"], *kept)],
        "identify": "patient_id" in record,
        "fat_fraction": bool(figures.get("fat_fraction"))
        or any(finding["code"].startswith("fat_") for finding in record["findings"]),
    }
    measured = {}
    if record["mask_supplied"] or not (folder / JOB_NAME).exists():  # a batch took no such options
        body = figures.get("standard_volume") or {}
        options |= {key: body.get(key) for key in ("height_cm", "weight_kg")}
    is_own = record["mask_supplied"] and _MASK_NAME in kept
    if is_own and (labels := _measured_labels(folder / _MASK_NAME, record)) is not None:
        measured[_MASK_NAME], options["labels"] = file_checksum(folder / _MASK_NAME), labels
    return record | {
        "options": {name: value for name, value in options.items() if value or name == "formats"},
        "scan": read_json(folder / JOB_NAME).get("identity"),
        "measured_files": measured,
        "shipped_model": (record["model"] or {}).get("version") in SHIPPED_MODELS,
    }


def _measured_labels(path: Path, record: dict[str, Any]) -> list[int] | None:
    """The labels that have the recorded volume, or none for all. None if the mask has been edited since."""
    try:
        mask = read_image(path)
    except InputError:
        return None
    values, counts = np.unique(mask.array[mask.array > 0], return_counts=True)
    sizes = dict(zip(map(int, values), counts, strict=True))
    listed = [part["label"] for part in record["measurements"]["labels"]]
    for labels in [listed] if listed else [[label] for label in sizes]:
        if (
            abs(sum(sizes.get(label, 0) for label in labels) - record["imaged_volume_ml"] / mask.voxel_ml)
            < 0.9
        ):
            return labels if len(labels) < len(sizes) else []
    return None


def may_be_of(scan: Volume, record: dict[str, Any], folder: Path) -> bool:
    """By the stack's UID and grid and, where the measured mask is at hand, by the mean signal in it."""
    stack, path = record["stack"], folder / _MASK_NAME
    if (stack["series_uid"], stack["shape"]) != (scan.source.series_uid, list(scan.shape)):
        return False
    if not np.allclose(stack["spacing_mm"], scan.spacing_mm, rtol=1e-4):
        return False
    if (file_checksum(path) or "") != (record["files"] | record["measured_files"]).get(_MASK_NAME):
        return True
    try:
        labels = on_grid_of(scan, read_image(path), refusal="")
    except InputError:
        return False
    chosen = record["options"].get("labels")
    mean = scan.array[np.isin(labels, chosen) if chosen else labels > 0].mean(dtype=np.float64)
    return bool(np.isclose(mean, record["measurements"]["signal"]["mean"], rtol=1e-6))


def is_sealed(content: bytes) -> bool:
    """Each output held a checksum of itself, which vouches for it where a kill left no `result.json`."""
    seal = re.search(rb"liverflow:([0-9a-f]{24})", content)
    return seal is not None and checksum(content.replace(seal[1], b"0" * 24)).startswith(seal[1].decode())

"""`result.json`: what a run found, and which files it wrote."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from liverflow.errors import InputError
from liverflow.segmentation import Segmentation, Status
from liverflow.version import __version__

FORMAT_VERSION = 1
RESULT_NAME = "result.json"
FILE_NAMES = {
    "nifti": "liver.nii.gz",
    "report": "report.html",
    "seg": "liver.seg.dcm",
    "rtstruct": "liver.rtstruct.dcm",
    "sr": "liver.sr.dcm",
    "stl": "liver.stl",
    "fat_fraction": "fat_fraction.nii.gz",
}
NOTICE = "Research software, not a medical device."


def describe(segmentation: Segmentation, *, identify: bool) -> dict[str, Any]:
    """The record of a segmentation, as yet without its files."""
    scan, supplied, measurements = segmentation.scan, segmentation.supplied, segmentation.measurements
    source = scan.source
    record: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "status": segmentation.status,
        "volume_ml": segmentation.volume_ml,
        "imaged_volume_ml": segmentation.imaged_volume_ml,
        "findings": [asdict(finding) for finding in segmentation.findings],
        "input": _text(source.path),
        "stack": {
            "id": source.stack_id,
            "series_number": source.series_number,
            "series_uid": source.series_uid,
            "description": source.description,
            "shape": list(scan.shape),
            "spacing_mm": scan.spacing_mm.round(6).tolist(),
        },
        "synthetic": source.synthetic,
        "mask_supplied": supplied is not None,
        "supplied_mask": _text(supplied.source.path) if supplied else None,
        "measurements": asdict(measurements) if measurements else None,
        "program": {"name": "liverflow", "version": __version__},
        "model": asdict(segmentation.model) if segmentation.model else None,
        "notice": NOTICE,
    }
    if identify:
        record |= {"patient_id": source.patient.patient_id, "study_date": source.patient.study_date}
    return record


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def encode_record(record: Mapping[str, Any], contents: Mapping[str, bytes], kept: Iterable[str]) -> bytes:
    """The record with the checksums of the files written, and the names of those that are the user's."""
    files = {name: checksum(content) for name, content in contents.items()}
    return json.dumps({**record, "files": files, "kept_files": sorted(kept)}, indent=2).encode() + b"\n"


def load_result(directory: str | PathLike[str]) -> dict[str, Any]:
    """Read the `result.json` of a result folder, written by this release or an earlier one."""
    path = Path(directory, RESULT_NAME)
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        ours = record["program"]["name"] == "liverflow"
        if ours and record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path}: written by a newer release of liverflow")
        if ours and record["status"] in get_args(Status) and isinstance(record["files"], dict):
            return record
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise InputError(f"{path}: not a liverflow result, or a damaged one")


def _text(path: Path | None) -> str | None:
    return None if path is None else str(path)

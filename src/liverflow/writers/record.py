"""`result.json`: what a run found, and which files it wrote."""

from __future__ import annotations

import json
import re
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args
from unicodedata import combining, normalize

from liverflow.errors import InputError
from liverflow.segmentation.findings import Status
from liverflow.version import __version__

if TYPE_CHECKING:
    from liverflow.imaging.volume import Source
    from liverflow.measurements.maps import MeasuredMap
    from liverflow.results.result import Result
    from liverflow.segmentation.regions import Region

FORMAT_VERSION = 1
RESULT_NAME = "result.json"
NOTICE = "Research software, not a medical device."
WITHHELD = "(name withheld)"
_SHORTEST_NAME, _SHORTEST_ID = 2, 5  # a shorter one matches by chance


def describe(result: Result, *, identify: bool) -> dict[str, Any]:
    """The record of a result, as yet without its files."""
    scan, source = result.scan, result.scan.source
    liver = _region(result.liver, source, identify)
    record: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        **{
            key: liver[key]
            for key in ("status", "volume_ml", "volume_interval_ml", "imaged_volume_ml", "findings")
        },
        **({"area_cm2": None, "area_pixels": None, **result.liver.figures} if scan.is_slice else {}),
        "input": shown_scan(source, identify),
        "stack": {
            "id": source.stack_id,
            "series_number": source.series_number,
            "series_uid": source.series_uid,
            "description": shown_description(source, identify),
            "shape": list(scan.shape),
            "spacing_mm": None if source.is_picture else scan.spacing_mm.round(6).tolist(),
        },
        "synthetic": source.synthetic,
        "mask_supplied": result.supplied,
        "supplied_mask": liver["origin"]["path"],
        "origin": liver["origin"],
        "measurements": liver["measurements"],
        "structures": {
            name: _region(region, source, identify)
            for name, region in result.regions.items()
            if name != "liver"
        },
        "operations": [asdict(resection) for resection in result.operations],
        "maps": {
            name: {structure: asdict(figures) for structure, figures in measured.figures.items()}
            for name, measured in result.maps.items()
        },
        "map_details": {
            name: _map_details(measured, source, identify) for name, measured in result.maps.items()
        },
        "review": asdict(result.review) if result.review else None,
        "program": {"name": "liverflow", "version": __version__},
        "model": liver["origin"]["model"],
        "notice": NOTICE,
    }
    if identify:
        record |= {"patient_id": source.patient.patient_id, "study_date": source.patient.study_date}
    return record


def _region(region: Region, scan: Source, identify: bool) -> dict[str, Any]:
    return {
        "title": region.structure.title,
        "role": region.structure.role,
        "status": region.status,
        "volume_ml": region.volume_ml,
        "volume_interval_ml": region.volume_interval_ml,
        "imaged_volume_ml": region.imaged_volume_ml,
        "share_percent": region.share_percent,
        "share_interval_percent": region.share_interval_percent,
        **region.figures,
        "findings": [asdict(finding) for finding in region.findings],
        "origin": asdict(region.origin) | {"path": shown_path(region.origin.path, scan, identify)},
        "measurements": asdict(region.measurements) if region.measurements else None,
    }


def _map_details(measured: MeasuredMap, scan: Source, identify: bool) -> dict[str, Any]:
    source = measured.image.source
    return {
        "image": shown_path(source.path, scan, identify),
        "stack_id": source.stack_id,
        "units": source.units,
        "alignment": measured.alignment,
        "offset_mm": measured.offset_mm,
        "iron_field_t": measured.iron_field_t,
    }


def shown_scan(source: Source, identify: bool) -> str | None:
    return source.name or shown_path(source.path, source, identify)


def shown_path(path: Path | None, scan: Source, identify: bool) -> str | None:
    """How an output calls a file. The folders above it often name the patient, and so may its own name."""
    if path is None:
        return None
    return str(path) if identify else _without_patient(path.name or ".", scan)


def shown_description(scan: Source, identify: bool) -> str | None:
    """People type the patient's name into a series description, too."""
    return scan.description if identify or not scan.description else _without_patient(scan.description, scan)


def _without_patient(text: str, scan: Source) -> str:
    names = [_words(name) for name in scan.patient_name.split("=")[0].split("^")[:2]]
    identifiers = [name for name in names if len(name) >= _SHORTEST_NAME]
    if len(patient_id := _words(scan.patient.patient_id or "")) >= _SHORTEST_ID:
        identifiers.append(patient_id)
    return WITHHELD if any(f" {words} " in f" {_words(text)} " for words in identifiers) else text


def _words(text: str) -> str:
    """The runs of letters and of digits, without case or accents: "DoeJosé_01" gives "doe jose 01"."""
    bare = "".join(letter for letter in normalize("NFKD", text) if not combining(letter))
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[^\W\d_a-z]+(?![a-z])|[^\W\d_]+|\d+", bare)).casefold()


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

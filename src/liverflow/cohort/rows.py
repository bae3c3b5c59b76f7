"""One line of `results.csv`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Row:
    input: str  # relative to ROOT
    status: str  # a result's, or `failed`, or `pending` in a run that was interrupted
    volume_ml: float | None = None
    imaged_volume_ml: float | None = None
    signal_fat_fraction_percent: float | None = None
    cause: str | None = None  # of a failure
    findings: str | None = None
    mask: str | None = None  # `automatic`, `edited` since it was measured, or `supplied` to `measure`
    folder: str | None = None
    series_number: int | None = None
    series_uid: str | None = None
    series_description: str | None = None
    method: str | None = None
    model_version: str | None = None
    program_version: str | None = None
    patient_id: str | None = None
    study_date: str | None = None

    @classmethod
    def of_result(cls, name: str, folder: str, result: Mapping[str, Any], *, edited: bool) -> "Row":
        stack, model = result["stack"], result["model"] or {}
        fat_fraction = (result["measurements"] or {}).get("fat_fraction") or {}
        return cls(
            input=name,
            status=result["status"],
            volume_ml=_rounded(result["volume_ml"]),
            imaged_volume_ml=_rounded(result["imaged_volume_ml"]),
            signal_fat_fraction_percent=_rounded(fat_fraction.get("median_percent")),
            findings=" ".join(finding["message"] for finding in result["findings"]),
            mask="edited" if edited else "supplied" if result["mask_supplied"] else "automatic",
            folder=folder,
            series_number=stack["series_number"],
            series_uid=stack["series_uid"],
            series_description=stack["description"],
            method=model.get("method"),
            model_version=model.get("version"),
            program_version=result["program"]["version"],
            patient_id=result.get("patient_id"),
            study_date=result.get("study_date"),
        )


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)

"""One scan's line in a batch's table."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from liverflow.results.privacy import WITHHELD
from liverflow.store.contents import Contents
from liverflow.store.folder import ResultFolder
from liverflow.system.files import stamp

TABLE_NAME = "results.csv"
WITHHELD_FOLDER = "study-"  # how a folder's name starts if the scan's own name holds the patient's
LEFT_OUT = "left_out"  # the status of what is no scan; it has no line in the table
_UNKNOWN_IMAGE = {
    "code": "image_not_measured",
    "message": "An image in its folder was not measured. If it is a correction, name it liver-edited.",
}
Measures = dict[str, dict[str, float | None]]  # by structure and measure


@dataclass(frozen=True, slots=True)
class Row:
    input: str  # relative to ROOT
    status: str  # a result's, or `failed`, or `pending` until a run gets to it
    volume_ml: float | None = None
    imaged_volume_ml: float | None = None
    signal_fat_fraction_percent: float | None = None
    cause: str | None = None  # of a failure
    findings: str | None = None
    mask: str | None = None  # `automatic`, `supplied` by the user, or `edited` and not yet measured
    folder: str | None = None
    series_number: int | None = None
    series_uid: str | None = None
    series_description: str | None = None
    method: str | None = None
    model_version: str | None = None
    program_version: str | None = None
    patient_id: str | None = None
    study_date: str | None = None
    volume_interval_ml: list[float] | None = None
    subject: str | None = None
    visit: str | None = None
    verdict: str | None = None
    reviewer: str | None = None
    review_time: str | None = None
    review_note: str | None = None
    # Not columns of their own.
    codes: list[str] = field(default_factory=list)  # of the findings
    measures: Measures = field(default_factory=dict)
    statuses: dict[str, str] = field(default_factory=dict)  # by structure
    listed: dict[str, str] = field(default_factory=dict)  # the other cells of its row in the user's list
    sequence: dict[str, Any] = field(default_factory=dict)  # what is known of it
    trails: list[str] = field(default_factory=list)  # to a scan that is not below ROOT
    scan: str | None = None  # the digest of the voxels
    job: str = field(default="", compare=False)  # a digest of the files and recipe that it is up to date with
    stamp: str = field(default="", compare=False)  # of the folder when it was read

    @property
    def details(self) -> str:
        """What tells it from rows of a like name, for a page."""
        series = f"series {self.series_number}" if self.series_number is not None else None
        parts = (self.subject, self.visit, self.patient_id, self.study_date, series, self.series_description)
        one_of_many = self.folder if self.input.lower().endswith(".zip") else None
        return " · ".join(dict.fromkeys(filter(None, (*parts, one_of_many))))

    @property
    def search_words(self) -> str:
        words = (
            self.input,
            self.details,
            self.status,
            self.verdict,
            self.review_note,
            self.cause,
            *self.codes,
        )
        return " ".join(filter(None, (*words, self.findings, *self.listed.values())))

    def without_parents(self) -> "Row":
        """The folders above a scan often name the patient."""
        path, cause = PurePosixPath(self.input), self.cause
        for parent in path.parents[:-1]:
            cause = cause and cause.replace(f"{Path(parent)}{os.sep}", "")
        return replace(self, input=path.name or self.input, cause=cause)

    def without_result(self, status: str = "pending", cause: str | None = None) -> "Row":
        given = {name: getattr(self, name) for name in ("subject", "visit", "listed", "trails")}
        return Row(self.input, status, cause=cause, **given)

    def refreshed(self, directory: Path) -> "Row":
        """As its folder in `directory` is now. An unchanged folder is not read."""
        if self.folder is None:
            return self
        path = directory / self.folder
        try:
            with os.scandir(path) as entries:
                if (now := stamp(entry for entry in entries if not entry.name.startswith("."))) == self.stamp:
                    return self
            contents = ResultFolder(path).look()
            row = _with_result(self, contents) if contents.record else self.without_result()
            if self.scan not in (None, row.scan):  # another scan's result was copied over it
                return self.without_result()
            return replace(row, stamp=now, job=self.job if contents.is_whole and not contents.edited else "")
        except OSError:
            return self.without_result()


def _with_result(row: Row, contents: Contents) -> Row:
    record = contents.record
    stack, review = record["stack"], record.get("review") or {}
    model = record["model"] or record.get("automatic", {}).get("model") or {}
    row = replace(
        row.without_result(),
        input=WITHHELD if row.subject and record["input"] == WITHHELD else row.input,
        mask="edited",
        folder=row.folder,
        series_number=stack["series_number"],
        series_uid=stack["series_uid"],
        series_description=stack["description"],
        method=model.get("method"),
        model_version=model.get("version"),
        program_version=record["program"]["version"],
        patient_id=record.get("patient_id"),
        study_date=record.get("study_date"),
        sequence=record.get("sequence") or ({"name": stack["description"]} if stack["description"] else {}),
        scan=(record["scan"] or {}).get("voxels"),
    )
    if contents.edited:
        return row
    regions = {"liver": record, **record.get("structures", {})}
    measures = {name: _measures(name, region, record) for name, region in regions.items()}
    interval = record.get("volume_interval_ml")
    findings = record["findings"] + [_UNKNOWN_IMAGE] * (contents.is_listed and contents.has_unknown_images)
    return replace(
        row,
        status=record["status"],
        volume_ml=measures["liver"]["volume_ml"],
        volume_interval_ml=interval and [round(float(end), 3) for end in interval],
        imaged_volume_ml=measures["liver"]["imaged_volume_ml"],
        signal_fat_fraction_percent=measures["liver"].get("signal_fat_fraction_percent"),
        findings=" ".join(finding["message"] for finding in findings),
        codes=[finding["code"] for finding in findings],
        mask="supplied" if record["mask_supplied"] else "automatic",
        verdict=review.get("verdict"),
        reviewer=review.get("reviewer"),
        review_time=review.get("time"),
        review_note=review.get("note"),
        measures=measures,
        statuses={name: region["status"] for name, region in regions.items()},
    )


def _measures(name: str, region: Mapping[str, Any], record: Mapping[str, Any]) -> dict[str, float | None]:
    figures = region.get("measurements") or {}
    values = {
        **{key: value for key, value in region.items() if isinstance(value, float)},
        **{key: value for key, value in figures.items() if isinstance(value, float)},
    }
    for key, ends in region.items():
        if "_interval_" in key and isinstance(ends, list) and list(map(type, ends)) == [float, float]:
            values |= {key.replace("interval", "low"): ends[0], key.replace("interval", "high"): ends[1]}
    if fat := figures.get("fat_fraction"):
        values["signal_fat_fraction_percent"] = fat["median_percent"]
    for map_name, by_structure in record.get("maps", {}).items():
        found = (by_structure.get(name) or {}).items()
        values |= {f"{map_name}_{key}": value for key, value in found if isinstance(value, float | int)}
    # A map's units may make every value small, as for a diffusion coefficient.
    rounded = {
        key: round(value, 3) if abs(value) >= 1 else float(f"{value:.4g}") for key, value in values.items()
    }
    return {"volume_ml": None, "imaged_volume_ml": None, **rounded}

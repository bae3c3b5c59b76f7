"""One scan's line in a batch's table. It is a function of that scan's folder."""

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from msgspec import Meta, structs, to_builtins

from liverflow.anatomy.operations import numerals
from liverflow.results.exam import SERIES_FOLDER
from liverflow.results.privacy import WITHHELD
from liverflow.results.record import Record, StructureRecord, encoded
from liverflow.store.contents import Contents
from liverflow.store.folder import ResultFolder
from liverflow.store.names import HISTORY
from liverflow.store.rules import is_held, standing_review
from liverflow.store.terms import terms_of
from liverflow.system.files import stamp

TABLE_NAME = "results.csv"
WITHHELD_FOLDER = "study-"  # how a folder's name starts if the scan's own name holds the patient's
LEFT_OUT: Literal["left_out"] = "left_out"  # the status of what is no scan; it has no line in the table
RowStatus = Literal["ok", "partial", "doubtful", "no_liver", "not_found", "failed", "pending", "left_out"]
Measures = dict[str, dict[str, float | None]]  # by structure and measure


@dataclass(frozen=True, slots=True)
class Row:
    input: str  # relative to ROOT
    status: RowStatus  # a result's, or `failed`, or `pending` while its folder is not up to date
    volume_ml: float | None = None
    imaged_volume_ml: float | None = None
    signal_fat_fraction_percent: float | None = None
    cause: str | None = None  # of a failure, or of a wait that a run alone will not end
    findings: str | None = None
    mask: str | None = None  # `automatic`, `supplied` by the user, or `edited` and not yet measured
    folder: Annotated[str, Meta(pattern=r"\A(?!.*\.\./)[^\0/][^\0]{0,254}\Z")] | None = None
    series_number: int | None = None
    series_uid: str | None = None
    series_description: str | None = None
    method: str | None = None
    model_version: str | None = None
    program_version: str | None = None
    patient_id: str | None = None
    study_date: str | None = None
    volume_interval_ml: Annotated[list[float], Meta(min_length=2, max_length=2)] | None = None
    subject: str | None = None
    visit: str | None = None
    verdict: str | None = None
    reviewer: str | None = None
    review_time: str | None = None
    review_note: str | None = None  # all its notes
    modality: str | None = None
    # Not columns of their own.
    codes: list[str] = field(default_factory=list)  # of the findings
    day: int | None = None  # from the subject's first scan, by the DICOM headers
    measures: Measures = field(default_factory=dict)
    statuses: dict[str, str] = field(default_factory=dict)  # by structure
    operation: str | None = None  # that its remnant is of
    lesions: list[dict[str, Any]] = field(default_factory=list)  # as in its record
    lesions_checked: bool = False
    listed: dict[str, str] = field(default_factory=dict)  # the other cells of its row in the user's list
    sequence: dict[str, Any] = field(default_factory=dict)  # what is known of it
    scan: str | None = None  # the digest of the voxels
    # For rule 6: the options that the batch asks of it, and those that it was made with.
    asked: list[str] = field(default_factory=list, compare=False)
    made_with: list[str] = field(default_factory=list, compare=False)
    is_default_model: bool = field(default=False, compare=False)
    is_held: bool = field(default=False, compare=False)  # by a person's work, whichever model the batch has
    deeds: list[str] = field(default_factory=list, compare=False)  # for rule 5
    job: str = field(default="", compare=False)  # a digest of the files and settings that it was made from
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

    def without_result(self, status: RowStatus = "pending", cause: str | None = None) -> "Row":
        given = {name: getattr(self, name) for name in ("subject", "visit", "day", "listed", "asked")}
        return Row(self.input, status, cause=cause, **given)

    def waiting(self, cause: str | None) -> "Row":
        """`pending`, with all that is known of it but its figures."""
        figures = (
            "volume_ml",
            "volume_interval_ml",
            "imaged_volume_ml",
            "signal_fat_fraction_percent",
            "operation",
        )
        blank: dict[str, Any] = dict.fromkeys((*figures, "findings"))
        return replace(
            self,
            status="pending",
            cause=cause,
            codes=[],
            measures={},
            statuses={},
            lesions=[],
            lesions_checked=False,
            **blank,
        )

    def refreshed(self, directory: Path) -> "Row":
        """As its folder in `directory` is now. An unchanged folder is not read."""
        if self.folder is None:
            return self
        path = directory / self.folder
        try:
            if (now := _stamp_of(path)) == self.stamp:
                return self
            contents = ResultFolder(path).look()
            if contents.fault and not contents.is_expendable:
                cause = contents.fault.replace(f"{directory}{os.sep}", "")
                return replace(self.without_result("failed", cause), folder=self.folder, stamp=now)
            row = _with_result(self, contents) if contents.has_result else self.without_result()
            if self.scan not in (None, row.scan):  # another scan's result was copied over it
                return self.without_result()
            return replace(row, stamp=now, job=self.job if contents.is_whole and not contents.edited else "")
        except OSError:
            return self.without_result()


def _stamp_of(folder: Path) -> str:
    with os.scandir(folder) as found:
        entries = [entry for entry in found if not entry.name.startswith(".")]
    if any(entry.name == HISTORY for entry in entries):
        with os.scandir(folder / HISTORY) as found:
            entries += found
    has_series = any(entry.name == SERIES_FOLDER for entry in entries)
    return stamp([*entries, *folder.glob(f"{SERIES_FOLDER}/*/*")] if has_series else entries)


def _with_result(row: Row, contents: Contents) -> Row:
    row = _with_persons_work(replace(row.without_result(), folder=row.folder), contents)
    if (record := contents.record) is None or not contents.is_exported:
        return row
    row = _with_provenance(row, record)
    if contents.edited:
        return replace(row, mask="edited")
    if contents.is_listed and contents.strays:
        command = f"liverflow history {row.folder}"
        return row.waiting(
            "An image in its folder was not measured. If that is a correction, "
            f"run `{command} --take FILE --as STRUCTURE`; if it is not, run `{command} --ignore FILE`."
        )
    return _with_figures(row, record)


def _with_persons_work(row: Row, contents: Contents) -> Row:
    history, record = contents.history, contents.record
    if contents.earlier and record:
        review, held = record.review, record.is_corrected or bool(contents.deeds)
        notes = [review.note] if review and review.note else []
    else:
        review, held = standing_review(history), is_held(history)
        notes = [revision.note for revision in history.revisions if revision.note]
    if contents.edited and review and review.verdict == "accepted":
        review = None  # it is of other voxels
    return replace(
        row,
        verdict=review.verdict if review else None,
        reviewer=review.reviewer if review else None,
        review_time=review.time if review else None,
        review_note=" | ".join(notes) or None,
        scan=contents.scan.voxels if contents.scan else None,
        is_held=held,
        deeds=sorted(contents.deeds),
    )


def _with_provenance(row: Row, record: Record) -> Row:
    model = record.model or (record.automatic.model if record.automatic else None)
    return replace(
        row,
        input=WITHHELD if row.subject and record.input == WITHHELD else row.input,
        mask="supplied" if record.mask_supplied else "automatic",
        modality=record.modality,
        series_number=record.stack.series_number,
        series_uid=record.stack.series_uid,
        series_description=record.stack.description,
        method=model.method if model else None,
        model_version=model.version if model else None,
        program_version=record.program.version,
        patient_id=record.patient_id or None,
        study_date=record.study_date or None,
        sequence=to_builtins(record.sequence),
        made_with=terms_of(record.options) if record.options else [],
        is_default_model=bool(record.shipped_model),
    )


def _with_figures(row: Row, record: Record) -> Row:
    regions: dict[str, Record | StructureRecord] = {"liver": record, **record.structures}
    measures = {name: _measures(name, region, record) for name, region in regions.items()}
    return replace(
        row,
        status=record.status,
        volume_ml=measures["liver"]["volume_ml"],
        volume_interval_ml=[round(end, 3) for end in record.volume_interval_ml or ()] or None,
        imaged_volume_ml=measures["liver"]["imaged_volume_ml"],
        signal_fat_fraction_percent=measures["liver"].get("signal_fat_fraction_percent"),
        findings=" ".join(finding.sentences for finding in record.findings),
        codes=[finding.code for finding in record.findings],
        measures=measures,
        statuses={name: region.status for name, region in regions.items()},
        lesions=json.loads(encoded(record.lesions)),
        lesions_checked=bool(record.lesion_burden and record.lesion_burden.checked),
        operation=_operation(record.structures.get("remnant")),
    )


def _operation(remnant: StructureRecord | None) -> str | None:
    if remnant is None:
        return None
    if not remnant.resected_segments:
        return "drawn"
    return remnant.operation or f"segments {numerals(remnant.resected_segments)}"


def _measures(name: str, region: Record | StructureRecord, record: Record) -> dict[str, float | None]:
    """Every number of the region, under its field's name."""
    own = structs.asdict(region)
    figures = vars(region.measurements) if region.measurements else {}
    values = {key: value for key, value in (own | figures).items() if isinstance(value, float)}
    for key, ends in own.items():
        if "_interval_" in key and ends:
            values |= {key.replace("interval", "low"): ends[0], key.replace("interval", "high"): ends[1]}
    if region.measurements and (fat := region.measurements.fat_fraction):
        values["signal_fat_fraction_percent"] = fat.median_percent
    for map_name, by_structure in record.maps.items():
        found = vars(by_structure[name]).items() if name in by_structure else ()
        values |= {f"{map_name}_{key}": value for key, value in found if isinstance(value, float | int)}
    # A map's units may make every value small, as for a diffusion coefficient.
    rounded = {
        key: round(value, 3) if abs(value) >= 1 else float(f"{value:.4g}") for key, value in values.items()
    }
    return {"volume_ml": None, "imaged_volume_ml": None, **rounded}

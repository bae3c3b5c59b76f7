"""`result.json`: what a run found, and which files it wrote."""

from __future__ import annotations

import json
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from msgspec import UNSET, Struct
from msgspec.structs import asdict, replace

from liverflow.errors import DamagedError, InputError
from liverflow.imaging.slice_names import slice_name_at
from liverflow.imaging.volume import Volume
from liverflow.measurements.maps import MeasuredMap
from liverflow.results.exam import Series
from liverflow.results.privacy import PrivacyGate, shown_scan
from liverflow.results.record import (
    FORMAT_VERSION,
    RESULT_NAME,
    LesionRecord,
    MapDetails,
    Note,
    OriginRecord,
    Program,
    Record,
    SeriesRecord,
    SliceRecord,
    StackRecord,
    StructureRecord,
    decoded,
)
from liverflow.results.result import Result, SliceResult
from liverflow.segmentation.findings import Status
from liverflow.segmentation.regions import Origin, Region
from liverflow.version import __version__
from liverflow.writers.sequence import sequence_of

NOTICE = "Research software, not a medical device."


def describe(result: Result, *, identify: bool) -> Record:
    """The record of a result, as yet without what only its folder can say."""
    scan, source, liver = result.scan, result.scan.source, result.liver
    gate = PrivacyGate.of(source, identify=identify)
    stack = StackRecord(
        id=source.stack_id,
        series_number=source.series_number,
        series_uid=source.series_uid,
        description=gate.text(source.description),
        shape=(scan.shape[0], scan.shape[1], scan.shape[2]),
        spacing_mm=None if source.is_picture else tuple(scan.spacing_mm.round(6).tolist()),
    )
    others = [region for region in result.regions.values() if region is not liver]
    others = [region for region in others if not (region.structure.role == "lesion" and region.number)]
    record = Record(
        format_version=FORMAT_VERSION,
        status=liver.status,
        volume_ml=liver.volume_ml,
        volume_interval_ml=liver.volume_interval_ml,
        imaged_volume_ml=liver.imaged_volume_ml,
        findings=tuple(finding.named_on(scan) for finding in liver.findings),
        origin=_origin(liver.origin, gate),
        measurements=liver.measurements,
        **_split(liver, result),
        input=shown_scan(source, identify),
        stack=stack,
        synthetic=source.synthetic,
        mask_supplied=result.supplied,
        supplied_mask=gate.path(liver.origin.path),
        structures={each.name: _structure(each, result, gate) for each in others},
        lesions=tuple(_lesion(lesion, result, gate) for lesion in result.lesions),
        lesion_burden=result.burden,
        operations=result.operations,
        maps={name: dict(measured.figures) for name, measured in result.maps.items()},
        map_details={name: _map_details(measured, gate) for name, measured in result.maps.items()},
        series=tuple(_series(each, scan, gate) for each in result.series),
        enhancement=result.enhancement,
        review=result.review,
        notes=tuple(Note(each.author, each.time, each.note) for each in result.history if each.note),
        program=Program("liverflow", __version__),
        model=result.model,
        notice=NOTICE,
        modality=scan.modality,
        sequence=sequence_of(scan, gate),
        patient_id=source.patient.patient_id if identify else UNSET,
        study_date=source.patient.study_date if identify else UNSET,
    )
    if isinstance(result, SliceResult):
        return SliceRecord(**asdict(record), area_cm2=result.area_cm2, area_pixels=result.area_pixels)
    return record


def _series(series: Series, main: Volume, gate: PrivacyGate) -> SeriesRecord:
    offset_mm = tuple(round(mm, 1) + 0.0 for mm in series.alignment.shift_mm) if series.alignment else None
    return SeriesRecord(
        stack=replace(series.stack, description=gate.text(series.stack.description)),
        status=series.status,
        volume_ml=series.volume_ml,
        imaged_volume_ml=series.imaged_volume_ml,
        findings=tuple(
            finding.named_on(series.reduced.grid if series.reduced else main) for finding in series.findings
        ),
        folder=series.folder,
        offset_mm=(0.0, 0.0, 0.0) if series.is_main else offset_mm,
    )


def _split(region: Region, result: Result) -> dict[str, Any]:
    """Tumour and functional volume. A tumour volume of 0 is given only beside some confirmed lesion."""
    split: dict[str, Any] = {}
    if result.burden or region.is_of_operation:
        split["functional_volume_ml"] = region.functional_volume_ml
    if result.burden and result.burden.count:
        split["lesion_volume_ml"] = None if region.volume_ml is None else region.lesion_volume_ml
        if region is not result.liver:
            split["functional_share_percent"] = result.functional_share_percent(region)
    return split


def _lesion(lesion: Region, result: Result, gate: PrivacyGate) -> LesionRecord:
    assert lesion.number and lesion.lesion
    return LesionRecord(
        number=lesion.number,
        status="candidate" if lesion.standing == "candidate" else "confirmed",
        outline_status=lesion.status,
        volume_ml=lesion.volume_ml,
        imaged_volume_ml=lesion.imaged_volume_ml,
        **vars(lesion.lesion),
        diameter_image=slice_name_at(result.scan, lesion.lesion.position_mm),
        maps={name: measured.figures[lesion.name].median for name, measured in result.maps.items()},
        tracking_uid=lesion.tracking_uid,
        follows=lesion.follows,
        findings=lesion.findings,
        origin=_origin(lesion.origin, gate),
    )


def _structure(region: Region, result: Result, gate: PrivacyGate) -> StructureRecord:
    return StructureRecord(
        title=region.title,
        role=region.structure.role,
        status=region.status,
        volume_ml=region.volume_ml,
        volume_interval_ml=region.volume_interval_ml,
        imaged_volume_ml=region.imaged_volume_ml,
        share_percent=region.share_percent,
        share_interval_percent=region.share_interval_percent,
        findings=tuple(finding.named_on(result.scan) for finding in region.findings),
        origin=_origin(region.origin, gate),
        measurements=region.measurements,
        share_basis="functional" if region.is_of_operation else "total",
        **(_split(region, result) if region.holds_liver_tissue else {}),
        **region.figures,
    )


def _origin(origin: Origin, gate: PrivacyGate) -> OriginRecord:
    return OriginRecord(
        origin.kind, origin.model, gate.path(origin.path), origin.labels, origin.note, origin.is_estimate
    )


def _map_details(measured: MeasuredMap, gate: PrivacyGate) -> MapDetails:
    source = measured.image.source
    return MapDetails(
        image=gate.path(source.path),
        stack_id=source.stack_id,
        units=source.units,
        alignment=measured.alignment,
        offset_mm=measured.offset_mm,
        iron_field_t=measured.iron_field_t,
    )


class _Heading(Struct):
    """What the `result.json` of every release has, a later one's too."""

    format_version: int
    program: dict[str, Any]
    status: Any = None
    files: Any = None


def read_result(directory: str | PathLike[str]) -> dict[str, Any]:
    """The JSON values of a folder's `result.json`, if it is a result of this release or an earlier one."""
    path = Path(directory, RESULT_NAME)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    heading = decoded(content, _Heading)
    if heading and heading.program.get("name") == "liverflow":
        if heading.format_version > FORMAT_VERSION:
            raise DamagedError(f"{path}: written by a newer release of liverflow")
        if heading.status in get_args(Status) and isinstance(heading.files, dict):
            return dict(json.loads(content))
    raise InputError(f"{path}: not a liverflow result, or a damaged one")

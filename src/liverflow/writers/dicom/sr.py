"""Each region's volume in a DICOM Measurement Report (PS3.16 TID 1500, with a TID 1411 group for each)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from highdicom import sr
from pydicom import Dataset, dcmread
from pydicom.errors import InvalidDicomError
from pydicom.uid import generate_uid

from liverflow.anatomy.structures import LIVER
from liverflow.errors import InputError
from liverflow.segmentation.regions import Region
from liverflow.version import __version__
from liverflow.writers.dicom.derived import (
    algorithm_name,
    concept,
    encode,
    item,
    new_series,
    placeholder_image,
    source_header,
    source_instances,
)
from liverflow.writers.formats import FILE_NAMES, Request
from liverflow.writers.record import NOTICE
from liverflow.writers.wording import region_line, remarks

if TYPE_CHECKING:
    from liverflow.results.result import Result

_OBSERVER_UID = "2.25.336194443566758148914112738884098693486"  # stands for liverflow itself
_VOLUME, _MILLILITRE = ("118565006", "SCT", "Volume"), ("ml", "UCUM", "milliliter")
_LONG_AXIS, _MILLIMETRE = ("103339001", "SCT", "Long axis"), ("mm", "UCUM", "millimeter")
_CANDIDATE = "A candidate that a model proposed and nobody has confirmed, so it has no measurement."
_PROCEDURES = {
    "MR": ("25056-3", "LN", "MRI unspecified body region"),
    "CT": ("25045-6", "LN", "CT unspecified body region"),
}
_NO_VOLUME = {
    "partial": ": part of it is not imaged, so there is no whole volume",
    "doubtful": ": the checks failed, so there is no volume",
}


def write_sr(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    if (name := FILE_NAMES["seg"]) in request.kept:
        seg, numbers = _users_seg(request.kept[name], result)
    else:
        seg = dcmread(BytesIO(request.files[name]), stop_before_pixels=True)
        numbers = {region: number for number, region in enumerate(result.found, 1)}
    series_uid = source_header(result).SeriesInstanceUID
    observer = sr.DeviceObserverIdentifyingAttributes(_OBSERVER_UID, "liverflow")
    groups = [_group(region, result, seg, number, series_uid) for region, number in numbers.items()]
    report = sr.MeasurementReport(
        sr.ObservationContext(
            observer_device_context=sr.ObserverContext(concept(("121007", "DCM", "Device")), observer)
        ),
        concept(_PROCEDURES[result.scan.modality]),
        groups[:1],
    )
    images = [(i.ReferencedSOPClassUID, i.ReferencedSOPInstanceUID) for i in source_instances(result.scan)]
    evidence = [(*image, series_uid) for image in images]
    evidence.append((seg.SOPClassUID, seg.SOPInstanceUID, seg.SeriesInstanceUID))
    document = sr.ComprehensiveSR(
        [
            placeholder_image(),
            *(
                placeholder_image(SOPClassUID=a, SOPInstanceUID=b, SeriesInstanceUID=c)
                for a, b, c in evidence
            ),
        ],
        report,
        **new_series(9003),
        is_complete=True,
    )
    # highdicom copies and searches its content several times, so the other groups join it only now.
    document.ContentSequence[-1].ContentSequence.extend([group[0] for group in groups[1:]])
    (study,) = document.CurrentRequestedProcedureEvidenceSequence
    study.update(item(StudyInstanceUID=source_header(result).StudyInstanceUID))
    del study.ReferencedSeriesSequence[0]  # the first stand-in's, which only lends its patient
    yield request.output.file, encode(document, result)


def segment_numbers(path: Path, result: Result) -> dict[Region, int]:
    """The regions that have exactly the voxels of one segment in a SEG, each with that segment's number."""
    from liverflow.readers.masks import read_mask

    by_checksum: dict[str, list[int]] = {}
    for part in read_mask(path, result.scan):
        by_checksum.setdefault(replace(result.liver, labels=part.voxels, values=(1,)).checksum, []).append(
            part.label
        )
    # Two regions may have the same voxels, as a section and its only segment do.
    return {
        region: numbers.pop(0) for region in result.found if (numbers := by_checksum.get(region.checksum))
    }


def _users_seg(path: Path, result: Result) -> tuple[Dataset, dict[Region, int]]:
    """A SEG that stays in the folder, and the regions that are exactly one of its segments."""
    refusal = f"{path}: an SR can refer only to a SEG with the liver as one segment; choose another folder"
    try:
        seg = dcmread(path, stop_before_pixels=True)
        numbers = segment_numbers(path, result)
    except (OSError, InvalidDicomError, InputError) as error:
        raise InputError(refusal) from error
    if result.liver not in numbers:
        raise InputError(refusal)
    return seg, numbers


def _measurements(region: Region) -> list[sr.Measurement]:
    """None at all unless it is ok and confirmed: a viewer would show any number as a finding."""
    if region.volume_ml is None or region.standing == "candidate":
        return []
    figures = [(_VOLUME, region.volume_ml, _MILLILITRE)]
    if region.lesion and region.lesion.longest_diameter_mm:
        figures.append((_LONG_AXIS, region.lesion.longest_diameter_mm, _MILLIMETRE))
    algorithm = sr.AlgorithmIdentification(algorithm_name(region), __version__)
    return [
        sr.Measurement(concept(name), value, concept(unit), algorithm_id=algorithm)
        for name, value, unit in figures
    ]


def _group(
    region: Region, result: Result, seg: Dataset, number: int, series_uid: str
) -> sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    structure, volumes = region.structure, _measurements(region)
    name = region.title if region.tracking_uid else region.caption  # the SEG's Tracking ID must be the same
    source = sr.SourceSeriesForSegmentation(series_uid)
    group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(region.tracking_uid or generate_uid(prefix=None), name),
        referenced_segment=sr.ReferencedSegment(
            seg.SOPClassUID, seg.SOPInstanceUID, number, source_series=source
        ),
        finding_type=concept(structure.code),
        finding_sites=[sr.FindingSite(concept((LIVER if structure.is_inside_liver else structure).code))],
        measurements=volumes,
    )
    words = [f"Status {region.status}{_NO_VOLUME.get(region.status, '')}."]
    if volumes:
        words.append(f"{region_line(region, result)}.")
    elif region.standing == "candidate":
        words.append(_CANDIDATE)
    words += [*remarks(region, result.scan), NOTICE]
    comment = sr.TextContentItem(concept(("121106", "DCM", "Comment")), " ".join(words), "CONTAINS")
    group[0].ContentSequence.append(comment)
    return group

"""The liver volume as a DICOM Measurement Report (PS3.16 TID 1500, with one TID 1411 group)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydicom import Dataset, dcmread
from pydicom.errors import InvalidDicomError
from pydicom.uid import ComprehensiveSRStorage, generate_uid

from liverflow.errors import InputError
from liverflow.version import __version__
from liverflow.writers.dicom.derived import (
    LIVER,
    algorithm_name,
    code,
    encode,
    instance_reference,
    item,
    liver_name,
    new_instance,
    source_header,
    source_instances,
    status_note,
)
from liverflow.writers.formats import FILE_NAMES, Request
from liverflow.writers.record import NOTICE

if TYPE_CHECKING:
    from liverflow.result import Result

_OBSERVER_UID = "2.25.336194443566758148914112738884098693486"  # stands for liverflow itself


@dataclass(frozen=True)
class SegmentReference:
    """The segment that a report measures."""

    series_uid: str
    instance: Dataset
    segment: Dataset

    @classmethod
    def of(cls, seg: Dataset) -> SegmentReference:
        # A label map lists its background as segment 0.
        (number,) = (segment.SegmentNumber for segment in seg.SegmentSequence if segment.SegmentNumber)
        segment = instance_reference(seg, ReferencedSegmentNumber=number)
        return cls(seg.SeriesInstanceUID, instance_reference(seg), segment)

    @classmethod
    def of_file(cls, path: Path) -> SegmentReference:
        try:
            return cls.of(dcmread(path, stop_before_pixels=True))
        except (OSError, InvalidDicomError, AttributeError, ValueError) as error:
            raise InputError(
                f"{path}: an SR can refer only to a SEG of one segment; choose another output folder"
            ) from error


def write_sr(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    if (seg := FILE_NAMES["seg"]) in request.kept:
        reference = SegmentReference.of_file(request.kept[seg])
    else:
        reference = SegmentReference.of(dcmread(BytesIO(request.files[seg]), stop_before_pixels=True))
    yield request.output.file, encode(build_sr(result, reference))


def build_sr(result: Result, reference: SegmentReference) -> Dataset:
    source = source_header(result)
    evidence = item(
        StudyInstanceUID=source.StudyInstanceUID,
        ReferencedSeriesSequence=[
            item(
                SeriesInstanceUID=source.SeriesInstanceUID,
                ReferencedSOPSequence=source_instances(result.scan),
            ),
            item(SeriesInstanceUID=reference.series_uid, ReferencedSOPSequence=[reference.instance]),
        ],
    )
    sr = new_instance(result, ComprehensiveSRStorage, "SR", series_number=9003)
    sr.update(
        item(
            ContentDate=sr.SeriesDate,
            ContentTime=sr.SeriesTime,
            CompletionFlag="COMPLETE",
            VerificationFlag="UNVERIFIED",
            ReferencedPerformedProcedureStepSequence=[],
            PerformedProcedureCodeSequence=[],
            CurrentRequestedProcedureEvidenceSequence=[evidence],
            ValueType="CONTAINER",
            ConceptNameCodeSequence=_dcm("126000", "Imaging Measurement Report"),
            ContinuityOfContent="SEPARATE",
            ContentTemplateSequence=_template("1500"),
            ContentSequence=[
                *_context(),
                _container(_dcm("126010", "Imaging Measurements"), [_group(result, reference)]),
            ],
        )
    )
    return sr


def _context() -> list[Dataset]:
    english = code("en", "RFC5646", "English")
    procedure = code("25056-3", "LN", "MRI unspecified body region")
    return [
        _coded("HAS CONCEPT MOD", _dcm("121049", "Language of Content Item and Descendants"), english),
        _coded("HAS OBS CONTEXT", _dcm("121005", "Observer Type"), _dcm("121007", "Device")),
        _node("HAS OBS CONTEXT", "UIDREF", _dcm("121012", "Device Observer UID"), UID=_OBSERVER_UID),
        _text("HAS OBS CONTEXT", _dcm("121013", "Device Observer Name"), "liverflow"),
        _coded("HAS CONCEPT MOD", _dcm("121058", "Procedure reported"), procedure),
    ]


def _group(result: Result, reference: SegmentReference) -> Dataset:
    series_uid = source_header(result).SeriesInstanceUID
    tracking_uid = generate_uid(prefix=None)
    content = [
        _text("HAS OBS CONTEXT", _dcm("112039", "Tracking Identifier"), liver_name(result)),
        _node("HAS OBS CONTEXT", "UIDREF", _dcm("112040", "Tracking Unique Identifier"), UID=tracking_uid),
        _coded("CONTAINS", _dcm("121071", "Finding"), LIVER),
        _node(
            "CONTAINS",
            "IMAGE",
            _dcm("121191", "Referenced Segment"),
            ReferencedSOPSequence=[reference.segment],
        ),
        _node("CONTAINS", "UIDREF", _dcm("121232", "Source series for segmentation"), UID=series_uid),
        _coded("HAS CONCEPT MOD", code("363698007", "SCT", "Finding Site"), LIVER),
    ]
    # No number at all for any other status: a viewer would show an imaged volume as "Volume".
    if result.volume_ml is not None:
        content.append(_volume(result.volume_ml, algorithm_name(result)))
    content.append(_text("CONTAINS", _dcm("121106", "Comment"), f"{status_note(result)} {NOTICE}"))
    return _container(_dcm("125007", "Measurement Group"), content, ContentTemplateSequence=_template("1411"))


def _volume(volume_ml: float, algorithm: str) -> Dataset:
    value = item(
        NumericValue=f"{volume_ml:.10g}",
        FloatingPointValue=volume_ml,
        MeasurementUnitsCodeSequence=code("ml", "UCUM", "milliliter"),
    )
    return _node(
        "CONTAINS",
        "NUM",
        code("118565006", "SCT", "Volume"),
        MeasuredValueSequence=[value],
        ContentSequence=[
            _text("HAS CONCEPT MOD", _dcm("111001", "Algorithm Name"), algorithm),
            _text("HAS CONCEPT MOD", _dcm("111003", "Algorithm Version"), __version__),
        ],
    )


def _dcm(value: str, meaning: str) -> list[Dataset]:
    return code(value, "DCM", meaning)


def _template(identifier: str) -> list[Dataset]:
    return [item(MappingResource="DCMR", TemplateIdentifier=identifier)]


def _node(relationship: str, value_type: str, name: list[Dataset], **value: Any) -> Dataset:
    return item(RelationshipType=relationship, ValueType=value_type, ConceptNameCodeSequence=name, **value)


def _text(relationship: str, name: list[Dataset], text: str) -> Dataset:
    return _node(relationship, "TEXT", name, TextValue=text)


def _coded(relationship: str, name: list[Dataset], concept: list[Dataset]) -> Dataset:
    return _node(relationship, "CODE", name, ConceptCodeSequence=concept)


def _container(name: list[Dataset], content: list[Dataset], **more: Any) -> Dataset:
    return _node(
        "CONTAINS", "CONTAINER", name, ContinuityOfContent="SEPARATE", ContentSequence=content, **more
    )

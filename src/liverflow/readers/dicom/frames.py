"""One small record for each slice, the same from classic and from enhanced files."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.uid import UID, ExplicitVRBigEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from liverflow.imaging.volume import Acquisition, Patient
from liverflow.readers.dicom.attributes import Attributes
from liverflow.readers.dicom.contrast import b_value_of, kind_of, says_uncorrected
from liverflow.readers.dicom.files import File
from liverflow.readers.dicom.header import Header, PixelPlace
from liverflow.readers.dicom.units import Scale, scale_of
from liverflow.readers.kind import ImageKind
from liverflow.readers.terms import after_contrast, mr_acquisition

# The functional groups whose attributes describe a frame as a classic header would.
# Legacy Converted images keep echo times and the like in the first two (PS3.3 C.7.6.16.2.25).
_GROUPS = (
    "UnassignedSharedConvertedAttributesSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
    "ConversionSourceAttributesSequence",
    "MRImagingModifierSequence",
    "PixelMeasuresSequence",
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "MRImageFrameTypeSequence",
    "MREchoSequence",
    "MRTimingAndRelatedParametersSequence",
    "MRDiffusionSequence",
    "MRModifierSequence",
    "ContrastBolusUsageSequence",
    "CardiacSynchronizationSequence",
    "CTImageFrameTypeSequence",
    "CTReconstructionSequence",
)
_PLACING = ("ImagePositionPatient", "ImageOrientationPatient", "PerFrameFunctionalGroupsSequence")
_SIEMENS_FRAME_GROUP, _VALUE_MAPPING = 0x002111FE, 0x00409096
_GROUP_TAGS = (*map(Tag, _GROUPS), Tag(_SIEMENS_FRAME_GROUP))
_STORED_AS_IS = (ImplicitVRLittleEndian, ExplicitVRLittleEndian, ExplicitVRBigEndian)


class UnusableError(Exception):
    """Says why an image cannot be a slice of a volume."""


class Series(NamedTuple):
    patient_key: str
    study_uid: str
    uid: str
    number: int | None
    modality: str


class Contrast(NamedTuple):
    """Settings that tell apart the frames at one position."""

    echo_number: float | None
    echo_time_ms: float | None
    b_value: float | None
    inversion_time_ms: float | None
    flip_angle: float | None


class Timing(NamedTuple):
    """What orders the frames at one position when their contrast is the same, the most telling first."""

    temporal_position: float | None
    stack: str
    acquisition: float | None
    trigger_ms: float | None
    acquired: str
    reconstructed: str


class PixelLayout(NamedTuple):
    rows: int
    columns: int
    number_of_frames: int
    bits_allocated: int
    bits_stored: int
    pixel_representation: int

    @property
    def byte_count(self) -> int:
        return self.rows * self.columns * self.number_of_frames * self.bits_allocated // 8


@dataclass(eq=False, slots=True)
class Instance:
    """One file's image."""

    file: File
    uid: str
    place: PixelPlace
    layout: PixelLayout
    inverted: bool
    multi_frame: bool
    cut_short: bool
    padding: tuple[int, ...]  # of CT: the stored value, or range, outside the reconstructed field
    dataset: Dataset | None  # dropped in a large export, and read again for the chosen stack


class Labels(NamedTuple):
    """What the header says of the examination and the sequence."""

    description: str
    body_part: str
    patient: Patient
    acquisition: Acquisition
    repetition_time_ms: float | None
    is_diffusion: bool
    uncorrected: bool
    weighting: str
    kernel: str


@dataclass(frozen=True, eq=False, slots=True)
class Frame:
    instance: Instance
    index: int  # in its file, from 0
    series: Series
    frame_of_reference: str
    position: tuple[float, ...]  # LPS millimetres
    orientation: tuple[float, ...]
    pixel_spacing: tuple[float, ...]  # between rows, then between columns
    stated_step_mm: float  # Spacing Between Slices; 0 if absent
    thickness_mm: float
    kind: ImageKind
    contrast: Contrast
    timing: Timing
    ordinal: int
    instance_number: int | None
    scale: Scale
    labels: Labels


def series_of(top: Attributes) -> Series:
    sop_class = UID(top.text("SOPClassUID")).name
    return Series(
        patient_key=top.text("PatientID") or top.text("PatientName"),
        study_uid=top.text("StudyInstanceUID"),
        uid=top.text("SeriesInstanceUID"),
        number=top.integer("SeriesNumber"),
        modality="CT" if "CT Image" in sop_class else top.text("Modality").upper() or "MR",
    )


def frames_of(file: File, header: Header, top: Attributes, keep_dataset: bool) -> list[Frame]:
    """The frames of a grey image; none for a colour one, or a screenshot or dose report among the slices."""
    if header.pixels is None:
        raise UnusableError("is cut short or damaged: it has no pixel data")
    if (top.integer("SamplesPerPixel") or 1) != 1 or top.text("PhotometricInterpretation").startswith("PAL"):
        return []
    is_placed = any(header.dataset.get(keyword) for keyword in _PLACING)
    if {"SECONDARY", "LOCALIZER"} & set(map(str, top.values("ImageType"))) and not is_placed:
        return []
    bits = _required(top, "BitsAllocated", 1)[0]
    layout = PixelLayout(
        rows=int(_required(top, "Rows", 1)[0]),
        columns=int(_required(top, "Columns", 1)[0]),
        number_of_frames=top.integer("NumberOfFrames") or 1,
        bits_allocated=int(bits),
        bits_stored=int(top.number("BitsStored") or bits),
        pixel_representation=top.integer("PixelRepresentation") or 0,
    )
    place, series = header.pixels, series_of(top)
    padding = top.numbers("PixelPaddingValue") + top.numbers("PixelPaddingRangeLimit")
    available = min(place.length, file.size - place.start - place.offset)
    instance = Instance(
        file,
        top.text("SOPInstanceUID"),
        place,
        layout,
        inverted=top.text("PhotometricInterpretation") == "MONOCHROME1",
        multi_frame="PerFrameFunctionalGroupsSequence" in header.dataset,
        cut_short=place.syntax in _STORED_AS_IS and available < layout.byte_count,
        padding=tuple(map(int, padding)) if series.modality == "CT" else (),
        dataset=header.dataset if keep_dataset else None,
    )
    patient = _patient(top)
    agent_listed = bool(header.dataset.get("ContrastBolusAgentSequence"))
    return [
        _frame(instance, index, frame, series, patient, agent_listed)
        for index, frame in enumerate(described_frames(header.dataset, top, layout.number_of_frames))
    ]


def described_frames(dataset: Dataset, top: Attributes, count: int) -> Iterator[Attributes]:
    own_groups = dataset.get("PerFrameFunctionalGroupsSequence")
    if own_groups is None and count == 1:
        yield top
        return
    if len(own_groups or ()) != count:
        raise UnusableError(f"has {count} frames but positions for {len(own_groups or ())}")
    for shared_groups in dataset.get("SharedFunctionalGroupsSequence") or ():
        top = _with_groups(top, shared_groups)
    for groups in own_groups or ():
        yield _with_groups(top, groups)


def _with_groups(frame: Attributes, groups: Dataset) -> Attributes:
    for group in _GROUP_TAGS:
        if group in groups and groups[group].VR == "SQ" and groups[group].value:
            frame = frame.overlaid(groups[group].value[0])
    return frame.overlaid(groups) if _VALUE_MAPPING in groups else frame


def _frame(
    instance: Instance, index: int, frame: Attributes, series: Series, patient: Patient, agent_listed: bool
) -> Frame:
    is_ct = series.modality == "CT"
    acquisition = Acquisition() if is_ct else _mr_acquisition(frame)
    kind = kind_of(frame, is_ct=is_ct, fat_turns=acquisition.fat_turns)
    if kind.tiled_by and not frame.values("ImagePositionPatient"):
        raise UnusableError(tiling_refusal(kind))
    orientation = _required(frame, "ImageOrientationPatient", 6)
    row, column = orientation[:3], orientation[3:]
    skew = sum(a * b for a, b in zip(row, column, strict=True))
    if not all(abs(error) < 0.02 for error in (math.hypot(*row) - 1, math.hypot(*column) - 1, skew)):
        raise UnusableError("has an ImageOrientationPatient that is not two perpendicular directions")
    pixel_spacing = _required(frame, "PixelSpacing", 2)
    if min(pixel_spacing) <= 0:
        raise UnusableError("has a PixelSpacing that is not above 0")
    b_value = None if is_ct else b_value_of(frame)
    is_enhanced = after_contrast(
        frame.text("SeriesDescription"),
        "listed" if agent_listed else frame.text("ContrastBolusAgent"),
        frame.text("ContrastBolusAgentAdministered"),
    )
    acquisition = replace(acquisition, dixon_type=kind.dixon_type, after_contrast=is_enhanced)
    instance_number = frame.integer("InstanceNumber")
    return Frame(
        instance=instance,
        index=index,
        series=series,
        frame_of_reference=frame.text("FrameOfReferenceUID"),
        position=_required(frame, "ImagePositionPatient", 3),
        orientation=orientation,
        pixel_spacing=pixel_spacing,
        stated_step_mm=abs(frame.number("SpacingBetweenSlices") or 0),
        thickness_mm=frame.number("SliceThickness") or 0,
        kind=kind,
        contrast=Contrast(
            frame.number("EchoNumbers"),
            acquisition.echo_time_ms,
            b_value,
            frame.number("InversionTimes") or frame.number("InversionTime"),
            frame.number("FlipAngle"),
        ),
        timing=Timing(
            frame.number("TemporalPositionIndex") or frame.number("TemporalPositionIdentifier"),
            frame.text("StackID"),
            frame.number("FrameAcquisitionNumber") or frame.number("AcquisitionNumber"),
            frame.number("NominalCardiacTriggerDelayTime") or frame.number("TriggerTime"),
            frame.text("FrameAcquisitionDateTime")
            or frame.text("AcquisitionDate") + frame.text("AcquisitionTime"),
            frame.text("ContentDate") + frame.text("ContentTime"),
        ),
        ordinal=(instance_number or 0) * instance.layout.number_of_frames + index,
        instance_number=instance_number,
        scale=scale_of(frame, kind.derivation == "map" and not is_ct, kind.quantity),
        labels=Labels(
            description=frame.text("SeriesDescription") or frame.text("ProtocolName"),
            body_part=frame.text("BodyPartExamined"),
            patient=patient,
            acquisition=acquisition,
            repetition_time_ms=frame.number("RepetitionTime"),
            is_diffusion=bool(b_value) or "DIFFUSION" in frame.text("ImageType"),
            uncorrected=says_uncorrected(frame, kind),
            weighting=frame.text("AcquisitionContrast"),
            kernel=frame.text("ConvolutionKernel"),
        ),
    )


def _mr_acquisition(frame: Attributes) -> Acquisition:
    nucleus = frame.text("ImagedNucleus") or frame.text("ResonantNucleus") or "H"
    frequency = frame.number("ImagingFrequency") or frame.number("TransmitterFrequency")
    return mr_acquisition(
        frame.number("EffectiveEchoTime") or frame.number("EchoTime"),
        frame.number("MagneticFieldStrength"),
        frequency if nucleus.strip("1") == "H" else None,
    )


def tiling_refusal(kind: ImageKind) -> str:
    what = (
        "a Siemens mosaic" if kind.tiled_by == "Siemens" else f"a {kind.tiled_by} grid of slices in one image"
    )
    return f"is {what}, which is not supported; convert it with dcm2niix"


def _required(frame: Attributes, keyword: str, count: int) -> tuple[float, ...]:
    numbers = frame.numbers(keyword)
    if len(numbers) != count or max(map(abs, numbers)) > 1e9:
        raise UnusableError(f"has no valid {keyword}")
    return numbers


def _patient(top: Attributes) -> Patient:
    """Heights and weights that no patient has are left out: they are placeholders or slips."""
    size = top.number("PatientSize") or 0
    height_cm = round(size * 100, 2) if size < 3 else size  # metres, but often typed in centimetres
    weight_kg = top.number("PatientWeight") or 0
    return Patient(
        patient_id=top.text("PatientID") or None,
        study_date=top.text("StudyDate") or None,
        height_cm=height_cm if 30 <= height_cm <= 275 else None,
        weight_kg=weight_kg if 1 < weight_kg <= 500 else None,
    )

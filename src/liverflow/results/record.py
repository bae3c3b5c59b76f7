"""The record of a result. `result.json` is its encoding, and `schema.py` makes the JSON Schema from it.

A field that the first release did not write has a default, so that these types read every release's file.
"""

# msgspec copies a mutable default for each instance.

import json
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from liverflow.anatomy.structures import Role
from liverflow.measurements.diameter import Point
from liverflow.measurements.enhancement import Enhancement
from liverflow.measurements.figures import Measurements
from liverflow.measurements.lesions import Burden
from liverflow.measurements.maps import Alignment, MapFigures
from liverflow.measurements.resection import Resection
from liverflow.modelfile import Provenance
from liverflow.segmentation.findings import Finding, Status
from liverflow.segmentation.regions import OriginKind, SuppliedLabel

FORMAT_VERSION = 2  # of `result.json` and of the history beside it
RESULT_NAME = "result.json"

Size = Annotated[float, Meta(ge=0, le=1e15)]
Interval = tuple[Size, Size]
FileName = Annotated[str, Meta(pattern=r"^(?!.*\.\./)[\w.][\w./+ -]{0,200}$")]  # in the result's folder
Stored = TypeVar("Stored")


class OriginRecord(Struct, frozen=True):
    """How a region was made."""

    kind: OriginKind
    model: Provenance | None = None
    path: str | None = None
    labels: tuple[SuppliedLabel, ...] = ()
    note: str | None = None
    is_estimate: bool = False


class _RegionRecord(Struct, frozen=True, kw_only=True):
    status: Status
    volume_ml: Annotated[Size | None, Meta(description="Null unless the status is ok.")]
    volume_interval_ml: Interval | None = None
    imaged_volume_ml: Size | None
    findings: tuple[Finding, ...]
    origin: OriginRecord | None = None
    measurements: Measurements | None
    # Of the liver and its parts. Only confirmed lesions count.
    lesion_volume_ml: Size | UnsetType | None = UNSET
    functional_volume_ml: float | UnsetType | None = UNSET


class StructureRecord(_RegionRecord, frozen=True, kw_only=True):
    """A region other than the liver."""

    title: str
    role: Role
    share_percent: Size | None
    share_interval_percent: Interval | None
    share_basis: Annotated[
        Literal["total", "functional"],
        Meta(description="Whether the share counts lesions, or leaves them out."),
    ] = "total"
    functional_share_percent: Size | UnsetType | None = UNSET
    # Those of `Region.figures`, which a remnant and a graft have.
    operation: str | UnsetType | None = UNSET
    resected_segments: tuple[int, ...] | UnsetType = UNSET
    functional_liver_ml: float | UnsetType | None = UNSET
    standard_urata_percent: float | UnsetType | None = UNSET
    standard_urata_interval_percent: Interval | UnsetType | None = UNSET
    standard_vauthey_percent: float | UnsetType | None = UNSET
    standard_vauthey_interval_percent: Interval | UnsetType | None = UNSET
    recipient_weight_kg: float | UnsetType | None = UNSET
    graft_to_recipient_percent: float | UnsetType | None = UNSET
    graft_to_recipient_interval_percent: Interval | UnsetType | None = UNSET


class LesionRecord(Struct, frozen=True, kw_only=True):
    """One lesion. A candidate is a model's proposal, and enters no other figure."""

    number: int
    status: Literal["candidate", "confirmed"]
    outline_status: Annotated[Status, Meta(description="Volume and diameter are null unless this is ok.")]
    volume_ml: Size | None
    imaged_volume_ml: Size | None
    longest_diameter_mm: Size | None
    diameter_ends_mm: tuple[Point, Point]
    diameter_slice: int | None
    diameter_image: str | None = None
    position_mm: Point
    segment: int | None
    maps: Annotated[dict[str, float | None], Meta(description="The median of each map.")] = {}
    tracking_uid: str | None
    follows: tuple[str, ...] | None = None
    findings: tuple[Finding, ...] = ()
    origin: OriginRecord


class StackRecord(Struct, frozen=True):
    """A series that was segmented."""

    id: str | None
    series_number: int | None
    series_uid: str | None
    description: str | None
    shape: tuple[int, int, int]
    spacing_mm: Annotated[tuple[Size, Size, Size] | None, Meta(description="Null for a picture.")]


class SeriesRecord(Struct, frozen=True):
    """One series of the exam. The status, volumes and findings are its liver's."""

    stack: StackRecord
    status: Status | Literal["failed"]
    volume_ml: Size | None
    imaged_volume_ml: Size | None
    findings: tuple[Finding, ...]
    folder: Annotated[str | None, Meta(description="Of its files, from the result's folder.")]
    offset_mm: Annotated[
        tuple[float, ...] | None, Meta(description="Of its liver from the result's, in RAS.")
    ]


class SequenceRecord(Struct, frozen=True, omit_defaults=True):
    """What the header, a sidecar or a BIDS name says of the sequence, to compare it between visits."""

    name: Annotated[str | None, Meta(description="A fingerprint of its description.")] = None
    bids_name: str | None = None
    echo_time_ms: float | None = None
    field_strength_t: float | None = None
    dixon_type: str | None = None
    after_contrast: bool | None = None
    slice_step_mm: float | None = None


class ScanIdentity(Struct, frozen=True):
    """A digest of the scan's voxels, and their place in the patient, both in RAS order."""

    voxels: Annotated[str, Meta(pattern=r"^[0-9a-f]{32}$")]
    affine: Annotated[tuple[tuple[float, float, float, float], ...], Meta(min_length=3, max_length=3)]


class MapDetails(Struct, frozen=True):
    image: str | None
    stack_id: str | None
    units: str | None
    alignment: Alignment | None
    offset_mm: tuple[float, ...] | None
    iron_field_t: float | None


class Review(Struct, frozen=True):
    """The verdict that stands; or, while none does, the word that a reviewer has skipped the result."""

    verdict: Literal["accepted", "rejected", "skipped"]
    reviewer: str
    time: str  # ISO 8601
    mask_sha256: str  # the `Region.checksum` of the liver on which it was given
    note: str | None = None


class Note(Struct, frozen=True):
    author: str
    time: str
    text: str


class Automatic(Struct, frozen=True):
    """The liver as the model found it."""

    status: Status
    volume_ml: Size | None
    imaged_volume_ml: Size | None
    model: Provenance | None
    area_pixels: int | UnsetType | None = UNSET
    file: str | None = None


class ImageFile(Struct, frozen=True):
    """A file that an option names. It goes by its content, as its path may name the patient."""

    digest: Annotated[str, Meta(pattern=r"^[0-9a-f]{32}$")]
    size_bytes: int | None = None


# A file, the ID of a series, or None for an image in memory, which cannot be had again.
StoredImage = ImageFile | str | None


class StoredOptions(Struct, frozen=True, omit_defaults=True):
    """The options that were set."""

    formats: tuple[str, ...]
    series: str | None = None  # only where it asks for several
    identify: bool = False
    structures: tuple[str, ...] = ()
    resect: tuple[int, ...] | None = None
    recipient_weight_kg: float | None = None
    height_cm: float | None = None
    weight_kg: float | None = None
    fat_fraction: bool | dict[str, StoredImage] = False
    maps: dict[str, StoredImage] = {}
    pixel_mm: float | None = None
    labels: tuple[int, ...] | None = None
    roles: dict[int, str] | None = None


class Program(Struct, frozen=True):
    name: Literal["liverflow"]
    version: str


class Record(_RegionRecord, frozen=True, kw_only=True):
    """The result of one scan. The status, volumes, findings, origin and measurements are the liver's."""

    format_version: Annotated[int, Meta(ge=1)]
    input: str | None
    stack: StackRecord
    modality: Annotated[Literal["MR", "CT"], Meta(description="MR unless the scan is known to be CT.")] = "MR"
    synthetic: bool
    mask_supplied: bool
    supplied_mask: str | None
    structures: dict[str, StructureRecord] = {}
    lesions: Annotated[
        tuple[LesionRecord, ...], Meta(description="Those proposed or marked. The liver may hold others.")
    ] = ()
    lesion_burden: Burden | None = None
    operations: Annotated[tuple[Resection, ...], Meta(description="Each named one, and the one chosen.")] = ()
    maps: Annotated[dict[str, dict[str, MapFigures]], Meta(description="By map, then by structure.")] = {}
    map_details: dict[str, MapDetails] = {}
    series: tuple[SeriesRecord, ...] = ()
    enhancement: Annotated[tuple[Enhancement, ...], Meta(description="By phase, in order of time.")] = ()
    review: Review | None = None
    notes: tuple[Note, ...] = ()
    program: Program
    model: Provenance | None
    notice: str
    patient_id: str | UnsetType | None = UNSET
    study_date: str | UnsetType | None = UNSET
    sequence: SequenceRecord = SequenceRecord()
    # Only in a result's folder.
    revision: Annotated[int | UnsetType, Meta(description="The latest of the history.")] = UNSET
    scan: ScanIdentity | UnsetType = UNSET
    options: StoredOptions | UnsetType = UNSET
    automatic: Automatic | UnsetType = UNSET
    shipped_model: bool | UnsetType = UNSET
    files: Annotated[dict[FileName, str], Meta(description="The SHA-256 of each output.")] = {}
    kept_files: tuple[str, ...] = ()

    @property
    def is_corrected(self) -> bool:
        """Whether any of its masks is a person's."""
        origins = [region.origin for region in self.structures.values()]
        return self.mask_supplied or any(origin and origin.kind != "model" for origin in origins)


class SliceRecord(Record, frozen=True, kw_only=True):
    """The result of one scan. Only that of a single slice has an area, and it has no volume."""

    area_cm2: Size | None = None
    area_pixels: int | None = None


def encoded(value: object, *, indent: int | None = None) -> bytes:
    """As JSON. Python's own encoder does it, as msgspec's refuses a file's name that is not valid text."""
    plain = msgspec.to_builtins(value, str_keys=True, enc_hook=_plain)
    return json.dumps(plain, indent=indent).encode() + b"\n"


def _plain(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else str(value)  # numpy's numbers, and paths


def decoded(content: bytes, kind: type[Stored]) -> Stored | None:
    """None if it is damaged."""
    try:
        return converted(json.loads(content), kind)
    except (ValueError, RecursionError):
        return None


def converted(value: object, kind: type[Stored]) -> Stored | None:
    """JSON values as a `kind`; None if they do not fit it."""
    try:
        return msgspec.convert(value, kind, str_keys=True, dec_hook=lambda path_type, text: path_type(text))
    except (msgspec.ValidationError, UnicodeError):
        return None


def record_of(value: dict[str, Any]) -> Record | None:
    """The content of a `result.json`; None if it is damaged."""
    return converted(value, SliceRecord if "area_pixels" in value else Record)

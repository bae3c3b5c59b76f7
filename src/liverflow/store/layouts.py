"""What the store relies on in its JSON files. One that does not fit counts as damaged."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from msgspec import Meta, ValidationError, convert

from liverflow.modelfile import Provenance
from liverflow.segmentation.findings import Finding, Status
from liverflow.segmentation.regions import SuppliedLabel

_Size = Annotated[float, Meta(ge=0, le=1e15)]
_Triple = tuple[_Size, _Size, _Size]
_Name = Annotated[str, Meta(pattern=r"\A(?!.*\.\./)[\w.][\w./+ -]{0,200}\Z")]  # of a file in the folder
_Path = Annotated[str, Meta(pattern=r"\A(?:[^\0/\\]{0,255}(?:[/\\]|\Z))*\Z")]
_Trails = list[Annotated[str, Meta(pattern=r"\A[\w./: $-]*\Z")]]
_Numbers = dict[str, float | None]


class _Origin(TypedDict):
    kind: str
    model: Provenance | None
    labels: list[SuppliedLabel]
    note: str | None


class _Fat(TypedDict):
    median_percent: float


class _Measurements(TypedDict):
    signal: _Numbers
    labels: list[dict[str, Any]]
    standard_volume: NotRequired[dict[str, Any] | None]
    fat_fraction: NotRequired[_Fat | None]


class _Checked(TypedDict):
    status: Status
    findings: list[Finding]
    factors: NotRequired[tuple[_Size, _Size] | None]


class _Measured(_Checked):
    volume_ml: _Size | None
    imaged_volume_ml: _Size | None
    volume_interval_ml: NotRequired[tuple[_Size, _Size] | None]
    share_interval_percent: NotRequired[tuple[float, float] | None]
    measurements: _Measurements | None


class _Structure(_Measured):
    role: str
    origin: _Origin


class _Stack(TypedDict):
    id: str | None
    series_number: int | None
    series_uid: str | None
    description: str | None
    shape: tuple[int, int, int]
    spacing_mm: _Triple | None


class _Review(TypedDict):
    verdict: Literal["accepted", "rejected", "skipped"]
    reviewer: str
    time: str
    mask_sha256: str
    note: str | None


class _Program(TypedDict):
    version: str


class FirstRecord(_Measured):
    """`result.json`, as the first release wrote it."""

    input: _Path | None
    stack: _Stack
    synthetic: bool
    mask_supplied: bool
    supplied_mask: str | None
    program: _Program
    model: Provenance | None
    files: dict[_Name, str]
    kept_files: list[str]
    patient_id: NotRequired[str | None]
    study_date: NotRequired[str | None]
    origin: NotRequired[_Origin]
    structures: NotRequired[dict[str, _Structure]]
    maps: NotRequired[dict[str, dict[str, _Numbers]]]
    review: NotRequired[_Review | None]


class _Image(TypedDict):
    digest: str


class _Options(TypedDict, total=False):
    structures: list[str]
    resect: list[int]
    recipient_weight_kg: float
    height_cm: float
    weight_kg: float
    fat_fraction: bool | dict[str, _Image | _Path | None]
    maps: dict[str, _Image | _Path | None]
    pixel_mm: float
    labels: list[int]
    roles: dict[Annotated[str, Meta(pattern=r"\A[0-9]{1,9}\Z")], str]


class _StoredOptions(_Options):
    formats: list[str]


class _Identity(TypedDict):
    voxels: str
    affine: Annotated[list[tuple[float, float, float, float]], Meta(min_length=3, max_length=3)]


class _Automatic(TypedDict):
    status: Status
    imaged_volume_ml: _Size | None
    model: Provenance | None


class _Sequence(TypedDict, total=False):
    echo_time_ms: float
    field_strength_t: float
    slice_step_mm: float


class Record(FirstRecord):
    options: _StoredOptions
    scan: _Identity | None
    measured_files: dict[_Path, str | None]
    other_files: NotRequired[dict[str, str | None]]
    trails: NotRequired[dict[str, _Trails]]
    sequence: NotRequired[_Sequence]
    automatic: NotRequired[_Automatic]
    unreviewed: NotRequired[_Checked]


class Marker(TypedDict, total=False):
    format_version: int
    root: _Path | None
    root_trails: _Trails
    raw_link: str | None
    summaries: dict[_Name, list[str]]


class Run(TypedDict, total=False):
    cause: str
    repeats: _Name


class StoredRow(TypedDict):
    """What the types of `Row` do not say."""

    input: _Path
    status: Literal["ok", "partial", "doubtful", "no_liver", "failed", "pending", "left_out"]
    folder: Annotated[str, Meta(pattern=r"\A[^\0./][^\0]{0,254}\Z")] | None
    volume_interval_ml: tuple[_Size, _Size] | None
    trails: _Trails
    sequence: _Sequence


def fits(value: object, layout: object) -> bool:
    try:
        convert(value, layout)
    except (ValidationError, UnicodeError):
        return False
    return True

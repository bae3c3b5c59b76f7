"""A scan in memory: voxels, geometry, and where they came from."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from pydicom import Dataset

Array = NDArray[Any]
Mask = NDArray[np.bool_]
DixonType = Literal["water", "fat", "in_phase", "opposed_phase"]
Derivation = Literal["map", "subtraction", "projection"]
Quantity = Literal["pdff", "r2star", "t2star"]
CT_FLOOR_HU = -1024  # also stands for the padding outside the reconstructed field
PROTON_MHZ_PER_T = 42.577
_FAT_SHIFT_KHZ_PER_T = 3.4e-3 * PROTON_MHZ_PER_T  # the main fat peak lies 3.4 ppm from water


@dataclass(frozen=True)
class DicomFrame:
    """The DICOM image behind one slice."""

    header: Dataset  # pixel data may be absent; frames of one enhanced file share the object
    frame_number: int | None = None  # from 1, in a multi-frame file
    instance_number: int | None = None  # the file's


@dataclass(frozen=True)
class Acquisition:
    """What the header says of the sequence; None where it is silent."""

    echo_time_ms: float | None = None
    field_strength_t: float | None = None
    dixon_type: DixonType | None = None
    after_contrast: bool | None = None
    imaging_frequency_mhz: float | None = None

    @property
    def exact_field_t(self) -> float | None:
        """By the Imaging Frequency where there is one: Magnetic Field Strength says 3 for 2.89."""
        frequency_mhz = self.imaging_frequency_mhz
        return frequency_mhz / PROTON_MHZ_PER_T if frequency_mhz else self.field_strength_t

    @property
    def fat_turns(self) -> float | None:
        """How often fat has turned against water at the echo: 0.5 is opposed, and 1 in phase."""
        if not self.echo_time_ms or not self.exact_field_t:
            return None
        return self.echo_time_ms * self.exact_field_t * _FAT_SHIFT_KHZ_PER_T


@dataclass(frozen=True)
class Patient:
    """The identifiers reach a non-DICOM output only when the user asks."""

    patient_id: str | None = field(default=None, repr=False)
    study_date: str | None = field(default=None, repr=False)
    height_cm: float | None = None
    weight_kg: float | None = None


@dataclass(frozen=True)
class SizeConflict:
    """Two fields of a header that give different voxel sizes, or different slice steps."""

    used_name: str
    used_mm: tuple[float, ...]
    other_name: str
    other_mm: tuple[float, ...]


@dataclass(frozen=True)
class Source:
    """Where a volume came from."""

    path: Path | None = None  # as the user gave it
    name: str | None = None  # what outputs call it, if not by its path
    stack_id: str | None = None  # what `--series` takes
    series_number: int | None = None
    series_uid: str | None = None
    frame_of_reference: str | None = None  # positions compare only within one
    description: str | None = None
    acquisition: Acquisition = Acquisition()
    patient: Patient = Patient()
    patient_name: str = field(default="", repr=False)  # only so that outputs can leave it out
    # One for each index k. The voxel array[i, j, k] is column i and row j of frame k.
    dicom_frames: tuple[DicomFrame, ...] = field(default=(), repr=False)
    # Of a NIfTI scan, as stored: a mask copies its forms and units.
    nifti_header: bytes | None = field(default=None, repr=False)
    # Of a NIfTI scan whose qform differs from the sform in its affine. Programs built on ITK may take it.
    qform: Array | None = field(default=None, repr=False, compare=False)
    size_conflict: SizeConflict | None = None
    derivation: Derivation | None = None
    uncorrected: bool = False  # stored without distortion correction
    # Of a scanner's map: what it shows, the units of the voxels as read, and whether only custom gives them.
    quantity: Quantity | None = None
    units: str | None = None
    units_assumed: bool = False
    study_has_maps: bool = False  # saves listing the study again to look for them
    slice_thickness_mm: float | None = None
    synthetic: bool = False
    is_picture: bool = False  # rows and columns with no pixel size: the affine gives only their directions
    in_colour: bool = False
    # The voxels that were NaN or infinite, and now hold the background.
    missing: Mask | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, eq=False)
class Volume:
    """A read-only 3D array and the affine from its indices to RAS+ patient millimetres."""

    array: Array
    affine: Array
    source: Source = Source()
    is_ct: bool = False  # the voxels are Hounsfield units, from `CT_FLOOR_HU` up once they are read

    def __post_init__(self) -> None:
        for name, dtype in (("array", None), ("affine", np.float64)):
            view = np.asarray(getattr(self, name), dtype=dtype).view()
            view.flags.writeable = False
            object.__setattr__(self, name, view)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def modality(self) -> Literal["CT", "MR"]:
        return "CT" if self.is_ct else "MR"

    @property
    def spacing_mm(self) -> Array:
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    @property
    def is_slice(self) -> bool:
        return min(self.shape) == 1

    def position_mm(self, index: Iterable[float]) -> tuple[float, float, float]:
        """In RAS, of a voxel or of a place between voxels."""
        right, anterior, superior = (self.affine[:3] @ [*index, 1]).tolist()
        return right, anterior, superior

    def rows_and_columns(self, array: Array) -> Array:
        """An array on a single slice's grid, laid out as a picture of that slice is."""
        plane = array.squeeze(axis=2 - self.shape[::-1].index(1))
        return plane if self.source.is_picture else plane.T

    def with_array(self, array: Array) -> Volume:
        """Other voxels on the same grid."""
        return Volume(array, self.affine, self.source, self.is_ct)

"""What a scan holds before its voxels are read, and the choice of one stack."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from liverflow.errors import InputError
from liverflow.imaging.volume import Source, Volume
from liverflow.readers.kind import ImageKind
from liverflow.readers.refusals import name_of, printable
from liverflow.readers.voxels import ONE_SLICE, as_scan

Progress = Callable[[int, int], None]
ImageId = tuple[str, int | None]  # a SOP Instance UID, and a frame of a multi-frame file
_MAX_LISTED = 12


@dataclass(frozen=True)
class Study:
    """The DICOM files of one study of one patient."""

    files: tuple[Path, ...] = field(repr=False)  # loose files, or the one zip that holds them
    study_uid: str
    folder: Path  # the deepest folder that holds them all, or that zip
    # Tells two patients apart inside one zip, and when an anonymiser gave both one study UID.
    patient_key: str = field(default="", repr=False)
    members: tuple[int, ...] | None = field(default=None, repr=False)  # of that zip; None for all


class Protocol(NamedTuple):
    """What the images of one acquisition share."""

    repetition_time_ms: float | None = None
    flip_angle: float | None = None
    started: str = ""  # as DICOM writes a time, or a date and a time

    def seconds_from(self, other: "Protocol") -> int:
        """0 where either gives no time."""
        times = [re.match(r"(?:\d{8})?(\d\d)(\d\d)(\d\d)(?!\d)", each.started) for each in (self, other)]
        seconds = [3600 * int(time[1]) + 60 * int(time[2]) + int(time[3]) for time in times if time]
        return max(seconds, default=0) - min(seconds, default=0)


@dataclass(frozen=True, eq=False)
class Stack:
    """Parallel slices of one contrast at one time: what becomes a `Volume`."""

    source: Source  # without `dicom_frames`, which come with the voxels
    shape: tuple[int, ...]
    spacing_mm: tuple[float, ...]
    plane: str  # axial, coronal or sagittal, whichever is nearest
    read_voxels: Callable[[], Volume] = field(repr=False)
    traits: tuple[str, ...] = ()  # for people: what tells it from its neighbours, such as "phase"
    fault: str | None = None  # why it cannot be loaded, as far as the headers show
    modality: str | None = None
    study_uid: str | None = None
    patient_key: str | None = field(default=None, repr=False)
    kind: ImageKind = field(default_factory=ImageKind)
    time_point: int = 0  # in a dynamic series, from 0
    protocol: Protocol = field(default_factory=Protocol)
    images: tuple[ImageId, ...] = field(default=(), repr=False)

    @property
    def refusal(self) -> str | None:
        """Why it cannot be a scan. Any single slice can still be a map."""
        name = f"series {self.source.stack_id} " if self.source.stack_id else ""
        if self.fault or self.shape[2] > 1:
            return self.fault
        if self.kind.is_localiser:
            return f"{name}is one slice of a localiser"
        return None if self.plane == "axial" else name + ONE_SLICE

    def load(self) -> Volume:
        if self.refusal:
            raise InputError(f"{name_of(self.source.path)}: {self.refusal}")
        return as_scan(self.read_voxels())


def choose(stacks: Sequence[Stack], series: str | None = None) -> Stack:
    """The first of `stacks`, or the first with `series` as its stack ID, series number or series UID."""
    name = name_of(stacks[0].source.path)
    if series is not None:
        known = _listed([stack.source.stack_id for stack in stacks if stack.source.stack_id])
        stacks = [stack for stack in stacks if str(series) in _names(stack.source)]
        if not stacks:
            raise InputError(f"{name}: has no series {series!r}; it has {known or 'a single volume'}")
    patients = {stack.patient_key for stack in stacks}
    studies = {stack.study_uid for stack in stacks if stack.modality == stacks[0].modality}
    if len(patients) > 1 or len(studies) > 1:
        best_of_each = {(stack.patient_key, stack.study_uid): stack for stack in reversed(stacks)}
        count = f"{len(patients)} patients" if len(patients) > 1 else f"{len(studies)} studies"
        listed = _listed(sorted(_visit(stack) for stack in best_of_each.values()))
        raise InputError(f"{name}: holds {count}: {listed}; choose with --series, or run `liverflow batch`")
    best = stacks[0]
    if series is None and best.kind.surely_derived and not best.refusal:
        raise InputError(
            f"{name}: has no acquired image to segment: by its Image Type, series {best.source.stack_id} is "
            f"a {best.kind.derivation}; export the images that it was made from, or take it with --series"
        )
    return best


def _names(source: Source) -> set[str]:
    names = (source.stack_id, source.series_number, source.series_uid)
    return {str(name) for name in names if name is not None}


def _visit(stack: Stack) -> str:
    patient = printable(stack.patient_key or "no ID")
    date = printable(stack.source.patient.study_date or "no date")
    return f"{patient} ({date}, series {stack.source.stack_id})"


def _listed(names: Sequence[str]) -> str:
    return ", ".join([*names[:_MAX_LISTED], *(["..."] if len(names) > _MAX_LISTED else [])])

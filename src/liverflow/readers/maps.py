"""Reading a quantitative map: in real units, with NaN kept, and perhaps a single slice."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Quantity, Volume
from liverflow.measurements.fill import without_blank_planes
from liverflow.readers.bids_names import suffix_of
from liverflow.readers.images.formats import is_image_file
from liverflow.readers.refusals import check_affine, check_size, name_of
from liverflow.readers.scans import list_stacks
from liverflow.readers.sidecar import Sidecar, sidecar_of
from liverflow.readers.stack import Stack, Study, choose
from liverflow.readers.units import KNOWN_MAPS, customary_factor, factor_from, is_unit, known_map

_LARGEST_VALUE = 1e30  # ITK gives the largest float for a division by zero


def names_a_stack(image: object) -> bool:
    """Digits and dots are a stack ID or a series UID, and never a path."""
    return isinstance(image, str | int) and bool(re.fullmatch(r"\d+(\.\d+)*", str(image)))


def read_map(name: str, image: object, scan: Volume, study: Path | Study | None) -> Volume:
    """`image` is a path, a stack of the `study`, an array on the scan's grid, or an image in memory.

    A known map comes in its own unit if its source names any that can be converted.
    """
    found = _read(name, image, scan, study)
    key, units = found.source.quantity or known_map(name), found.source.units
    if key and units and (factor := factor_from(units, key)):
        return _scaled(found, factor, units=KNOWN_MAPS[key].unit)
    return found


def _read(name: str, image: object, scan: Volume, study: Path | Study | None) -> Volume:
    if isinstance(image, np.ndarray):
        if image.shape != scan.shape:
            raise InputError(f"the map {name} has the shape {image.shape}, and the scan {scan.shape}")
        image = Volume(image, scan.affine)
    if isinstance(image, Volume):
        return _as_map(image)
    if names_a_stack(image):
        if study is None:
            raise InputError(f"the map {name} names series {image}, but the scan is a single volume")
        return load_map(choose(list_stacks(study), str(image)))
    if isinstance(image, str | PathLike) and not str(image):
        raise InputError(f"the map {name} names no file")
    if isinstance(image, str | PathLike) and _is_parametric_map(Path(image)):
        from liverflow.readers.map_dicom import read_parametric_map

        return _as_map(read_parametric_map(Path(image)))
    return load_map(_only_map(name, list_stacks(image)))


def load_map(stack: Stack) -> Volume:
    if stack.fault:
        raise InputError(f"{name_of(stack.source.path)}: {stack.fault}")
    return _as_map(stack.read_voxels())


def scanner_maps(scan: Volume, study: Path | Study | None) -> dict[Quantity, Stack]:
    """The best map of each quantity in the scan's own study."""
    if study is None or not scan.source.study_has_maps:
        return {}
    stacks = sorted(same_study(scan, study), key=lambda stack: bool(stack.fault))
    return {stack.source.quantity: stack for stack in reversed(stacks) if stack.source.quantity}


def same_study(scan: Volume, study: Path | Study) -> list[Stack]:
    stacks = list_stacks(study)
    own = {
        (stack.patient_key, stack.study_uid)
        for stack in stacks
        if (stack.source.series_uid, stack.source.patient) == (scan.source.series_uid, scan.source.patient)
    }
    return [stack for stack in stacks if (stack.patient_key, stack.study_uid) in own]


def _is_parametric_map(path: Path) -> bool:
    """By the class in its file meta information, which the readers of scans pass over."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return b"DICM" in (start := file.read(256)) and b"1.2.840.10008.5.1.4.1.1.30" in start
    return False


def _only_map(name: str, stacks: Sequence[Stack]) -> Stack:
    quantity = known_map(name)
    fitting = [stack for stack in stacks if quantity and stack.source.quantity == quantity]
    fitting = fitting or [stack for stack in stacks if stack.source.derivation == "map"] or list(stacks)
    if len(fitting) > 1:
        raise InputError(
            f"{name_of(stacks[0].source.path)}: holds {len(fitting)} images that could be the map {name}; "
            "give one alone, or the ID of one of the scan's series"
        )
    return fitting[0]


def _as_map(image: Volume) -> Volume:
    source, array = image.source, image.array
    if array.ndim != 3 or array.dtype.kind not in "iufb":
        raise InputError(f"{name_of(source.path)}: a map must be a volume of real numbers")
    check_size(name_of(source.path), image.shape)
    check_affine(name_of(source.path), image.affine)
    if source.missing is not None:
        array = np.where(source.missing, np.nan, array)
    image = Volume(_without_fill(array), image.affine, source)
    return _as_described(image) if source.path and is_image_file(source.path) and not source.units else image


def _as_described(image: Volume) -> Volume:
    """With what its sidecars and its BIDS suffix say, by the rule that holds for a DICOM header."""
    sidecar = sidecar_of(image.source.path)
    quantity, units = sidecar.kind.quantity, sidecar.text("Units")
    described = {"acquisition": sidecar.acquisition, "quantity": quantity}
    if is_unit(units):
        return _scaled(image, 1, units=units, **described)
    if quantity:
        is_whole = np.array_equal(image.array, np.rint(image.array), equal_nan=True)
        factor = customary_factor(quantity, sidecar.text("Manufacturer"), as_stored=is_whole)
        factor *= _philips_display_factor(sidecar)
        return _scaled(image, factor, units=KNOWN_MAPS[quantity].unit, units_assumed=True, **described)
    suffix = suffix_of(sidecar.image) or ""
    key = known_map(suffix) if suffix.endswith("map") and not sidecar.fault else None
    return _scaled(image, 1, units=KNOWN_MAPS[key].bids_unit if key else None, **described)


def _philips_display_factor(sidecar: Sidecar) -> float:
    """By default dcm2niix divides the values that the console shows by two slopes of Philips'."""
    if not sidecar.number("UsePhilipsFloatNotDisplayScaling") or sidecar.number("PhilipsRWVSlope"):
        return 1.0
    return (sidecar.number("PhilipsRescaleSlope") or 1.0) * (sidecar.number("PhilipsScaleSlope") or 1.0)


def _scaled(image: Volume, factor: float, **described: Any) -> Volume:
    array = image.array if factor == 1 else image.array * factor
    return Volume(array, image.affine, replace(image.source, **described))


def _is_sound(array: Array) -> bool:
    """Whether it holds no huge value, and no signalling NaN, of which any later sum would warn."""
    try:
        with np.errstate(invalid="raise", over="raise"):
            array.sum()
    except FloatingPointError:
        return False
    return not any(abs(float(end.reduce(array, axis=None))) > _LARGEST_VALUE for end in (np.fmin, np.fmax))


@np.errstate(invalid="ignore")
def _without_fill(array: Array) -> Array:
    """NaN for what only stands in for a value, such as the zeros that fill a slab up to a scan's grid."""
    if array.dtype.kind == "f" and not _is_sound(array):
        array = np.where(np.abs(array) <= np.float64(_LARGEST_VALUE), array, np.nan)
    return without_blank_planes(array)

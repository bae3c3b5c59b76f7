"""Knowing a scan by its content, and finding a file again without writing down where it lies."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from isal import isal_zlib

from liverflow.imaging.grid import to_ras
from liverflow.imaging.volume import Volume
from liverflow.readers.sidecar import sidecar_of
from liverflow.results.privacy import shown_description
from liverflow.system.files import checksum, digest

_SAME_PLACE_MM = 0.01
_HINT_DIGITS = 3  # enough to pick among a folder's entries, and too few to give a name back
_digests: WeakKeyDictionary[Volume, str] = WeakKeyDictionary()


def identity_of(scan: Volume) -> dict[str, Any]:
    """The same whatever the file's name, time, format, number type or axis order. Stored: never change it."""
    ras = to_ras(scan)
    if not (voxels := _digests.get(scan)):
        # In two steps, as numpy is slow to convert what runs backwards in memory.
        slices = (np.ascontiguousarray(plane).astype("<f4", copy=False) for plane in ras.array.T)
        voxels = digest([ras.shape, [isal_zlib.crc32(plane.data) for plane in slices]])
        if scan.source.path:  # a user's own array may change
            _digests[scan] = voxels
    return {"voxels": voxels, "affine": ras.affine[:3].round(4).tolist()}


def sequence_of(scan: Volume) -> dict[str, Any]:
    """What the header, a sidecar or a BIDS name says of the sequence, to compare it between visits."""
    source, sidecar = scan.source, sidecar_of(scan.source.path).fields
    bids = re.findall(r"_((?:acq|ce|rec)-[^_]+|[^_.-]+(?=\.nii))", source.path.name) if source.path else []
    echo_time_s, tesla = (sidecar.get(key) for key in ("EchoTime", "MagneticFieldStrength"))
    known = {
        "name": shown_description(source, identify=False) or sidecar.get("SeriesDescription"),
        "bids_name": "_".join(bids) if source.path and source.path.name.startswith("sub-") else None,
        "echo_time_ms": 1000.0 * echo_time_s
        if isinstance(echo_time_s, int | float)
        else source.acquisition.echo_time_ms,
        "field_strength_t": 1.0 * tesla
        if isinstance(tesla, int | float)
        else source.acquisition.field_strength_t,
        "dixon_type": source.acquisition.dixon_type,
        "after_contrast": source.acquisition.after_contrast,
        "slice_step_mm": round(float(scan.spacing_mm.max()), 3),
    }
    return {key: value for key, value in known.items() if value is not None}


def is_same(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return one["voxels"] == other["voxels"] and np.allclose(one["affine"], other["affine"], 0, _SAME_PLACE_MM)


def trails_to(target: Path, start: Path) -> list[str]:
    """The ways from the folder `start` and from the top, with a hint in place of each name."""
    target = target.absolute().parent.resolve() / target.name
    ways = [target.parts]
    with suppress(ValueError):  # on another drive
        ways.insert(0, Path(os.path.relpath(target, start.resolve())).parts)
    return [Path(*(n if n in ("..", target.anchor) else _hint(n) for n in way)).as_posix() for way in ways]


def follow(trails: Iterable[str], start: Path) -> Iterator[Path]:
    """Every path that fits. Hints are short, so only its content can confirm one."""
    for trail in trails:
        paths = [start.resolve()]
        for step in Path(trail).parts:
            paths = [found for path in paths for found in _steps(path, step)]
        yield from paths


def _steps(folder: Path, step: str) -> list[Path]:
    if not step.isalnum():
        return [Path(os.path.normpath(folder / step))]
    try:
        return [folder / name for name in os.listdir(folder) if _hint(name) == step]  # noqa: PTH208 - quicker
    except OSError:
        return []


def _hint(name: str) -> str:
    return checksum(os.fsencode(name))[:_HINT_DIGITS]

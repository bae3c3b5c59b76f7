"""Reading a training set: scans and their labels, all checked before any training starts."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.grid import on_grid_of, to_ras
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.pipeline.slices import at_guessed_size
from liverflow.readers import image_stem, is_image_file, read, read_image
from liverflow.readers.images.formats import without_screenshots
from liverflow.system.walk import list_folder

_NNUNET_CHANNEL = re.compile(r"(?P<case>.+)_(?P<channel>\d{4})")


@dataclass(frozen=True, eq=False)
class Pair:
    """A scan with its reference."""

    name: str
    scan: Volume
    mask: Mask  # the liver, on the scan's grid
    labels: Array  # every label of the reference, on the scan's grid
    subject: str | None = field(default=None, repr=False)  # if it is known; it may be a patient's ID


def read_pairs(data: Path, *, label: int | Sequence[int]) -> list[Pair]:
    """All pairs under `data`, by name. One error names every bad pair.

    The layout is `images/X` with `labels/X`, or nnU-Net's `imagesTr/X_0000` with `labelsTr/X`, of which
    the first channel is taken. A scan is an image file, a picture or a DICOM folder. Single slices
    with no liver are left out.
    """
    scans, references = _find_files(data)
    names = sorted(scans.keys() | references.keys())
    pairs, faults = [], []
    for name in names:
        try:
            scan, reference = _only(scans[name], "scan"), _only(references[name], "label file")
            pairs.append(_read_pair(name, scan, reference, np.atleast_1d(label).tolist()))
        except InputError as error:
            faults.append(f"{name}: {error}")
    if faults:
        raise InputError(f"{data}: {len(faults)} of {len(names)} pairs cannot be used: " + "; ".join(faults))
    pairs = [pair for pair in pairs if pair.mask.any()]
    if not pairs:
        raise InputError(f"{data}: holds no scans with a liver")
    return pairs


def _find_files(data: Path) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
    if (data / "images").is_dir() and (data / "labels").is_dir():
        return _by_name(data / "images"), _by_name(data / "labels")
    if (data / "imagesTr").is_dir() and (data / "labelsTr").is_dir():
        scans, references = _by_name(data / "imagesTr"), _by_name(data / "labelsTr")
        # The Decathlon's sets have the same folders but no channel in their names.
        for name in scans.keys() - references.keys():
            if match := _NNUNET_CHANNEL.fullmatch(name):
                paths = scans.pop(name)
                if match["channel"] == "0000":
                    scans[match["case"]] += paths
        return scans, references
    if not data.is_dir():
        raise InputError(f"{data}: no such folder")
    raise InputError(
        f"{data}: needs the folders images and labels, or imagesTr and labelsTr, or a batch's results"
    )


def _by_name(folder: Path) -> dict[str, list[Path]]:
    listing = list_folder(folder)
    if fault := listing.faults.get(folder):
        raise InputError(f"{folder}: {fault}")
    entries = (*map(Path, listing.folders), *map(Path, listing.files), *listing.faults)
    paths = sorted(path for path in entries if not path.name.startswith("."))
    found = defaultdict(list)
    for path in without_screenshots([path for path in paths if path.is_dir() or is_image_file(path)]):
        found[path.name if path.is_dir() else image_stem(path)].append(path)
    return found


def _only(paths: list[Path], kind: str) -> Path:
    if not paths:
        raise InputError(f"no {kind}")
    if len(paths) > 1:
        raise InputError(f"more than one {kind} ({', '.join(path.name for path in paths)})")
    return paths[0]


def _read_pair(name: str, scan_path: Path, reference_path: Path, of_liver: list[int]) -> Pair:
    scan = read(scan_path)
    labels = on_grid_of(scan, read_image(reference_path), refusal="the label file does not fit the scan")
    if labels.dtype.kind == "f" and not np.array_equal(labels, np.round(labels)):
        raise InputError("the labels are not whole numbers")
    if scan.source.is_picture:
        scan, labels = at_guessed_size(scan), to_ras(scan.with_array(labels)).array
        if of_liver == [1] and np.unique(labels).size == 2:  # a plain mask is usually white
            of_liver = [labels.max()]
    mask = np.isin(labels, of_liver)
    if not mask.any():
        if scan.is_slice:
            return Pair(name, scan, mask, labels)
        present = ", ".join(f"{value:g}" for value in np.unique(labels)[:12])
        raise InputError(f"no voxel has label {' or '.join(map(str, of_liver))} (found {present})")
    if np.ptp(scan.array[mask]) == 0:
        raise InputError("the scan has one grey level throughout the liver")
    return Pair(name, scan, mask, labels)

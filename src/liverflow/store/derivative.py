"""The files that make a batch folder a BIDS derivative: a copy of each mask, under its scan's name."""

import json
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from liverflow.anatomy.structures import LESION, STRUCTURES, group_word, members
from liverflow.readers.bids_names import entities_of
from liverflow.store.folder import ResultFolder
from liverflow.store.lesion_pairs import lesions_of
from liverflow.store.names import mask_files
from liverflow.store.rows import Row
from liverflow.store.workspace import read_marker
from liverflow.system.files import file_checksum, move_over
from liverflow.version import __version__
from liverflow.writers.record import NOTICE

DESCRIPTION_NAME = "dataset_description.json"
_BIDS_VERSION = "1.10.0"
# In the standard's order. A mask may not have those that tell apart the images of one acquisition.
_KEPT_ENTITIES = ("sub", "ses", "task", "acq", "ce", "rec", "run", "chunk")
_README = f"""Liver masks made by liverflow. {NOTICE}

Open index.html to review them, and use results.csv for analysis. Each mask's sidecar has its "Status".
Correct a mask with `liverflow review`; or edit it, and run the batch again.
"""


def derivative_files(
    directory: Path, rows: Sequence[Row], raw_link: str | None
) -> Iterator[tuple[str, bytes]]:
    """`raw_link` leads to the data set, if that can be said without naming a folder."""
    description = {
        "Name": "liverflow",
        "BIDSVersion": _BIDS_VERSION,
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "liverflow", "Version": __version__}],
    }
    yield DESCRIPTION_NAME, _json(description | ({"DatasetLinks": {"raw": raw_link}} if raw_link else {}))
    yield "README", _README.encode()
    yield ".bidsignore", b"/*.csv\n/*.html\n/lesion-pairs\n/*-%s\n!/sub-*\n*-edited-*\n" % (b"[0-9a-f]" * 12)
    for row in rows:
        if row.folder and row.status not in ("pending", "failed") and row.verdict != "rejected":
            yield from _masks(directory / row.folder, row, bool(raw_link))


def take_edited_copies(directory: Path, rows: Sequence[Row]) -> list[Path]:
    """Move each copy that the user has edited into its result's folder, as a correction. Return the paths."""
    marker, moved = read_marker(directory, "batch"), []
    if not marker.get("bids"):
        return []
    written = marker.get("summaries", {})
    for row in rows:
        for stem in (name.removesuffix(".nii.gz") for name in mask_files() if name.endswith(".nii.gz")):
            name = f"{_copy_name(row, stem)}.nii.gz"
            is_edited = name in written and file_checksum(directory / name) not in (None, *written[name])
            if is_edited and row.folder and (folder := directory / row.folder).is_dir():
                moved.append(move_over(directory / name, _place_for(folder, stem)))
    return moved


def _place_for(folder: Path, group: str) -> Path:
    """Over the result's own mask. If that was edited too, beside it, where the user must choose."""
    own = folder / f"{group}.nii.gz"
    if not own.exists() or ResultFolder(folder).look().is_ours(own.name):
        return own
    places = (folder / f"{group}-edited-{number}.nii.gz" for number in count(1))
    return next(path for path in places if not path.exists())


def _copy_name(row: Row, group: str) -> str:
    entities = entities_of(row.input.rpartition("/")[2])
    place = "/".join(f"{key}-{entities[key]}" for key in ("sub", "ses") if key in entities)
    stem = "_".join(f"{key}-{entities[key]}" for key in _KEPT_ENTITIES if key in entities)
    return f"{place}/anat/{stem}_{f'label-{group}_mask' if group in STRUCTURES else f'desc-{group}_dseg'}"


def _masks(folder: Path, row: Row, is_linked: bool) -> Iterator[tuple[str, bytes]]:
    for path in sorted(folder.glob("*.nii.gz")):
        group = path.name.removesuffix(".nii.gz")
        if not (parts := _parts(row, group)):
            continue
        is_mask, name = group in STRUCTURES, _copy_name(row, group)
        sidecar = {
            "Description": f"{group.capitalize()}, by liverflow",
            "Status": parts[0].status,
            **({"Manual": row.mask != "automatic"} if group == "liver" else {}),
            **({"Type": "ROI"} if is_mask else {}),
            **({"Sources": [f"bids:raw:{row.input}"]} if is_linked else {}),
        }
        yield f"{name}.nii.gz", path.read_bytes()
        yield f"{name}.json", _json(sidecar)
        if not is_mask:
            lines = (f"{part.label}\t{part.title}\t{part.colour}\n" for part in parts)
            yield f"{name}.tsv", "".join(["index\tname\tcolor\n", *lines]).encode()


class _Part(NamedTuple):
    label: int
    title: str
    colour: str
    status: str


def _parts(row: Row, stem: str) -> list[_Part]:
    """What the labels of one of a result's files stand for."""
    if stem == group_word(LESION.name):
        return [
            _Part(each.number, f"Lesion {each.number} ({each.status})", LESION.colour, row.status)
            for each in lesions_of(row)
        ]
    parts = (part for part in members(stem) if part.role != "part" and part.name in row.statuses)
    return [_Part(part.labels[0], part.title, part.colour, row.statuses[part.name]) for part in parts]


def _json(value: object) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"

"""The files that make a batch folder a BIDS derivative: a copy of each mask, under its scan's name."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from liverflow.store.rows import Row
from liverflow.structures import members
from liverflow.version import __version__
from liverflow.writers.record import NOTICE

DESCRIPTION_NAME = "dataset_description.json"
_BIDS_VERSION = "1.10.0"
# In the standard's order. A mask may not have those that tell apart the images of one acquisition.
_KEPT_ENTITIES = ("sub", "ses", "task", "acq", "ce", "rec", "run", "chunk")
_README = f"""Liver masks made by liverflow. {NOTICE}

Open index.html to review them, and use results.csv for analysis. Each mask's sidecar has its "Status".
The masks under sub-* are copies: correct one with `liverflow review`, or in the folder that the table names.
"""


def entities_of(name: str) -> dict[str, str]:
    return dict(re.findall(r"(?:^|_)([a-z]+)-([A-Za-z0-9+]+)(?=_)", name))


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
    yield ".bidsignore", b"/*.csv\n/*.html\n/*-%s\n!/sub-*\n*-edited-*\n" % (b"[0-9a-f]" * 12)
    for row in rows:
        if row.folder and row.mask != "edited" and row.verdict != "rejected":
            yield from _masks(directory / row.folder, row, bool(raw_link))


def _masks(folder: Path, row: Row, is_linked: bool) -> Iterator[tuple[str, bytes]]:
    scan = PurePosixPath(row.input)
    entities = entities_of(scan.name)
    place = "/".join(f"{key}-{entities[key]}" for key in ("sub", "ses") if key in entities)
    stem = "_".join(f"{key}-{entities[key]}" for key in _KEPT_ENTITIES if key in entities)
    for path in sorted(folder.glob("*.nii.gz")):
        group = path.name.partition(".")[0]
        if not (
            parts := [part for part in members(group) if part.role != "part" and part.name in row.statuses]
        ):
            continue
        is_mask = parts[0].name == group
        name = f"{place}/anat/{stem}_{f'label-{group}_mask' if is_mask else f'desc-{group}_dseg'}"
        sidecar = {
            "Description": f"{group.capitalize()}, by liverflow",
            "Status": row.statuses[parts[0].name],
            **({"Manual": row.mask != "automatic"} if group == "liver" else {}),
            **({"Type": "ROI"} if is_mask else {}),
            **({"Sources": [f"bids:raw:{scan}"]} if is_linked else {}),
        }
        yield f"{name}.nii.gz", path.read_bytes()
        yield f"{name}.json", _json(sidecar)
        if not is_mask:
            lines = (f"{part.labels[0]}\t{part.title}\t{part.colour}\n" for part in parts)
            yield f"{name}.tsv", "".join(["index\tname\tcolor\n", *lines]).encode()


def _json(value: object) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"

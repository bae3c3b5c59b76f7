"""The scans of a BIDS data set: for each subject and session, its best anatomical image and its maps."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from liverflow.cohort.inputs import Input, stamp_of
from liverflow.cohort.sorting import DERIVATIVES, sorted_folders
from liverflow.errors import InputError
from liverflow.readers import image_stem, is_image_file
from liverflow.readers.images.formats import open_image
from liverflow.readers.sidecar import sidecar_of
from liverflow.readers.sorting import map_name
from liverflow.readers.space import coverage_missing, plane_of
from liverflow.store.derivative import DESCRIPTION_NAME, entities_of
from liverflow.system.walk import list_folder

_ANATOMY = ("T1w", "T2w", "PDw", "T2starw", "MEGRE", "VFA", "MESE", "inplaneT1", "inplaneT2")  # best first
_Visit = tuple[str, str]


def is_bids(root: Path) -> bool:
    listing = list_folder(root)
    return listing.holds(DESCRIPTION_NAME) and any(entry.name.startswith("sub-") for entry in listing.folders)


def read_bids(root: Path) -> list[Input]:
    """One input for each visit. Every other image follows, with why it is left out."""
    raw, derived = _by_visit(root, "sub-"), _by_visit(root / DERIVATIVES, "")
    inputs, left_out = [], {root / DERIVATIVES: DERIVATIVES} if (root / DERIVATIVES).is_dir() else {}
    for visit in sorted(raw, key=_order):
        maps: dict[str, Path] = {}
        for path in filter(_map_name, [*raw[visit], *derived[visit]]):
            maps.setdefault(_map_name(path) or "", path)
        scans = [path for path in raw[visit] if _is_anatomy(path)]
        best = min(scans, key=_demerits, default=None)
        for path in raw[visit]:
            if path != best and path not in maps.values():
                left_out[path] = "not the best image" if path in scans else "not anatomy"
        name = (best or raw[visit][0].parent).relative_to(root).as_posix()
        inputs.append(
            Input(
                root,
                name,
                stamp_of(best) if best and best.exists() else "",
                fault=None if best else "this visit has no anatomical image",
                subject=visit[0],
                visit=visit[1],
                choices={"maps": maps} if maps else {},
                from_list=True,
            )
        )
    return inputs + [
        Input(root, path.relative_to(root).as_posix(), left_out=why) for path, why in left_out.items()
    ]


def _by_visit(top: Path, prefix: str) -> dict[_Visit, list[Path]]:
    found = defaultdict(list)
    for path in _images(top, prefix):
        entities = entities_of(path.name)
        if "sub" in entities and "space" not in entities:
            found[entities["sub"], entities.get("ses", "")].append(path)
    return found


def _images(top: Path, prefix: str) -> Iterator[Path]:
    """With the broken links, as of data that DataLad has not yet fetched."""
    for entry in list_folder(top).folders:
        for folder in sorted_folders(Path(entry)) if entry.name.startswith(prefix) else ():
            yield from (*map(Path, folder.images), *filter(is_image_file, folder.faults))


def _order(visit: _Visit) -> tuple[object, ...]:
    """By number, with a baseline first."""
    subject, session = (
        [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", label)] for label in visit
    )
    return subject, not re.match(r"pre|base|bl$|screen", visit[1].lower()), session


def _suffix(path: Path) -> str:
    return image_stem(path).rpartition("_")[2]


def _map_name(path: Path) -> str | None:
    """Maps of the field and of the coil say nothing of the liver."""
    if path.parent.name == "fmap" or _suffix(path) in ("mask", "dseg", "probseg"):
        return None
    entities = entities_of(path.name)
    names = (
        map_name(Path(word)) for word in (_suffix(path), *map(entities.get, ("acq", "rec", "desc"))) if word
    )
    return next(filter(None, names), _suffix(path).lower()[:-3] if _suffix(path).endswith("map") else None)


def _is_anatomy(path: Path) -> bool:
    magnitude = entities_of(path.name).get("part", "mag") == "mag"
    return _suffix(path) in _ANATOMY and magnitude and not _map_name(path)


def _demerits(path: Path) -> tuple[object, ...]:
    """As for the stacks of a DICOM study, from the name, the sidecar and the header."""
    entities, sidecar = entities_of(path.name), sidecar_of(path).fields
    words = " ".join(entities.get(key, "") for key in ("acq", "rec")).lower()
    body_part = f"{words} {sidecar.get('BodyPartExamined', '')} {sidecar.get('BodyPart', '')}".lower()
    try:
        image = open_image(path)
    except InputError:
        return (True,)
    height_mm = float(np.abs(image.affine[2, :3]) @ image.shape[:3])
    return (
        False,
        bool(re.search(r"fat(?!s)|^f$|locali[sz]er|scout|survey", words.strip())),
        bool(re.search(r"brain|head|neck|spine|pelvi|prostate|heart|cardiac|knee|thigh", body_part)),
        coverage_missing(height_mm),
        _ANATOMY.index(_suffix(path)),
        "ce" not in entities,
        plane_of(image.affine) != "axial",
        max(round(float(np.linalg.norm(image.affine[:3, :3], axis=0).max())), 3),
        bool(re.search(r"opp|out|^op$", words.strip())),
        not re.search(r"water|^w$", words.strip()),
    )

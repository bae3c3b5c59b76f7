"""The scans of a BIDS data set: for each subject and session, its best anatomical image and its maps."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from liverflow.cohort.inputs import Input, stamp_of
from liverflow.cohort.sorting import DERIVATIVES, sorted_folders
from liverflow.errors import InputError
from liverflow.readers import is_image_file
from liverflow.readers.bids_names import entities_of, suffix_of
from liverflow.readers.images.formats import open_image
from liverflow.readers.ranking import Facts, demerits
from liverflow.readers.sidecar import sidecar_of
from liverflow.readers.sorting import map_name
from liverflow.readers.space import plane_of
from liverflow.store.derivative import DESCRIPTION_NAME
from liverflow.system.walk import list_folder

# The suffixes of images to segment, each with its weighting. Of two that rank alike, the earlier is taken.
_ANATOMY = {"T1w": "T1", "inplaneT1": "T1"} | dict.fromkeys(
    ("T2w", "PDw", "T2starw", "MEGRE", "VFA", "MESE", "inplaneT2", "ct", "CT"), "other"
)
_MASKS = ("mask", "dseg", "probseg")
_Visit = tuple[str, str]


def is_bids(root: Path) -> bool:
    listing = list_folder(root)
    return listing.holds(DESCRIPTION_NAME) and any(entry.name.startswith("sub-") for entry in listing.folders)


def read_bids(root: Path) -> list[Input]:
    """One input for each visit. Every other image follows, with why it is left out."""
    raw, derived = _by_visit(root, "sub-"), _by_visit(root / DERIVATIVES, "")
    inputs, left_out = [], {root / DERIVATIVES: DERIVATIVES} if (root / DERIVATIVES).is_dir() else {}
    for visit in sorted(raw, key=_order):
        maps = _maps([*raw[visit], *derived[visit]])
        scans = _ranked([path for path in raw[visit] if _is_anatomy(path)])
        best = scans[0] if scans else None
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
    subject, session = visit
    return _numbered(subject), not re.match(r"pre|base|bl$|screen", session.lower()), _numbered(session)


def _numbered(text: str) -> list[int | str]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", text)]


def _maps(paths: Sequence[Path]) -> dict[str, Path]:
    """Of several with one name, the first that its suffix names. Maps of the field say nothing of a liver."""
    maps: dict[str, Path] = {}
    for path in sorted(paths, key=lambda path: suffix_of(path) in _ANATOMY):
        if path.parent.name != "fmap" and suffix_of(path) not in _MASKS and (name := map_name(path)):
            maps.setdefault(name, path)
    return maps


def _is_anatomy(path: Path) -> bool:
    if suffix_of(path) not in _ANATOMY:
        return False
    kind = sidecar_of(path).kind
    return kind.component == "magnitude" and not kind.surely_derived and not map_name(path)


def _ranked(scans: Sequence[Path]) -> list[Path]:
    """Best first, by the rule for the series of a DICOM study."""
    if len(scans) < 2:
        return list(scans)
    ranks = {}
    for runs in _alike_but_for("run", scans):
        for place, path in enumerate(runs):
            with suppress(InputError):
                facts = _facts(path)
                facts = replace(facts, time_point=place if facts.acquisition.after_contrast else 0)
                ranks[path] = demerits(facts), list(_ANATOMY).index(suffix_of(path) or "")
    return sorted(ranks, key=ranks.__getitem__) + [path for path in scans if path not in ranks]


def _alike_but_for(entity: str, paths: Sequence[Path]) -> list[list[Path]]:
    """Each group in the order of that entity's number."""
    groups = defaultdict(list)
    for path in sorted(paths, key=lambda path: _numbered(path.name)):
        groups[re.sub(rf"_{entity}-[A-Za-z0-9]+", "", path.name)].append(path)
    return list(groups.values())


def _facts(path: Path) -> Facts:
    sidecar, image, suffix = sidecar_of(path), open_image(path), suffix_of(path) or ""
    spacing_mm = np.linalg.norm(image.affine[:3, :3], axis=0)
    # The thickest voxels tell the acquired plane, as a file may store its axes in any order.
    across = int(np.argmax(spacing_mm * [1, 1, 1.1]))
    return Facts(
        modality=sidecar.modality or ("CT" if suffix.upper() == "CT" else "MR"),
        kind=sidecar.kind,
        acquisition=sidecar.acquisition,
        description=sidecar.description,
        body_part=f"{sidecar.text('BodyPartExamined')} {sidecar.text('BodyPart')}",
        plane=plane_of(np.delete(image.affine, across, axis=1)),
        slice_count=image.shape[across],
        slice_step_mm=float(spacing_mm[across]),
        weighting=_ANATOMY[suffix],
        kernel=sidecar.text("ConvolutionKernel"),
    )

"""The scans of a BIDS data set: for each subject and session, its best anatomical image and its maps."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liverflow.cohort.inputs import Input, stamp_of
from liverflow.cohort.sorting import DERIVATIVES, sorted_folders
from liverflow.errors import InputError
from liverflow.imaging.grid import corners_mm
from liverflow.imaging.volume import Volume
from liverflow.readers import is_image_file
from liverflow.readers.bids_names import entities_of, suffix_of
from liverflow.readers.images.formats import open_image
from liverflow.readers.images.image import Image
from liverflow.readers.ranking import Demerits, RankingFacts, demerits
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
_MOST_OVERLAP = 0.6  # of two stations, as a share of the shorter one's height
_Visit = tuple[str, str]


class _Standing(NamedTuple):
    demerits: Demerits
    suffix_place: int
    heights_mm: tuple[float, float]  # its lowest and its highest point

    def overlaps(self, other: "_Standing") -> bool:
        lows, highs = zip(self.heights_mm, other.heights_mm, strict=True)
        return bool(min(highs) - max(lows) >= _MOST_OVERLAP * min(np.subtract(highs, lows)))


def is_bids(root: Path) -> bool:
    listing = list_folder(root)
    return listing.holds(DESCRIPTION_NAME) and any(entry.name.startswith("sub-") for entry in listing.folders)


def read_bids(root: Path, with_liver: Callable[[list[list[Path]]], list[Path]] | None = None) -> list[Input]:
    """One input for each visit. Every other image follows, with why it is left out.

    `with_liver` picks one from each list of images that lie at different heights of the body.
    """
    raw, derived = _by_visit(root, "sub-"), _by_visit(root / DERIVATIVES, "")
    inputs, left_out = [], {root / DERIVATIVES: DERIVATIVES} if (root / DERIVATIVES).is_dir() else {}
    ranked = {visit: _ranked([path for path in paths if _is_anatomy(path)]) for visit, paths in raw.items()}
    chosen = {visit: next(iter(scans), None) for visit, scans in ranked.items()}
    stations = {visit: found for visit, scans in ranked.items() if len(found := _stations(scans)) > 1}
    if stations and with_liver:
        chosen |= dict(zip(stations, with_liver(list(stations.values())), strict=True))
    for visit in sorted(raw, key=_order):
        maps = _maps([*raw[visit], *derived[visit]])
        scans, best = ranked[visit], chosen[visit]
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
        if not entry.name.startswith(prefix):
            continue
        for folder in sorted_folders(Path(entry)):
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


def _ranked(scans: Sequence[Path]) -> dict[Path, _Standing | None]:
    """Best first, by the rule for the series of a DICOM study. A lone or damaged image has no standing."""
    if len(scans) < 2:
        return dict.fromkeys(scans)
    standings = {}
    for runs in _in_runs(scans):
        for place, path in enumerate(runs):
            with suppress(InputError):
                image = open_image(path)
                heights_mm = corners_mm(Volume(np.broadcast_to(0, image.shape[:3]), image.affine))[2]
                standings[path] = _Standing(
                    demerits(_facts(path, image, place)),
                    list(_ANATOMY).index(suffix_of(path) or ""),
                    (heights_mm.min(), heights_mm.max()),
                )
    order = sorted(standings, key=lambda path: standings[path][:2])
    return {path: standings.get(path) for path in (*order, *scans)}


def _in_runs(paths: Sequence[Path]) -> list[list[Path]]:
    """Those whose names differ only in the run, in the order of its number."""
    groups = defaultdict(list)
    for path in sorted(paths, key=lambda path: _numbered(path.name)):
        groups[re.sub(r"_run-\d+", "", path.name)].append(path)
    return list(groups.values())


def _stations(ranked: Mapping[Path, _Standing | None]) -> list[Path]:
    """The best image at each height of the body, of those that are as fit to be segmented as the first."""
    standings = {path: standing for path, standing in ranked.items() if standing}
    found: list[Path] = []
    for path, standing in standings.items():
        if found and standing.demerits.faults > standings[found[0]].demerits.faults:
            break
        is_new_chunk = _chunk(path) not in (None, *map(_chunk, found))
        if is_new_chunk or not any(standing.overlaps(standings[other]) for other in found):
            found.append(path)
    return found


def _chunk(path: Path) -> str | None:
    return entities_of(path.name).get("chunk")


def _facts(path: Path, image: Image, run: int) -> RankingFacts:
    sidecar, suffix = sidecar_of(path), suffix_of(path) or ""
    spacing_mm = np.linalg.norm(image.affine[:3, :3], axis=0)
    # The thickest voxels tell the acquired plane, as a file may store its axes in any order.
    across = int(np.argmax(spacing_mm * [1, 1, 1.1]))
    return RankingFacts(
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
        time_point=run if sidecar.acquisition.after_contrast else 0,
    )

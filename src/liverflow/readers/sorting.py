"""Telling scans from the maps and masks that lie among them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Literal

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Array
from liverflow.readers.bids_names import entities_of, suffix_of
from liverflow.readers.images.formats import image_stem, open_image
from liverflow.readers.sidecar import Sidecar, sidecar_of
from liverflow.readers.stack import Stack
from liverflow.readers.units import KNOWN_MAPS, is_unit

Role = Literal["scan", "map", "mask"]
# Words in a file's name, BIDS suffixes among them. "T2star" alone is a weighting.
_MAP_WORDS = {
    "pdff": r"pdff(map)?|ff(map)?|fat ?frac(tion)?(map)?",
    "r2star": r"r2 ?(s|star)( ?map)?",
    "t2star": r"t2 ?(s|star) ?map|t2s eff",
    "t1": r"t1 ?map",
    "t2": r"t2 ?map",
    "adc": r"adc( ?map)?",
    "stiffness": r"stiffness|elastogram",
}
_OTHER_MAP = r"(?<![a-z0-9])(r[12]|pd|mtr|m0|s0|chi|b[01]|[tr]b1|t1rho|field) ?map(?![a-z])"
_ANATOMY_ENDING = r"(t[12]w|t2starw|water|fat|w|f|in|opp|echo ?\d+|e\d+)( ph| real| imaginary)?$"
_BIDS_COLLECTIONS = ("MEGRE", "MESE", "VFA", "IRT1", "MP2RAGE", "MPM", "MTS")  # what maps are fitted to
_MASK_WORDS = r"seg|mask|label|roi|liver|spleen|lesion|tumou?r|truth|gt"
_PROBABILITY_WORDS = r"probseg|probability"
_MOST_LABELS, _LEAST_EVENNESS, _VOXELS_A_BYTE = 255, 0.8, 10


def map_name(path: Path) -> str | None:
    """What an image file is a map of, as `--map` would call it.

    Its BIDS suffix or its Image Type decides. A name counts only if nothing marks an acquired image.
    """
    sidecar, suffix = sidecar_of(path), suffix_of(path)
    if suffix and (suffix.endswith("map") or named_map(suffix)):
        return named_map(suffix) or suffix.lower().removesuffix("map")
    if sidecar.kind.quantity:
        return sidecar.kind.quantity
    if _is_typed_as_map(sidecar):
        return named_map(" ".join(sidecar.image_type)) or _named_by_file(path)
    is_acquired = "ORIGINAL" in sidecar.image_type or sidecar.kind.dixon_type
    return None if is_acquired and not is_unit(sidecar.text("Units")) else _named_by_file(path)


def named_map(name: str) -> str | None:
    """The map that a name speaks of, unless it ends as an echo's or a water image's does."""
    words = _words(name)
    if re.search(rf"(?<![a-z0-9]){_ANATOMY_ENDING}", words):
        return None
    named = (key for key, said in _MAP_WORDS.items() if re.search(rf"(?<![a-z0-9])({said})(?![a-z])", words))
    other = re.search(_OTHER_MAP, words)
    return next(named, other[1] if other else None)


def _named_by_file(path: Path) -> str | None:
    if not (suffix := suffix_of(path)):
        return named_map(image_stem(path))
    entities = entities_of(path.name)
    if suffix in _BIDS_COLLECTIONS or entities.keys() & {"echo", "flip", "inv", "part"}:
        return None
    # `acq` names the protocol, so it stands for a map only where BIDS has no suffix for that map.
    protocol = named_map(entities.get("acq", ""))
    has_no_suffix = protocol in KNOWN_MAPS and not KNOWN_MAPS[protocol].bids_unit
    named = named_map(entities.get("rec", "")) or named_map(entities.get("desc", ""))
    return named or (protocol if has_no_suffix else None)


def _is_typed_as_map(sidecar: Sidecar) -> bool:
    return sidecar.kind.surely_derived and sidecar.kind.derivation == "map"


def file_role(path: Path) -> Role:
    """Of an image file. Voxels are read only where the name or a small size suggests a mask."""
    if map_name(path) or _is_typed_as_map(sidecar_of(path)):
        return "map"
    words = _words(image_stem(path))
    if re.search(_PROBABILITY_WORDS, words):
        return "mask"
    with suppress(InputError, OSError):  # a bad file counts as a scan, whose row then says what is wrong
        image = open_image(path)
        if re.search(_MASK_WORDS, words) or prod(image.shape) > _VOXELS_A_BYTE * path.stat().st_size:
            return "mask" if holds_labels(image.volume(0).array) else "scan"
    return "scan"


def stacks_role(stacks: Sequence[Stack]) -> Role:
    """Of a DICOM study, which is a scan if anything in it is not a map."""
    return "map" if all(stack.source.derivation == "map" for stack in stacks) else "scan"


def holds_labels(array: Array) -> bool:
    """Whether these are small whole numbers in even patches, on a background of 0."""
    lines = np.moveaxis(array, np.argmin(np.abs(array.strides)), -1)[::2, ::2]
    drawn = lines[..., 1:] != 0
    values = lines[..., 1:][drawn]
    if drawn.all() or not ((values > 0) & (values <= _MOST_LABELS) & (values == np.rint(values))).all():
        return False
    return bool(values.size and np.mean(values == lines[..., :-1][drawn]) > _LEAST_EVENNESS)


def _words(name: str) -> str:
    """Without the subject's and the session's labels, which may be any word."""
    stem = re.sub(r"(sub|ses)-[a-z0-9]+", "", name.lower().replace("*", "star"))
    return re.sub(r"[^a-z0-9]+", " ", stem).strip()

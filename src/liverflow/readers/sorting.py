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
from liverflow.readers.images.formats import image_stem, open_image
from liverflow.readers.sidecar import sidecar_of
from liverflow.readers.stack import Stack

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
_ANATOMY_ENDING = r"(t[12]w|t2starw|water|fat|w|f|in|opp|echo ?\d+|e\d+)$"
_MASK_WORDS = r"seg|mask|label|roi|liver|spleen|lesion|tumou?r|truth|gt"
_PROBABILITY_WORDS = r"probseg|probability"
_MOST_LABELS, _LEAST_EVENNESS, _VOXELS_A_BYTE = 255, 0.8, 10


def map_name(path: Path) -> str | None:
    """What the file's name says that it is a map of, as `--map` would call it."""
    words = _words(path)
    if re.search(rf"(?<![a-z0-9]){_ANATOMY_ENDING}", words):
        return None
    named = (
        name for name, said in _MAP_WORDS.items() if re.search(rf"(?<![a-z0-9])({said})(?![a-z])", words)
    )
    other = re.search(_OTHER_MAP, words)
    return next(named, other[1] if other else None)


def file_role(path: Path) -> Role:
    """Of an image file. Voxels are read only where the name or a small size suggests a mask."""
    types = str(sidecar_of(path).fields.get("ImageType"))
    if map_name(path) or re.search(r"MAP'|'(ADC|FF|FAT_FRAC\w*|R2_STAR)'", types):
        return "map"
    if re.search(_PROBABILITY_WORDS, _words(path)):
        return "mask"
    with suppress(InputError, OSError):  # a bad file counts as a scan, whose row then says what is wrong
        image = open_image(path)
        if re.search(_MASK_WORDS, _words(path)) or prod(image.shape) > _VOXELS_A_BYTE * path.stat().st_size:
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


def _words(path: Path) -> str:
    """Without the subject's and the session's labels, which may be any word."""
    stem = re.sub(r"(sub|ses)-[a-z0-9]+", "", image_stem(path).lower().replace("*", "star"))
    return re.sub(r"[^a-z0-9]+", " ", stem).strip()

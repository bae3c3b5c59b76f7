"""3D Slicer's `.seg.nrrd`: named segments, which lie in separate layers where they overlap."""

from __future__ import annotations

from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

from nrrd import read_header

from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.readers.images.formats import open_image
from liverflow.readers.mask_pieces import MOST_LABELS, Piece, split_labels
from liverflow.readers.refusals import refusing
from liverflow.readers.scans import read_image


def nrrd_pieces(path: Path, scan: Volume) -> list[Piece]:
    """Segments keep their label values; where layers repeat a value, all are numbered in the file's order."""
    image = open_image(path)
    with refusing(path, "a segmentation"), path.open("rb") as file:
        # pynrrd drops the letters outside ASCII from bytes, and Slicer writes names in UTF-8.
        header = read_header(line.decode(errors="replace") for line in file)
        prefixes = list(takewhile(lambda prefix: f"{prefix}_ID" in header, map("Segment{}".format, count())))
        # Before Slicer 4.11 each segment had a layer of its own, and neither field was written.
        places = [
            (int(header.get(f"{prefix}_Layer", index)), int(header.get(f"{prefix}_LabelValue", 1)))
            for index, prefix in enumerate(prefixes)
        ]
    if not places:
        return split_labels(read_image(path), scan, path)
    if image.volume_count > MOST_LABELS:
        raise InputError(f"{path}: more than {MOST_LABELS} layers")
    if image.shape[:3] == (1, 1, 1):  # how Slicer saves a segmentation without voxels
        return []
    distinct = len({value for _, value in places}) == len(places)
    pieces = []
    for layer in range(image.volume_count):
        for piece in split_labels(image.volume(layer), scan, path):
            if (layer, piece.label) not in places:
                raise InputError(f"{path}: its header describes no segment with the label {piece.label}")
            index = places.index((layer, piece.label))
            name = header.get(f"{prefixes[index]}_Name") or None
            pieces.append(replace(piece, label=piece.label if distinct else index + 1, name=name))
    return pieces

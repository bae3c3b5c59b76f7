"""Segmentations in NRRD, as 3D Slicer and MITK save them. Labels that overlap lie in separate layers."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from nrrd import read_header

from liverflow.anatomy.structures import Code
from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.readers.images.formats import open_image
from liverflow.readers.masks.pieces import MOST_NAMED_LABELS, LabelPiece, Legend, split_labels
from liverflow.readers.refusals import refusing
from liverflow.readers.scans import read_image
from liverflow.segmentation.marks import MARK_KEY, marks_in

Legends = dict[tuple[int, int], Legend]  # by layer and value, in the file's order
_MITK_GROUPS = "org.mitk.multilabel.segmentation.labelgroups"
# The value, scheme and meaning in Segmented Property Type Code Sequence, as MITK names its properties.
_MITK_CODE = tuple(rf"DICOM.*0062\.000F(\.\[\d+\])?\.0008\.{element}" for element in ("0100", "0102", "0104"))


def nrrd_pieces(path: Path, scan: Volume) -> list[LabelPiece]:
    """Labels keep their values; where layers repeat a value, all are numbered in the file's order."""
    image = open_image(path)
    with refusing(path, "a segmentation"), path.open("rb") as file:
        # pynrrd drops the letters outside ASCII from bytes, and both programs write names in UTF-8.
        header = read_header(line.decode(errors="replace") for line in file)
        legends = _slicer(header) or _mitk(header) or _earlier_mitk(header)
    if not legends:
        return split_labels(read_image(path), scan, path)
    if image.volume_count > MOST_NAMED_LABELS:
        raise InputError(f"{path}: more than {MOST_NAMED_LABELS} layers")
    if image.shape[:3] == (1, 1, 1):  # how Slicer saves a segmentation without voxels
        return []
    distinct = len({value for _, value in legends}) == len(legends)
    numbers = {place: place[1] if distinct else number for number, place in enumerate(legends, 1)}
    pieces = []
    for layer in range(image.volume_count):
        for piece in split_labels(image.volume(layer), scan, path, most=MOST_NAMED_LABELS):
            if (place := (layer, piece.label)) not in legends:
                raise InputError(f"{path}: its header describes no segment with the label {piece.label}")
            pieces.append(replace(piece, label=numbers[place], legend=legends[place]))
    return pieces


def _slicer(header: Mapping[str, Any]) -> Legends:
    def is_described(prefix: str) -> bool:
        return f"{prefix}_ID" in header or f"{prefix}_Name" in header

    legends = {}
    for index, prefix in enumerate(takewhile(is_described, map("Segment{}".format, count()))):
        tags = dict(tag.partition(":")[::2] for tag in header.get(f"{prefix}_Tags", "").split("|"))
        legend = Legend(
            header.get(f"{prefix}_Name") or None,
            _slicer_code(tags.get("TerminologyEntry", "")),
            marks=tuple(marks_in(tags.get(MARK_KEY, "[]"))),
        )
        # Before Slicer 4.11 each segment had a layer of its own, and neither field was written.
        place = int(header.get(f"{prefix}_Layer", index)), int(header.get(f"{prefix}_LabelValue", 1))
        legends[place] = legend
    return legends


def _slicer_code(entry: str) -> Code | None:
    """The entry gives its terminology, its category, its type and more. A code is scheme^value^meaning."""
    code = re.match(r"[^~]*~[^~]*~([^~^]*)\^([^~^]+)\^([^~]*)", entry)
    return (code[2], code[1], code[3]) if code else None


def _mitk(header: Mapping[str, Any]) -> Legends:
    """A layer for each group. NRRD doubles the backslashes of its JSON."""
    groups = json.loads(header.get(_MITK_GROUPS, "[]").replace("\\\\", "\\"))
    return {
        (layer, int(label["value"])): Legend(
            str(label.get("name") or "") or None,
            _mitk_code(label),
            str(label.get("tracking_uid") or "") or None,
        )
        for layer, group in enumerate(groups)
        for label in group.get("labels") or ()
    }


def _mitk_code(label: Mapping[str, Any]) -> Code | None:
    value, scheme, meaning = (
        next((_mitk_text(label[key]) for key in label if re.fullmatch(pattern, key, re.IGNORECASE)), "")
        for pattern in _MITK_CODE
    )
    return (value, scheme, meaning) if value else None


def _mitk_text(value: Any) -> str:
    """A property is plain, or wrapped with its type, with a value for each slice and time."""
    while isinstance(value, dict | list):
        value = value[0] if isinstance(value, list) else value.get("values", value.get("value", ""))
    return str(value)


def _earlier_mitk(header: Mapping[str, Any]) -> Legends:
    """Each label is a piece of XML, under a key that gives its layer. Label 0 is the background."""
    legends = {}
    for key, text in header.items():
        if place := re.fullmatch(r"org\.mitk\.label_(\d+)_\d+", key):
            properties = dict(
                re.findall(r'<property key="(name|value)"[^>]*>[^<]*<\w+ value="([^"]*)"', text)
            )
            if value := int(properties["value"]):
                legends[int(place[1]), value] = Legend(html.unescape(properties.get("name", "")) or None)
    return legends

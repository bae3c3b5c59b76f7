"""Label maps in NIfTI. The format names no labels, but a header's extension or a table beside it may."""

import csv
import io
import re
from dataclasses import replace
from pathlib import Path

from liverflow.imaging.volume import Volume
from liverflow.readers.images.formats import image_stem
from liverflow.readers.images.nifti import extension_bytes
from liverflow.readers.masks.pieces import MOST_LABELS, MOST_NAMED_LABELS, LabelPiece, Legend, split_labels
from liverflow.readers.refusals import refusing
from liverflow.readers.scans import read_image
from liverflow.segmentation.marks import MARK_KEY, marks_in

_CARET_LABEL = r'<Label Key="(\d{1,5})"[^>]*>\s*(?:<!\[CDATA\[)?([^<\]]*)'  # as TotalSegmentator writes them
# By how the image's name ends, BIDS's and liverflow's: the suffix, the delimiter, and the two columns.
_TABLES = {"dseg": (".tsv", "\t", "index", "name"), "labels": (".csv", ",", "label", "title")}


def nifti_pieces(path: Path, scan: Volume) -> list[LabelPiece]:
    image = read_image(path)
    with refusing(path, "NIfTI"):
        text = extension_bytes(path).decode(errors="replace")
    own = _own_legends(text)
    legends = own or {int(key): Legend(name) for key, name in re.findall(_CARET_LABEL, text)} or _table(path)
    pieces = split_labels(image, scan, path, most=MOST_NAMED_LABELS if legends else MOST_LABELS)
    if own and not _is_still_ours(own, pieces):
        return pieces
    return [replace(piece, legend=legends.get(piece.label, Legend())) for piece in pieces]


def _own_legends(text: str) -> dict[int, Legend]:
    """A mark without a label is of what the labels make up together, as the segments do the liver."""
    found = re.search(rf"{re.escape(MARK_KEY)}:([ -~]*)", text)
    marks = marks_in(found[1]) if found else []
    shared = tuple(mark for mark in marks if mark.label is None)
    return {mark.label: Legend(marks=(mark, *shared)) for mark in marks if mark.label}


def _is_still_ours(legends: dict[int, Legend], pieces: list[LabelPiece]) -> bool:
    """People save other labels under a header that they have copied from one of our files."""
    present = {piece.label for piece in pieces}
    is_of_lesions = all(legend.marks[0].name.startswith("lesion") for legend in legends.values())
    return is_of_lesions or 2 * len(present & legends.keys()) > len(legends)


def _table(path: Path) -> dict[int, Legend]:
    for ending, (suffix, delimiter, value, name) in _TABLES.items():
        table = path.with_name(image_stem(path) + suffix)
        if image_stem(path).endswith(ending) and table.is_file():
            with refusing(table, "a table of labels"):
                rows = csv.DictReader(io.StringIO(table.read_text("utf-8-sig")), delimiter=delimiter)
                if {value, name} <= set(rows.fieldnames or ()):
                    return {int(row[value]): Legend(row[name]) for row in rows}
    return {}

"""What the labels of one file stand for, each seen beside the others."""

import re
from collections.abc import Sequence
from dataclasses import replace

from liverflow.anatomy.label_names import STAMPED_CODE, Meaning, meaning_of
from liverflow.anatomy.structures import STRUCTURES
from liverflow.readers.masks.pieces import Legend
from liverflow.readers.masks.reading import DrawnLabel

_LEAST_SEGMENTS = 7


def meanings_of(drawn: Sequence[DrawnLabel], *, segments_expected: bool = False) -> dict[int, Meaning]:
    """By label. "Segment 5" is Couinaud's among seven or more, if one surely is or they are expected."""
    is_stamped = all(part.legend.code and part.legend.code[0] == STAMPED_CODE for part in drawn)
    meanings = {
        part.label: _meaning(replace(part.legend, code=None) if is_stamped else part.legend) for part in drawn
    }
    sure = {each.structure.labels[0] for each in meanings.values() if each.is_segment and each.structure}
    perhaps = {
        label: each.number for label, each in meanings.items() if each.sense == "unnamed" and each.number
    }
    if (sure or segments_expected) and len(sure | set(perhaps.values())) >= _LEAST_SEGMENTS:
        for label, number in perhaps.items():
            if number not in sure:
                meanings[label] = Meaning("known", STRUCTURES[f"segment_{number}"])
    if len(drawn) == 1:  # nothing else could be the liver, and the checks compare it with the network's
        return {label: replace(meaning, is_contradicted=False) for label, meaning in meanings.items()}
    return meanings


def _meaning(legend: Legend) -> Meaning:
    """A label that liverflow wrote to NIfTI has only its mark to go by."""
    if legend.name or legend.code or not legend.marks:
        return meaning_of(legend.name, legend.code)
    name = legend.marks[0].name
    if name in STRUCTURES:
        return Meaning("known", STRUCTURES[name])
    return Meaning("part") if re.fullmatch(r"label_\d+", name) else meaning_of(name)

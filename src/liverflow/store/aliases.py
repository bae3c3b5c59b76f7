"""The names under which editors and their users save a corrected mask."""

import re

from liverflow.anatomy.structures import STRUCTURES
from liverflow.readers import image_stem, is_image_file, is_picture

_OF_A_MASK = {"seg", "segmentation", "label", "labels", "labelmap", "mask", "untitled"}
_OF_AN_EDIT = {"corr", "corrected", "correction", "edit", "edited", "fixed", "manual", "modified", "revised"}
_FILLERS = {"new", "final", "copy", "my", "v", "nii", "gz", "nrrd"}


def group_named(name: str, *, is_slice: bool) -> str | None:
    """The group that a file corrects, as `liver.nii`, `Segmentation.seg.nrrd` or `spleen_edited_2.nrrd` do.

    Any other word, as in `liver_backup` or `liver_vessels`, may say that it is no correction.
    """
    if not is_image_file(name) or name.startswith(".") or (is_picture(name) and not is_slice):
        return None
    words = set(re.findall(r"[^\W\d_]+", image_stem(name).lower())) - _FILLERS
    named = words - _OF_A_MASK - _OF_AN_EDIT
    group = min(named, default="liver")
    known = any(row.group == group for row in STRUCTURES.values())
    return group if words and len(named) < 2 and known else None

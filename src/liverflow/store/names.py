"""What the files in a result's folder are called."""

from functools import cache

from liverflow.anatomy.structures import STRUCTURES, group_word
from liverflow.imaging.volume import Volume
from liverflow.writers.formats import FILE_NAMES, SLICE_MASK, is_output

HISTORY = "history"  # a folder
MANIFEST = f"{HISTORY}/manifest.json"
EARLIER = "earlier"  # a folder for files of the user's that were in an output's way
UNSAVED = ".liverflow-unsaved"
THUMBNAIL = "thumbnail.jpg"
MASK_NAME = FILE_NAMES["nifti"]
_AUTOMATIC, _AUTOMATIC_SLICE = "automatic.nii.gz", "automatic.png"
AUTOMATIC_NAMES = (_AUTOMATIC, _AUTOMATIC_SLICE)
_LIVER_MASKS = (MASK_NAME, SLICE_MASK.file, *(FILE_NAMES[name] for name in ("segnrrd", "seg", "rtstruct")))
# These hold masks too, but do not say what an edit of them is to mean.
UNREAD_MASKS = (*AUTOMATIC_NAMES, FILE_NAMES["labels"])


def mask_name(scan: Volume) -> str:
    return SLICE_MASK.file if scan.is_slice else MASK_NAME


def automatic_name(scan: Volume) -> str:
    """Of the model's mask, where it lies beside a correction."""
    return _AUTOMATIC_SLICE if scan.is_slice else _AUTOMATIC


@cache
def is_result_file(name: str) -> bool:
    return name in (THUMBNAIL, *AUTOMATIC_NAMES, *mask_files()) or is_output(name)


def mask_files() -> dict[str, str]:
    """The outputs that can be edited in place and read back, each with its group of structures.

    Release 0.2.0 named the lesions' file in the singular.
    """
    groups = {row.group for row in STRUCTURES.values() if row.group}
    files = {f"{stem}.nii.gz": group for group in sorted(groups) for stem in (group, group_word(group))}
    return dict.fromkeys(_LIVER_MASKS, "liver") | files

"""The table of image formats, by suffix."""

from collections.abc import Collection
from importlib import import_module
from os import PathLike
from pathlib import Path

import numpy as np

from liverflow.errors import InputError
from liverflow.readers.images.image import Image
from liverflow.readers.refusals import refusing

_FORMAT_OF = {
    ".nii.gz": "NIfTI",
    ".nii": "NIfTI",
    ".nrrd": "NRRD",
    ".nhdr": "NRRD",
    ".mha": "MetaImage",
    ".mhd": "MetaImage",
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".tif", ".tiff"), "picture"),
}


def is_image_file(path: str | PathLike[str]) -> bool:
    return bool(_suffix(path))


def is_picture(path: str | PathLike[str]) -> bool:
    return _FORMAT_OF.get(_suffix(path)) == "picture"


def without_screenshots(paths: Collection[Path]) -> list[Path]:
    """Pictures count as scans or masks only where there is nothing else."""
    return [path for path in paths if not is_picture(path)] or list(paths)


def image_stem(path: str | PathLike[str]) -> str:
    """The file's name without its image suffix: `a.b.nii.gz` gives `a.b`."""
    name = Path(path).name
    return name[: len(name) - len(_suffix(path))]


def open_image(path: Path) -> Image:
    """Read a file's header; the voxels wait until they are asked for."""
    if not is_image_file(path):
        raise InputError(f"{path}: is not an image file: its name must end in {', '.join(_FORMAT_OF)}")
    name = _FORMAT_OF[_suffix(path)]
    with (
        refusing(path, "a picture" if name == "picture" else name),
        np.errstate(all="ignore"),
    ):  # numbers that overflow are refused later
        image: Image = import_module(f"{__package__}.{name.lower()}").open_file(path)
    return image


def _suffix(path: str | PathLike[str]) -> str:
    name = Path(path).name.lower()
    return next((suffix for suffix in _FORMAT_OF if name.endswith(suffix)), "")

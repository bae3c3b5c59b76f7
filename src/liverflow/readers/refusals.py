"""The limits on input, and the one-line refusals that all formats share."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from liverflow.errors import InputError, LiverflowError
from liverflow.imaging.volume import Array

MAX_VOXELS = 1024**3
MAX_ZIP_BYTES = 16 * 1024**3
SPACING_RANGE_MM = (1e-4, 1e4)
MAX_ORIGIN_MM = 1e7
# The volume spanned by the three unit axes: 1 when they are square, 0 when they lie in a plane.
MIN_SQUARENESS = 0.05
MODALITIES = ("MR", "CT", "OT")  # converters that do not know the modality write OT


@contextmanager
def refusing(name: object, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises on a bad file into one line. Parsers do not document what that is."""
    try:
        yield
    except LiverflowError:
        raise
    except MemoryError as error:
        raise InputError(f"{name}: there is not enough memory to read it") from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{name}: cannot be read: {error.strerror}") from error
        raise InputError(f"{name}: is damaged or not {kind}: {printable(str(error))}") from error


def printable(text: str) -> str:
    """Text from a file as one short line that cannot steer a terminal."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text[:200]).split())


def check_exists(path: Path) -> None:
    with refusing(path, "a path"):
        size = path.stat().st_size
    if not path.is_dir() and not path.is_file():
        raise InputError(f"{path}: is neither a file nor a folder")
    if path.is_file() and not size:
        raise InputError(f"{path}: the file is empty")


def check_size(name: object, shape: Sequence[int]) -> None:
    size = " x ".join(map(str, shape))
    if min(shape) < 1:
        raise InputError(f"{name}: has no voxels: its size is {size}")
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(f"{name}: claims {size} voxels, over the limit of 1024 x 1024 x 1024")


def check_affine(name: object, affine: Array) -> None:
    if affine.shape != (4, 4) or not np.isfinite(affine).all():
        raise InputError(f"{name}: the affine is not a finite 4 x 4 matrix, so left and right are unknown")
    with np.errstate(all="ignore"):
        spacing_mm = np.linalg.norm(affine[:3, :3], axis=0)
        if not spacing_mm.all() or not abs(np.linalg.det(affine[:3, :3] / spacing_mm)) > MIN_SQUARENESS:
            raise InputError(f"{name}: the affine is singular, so left and right are unknown")
    if spacing_mm.min() < SPACING_RANGE_MM[0] or spacing_mm.max() > SPACING_RANGE_MM[1]:
        size = " x ".join(f"{step:.3g}" for step in spacing_mm)
        raise InputError(f"{name}: the header gives an impossible voxel size of {size} mm")
    if np.abs(affine[:3, 3]).max() > MAX_ORIGIN_MM:
        raise InputError(f"{name}: the header gives an impossible position, kilometres from the origin")


def modality_refusal(modality: str | None) -> str | None:
    if not modality or modality in MODALITIES:
        return None
    return f"is neither MRI nor CT: its modality is {printable(modality)}"


def name_of(path: Path | None) -> str:
    return "the image" if path is None else str(path)

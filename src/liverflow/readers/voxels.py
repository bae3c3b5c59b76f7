"""What a scan must be before a method sees it: a volume or an axial slice, finite, and not CT."""

from dataclasses import replace

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.grid import to_ras
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.readers.refusals import check_affine, check_size, name_of

ONE_SLICE = "has one slice that is not axial, so a volume is needed"
_SAMPLES_PER_AXIS = 48
# Edges in Hounsfield units of air and lung, of the near-empty range above them, and of fat and organs.
_AIR_BELOW_HU, _GAP_BELOW_HU, _TISSUE_BELOW_HU = -700, -250, 300


def as_mri(volume: Volume) -> Volume:
    """The volume with NaN and infinity set to background; the same object if nothing had to change."""
    name = name_of(volume.source.path)
    if volume.array.ndim != 3:
        raise InputError(f"{name}: has {volume.array.ndim} dimensions, but a volume of 3 is needed")
    check_size(name, volume.shape)
    check_affine(name, volume.affine)
    if volume.is_slice and to_ras(volume).shape[2] > 1:
        raise InputError(f"{name}: {ONE_SLICE}")
    array, missing = _finite(name, volume.array)
    if _in_hounsfield_units(sample(array)):
        raise InputError(f"{name}: is not MRI: its values are the Hounsfield units of a CT scan")
    if missing is not None:
        return Volume(array, volume.affine, replace(volume.source, missing=missing))
    return volume if array is volume.array else volume.with_array(array)


def sample(array: Array) -> Array:
    """A view of evenly spread voxels, enough for a histogram."""
    return array[tuple(slice(None, None, max(size // _SAMPLES_PER_AXIS, 1)) for size in array.shape)]


def _finite(name: str, array: Array) -> tuple[Array, Mask | None]:
    if array.dtype.kind in "iu":
        return array, None
    if array.dtype.kind not in "bfc":
        raise InputError(f"{name}: its voxels are {array.dtype}, not numbers")
    with np.errstate(all="ignore"):
        array = (np.abs(array) if array.dtype.kind == "c" else array).astype(np.float32, copy=False)
    if np.isfinite(array.min()) and np.isfinite(array.max()):
        return array, None
    some = sample(array)
    some = some[np.isfinite(some)]
    if not some.size:
        raise InputError(f"{name}: its voxels are NaN or infinite")
    background = np.percentile(some, 1, method="lower")
    return np.nan_to_num(array, nan=background, posinf=background, neginf=background), ~np.isfinite(array)


def _in_hounsfield_units(values: Array) -> bool:
    """CT has air near -1000, tissue near 0 and little between. MRI with a negative offset has no such gap."""
    if values.min() >= _AIR_BELOW_HU:
        return False
    edges = [-np.inf, _AIR_BELOW_HU, _GAP_BELOW_HU, _TISSUE_BELOW_HU, np.inf]
    air, gap, tissue, dense = np.histogram(values, edges)[0] / values.size
    if air < 0.005 or air < gap / 2 or tissue <= 0.7 * (gap + tissue + dense):
        return False
    return bool(np.median(values[values < _AIR_BELOW_HU]) > -3100)  # scanners pad with -2048 or -3024

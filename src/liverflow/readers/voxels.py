"""What a scan must be before a method sees it: a volume or an axial slice, finite, and MRI or CT."""

from dataclasses import replace

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.grid import to_ras
from liverflow.imaging.volume import CT_FLOOR_HU, Array, Mask, Volume
from liverflow.readers.refusals import check_affine, check_size, name_of

ONE_SLICE = "has only one slice, which is not axial; give a volume or an axial slice"
_SAMPLES_PER_AXIS = 48
# Edges in Hounsfield units of air and lung, of the near-empty range above them, and of fat and organs.
_AIR_BELOW_HU, _GAP_BELOW_HU, _TISSUE_BELOW_HU = -700, -250, 300
_FAT_BELOW_HU = -30
_WINDOW_TOPS_HU = (100, 1000)
_LEAST_SHARE = 0.001


def as_scan(volume: Volume) -> Volume:
    """With NaN and infinity set to background, and CT marked; the same object if nothing had to change."""
    name = name_of(volume.source.path)
    if volume.array.ndim != 3:
        raise InputError(f"{name}: has {volume.array.ndim} dimensions, but a volume of 3 is needed")
    check_size(name, volume.shape)
    check_affine(name, volume.affine)
    if volume.is_slice and to_ras(volume).shape[2] > 1:
        raise InputError(f"{name}: {ONE_SLICE}")
    array, missing = _finite(name, volume.array)
    values = sample(array)
    is_ct = _has_air_and_tissue(values) or _is_cut_to_a_window(values)
    if volume.is_ct and not is_ct and not _has_fat(values):
        raise InputError(
            f"{name}: is CT, but its values are not Hounsfield units; export it again with its rescale"
        )
    is_ct |= volume.is_ct
    if is_ct and array.min() < CT_FLOOR_HU:
        array = np.maximum(array, CT_FLOOR_HU)
    if array is volume.array and is_ct == volume.is_ct:
        return volume
    source = volume.source if missing is None else replace(volume.source, missing=missing)
    return Volume(array, volume.affine, source, is_ct)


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


def _has_air_and_tissue(values: Array) -> bool:
    """CT has air near -1000, tissue near 0 and little between. MRI with a negative offset has no such gap."""
    if values.min() >= _AIR_BELOW_HU:
        return False
    edges = [-np.inf, _AIR_BELOW_HU, _GAP_BELOW_HU, _TISSUE_BELOW_HU, np.inf]
    air, gap, tissue, dense = np.histogram(values, edges)[0] / values.size
    if air < 0.005 or air < gap / 2 or tissue <= 0.7 * (gap + tissue + dense):
        return False
    return bool(np.median(values[values < _AIR_BELOW_HU]) > -3100)  # scanners pad with -2048 or -3024


def _is_cut_to_a_window(values: Array) -> bool:
    """Data sets often cut CT to a range such as -160 to 240: air piles up at one end, bone at the other."""
    lowest, highest = values.min(), values.max()
    if not (_AIR_BELOW_HU <= lowest <= _FAT_BELOW_HU and _WINDOW_TOPS_HU[0] <= highest <= _WINDOW_TOPS_HU[1]):
        return False
    at_top = np.count_nonzero(values == highest) / values.size
    return bool(np.mean(values == lowest) > 0.05 and max(_LEAST_SHARE, 1 / values.size) < at_top < 0.1)


def _has_fat(values: Array) -> bool:
    """Even a field without air has negative values, unless the intercept was lost or a window applied."""
    return bool(np.mean((values > CT_FLOOR_HU) & (values < 0)) > _LEAST_SHARE)

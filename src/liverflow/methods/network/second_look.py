"""More time for a hard scan: the same slices again, with the coils' shading removed."""

from dataclasses import replace

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.network.passes import Pass
from liverflow.methods.network.resampling import resampling_matrix
from liverflow.methods.network.runtime import Runtime
from liverflow.methods.network.slicing import Slices

_SHADING_MM = 70.0  # anything broader is taken for shading
_TISSUE_GREYS = (0.3, 3.0)  # over the liver's; darker is air, and brighter would drag the level up
_LEAST_TISSUE_SHARE = 0.02  # where there is less, the gain stays near 1
_MOST_GAIN = 2.5


def without_shading(fine: Pass) -> Slices:
    """The pass's slices, over the broad level of their tissue."""
    planes = fine.slices.planes
    rows, columns = (
        resampling_matrix(np.arange(size), size, width=_SHADING_MM / step_mm)
        for size, step_mm in zip(planes.shape[1:], fine.lattice.step_mm[1:], strict=True)
    )
    across = resampling_matrix(np.arange(len(planes)), len(planes), width=len(planes) / 3)

    def blurred(values: Array) -> Array:
        return np.asarray(rows @ np.tensordot(across, values, 1) @ columns.T)

    liver_grey = max(fine.organ_grey, 1e-30)
    darkest, brightest = (share * liver_grey for share in _TISSUE_GREYS)
    is_tissue = (planes > darkest).astype(np.float32)
    log_greys = is_tissue * np.log(planes.clip(darkest, brightest) / liver_grey)
    log_level = blurred(log_greys) / (blurred(is_tissue) + _LEAST_TISSUE_SHARE)
    return replace(fine.slices, planes=planes * np.exp(-log_level).clip(1 / _MOST_GAIN, _MOST_GAIN))


def with_second_look(runtime: Runtime, first: Pass) -> Pass:
    """The mean of two looks, so that where they differ the doubt remains. The surer one can be wrong.

    It keeps the scan's own greys, by which the checks judge it.
    """
    second = runtime.logits(without_shading(first))
    mean = replace(first, answer={name: (logits + second[name]) / 2 for name, logits in first.answer.items()})
    return mean if mean.volume_ml else first

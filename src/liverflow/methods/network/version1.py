"""Running a network of format version 1, which labels the liver alone, one stack at a time."""

from collections.abc import Mapping

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.network.inputs import bright_grey, scaled
from liverflow.methods.network.runtime import LOGIT_LIMIT, Runtime
from liverflow.methods.network.slicing import Lattice, Slicer, Slices
from liverflow.system.threads import in_parallel

_OFFSETS_MM = np.array([-15.0, -6.0, 0.0, 6.0, 15.0])


def _channels(stack: Array, liver_grey: float | None) -> Array:
    """The stack scaled by its own bright tissue, then how its middle slice compares with `liver_grey`."""
    channels = np.empty((len(stack) + 2, *stack.shape[1:]), np.float32)
    channels[:-2] = scaled(stack, bright_grey(stack))
    if liver_grey:
        ratio = np.clip(stack[len(stack) // 2], liver_grey / 100, liver_grey * 100) / liver_grey
        difference = np.tanh(2.5 * np.log(ratio))
        channels[-2], channels[-1] = difference, 2 * (1 - difference**2)
    else:
        channels[-2], channels[-1] = 0, -1
    return channels


class StackRuntime(Runtime):
    def slices(self, slicer: Slicer, lattice: Lattice) -> Slices:
        return slicer.slices(lattice, _OFFSETS_MM, 1)

    def logits(self, slices: Slices, liver_grey: float | None = None) -> Mapping[str, Array]:
        def label(stack: Array) -> Array:
            return np.asarray(self._run(_channels(slices.planes[stack], liver_grey)[None])[0][0, 0])

        logits = np.stack(in_parallel(label, list(slices.stacks), self._threads))
        return {"liver": np.where(slices.imaged, np.clip(logits, -LOGIT_LIMIT, LOGIT_LIMIT), -LOGIT_LIMIT)}

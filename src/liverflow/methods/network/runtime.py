"""Running the network on the slices of a lattice."""

from collections.abc import Mapping, Sequence

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.graphs import load_graph
from liverflow.methods.network.inputs import PLANE_STEP_MM, bright_grey, scaled
from liverflow.methods.network.slicing import Lattice, Slicer, Slices
from liverflow.system.threads import in_parallel

LOGIT_LIMIT = 6.0
_LONGEST_COLUMN = 40  # slices at once, which bounds the memory


class Runtime:
    """Each thread takes whole columns, which keeps the result the same for any count."""

    def __init__(self, graph: bytes, threads: int, names: Sequence[str]) -> None:
        """`names` are the structures in the order of the graph's outputs and their channels."""
        self._session = load_graph(graph)
        self._threads = threads
        self._names = names

    def slices(self, slicer: Slicer, lattice: Lattice) -> Slices:
        """Close slices are dealt into several columns, each with the spacing that the network knows."""
        step_mm = float(lattice.step_mm[0])
        columns = max(2 * round(PLANE_STEP_MM / step_mm), 1)
        return slicer.slices(lattice, np.array([-0.5, 0, 0.5]) * columns * step_mm, columns)

    def logits(self, slices: Slices, liver_grey: float | None = None) -> Mapping[str, Array]:
        """Each structure's log odds in the middle slice of each stack. Some have coarser pixels."""
        planes, count = scaled(slices.planes, bright_grey(slices.planes)), len(slices.stacks)
        columns = [np.arange(first, count, slices.columns) for first in range(min(slices.columns, count))]
        runs = [run for each in columns for run in np.array_split(each, 1 + len(each) // _LONGEST_COLUMN)]

        def label(indices: Array) -> list[Array]:
            copies = 3 if count == 1 else 1  # a lone slice is labelled better between copies of itself
            answer = self._run(planes[slices.stacks[indices.repeat(copies)]])
            return [part[copies // 2 :: copies].clip(-LOGIT_LIMIT, LOGIT_LIMIT) for part in answer]

        answers = in_parallel(label, runs, self._threads)
        by_run = [[channel for part in answer for channel in part.swapaxes(0, 1)] for answer in answers]
        logits = {}
        for name, parts in zip(self._names, zip(*by_run, strict=True), strict=True):
            logits[name] = whole = np.empty((count, *parts[0].shape[1:]), np.float32)
            for indices, part in zip(runs, parts, strict=True):
                whole[indices] = part
            if whole.shape[1:] == slices.imaged.shape:
                np.copyto(whole, -LOGIT_LIMIT, where=~slices.imaged)
        return logits

    def _run(self, stacks: Array) -> list[Array]:
        return list(self._session.run(None, {"stacks": stacks}))

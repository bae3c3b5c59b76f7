"""Running the network on the slices of a lattice."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from liverflow.methods.graphs import load_graph
from liverflow.methods.network.inputs import PLANE_STEP_MM, bright_grey, scaled
from liverflow.methods.network.slicing import Lattice, Slicer, Slices
from liverflow.volume import Array

LOGIT_LIMIT = 6.0
_LONGEST_COLUMN = 40  # slices at once, which bounds the memory

_Answer = TypeVar("_Answer")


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
        bright, count = bright_grey(slices.planes), len(slices.mixing)
        columns = [np.arange(first, count, slices.columns) for first in range(min(slices.columns, count))]
        runs = [run for each in columns for run in np.array_split(each, 1 + len(each) // _LONGEST_COLUMN)]

        def label(indices: Array) -> list[Array]:
            copies = 3 if count == 1 else 1  # a lone slice is labelled better between copies of itself
            stacks = np.stack([scaled(slices.stack(index), bright) for index in indices.repeat(copies)])
            return [part[copies // 2 :: copies].clip(-LOGIT_LIMIT, LOGIT_LIMIT) for part in self._run(stacks)]

        order = np.argsort(np.concatenate(runs))
        outputs = [np.concatenate(parts)[order] for parts in zip(*self._map(label, runs), strict=True)]
        outputs[0][..., ~slices.imaged] = -LOGIT_LIMIT
        channels = (channel for output in outputs for channel in output.swapaxes(0, 1))
        return dict(zip(self._names, channels, strict=True))

    def _run(self, stacks: Array) -> list[Array]:
        return list(self._session.run(None, {"stacks": stacks}))

    def _map(self, work: Callable[[Array], _Answer], items: Sequence[Array]) -> list[_Answer]:
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(work, items))

"""From a scan to a prediction, by the water flow."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.methods.waterflow.display import stages_of
from liverflow.methods.waterflow.model import Model
from liverflow.methods.waterflow.presence import holds_liver
from liverflow.methods.waterflow.resampling import imaged_part, to_scan_grid
from liverflow.methods.waterflow.summary import Trace, trace_liver
from liverflow.modelfile import ModelFile
from liverflow.segmentation.prediction import Prediction


class WaterFlow:
    """A loaded water flow model."""

    structures = ()

    def __init__(self, model: ModelFile, *, threads: int | None = None) -> None:
        self.model = Model.from_file(model)
        self._threads = threads

    def trace(self, scan: Volume) -> Trace:
        """Every intermediate image."""
        return trace_liver(scan, self.model, threads=self._threads)

    def predict(self, scan: Volume, structures: Collection[str] = ()) -> Prediction:
        """The liver on the scan's grid; empty where the scan shows none."""
        if scan.is_ct:
            raise InputError(f"{scan.source.path or 'the scan'}: is CT, but the water flow is for MRI alone")
        if not imaged_part(scan).array.size or not holds_liver(trace := self.trace(scan)):
            return Prediction(np.zeros(scan.shape, bool), {})
        outline = trace.original.with_array(trace.outline)
        return Prediction(
            to_scan_grid(outline, trace.outline_level, scan),
            {},
            stages=partial(stages_of, trace, self.model),
        )

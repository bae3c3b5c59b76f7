"""From a scan to a result, by a model."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

import numpy as np

from liverflow.checks import Verdict, judge
from liverflow.checks.second_opinion import confirm
from liverflow.errors import InputError
from liverflow.methods import method_for
from liverflow.modelfile import METHODS, ModelFile, shipped_model_path
from liverflow.pipeline.options import FatChoice, Options
from liverflow.pipeline.result import Result, measured
from liverflow.readers import Study, read
from liverflow.segmentation import Prediction
from liverflow.volume import Volume


class Segmenter:
    """A loaded model, for segmenting many scans."""

    def __init__(
        self,
        *,
        method: str | None = None,
        model: str | PathLike[str] | None = None,
        threads: int | None = None,
    ) -> None:
        if method not in (None, *METHODS):
            raise InputError(f"unknown method {method!r}: choose {' or '.join(METHODS)}")
        file = ModelFile.load(shipped_model_path(method or "network") if model is None else Path(model))
        if method not in (None, file.provenance.method):
            raise InputError(f"{model}: a {file.provenance.method} model, but the method is {method}")
        self.model = file.provenance
        self._limits = file.settings["limits"]
        self._method = method_for(file, threads=threads)
        self._second_opinion = Segmenter(threads=threads) if self.model.method == "waterflow" else None

    def segment(
        self,
        scan: object,
        *,
        series: str | None = None,
        height_cm: float | None = None,
        weight_kg: float | None = None,
        fat_fraction: FatChoice = False,
    ) -> Result:
        """Segment a path, a `Volume`, or a nibabel or SimpleITK image.

        Height and weight override the header's. `fat_fraction` is True to find the image pair in the
        study, or names it: `{"in_phase": ..., "opposed_phase": ...}` or `{"water": ..., "fat": ...}`.
        """
        options = Options(height_cm=height_cm, weight_kg=weight_kg, fat_fraction=fat_fraction)
        return self.run(read(scan, series=series), options)

    def run(self, scan: Volume, options: Options, *, study: Path | Study | None = None) -> Result:
        """`segment`, for a scan that `read` has returned."""
        prediction, verdict = self._judged(scan)
        judged = Result(
            scan=scan,
            mask=np.zeros(scan.shape, bool) if verdict.status == "no_liver" else prediction.mask,
            status=verdict.status,
            findings=verdict.findings,
            measurements=None,
            model=self.model,
            unsure_mm2=prediction.unsure_mm2,
            stages=prediction.stages,
        )
        return measured(judged, options, study)

    def _judged(self, scan: Volume) -> tuple[Prediction, Verdict]:
        prediction = self._method.predict(scan)
        verdict = judge(scan, prediction, self._limits)
        if self._second_opinion and verdict.status in ("ok", "partial"):
            other, other_verdict = self._second_opinion._judged(scan)
            verdict = confirm(verdict, prediction.mask, other_verdict, other.mask)
        return prediction, verdict


def segment(
    scan: object,
    *,
    method: str | None = None,
    model: str | PathLike[str] | None = None,
    series: str | None = None,
    height_cm: float | None = None,
    weight_kg: float | None = None,
    fat_fraction: FatChoice = False,
) -> Result:
    """Segment one scan, as `Segmenter.segment` does. For several, keep a `Segmenter`."""
    return Segmenter(method=method, model=model).segment(
        scan, series=series, height_cm=height_cm, weight_kg=weight_kg, fat_fraction=fat_fraction
    )

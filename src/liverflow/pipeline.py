"""The whole run: read, segment, check, measure, write."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from liverflow.checks import judge, judge_coverage
from liverflow.errors import InputError
from liverflow.measurements import take_measurements
from liverflow.methods import method_for
from liverflow.modelfile import METHODS, ModelFile, shipped_model_path
from liverflow.readers import read
from liverflow.segmentation import Segmentation
from liverflow.writers import DEFAULT_FORMATS, check_writable, save


class Result(Segmentation):
    """What `segment` and `measure` return."""

    def save(
        self,
        directory: str | PathLike[str],
        *,
        formats: Iterable[str] = DEFAULT_FORMATS,
        identify: bool = False,
    ) -> list[Path]:
        """Write `formats` and then `result.json` into `directory`; return the files written."""
        return save(self, Path(directory), formats=tuple(formats), identify=identify)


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

    def segment(self, scan: object, *, series: str | None = None) -> Result:
        """Segment a path, a `Volume`, or a nibabel or SimpleITK image."""
        volume = read(scan, series=series)
        prediction = self._method.predict(volume)
        verdict = judge(volume, prediction, self._limits)
        found = verdict.status != "no_liver"
        mask = prediction.mask if found else np.zeros(volume.shape, bool)
        return Result(
            scan=volume,
            mask=mask,
            status=verdict.status,
            findings=verdict.findings,
            measurements=take_measurements(volume, mask, whole=verdict.status == "ok") if found else None,
            model=self.model,
            unsure_mm2=prediction.unsure_mm2,
            stages=prediction.stages,
        )


def segment(
    scan: object,
    *,
    method: str | None = None,
    model: str | PathLike[str] | None = None,
    series: str | None = None,
) -> Result:
    """Segment one scan. For several, keep a `Segmenter`."""
    return Segmenter(method=method, model=model).segment(scan, series=series)


@dataclass(frozen=True)
class Options:
    """What a user chooses for a run from files to files."""

    formats: tuple[str, ...] = DEFAULT_FORMATS
    series: str | None = None
    identify: bool = False


def segment_to_folder(segmenter: Segmenter, scan: object, directory: Path, options: Options) -> Result:
    """The one run that the command line, the batch runner and the DICOM node share."""
    volume = read(scan, series=options.series)
    check_writable(volume, directory, formats=options.formats)
    result = segmenter.segment(volume)
    result.save(directory, formats=options.formats, identify=options.identify)
    return result

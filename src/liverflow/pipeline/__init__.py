"""The whole run: read, segment, check, measure, write."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from liverflow.checks import judge, judge_coverage
from liverflow.errors import InputError
from liverflow.measurements import take_measurements
from liverflow.measurements.standard import check_body_size, find_body_size
from liverflow.methods import method_for
from liverflow.modelfile import METHODS, ModelFile, shipped_model_path
from liverflow.readers import read
from liverflow.segmentation import Segmentation
from liverflow.volume import Array, Volume
from liverflow.writers import DEFAULT_FORMATS, check_writable, save

# True to find the image pair in the study; or its two images, each a path, an image or a stack ID,
# under the keys "in_phase" and "opposed_phase", or "water" and "fat".
FatChoice = bool | Mapping[str, object]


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


@dataclass(frozen=True)
class Options:
    """What a user chooses for a run from files to files."""

    formats: tuple[str, ...] = DEFAULT_FORMATS
    series: str | None = None
    identify: bool = False
    height_cm: float | None = None
    weight_kg: float | None = None
    fat_fraction: FatChoice = False

    def __post_init__(self) -> None:
        check_body_size(self.height_cm, self.weight_kg)
        if isinstance(self.fat_fraction, Mapping) and sorted(self.fat_fraction) not in (
            ["in_phase", "opposed_phase"],
            ["fat", "water"],
        ):
            raise InputError(
                "for a fat fraction, name an in-phase and an opposed-phase image, or water and fat"
            )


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
        return _measured(self._judged(read(scan, series=series)), options)

    def _judged(self, scan: Volume) -> Result:
        prediction = self._method.predict(scan)
        verdict = judge(scan, prediction, self._limits)
        return Result(
            scan=scan,
            mask=np.zeros(scan.shape, bool) if verdict.status == "no_liver" else prediction.mask,
            status=verdict.status,
            findings=verdict.findings,
            measurements=None,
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
    height_cm: float | None = None,
    weight_kg: float | None = None,
    fat_fraction: FatChoice = False,
) -> Result:
    """Segment one scan, as `Segmenter.segment` does. For several, keep a `Segmenter`."""
    return Segmenter(method=method, model=model).segment(
        scan, series=series, height_cm=height_cm, weight_kg=weight_kg, fat_fraction=fat_fraction
    )


def measure(
    scan: object,
    mask: str | PathLike[str] | Array,
    *,
    series: str | None = None,
    labels: Iterable[int] | None = None,
    height_cm: float | None = None,
    weight_kg: float | None = None,
    fat_fraction: FatChoice = False,
) -> Result:
    """Measure a mask that the user supplies: a file, or an array on the scan's grid.

    The liver is all of the mask's labels together, or those in `labels`.
    """
    options = Options(height_cm=height_cm, weight_kg=weight_kg, fat_fraction=fat_fraction)
    return _measured(_supplied(read(scan, series=series), mask, labels), options)


def segment_to_folder(
    segmenter: Segmenter, scan: object, directory: Path, options: Options, *, study: Path | None = None
) -> Result:
    """The one run that the command line, the batch runner and the DICOM node share.

    `study` is where to look for a fat fraction's images, if not at the path that the scan names.
    """
    volume = read(scan, series=options.series)
    check_writable(volume, directory, formats=options.formats, fat_fraction=bool(options.fat_fraction))
    result = _measured(segmenter._judged(volume), options, study)
    result.save(directory, formats=options.formats, identify=options.identify)
    return result


def measure_to_folder(
    scan: object, mask: Path, directory: Path, options: Options, *, labels: Iterable[int] | None = None
) -> Result:
    """`measure`, from files to files. The mask's own file is never written to."""
    volume = read(scan, series=options.series)
    judged = _supplied(volume, mask, labels)
    check_writable(
        volume, directory, formats=options.formats, supplied=mask, fat_fraction=bool(options.fat_fraction)
    )
    result = _measured(judged, options)
    result.save(directory, formats=options.formats, identify=options.identify)
    return result


def _supplied(scan: Volume, mask: str | PathLike[str] | Array, labels: Iterable[int] | None) -> Result:
    from liverflow.pipeline.supplied import liver_labels

    supplied, findings = liver_labels(scan, mask, labels)
    liver = supplied.array != 0
    verdict = judge_coverage(scan, liver)
    return Result(
        scan=scan,
        mask=liver,
        status=verdict.status,
        findings=verdict.findings + findings,
        measurements=None,
        model=None,
        supplied=supplied,
    )


def _measured(result: Result, options: Options, study: Path | None = None) -> Result:
    if result.status == "no_liver":
        return result
    scan = result.scan
    body, findings = find_body_size(scan.source.patient, options.height_cm, options.weight_kg)
    fat_fraction = fat_map = None
    if options.fat_fraction:
        from liverflow.pipeline.fat_pair import fat_fraction_of

        named = options.fat_fraction if isinstance(options.fat_fraction, Mapping) else None
        fat_fraction, fat_map, fat_findings = fat_fraction_of(result, named, study or scan.source.path)
        findings += fat_findings
    measurements = take_measurements(
        scan,
        result.mask,
        whole=result.status == "ok",
        body=body,
        segments=result.supplied.source.segments if result.supplied else (),
        fat_fraction=fat_fraction,
    )
    return replace(
        result, findings=result.findings + findings, measurements=measurements, fat_fraction_map=fat_map
    )

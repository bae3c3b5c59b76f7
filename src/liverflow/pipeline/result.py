"""A judged mask, completed by its measurements."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from liverflow.measurements import take_measurements
from liverflow.measurements.standard import find_body_size
from liverflow.pipeline.options import Options
from liverflow.readers import Study
from liverflow.segmentation import Finding, Segmentation
from liverflow.volume import Volume
from liverflow.writers import DEFAULT_FORMATS, save


class Result(Segmentation):
    """What `segment` and `measure` return."""

    def save(
        self,
        directory: str | PathLike[str],
        *,
        formats: str | Iterable[str] = DEFAULT_FORMATS,
        identify: bool = False,
    ) -> list[Path]:
        """Write `formats` and then `result.json` into `directory`; return the files written."""
        names = formats.split(",") if isinstance(formats, str) else formats
        return save(self, Path(directory), formats=tuple(names), identify=identify)


def measured(result: Result, options: Options, study: Path | Study | None = None) -> Result:
    """`study` is where to look for a fat fraction's images, if not at the path that the scan names."""
    if result.status == "no_liver":
        return result
    scan = result.scan
    body, findings = find_body_size(scan.source.patient, options.height_cm, options.weight_kg)
    findings += _form_findings(scan)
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


def _form_findings(scan: Volume) -> tuple[Finding, ...]:
    """Two NIfTI forms may differ by a registration. A mirror or another voxel size is a fault of the file."""
    if scan.source.qform is None:
        return ()
    ratio = np.linalg.det(scan.source.qform) / np.linalg.det(scan.affine)
    if abs(ratio - 1) < 0.01:
        return ()
    effect = "the scan is mirrored" if ratio < 0 else f"volumes are {ratio:.2f} times as large"
    message = f"The file's sform and qform disagree. The sform was used; by the qform {effect}."
    return (Finding("forms_disagree", message),)

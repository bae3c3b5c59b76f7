"""A judged mask, completed by its measurements."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

from liverflow.checks.header import header_doubts, header_notes
from liverflow.measurements import take_measurements
from liverflow.measurements.standard import find_body_size
from liverflow.pipeline.options import Options
from liverflow.readers import Study
from liverflow.segmentation import Segmentation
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
    findings += header_notes(scan)
    if doubts := header_doubts(scan):
        result = replace(result, status="doubtful", findings=doubts + result.findings)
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

"""The files of an exam's other series, and the table of its dynamic study."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from liverflow.errors import InputError
from liverflow.measurements.enhancement import Enhancement
from liverflow.results.exam import Exam
from liverflow.results.privacy import withheld
from liverflow.results.result import Result
from liverflow.writers.formats import ENHANCEMENT_TABLE, SERIES_FORMATS, render_files
from liverflow.writers.tables import csv_bytes

_COLUMNS = (
    *("series", "phase", "time_s", "delay_s", "structure", "signal"),
    *("relative_enhancement_percent", "liver_to_spleen_ratio", "obstacle"),
)


def exam_files(exam: Exam, formats: Sequence[str], *, identify: bool) -> Iterator[tuple[str, bytes]]:
    formats = [name for name in formats if name in SERIES_FORMATS] or ["nifti"]
    for series in exam.series:
        if series.reduced and series.folder:
            with suppress(InputError):  # its files have gone since it was measured
                scan = (series.read() if "scan" in formats else None) or series.reduced.grid
                files = render_files(withheld(Result(scan, series.regions), identify), formats)
                yield from ((f"{series.folder}/{name}", content) for name, content in files.items())
    if exam.enhancement:
        rows = (row for phase in exam.enhancement for row in _rows(phase))
        yield ENHANCEMENT_TABLE, csv_bytes(_COLUMNS, rows)


def _rows(phase: Enhancement) -> Iterator[tuple[object, ...]]:
    for name in phase.signal or ["liver"]:
        ratio = phase.liver_to_spleen_ratio if name == "liver" else None
        figures = (phase.signal.get(name), phase.relative_enhancement_percent.get(name), ratio)
        times = (None if time_s is None else round(time_s, 1) for time_s in (phase.time_s, phase.delay_s))
        rounded = (None if figure is None else float(f"{figure:.5g}") for figure in figures)
        yield phase.series, phase.phase, *times, name, *rounded, phase.obstacle

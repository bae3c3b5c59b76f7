"""Runs from files to files. What cannot be written is refused before any work is done."""

from pathlib import Path

from liverflow.pipeline.options import Options
from liverflow.pipeline.segmenter import Segmenter
from liverflow.pipeline.supplied import run_supplied
from liverflow.readers import Study, read
from liverflow.result import Result
from liverflow.writers.saving import check_writable


def segment_to_folder(
    segmenter: Segmenter,
    scan: object,
    directory: Path,
    options: Options,
    *,
    study: Path | Study | None = None,
) -> Result:
    """The one run that the command line, the batch runner and the DICOM node share.

    `study` is where to look for a fat fraction's images, if not at the path that the scan names.
    """
    volume = read(scan, series=options.series)
    check_writable(
        volume,
        directory,
        formats=options.formats,
        structures=options.structures,
        fat_fraction=bool(options.fat_fraction),
    )
    result = segmenter.run(volume, options, study=study)
    result.save(directory, formats=options.formats, identify=options.identify)
    return result


def measure_to_folder(
    scan: object, mask: Path, directory: Path, options: Options, *, threads: int | None = None
) -> Result:
    """`measure`, from files to files. The mask's own file is never written to."""
    volume = read(scan, series=options.series)
    check_writable(
        volume, directory, formats=options.formats, supplied=mask, fat_fraction=bool(options.fat_fraction)
    )
    result = run_supplied(volume, mask, options, threads=threads)
    result.save(directory, formats=options.formats, identify=options.identify)
    return result

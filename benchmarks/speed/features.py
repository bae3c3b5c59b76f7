"""The CPU time of each feature and format in a running program, on an input and on one ten times as large.

python -m benchmarks.speed.features DATA
"""

import tempfile
from functools import partial
from pathlib import Path

import liverflow
from benchmarks.speed import inputs
from liverflow.writers.formats import FORMATS, render_files
from testbed.scripts import data_parser, print_head, timed

REPEATS = 3
LESION_COUNTS = (30, 300)
LESION_FORMATS = ("nifti", "report", "seg", "sr", "rtstruct", "segnrrd", "labels", "stl")


def cpu_s(work):
    return min(timed(work)[1] for _ in range(REPEATS))


def format_rows(result, names):
    for name in names:
        yield f"Writing `{name}`", cpu_s(partial(render_files, result, [name]))


def voxel_rows(files):
    segmenter, scan = liverflow.Segmenter(threads=1), liverflow.read(files.dicom)
    yield "Reading NIfTI", cpu_s(partial(liverflow.read, files.nifti))
    yield "Reading DICOM", cpu_s(partial(liverflow.read, files.dicom))
    yield "The liver", cpu_s(partial(segmenter.segment, scan))
    for name in ("spleen", "segments", "lesions"):
        yield f"The liver and `{name}`", cpu_s(partial(segmenter.segment, scan, structures=name))
    yield "The liver and a map", cpu_s(partial(segmenter.segment, scan, maps={"signal": scan}))
    study = inputs.study(files)
    yield "An exam of three series", cpu_s(partial(segmenter.segment, study, series="1,2,3"))
    result = segmenter.segment(scan, structures="spleen,segments")
    yield from format_rows(result, [name for name in FORMATS if name != "stages"])
    result.save(folder := files.folder / "result")
    yield "`load`", cpu_s(partial(liverflow.load, folder))
    yield "`accept`", cpu_s(partial(liverflow.accept, folder, by="A", note="Good."))


def lesion_rows(files, count):
    scan, mask = liverflow.read(files.dicom), inputs.mask_with_lesions(files, count)
    measure = partial(liverflow.measure, scan, mask, roles={1: "liver", 2: "lesion"}, reviewed_by="A")
    yield "`measure`", cpu_s(measure)
    yield from format_rows(measure(), LESION_FORMATS)


def print_growth(titles, few, many):
    print_head("CPU time", *titles, "Ratio")
    for (name, few_s), (_, many_s) in zip(few, many, strict=True):
        print(f"| {name} | {few_s:.3f} s | {many_s:.3f} s | {many_s / few_s:.1f} |", flush=True)


def main():
    data = data_parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (inputs.scan_files(data, size, Path(scratch, size)) for size in ("small", "large"))
        titles = [" x ".join(map(str, files.shape)) for files in (small, large)]
        print_growth(titles, voxel_rows(small), voxel_rows(large))
        titles = [f"{count} lesions" for count in LESION_COUNTS]
        print_growth(titles, *(lesion_rows(small, count) for count in LESION_COUNTS))


if __name__ == "__main__":
    main()

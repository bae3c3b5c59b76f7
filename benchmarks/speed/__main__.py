"""Time and peak memory on a typical scan, beside the peer's network in the same run. It takes about a minute.

    python -m benchmarks.speed DATA [--sizes small,typical,large] [--repeats N] [--no-peer]

`--sizes` times every command and format on scans of those sizes instead, in about five minutes for all three.
Run it on an idle machine, with liverflow installed by pip so that its bytecode is cached. The peer needs
`pip install --no-deps dynamic-network-architectures`.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from testbed.scripts import data_parser, print_head

COMMAND = str(Path(sys.executable).with_name("liverflow"))
# `siemens-vibe` resampled: shape and voxel size in mm.
GRIDS = {
    "small": ((192, 192, 100), (2.0, 2.0, 2.0)),
    "large": ((512, 512, 400), (0.75, 0.75, 0.6)),
}
PEER_TILES = 2
BATCH_SCANS = 100
EVERY_STRUCTURE = ("--structures", "spleen,segments")


def in_new_process(function, *arguments):
    """A child inherits its parent's peak memory, so all heavy work stays out of this process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peer_seconds():
    """The forward passes alone of TotalSegmentator's `--fast` network, untrained and warmed up."""
    import torch
    from dynamic_network_architectures.architectures.unet import PlainConvUNet

    network = PlainConvUNet(
        1, 5, (32, 64, 128, 256, 320), torch.nn.Conv3d, 3, (1, 2, 2, 2, 2), 2, 51, 2,
        conv_bias=True, norm_op=torch.nn.InstanceNorm3d, norm_op_kwargs={"affine": True},
        nonlin=torch.nn.LeakyReLU, nonlin_kwargs={"inplace": True},
    ).eval()  # fmt: skip
    tile = torch.randn(1, 1, 112, 112, 128)
    with torch.inference_mode():
        return PEER_TILES * median_seconds(lambda: network(tile), 2)


def median_seconds(work, repeats):
    """After one run that is counted only if there is no other."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times)


def save_scan(array, affine, path):
    import nibabel

    nibabel.save(nibabel.Nifti1Image(array.astype(np.int16), affine), path)


def make_inputs(data, size, folder):
    """The scan as NIfTI and as DICOM, and as a training set with a model-labelled mask."""
    import liverflow
    from liverflow.imaging.grid import bounding_box, resample
    from testbed.dicom_builder import write_series

    dicom = data / "dicom/siemens-vibe"
    scan = liverflow.read(dicom)
    if size in GRIDS:
        shape, spacing_mm = GRIDS[size]
        liver = [(part.start + part.stop) / 2 for part in bounding_box(liverflow.segment(scan).mask)]
        centre = scan.affine[:3] @ [scan.shape[0] / 2, scan.shape[1] / 2, liver[2], 1]
        affine = scan.affine * [*spacing_mm / scan.spacing_mm, 1]
        affine[:3, 3] = centre - affine[:3, :3] @ shape / 2
        scan = resample(scan, shape, affine)
        dicom = folder / "dicom"
        write_series(dicom, scan.array.astype(np.uint16), scan.affine)
    (folder / "images").mkdir(parents=True)
    save_scan(scan.array, scan.affine, folder / "images/scan.nii.gz")
    liverflow.segment(scan).save(folder / "result", formats=["nifti"])
    (folder / "labels").mkdir()
    (folder / "result/liver.nii.gz").rename(folder / "labels/scan.nii.gz")
    return dicom, scan.shape


def make_failures(data, folder):
    """On the typical grid: the scan with a mirrored header, which costs a search, and a brain."""
    import liverflow
    from liverflow.imaging.grid import resample

    scan, brain = (
        liverflow.read(folder / "images/scan.nii.gz"),
        liverflow.read(data / "other/mr-brain.nii.gz"),
    )
    save_scan(scan.array, np.diag([-1, 1, 1, 1]) @ scan.affine, folder / "doubtful.nii.gz")
    affine = scan.affine.copy()
    affine[:3, 3] = brain.position_mm(np.divide(brain.shape, 2)) - affine[:3, :3] @ scan.shape / 2
    save_scan(resample(brain, scan.shape, affine).array, affine, folder / "no_liver.nii.gz")


def cold(words, repeats):
    peaks_mb = []

    def run():
        process = subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 3):
            raise SystemExit(f"failed: {words}")
        peaks_mb.append(usage.ru_maxrss / 1024)

    return median_seconds(run, repeats), max(peaks_mb)


def loaded(path, method, repeats):
    import resource

    import liverflow

    segmenter, scan = liverflow.Segmenter(method=method), liverflow.read(path)
    seconds = median_seconds(lambda: segmenter.segment(scan), repeats)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def segment(scan, folder, repeats, formats, *options, status="ok"):
    output = Path(tempfile.mkdtemp(dir=folder))
    figures = cold([COMMAND, "segment", scan, "-o", output, "--format", formats, *options], repeats)
    if status and (found := json.loads((output / "result.json").read_bytes())["status"]) != status:
        raise SystemExit(f"{scan} is {found}, not {status}")
    return figures


def batch_scans_an_hour(data, folder):
    scans = sorted((data / "chaos-t2/images").resolve().iterdir())
    (folder / "cohort").mkdir()
    for number in range(BATCH_SCANS):
        (folder / f"cohort/{number}.nii.gz").symlink_to(scans[number % len(scans)])
    start = time.perf_counter()
    words = [COMMAND, "batch", folder / "cohort", "-o", folder / "results", "--format", "nifti"]
    subprocess.run(words, stdout=subprocess.DEVNULL, check=False)
    seconds = time.perf_counter() - start
    if len(list(folder.glob("results/*/result.json"))) != BATCH_SCANS:
        raise SystemExit("some scans of the batch failed")
    return 3600 * BATCH_SCANS / seconds


def timing(seconds, peer_s):
    return f"{seconds:.2f} s" + (f" ({peer_s / seconds:.1f}x)" if peer_s else "")


def headline_rows(data, folder, repeats, peer_s):
    dicom, _ = in_new_process(make_inputs, data, "typical", folder)
    in_new_process(make_failures, data, folder)
    nifti = folder / "images/scan.nii.gz"
    runs = {
        "Cold, NIfTI to mask": segment(nifti, folder, repeats, "nifti"),
        "Cold, DICOM to mask": segment(dicom, folder, repeats, "nifti"),
        "Cold, DICOM to `nifti,report,seg`": segment(dicom, folder, repeats, "nifti,report,seg"),
        "Cold, NIfTI to every structure and the report": segment(
            nifti, folder, repeats, "nifti,report", *EVERY_STRUCTURE
        ),
        "Loaded": in_new_process(loaded, nifti, "network", repeats),
    }
    for name, (seconds, _) in runs.items():
        yield name, timing(seconds, peer_s)
    yield "Peak memory of those five", ", ".join(f"{peak_mb:.0f}" for _, peak_mb in runs.values()) + " MB"
    ok_s = runs["Cold, NIfTI to mask"][0]
    for status in ("doubtful", "no_liver"):
        seconds, _ = segment(folder / f"{status}.nii.gz", folder, repeats, "nifti", status=status)
        yield f"A `{status}` scan", f"{seconds:.2f} s, {seconds / ok_s:.1f} times an `ok` one"
    yield "`batch`, CHAOS scans an hour", f"{round(batch_scans_an_hour(data, folder), -2):,.0f}"


def command_rows(dicom, folder, repeats):
    nifti, mask = folder / "images/scan.nii.gz", folder / "labels/scan.nii.gz"
    run = partial(segment, status=None)

    def command(*words):
        return cold([COMMAND, *words], repeats)

    for formats in ("nifti", "nifti,report", "stl", "segnrrd"):
        yield f"`segment` NIfTI to {formats}", run(nifti, folder, repeats, formats)
    for formats in ("nifti", "nifti,report,seg", "rtstruct", "sr", "overlay"):
        yield f"`segment` DICOM to {formats}", run(dicom, folder, repeats, formats)
    for options, formats in (
        (EVERY_STRUCTURE, "nifti,report"),
        (("--resect", "right-hepatectomy"), "nifti,report"),
        (("--method", "waterflow"), "nifti"),
    ):
        yield (
            f"`segment {' '.join(options)}` NIfTI to {formats}",
            run(nifti, folder, repeats, formats, *options),
        )
    yield "`measure` NIfTI to nifti,report", command("measure", nifti, mask, "-o", folder / "measured")
    yield "`inspect` DICOM", command("inspect", dicom)
    yield "`evaluate`", command("evaluate", mask, mask)
    yield "`train --steps 5`", cold([COMMAND, "train", folder, "-o", folder / "model", "--steps", 5], 0)
    script = "import sys, liverflow; liverflow.segment(sys.argv[1])"
    yield "Python, cold, NIfTI", cold([sys.executable, "-c", script, nifti], repeats)
    for method in ("network", "waterflow"):
        yield f"Python, loaded, {method}", in_new_process(loaded, nifti, method, repeats)


def print_sizes(data, scratch, sizes, repeats):
    table, titles = {}, []
    for size in sizes:
        dicom, shape = in_new_process(make_inputs, data, size, scratch / size)
        titles.append(f"{size}, {' x '.join(map(str, shape))}")
        for name, (seconds, peak_mb) in command_rows(dicom, scratch / size, repeats):
            table.setdefault(name, []).append(f"{seconds:.2f} s, {peak_mb:.0f} MB")
            print(f"{size}: {name}: {table[name][-1]}", file=sys.stderr)
    print_head("Run", *titles)
    for name, cells in table.items():
        print(f"| {name} |", " | ".join(cells), "|")
    for words in (["--help"], ["demo", "-o", scratch / "demo"]):
        print("\n`{}`: {:.2f} s, {:.0f} MB".format(words[0], *cold([COMMAND, *words], repeats)))


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--sizes", type=lambda text: text.split(","), help="of small, typical and large")
    parser.add_argument("--repeats", type=int, help="default: 5, or 3 with --sizes")
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        if arguments.sizes:
            return print_sizes(arguments.data, Path(scratch), arguments.sizes, arguments.repeats or 3)
        peer_s = None if arguments.no_peer else in_new_process(peer_seconds)
        print_head("Typical scan", "Measured")
        for name, cell in headline_rows(arguments.data, Path(scratch), arguments.repeats or 5, peer_s):
            print(f"| {name} | {cell} |", flush=True)
        if peer_s:
            print(f"| The peer's network, {PEER_TILES} tiles | {peer_s:.2f} s |")


if __name__ == "__main__":
    main()

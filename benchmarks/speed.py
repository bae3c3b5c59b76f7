"""Time and peak memory of each command and of the Python API, beside the peer's network in the same run.

    python -m benchmarks.speed DATA [--repeats N] [--sizes small,typical,large] [--no-peer]

Run it on an idle machine, with liverflow installed by pip so that its bytecode is cached. The peer needs
`pip install --no-deps dynamic-network-architectures`.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

COMMAND = str(Path(sys.executable).with_name("liverflow"))
# `siemens-vibe` resampled: shape and voxel size in mm.
GRIDS = {
    "small": ((192, 192, 100), (2.0, 2.0, 2.0)),
    "large": ((512, 512, 400), (0.75, 0.75, 0.6)),
}
PEER_TILES = 2


def in_new_process(function, *arguments):
    """A child inherits its parent's peak memory, so all heavy work stays out of this process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peer_seconds(repeats):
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
        return PEER_TILES * median_seconds(lambda: network(tile), repeats)


def median_seconds(work, repeats):
    """After one run that is not counted."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def make_inputs(data, size, folder):
    """The scan as NIfTI and as DICOM, and as a training set with a model-labelled mask."""
    import nibabel

    import liverflow
    from liverflow.grid import bounding_box, resample
    from tests.dicom_builder import write_series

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
    nibabel.save(nibabel.Nifti1Image(scan.array.astype(np.int16), scan.affine), folder / "images/scan.nii.gz")
    liverflow.segment(scan).save(folder / "result", formats=["nifti"])
    (folder / "labels").mkdir()
    (folder / "result/liver.nii.gz").rename(folder / "labels/scan.nii.gz")
    return dicom, scan.shape


def cold(words, repeats):
    peaks_mb = []

    def run():
        process = subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 3):
            raise SystemExit(f"failed: {words}")
        peaks_mb.append(usage.ru_maxrss / 1024)

    return median_seconds(run, repeats), max(peaks_mb[1:])


def loaded(path, method, repeats):
    import resource

    import liverflow

    segmenter, scan = liverflow.Segmenter(method=method), liverflow.read(path)
    seconds = median_seconds(lambda: segmenter.segment(scan), repeats)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def rows_for(dicom, folder, repeats):
    nifti, mask = folder / "images/scan.nii.gz", folder / "labels/scan.nii.gz"

    def command(*words):
        return cold([COMMAND, *words], repeats)

    def segment(scan, formats, *options):
        return command("segment", scan, "-o", tempfile.mkdtemp(dir=folder), "--format", formats, *options)

    for formats in ("nifti", "nifti,report", "stl"):
        yield f"`segment` NIfTI to {formats}", segment(nifti, formats)
    every_structure = segment(nifti, "nifti,report", "--structures", "spleen,segments")
    yield "`segment --structures spleen,segments` NIfTI to nifti,report", every_structure
    for formats in ("nifti", "nifti,report,seg", "rtstruct", "sr"):
        yield f"`segment` DICOM to {formats}", segment(dicom, formats)
    yield "`segment --method waterflow` NIfTI to nifti", segment(nifti, "nifti", "--method", "waterflow")
    yield "`measure` NIfTI to nifti,report", command("measure", nifti, mask, "-o", folder / "measured")
    yield "`inspect` DICOM", command("inspect", dicom)
    yield "`evaluate`", command("evaluate", mask, mask)
    script = "import sys, liverflow; liverflow.segment(sys.argv[1])"
    yield "Python, cold, NIfTI", cold([sys.executable, "-c", script, nifti], repeats)
    for method in ("network", "waterflow"):
        yield f"Python, loaded, {method}", in_new_process(loaded, nifti, method, repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--sizes", default="small,typical,large")
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()

    peer_s = None if arguments.no_peer else in_new_process(peer_seconds, arguments.repeats)
    table, titles = {}, []
    with tempfile.TemporaryDirectory() as scratch:
        for size in arguments.sizes.split(","):
            folder = Path(scratch, size)
            dicom, shape = in_new_process(make_inputs, arguments.data, size, folder)
            titles.append(f"{size}, {' x '.join(map(str, shape))}")
            for name, (seconds, peak_mb) in rows_for(dicom, folder, arguments.repeats):
                speedup = (
                    f" ({peer_s / seconds:.0f}x)"
                    if peer_s and size != "large" and name.startswith(("`segment", "Python"))
                    else ""
                )
                table.setdefault(name, []).append(f"{seconds:.2f} s{speedup}, {peak_mb:.0f} MB")
        print("| Run |", " | ".join(titles), "|\n" + "|---" * (len(titles) + 1) + "|")
        for name, cells in table.items():
            print(f"| {name} |", " | ".join(cells), "|")
        print("\n| Run | Time, memory |\n|---|---|")
        for name, words in {
            "`--help`": ["--help"],
            "`demo`": ["demo", "-o", Path(scratch, "demo")],
            "`train --steps 20`": ["train", folder, "-o", Path(scratch, "model"), "--steps", "20"],
        }.items():
            print("| {} | {:.2f} s, {:.0f} MB |".format(name, *cold([COMMAND, *words], 1)))
    if peer_s:
        print(f"| The peer's network, {PEER_TILES} tiles | {peer_s:.2f} s |")


if __name__ == "__main__":
    main()

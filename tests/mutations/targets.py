"""A small valid input for every reader, and what a user does with it."""

import json
import re
import shutil
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import uid

import liverflow
from liverflow import readers
from liverflow.cohort.batch import run_batch
from liverflow.evaluation.folders import compare_folders
from liverflow.imaging.volume import Volume
from liverflow.jobs.settings import JobSettings
from liverflow.modelfile import ModelFile
from liverflow.pipeline import Options
from liverflow.pipeline.folders import measure_to_folder
from liverflow.readers.masks import read_mask
from liverflow.review import display
from liverflow.review.case import Case
from liverflow.review.history import Edit, History, difference
from liverflow.segmentation.prediction import Prediction
from liverflow.store.collection import Collection
from liverflow.store.folder import ResultFolder
from testbed.dicom_builder import write_parametric_map
from tests.batches import InlineRunner
from tests.readers.compressors import compress
from tests.readers.scans import STORES, body, tilted, write_itk, write_nifti
from tests.reviewers import judge

TESTS = Path(__file__).parents[1]
LIVER = np.zeros((40, 32, 8), bool)
LIVER[9:22, 9:22, 2:6] = True
COARSE = np.diag([-10, -10, 12, 1.0])  # makes that liver 811 mL
SIDECAR = {
    "MagneticFieldStrength": 1.5,
    "ImagingFrequency": 63.9,
    "EchoTime": 0.002,
    "Units": "1/s",
    "SeriesDescription": "t1",
    "ImageType": ["ORIGINAL"],
    "BodyPartExamined": "LIVER",
}


@dataclass(frozen=True)
class Target:
    pattern: str  # the files in its folder that may be damaged
    uses: list[Callable]  # each is given the folder
    is_exact: bool = False  # whether its use returns arrays, which a file that is cut short must not change


class StandIn:
    """In the network's place, which would take most of the time."""

    structures = ()

    def __init__(self, model, threads):
        self._evidence = dict.fromkeys(model.settings["limits"], 0.0)

    def predict(self, scan, structures=()):
        mask = np.zeros(scan.shape, bool)
        mask[9:22, 9:22, 2:6] = True
        return Prediction(mask, self._evidence, volume_factors=(0.9, 1.1))


def scans(place):
    array, affine = body()[:, :, :4].astype(np.int16), tilted()
    for name in sorted(STORES.keys() - {"nibabel", "SimpleITK"}):
        yield name, _scan(STORES[name](place(name), array, affine))
    four = np.stack([array, array // 2], 3).astype("f4")
    yield "4D", _scan(write_nifti(place("4D") / "4d.nii", four, affine))
    syntaxes = {"JPEG 2000": uid.JPEG2000Lossless, "JPEG-LS": uid.JPEGLSLossless}
    for name, syntax in (syntaxes | {"JPEG Lossless": uid.JPEGLosslessSV1, "RLE": uid.RLELossless}).items():
        for path in (series := STORES["classic"](place(name), array, affine)).iterdir():
            compress(path, syntax)
        yield name, _scan(series)
    for suffix in ("png", "jpg", "tif"):
        Image.fromarray((array[..., 0] // 2).astype("u1")).save(path := place(suffix) / f"scan.{suffix}")
        yield suffix, _scan(path)


def _scan(path):
    def read(folder):
        volume = readers.read(folder / path.name)
        assert np.isfinite(volume.array).all() and np.isfinite(volume.affine).all()
        return volume.array, volume.affine

    return Target(f"{path.name}/*" if path.is_dir() else f"{path.stem}.*", [read], is_exact=True)


def masks(place):
    scan = readers.read(STORES["classic"](place("drawn on"), body(), COARSE))
    labels = LIVER * np.uint8(1)
    labels[12:15, 12:15, 3:5] = 2
    result = liverflow.measure(scan, labels, roles={2: "lesion"}, reviewed_by="A")

    def target(name, scan=scan):
        def read(folder):
            return [part.voxels.cropped for part in read_mask(folder / name, scan)]

        return Target(name, [read], is_exact=True)

    for name in ("mask.nii", "mask.nii.gz", "mask.nrrd", "mask.mha"):
        write_itk(place(name) / name, labels.astype("f4" if name == "mask.nii" else "u1"), COARSE)
        yield name, target(name)
    for output in ("seg", "segnrrd", "rtstruct"):
        yield output, target(result.save(place(output), formats=output)[0].name)
    Image.fromarray(labels[..., 3]).save(place("mask.png") / "mask.png")
    yield "mask.png", target("mask.png", readers.read(Image.fromarray((body()[..., 3] / 2).astype("u1"))))


def maps(place):
    scan, values = liverflow.Volume(body(), COARSE), body(organs=60, wall=30)

    def target(path, pattern):
        def measure(folder):
            result = liverflow.measure(scan, LIVER, maps={"r2star": folder / path.name}, reviewed_by="A")
            result.save(folder / "result", formats=())

        return Target(pattern, [measure])

    for name in ("nii", "nrrd", "enhanced"):
        yield f"map {name}", target(path := STORES[name](place(f"map {name}"), values, COARSE), path.name)
    path = write_parametric_map(place("parametric map") / "map.dcm", values, COARSE, slope=1)
    yield "parametric map", target(path, path.name)
    path = write_nifti(place("sidecar") / "map.nii", values, COARSE)
    path.with_suffix(".json").write_text(json.dumps(SIDECAR))
    yield "sidecar", target(path, "map.json")


def models(place):
    shutil.copy(TESTS / "network/format-1.npz", place("model") / "model.npz")
    yield "model", Target("model.npz", [lambda folder: ModelFile.load(folder / "model.npz")])


def _batch(root, folder, **options):
    job_settings = JobSettings.checked(
        method=None, model=None, options=Options(formats=("nifti",), **options)
    )
    for row in run_batch(folder / root, folder / "out", job_settings, InlineRunner()).rows:
        assert not re.match(r"[\w.]*(Error|error|Exception): ", row.cause or ""), row.cause


def cohorts(place):
    folder = place("list")
    for name, array in (("scan", body()), ("mask", LIVER.astype("u1")), ("map", body(60, 30))):
        write_nifti(folder / f"{name}.nii", array, COARSE)
    (folder / "list.csv").write_text(
        "subject,visit,scan,mask,series,height,weight,maps,arm\n"
        "A,1,scan.nii,mask.nii,,170,70,pdff=map.nii,drug\nA,2,scan.nii,,1,,,,drug\n"
    )
    yield "list", Target("list.csv", [partial(_batch, "list.csv")])

    root = place("BIDS") / "root"
    (anat := root / "sub-1/anat").mkdir(parents=True)
    (root / "dataset_description.json").write_text('{"Name": "Livers", "BIDSVersion": "1.10.0"}')
    for suffix in ("T1w", "T2w", "R2starmap"):
        write_nifti(anat / f"sub-1_{suffix}.nii", body(), COARSE)
        (anat / f"sub-1_{suffix}.json").write_text(json.dumps(SIDECAR))
    yield "BIDS", Target("root/**/*.*", [partial(_batch, "root")])


def review(name, folder):
    collection = Collection(folder / name)
    collection.publish()
    for row in [row for row in collection.rows() if row.folder][:1]:
        json.dumps(display.entry(row, unsaved=False, notes=(), reword=str))
        json.dumps(display.scene(case := Case(collection.folder(row), None, liverflow.Segmenter)))
        judge(case.folder, "rejected", scan=case.scan)


def _measure(scan, mask, name, folder):
    measure_to_folder(folder / scan, folder / mask, folder / name, Options(formats=("nifti",)))


def _evaluate(name, folder):
    compare_folders(folder / name, folder / "labels")


def folders(place):
    folder = place("batch")
    for name in ("root", "labels"):
        (folder / name).mkdir()
    STORES["classic"](folder / "root", body(), COARSE)
    write_nifti(folder / "labels/scan.nii", LIVER.astype("u1"), COARSE)
    write_nifti(folder / "root/scan/map.nii", body(60, 30), COARSE)
    again = partial(_batch, "root", maps={"pdff": "map.nii"})
    again(folder)
    uses = [again, partial(review, "out"), partial(_evaluate, "out")]
    yield "batch", Target("out/*.*", uses)
    shutil.copytree(folder, place("batch result"), dirs_exist_ok=True)
    yield "batch result", Target("out/*/*.json", uses)

    folder = place("result")
    labels = LIVER * np.uint8(1)
    labels[12:15, 12:15, 3:5] = 2
    scan = write_nifti(folder / "scan.nii", body(), COARSE)
    mask = write_nifti(folder / "mask.nii", labels, COARSE)
    liverflow.segment(scan).save(folder / "out", formats="nifti")
    shutil.copytree(folder, place("automatic"), dirs_exist_ok=True)
    uses = [partial(review, "out"), partial(_measure, "scan.nii", "mask.nii", "out")]
    yield "automatic", Target("out/*", uses)
    options = Options(formats=("nifti",), roles={2: "lesion"}, reviewed_by="A", maps={"t1": scan})
    measure_to_folder(scan, mask, folder / "out", options)
    yield "result", Target("out/result.json", uses)

    shutil.copytree(folder, folder := place("unsaved"), dirs_exist_ok=True)
    history, box = History({"liver": LIVER}, Volume(LIVER, np.eye(4))), (slice(0, 2),) * 3
    history.add(Edit(difference("liver", box, LIVER[box].astype("u1"), np.ones((2, 2, 2), "u1"))))
    result = ResultFolder(folder / "out")
    (folder / "unsaved.json").write_bytes(history.draft(result.look().masks_state))

    def resume(folder):
        (folder / "unsaved.json").rename(ResultFolder(folder / "out").unsaved_path)
        review("out", folder)

    yield "unsaved", Target("unsaved.json", [resume])

    with tarfile.open(TESTS / "store/format-1.tar.xz") as archive:
        for name in ("single", "batch", "node"):
            own = [each for each in archive if each.name.startswith(f"{name}/") and ".dcm" not in each.name]
            archive.extractall(place(f"0.1.0 {name}"), own, filter="data")
            yield f"0.1.0 {name}", Target("**/*.[jc]s*", [partial(_list, name)])


def _list(name, folder):
    """Their scans are too large to read each time."""
    collection = Collection(folder / name)
    collection.publish()
    json.dumps([display.entry(row, unsaved=False, notes=(), reword=str) for row in collection.rows()])
    list(collection.roots())


GROUPS = {make.__name__: make for make in (scans, masks, maps, models, cohorts, folders)}

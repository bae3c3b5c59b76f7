"""A result with a history of several revisions, and what a user does with that."""

import shutil
from functools import partial

import numpy as np

import liverflow
from liverflow.pipeline import Options
from liverflow.pipeline.decisions import restored
from liverflow.pipeline.folders import measure_to_folder
from liverflow.pipeline.stored import commit, load
from liverflow.store.folder import ResultFolder
from tests.mutations.targets import COARSE, LIVER, Target, review
from tests.readers.scans import body, write_nifti


def histories(place):
    folder = place("history")
    labels = LIVER * np.uint8(1)
    labels[9:11], labels[12:15, 12:15, 3:5] = 0, 2
    scan = write_nifti(folder / "scan.nii", body(), COARSE)
    mask = write_nifti(folder / "mask.nii", labels, COARSE)
    liverflow.segment(scan).save(folder / "out", formats="nifti")
    liverflow.reject(folder / "out", by="A", note="too large")
    measure_to_folder(scan, mask, folder / "out", Options(formats=("nifti",), roles={2: "lesion"}))
    liverflow.accept(folder / "out", by="B")
    yield "history", Target("out/history/*", [partial(review, "out"), _restore, _segment_again, _list])
    shutil.copytree(folder, place("history read"), dirs_exist_ok=True)
    yield "history read", Target("out/history/*", [_load], is_exact=True)


def _load(folder):
    result = liverflow.load(folder / "out", scan=folder / "scan.nii")
    return result.review.verdict, [region.checksum for region in result.found]


def _list(folder):
    assert all(revision.summary for revision in liverflow.history(folder / "out"))


def _restore(folder):
    commit(restored(load(ResultFolder(folder / "out"), liverflow.read(folder / "scan.nii")), 2, by="C"))


def _segment_again(folder):
    liverflow.segment(folder / "scan.nii").save(folder / "out", formats="nifti")

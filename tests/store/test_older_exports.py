"""A viewer still has an export open while a reviewer decides on its candidates."""

import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pytest

import liverflow
from liverflow.cli import main
from liverflow.pipeline import candidates
from liverflow.pipeline.stored import commit
from liverflow.segmentation.lesions import proposed_lesions
from liverflow.segmentation.regions import LabelMap
from tests.lesions.made import FOUND
from tests.reviewers import correct, layers_of, opened
from tests.store.test_routes import block_in, less_a_voxel


def standings(folder):
    return {lesion.number: lesion.standing for lesion in liverflow.load(folder).lesions}


def save_again(path, to, change=np.copy):
    image = nibabel.load(path)
    nibabel.Nifti1Image(change(np.asarray(image.dataobj)), image.affine, image.header).to_filename(to)
    return str(to)


@pytest.fixture
def scan(phantoms):
    return str(phantoms[0])


@pytest.fixture
def proposed(scan, tmp_path, monkeypatch):
    def propose(volume, liver, threads=1):
        blocks = block_in(liver.mask) | block_in(liver.mask, 3) | block_in(liver.mask, 6)
        return proposed_lesions(LabelMap(blocks, volume.affine), FOUND)

    monkeypatch.setattr(candidates, "propose", propose)
    liverflow.segment(scan, structures="lesions").save(tmp_path / "proposed", formats="nifti,labels")
    return tmp_path / "proposed"


@pytest.fixture
def decided(proposed, tmp_path):
    stored = opened(folder := shutil.copytree(proposed, tmp_path / "decided"))
    first, second, third = stored.outlines.groups["lesion"]
    lesions = [replace(first, standing="confirmed"), replace(second, standing="dismissed"), third]
    commit(stored.with_edits({"lesion": lesions}, by="Ann"))
    return folder


@pytest.mark.parametrize("command", ["measure", "history"])
def test_an_older_label_map_undoes_no_decision(command, scan, proposed, decided, tmp_path):
    layers = layers_of(decided)
    correct(decided, {"lesion": layers["lesion"] + 4 * block_in(layers["liver"], -3)})
    older = save_again(proposed / "labels.nii.gz", tmp_path / "older.nii.gz", less_a_voxel)
    if command == "measure":
        main(["measure", scan, older, "-o", str(decided), "--format", "nifti"])
    else:
        main(["history", str(decided), "--take", older, "--as", "liver"])
    assert layers_of(decided)["liver"].sum() == layers["liver"].sum() - 1
    assert standings(decided) == {1: "confirmed", 3: "candidate", 4: "confirmed"}


def test_an_older_map_of_lesions_does_not_confirm_a_dismissed_one(proposed, decided):
    save_again(proposed / "lesions.nii.gz", decided / "lesions.nii.gz")
    assert standings(decided) == {1: "confirmed", 3: "candidate"}


def test_an_editor_that_drops_the_marks_confirms_no_candidate(scan, decided):
    image = nibabel.load(path := decided / "lesions.nii.gz")
    nibabel.Nifti1Image(less_a_voxel(np.asarray(image.dataobj)), image.affine).to_filename(path)
    main(["measure", scan, str(decided), "-o", str(decided), "--format", "nifti"])
    assert standings(decided) == {1: "confirmed", 3: "candidate"}


@pytest.mark.parametrize(("name", "group"), [("labels.nii.gz", "liver"), ("lesions.nii.gz", "lesion")])
def test_candidates_that_are_taken_in_stay_candidates(name, group, scan, proposed, tmp_path):
    liverflow.segment(scan).save(plain := tmp_path / "plain", formats="nifti")
    main(["history", str(plain), "--take", str(proposed / name), "--as", group])
    assert standings(plain) == dict.fromkeys((1, 2, 3), "candidate")

"""Training on what a reviewer has accepted."""

import json

import nibabel
import numpy as np
import pytest

import liverflow
from liverflow.cli import main
from liverflow.errors import InputError
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.training.accepted import read_accepted
from liverflow.training.pairs import Pair, read_pairs
from liverflow.training.runs import HeldBackScore, Plan, _split, beats_parent
from tests.batches import batch, edit_mask, out, root, runner  # noqa: F401


def save(array, affine, path):
    path.parent.mkdir(exist_ok=True)
    nibabel.Nifti1Image(array, affine).to_filename(path)


def test_it_learns_from_the_accepted_masks_alone(root, out, batch, tmp_path, capsys):  # noqa: F811
    lines = ["subject,visit,scan"]
    for seed, subject in enumerate("AABCD"):
        scan, _ = synthetic_abdomen(seed=seed, spacing_mm=(4, 4, 9))
        save(scan.array, scan.affine, root / f"{seed}.nii")
        lines.append(f"{subject},{seed},{seed}.nii")
    (root / "list.csv").write_text("\n".join(lines))
    folders = [out / row.folder for _, row in sorted(batch(root=root / "list.csv").items())]
    with pytest.raises(InputError, match="no accepted liver"):
        read_accepted(out)
    edit_mask(folders[0] / "liver.nii.gz")
    corrected = np.count_nonzero(nibabel.load(folders[0] / "liver.nii.gz").dataobj)
    for folder in folders[:3]:
        liverflow.accept(folder, by="Bo")
    liverflow.reject(folders[3], by="Bo")
    pairs = read_accepted(out)
    assert [pair.subject for pair in pairs] == ["A", "A", "B"] and pairs[0].mask.sum() == corrected

    assert main(["train", str(out), "-o", str(tmp_path / "mine.npz"), "--steps", "1", "--json"]) == 0
    printed = capsys.readouterr()
    assert "does not beat its parent" in printed.err and json.loads(printed.out)["beats_parent"] is False


@pytest.mark.parametrize("subjects", ["AAABBCDDDE", "AAAAB", "AA"])
def test_a_subject_stays_on_one_side(subjects):
    pairs = [Pair(str(number), None, None, None, subject) for number, subject in enumerate(subjects)]
    for seed in range(10):
        training, held_back = ({pair.subject for pair in side} for side in _split(pairs, Plan(seed=seed)))
        assert training and not training & held_back and bool(held_back) == (len(set(subjects)) > 1)


def test_the_mean_decides_whether_a_model_beats_its_parent():
    assert beats_parent([HeldBackScore("a", 0.95, 0.90), HeldBackScore("b", 0.93, 0.94)]) is True
    assert beats_parent([HeldBackScore("a", 0.9501, 0.95)]) is False
    assert beats_parent([HeldBackScore("a", 0.95, None)]) is beats_parent([]) is None


def test_several_labels_together_are_the_liver(tmp_path):
    labels = np.arange(16**3).reshape(16, 16, 16).astype(np.int16)
    save(labels, np.diag([8, 8, 8, 1]), tmp_path / "images/a.nii")
    save(labels % 4, np.diag([8, 8, 8, 1]), tmp_path / "labels/a.nii")
    assert read_pairs(tmp_path, label=[1, 2])[0].mask.mean() == 0.5

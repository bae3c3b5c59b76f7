import nibabel
import numpy as np
import pytest

from liverflow.errors import InputError
from liverflow.training.pairs import read_pairs

AFFINE = np.diag([2.0, 2, 5, 1])
SCAN = np.random.default_rng(0).uniform(1, 500, (12, 10, 8)).astype(np.float32)
LABELS = np.zeros(SCAN.shape, np.uint8)
LABELS[2:6, 3:8, 1:5], LABELS[8:, :2] = 1, 2


def write(path, array, affine=AFFINE):
    path.parent.mkdir(exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(array, affine), path)


def test_pairs_match_by_name_whatever_the_suffix(tmp_path):
    write(tmp_path / "images/a.1.nii.gz", SCAN)
    write(tmp_path / "labels/a.1.nii", LABELS)
    for stray in ("images/._a.1.nii.gz", "labels/notes.txt"):
        (tmp_path / stray).write_text("not a scan")
    (pair,) = read_pairs(tmp_path, label=2)
    assert pair.name == "a.1"
    assert np.array_equal(pair.mask, LABELS == 2)
    assert np.array_equal(pair.labels, LABELS)


def test_nnunets_layout_takes_the_first_channel(tmp_path):
    write(tmp_path / "imagesTr/liver_0001_0000.nii.gz", SCAN)
    write(tmp_path / "imagesTr/liver_0001_0001.nii.gz", SCAN[::-1])
    write(tmp_path / "imagesTr/liver_0002.nii.gz", SCAN)
    for name in ("liver_0001", "liver_0002"):
        write(tmp_path / f"labelsTr/{name}.nii.gz", LABELS)
    pairs = read_pairs(tmp_path, label=1)
    assert [pair.name for pair in pairs] == ["liver_0001", "liver_0002"]
    assert np.array_equal(pairs[0].scan.array, SCAN)


def test_labels_in_another_axis_order_come_onto_the_scans_grid(tmp_path):
    affine = AFFINE[:, [1, 0, 2, 3]] @ np.diag([1, 1, -1, 1])
    affine[2, 3] = 35
    write(tmp_path / "images/a.nii", SCAN.transpose(1, 0, 2)[..., ::-1], affine)
    write(tmp_path / "labels/a.nii", LABELS)
    assert np.array_equal(read_pairs(tmp_path, label=1)[0].labels, LABELS.transpose(1, 0, 2)[..., ::-1])


def test_every_bad_pair_is_named_in_one_line(tmp_path):
    labels = {"good": LABELS, "shape": LABELS[1:], "empty": LABELS * 0, "soft": LABELS * np.float32(0.5)}
    for name, array in {**labels, "twice": LABELS, "damaged": LABELS, "lone_label": LABELS}.items():
        write(tmp_path / f"labels/{name}.nii", array)
    write(tmp_path / "labels/moved.nii", LABELS, AFFINE + np.eye(4, k=3) * 3)
    for name in (*labels, "twice", "moved", "lone_scan"):
        write(tmp_path / f"images/{name}.nii", SCAN)
    write(tmp_path / "images/twice.nii.gz", SCAN)
    (tmp_path / "images/damaged.nii").write_bytes(b"")
    with pytest.raises(InputError) as refusal:
        read_pairs(tmp_path, label=1)
    message = str(refusal.value)
    assert "\n" not in message
    for part in (
        "8 of 9 pairs",
        "damaged: ",
        "empty: no voxel has label 1",
        "lone_label: no scan",
        "lone_scan: no label file",
        "moved: the label file does not fit the scan",
        "shape: the label file does not fit the scan: its shape is",
        "soft: the labels are not whole numbers",
        "twice: more than one scan",
    ):
        assert part in message


@pytest.mark.parametrize(
    ("folders", "cause"),
    [((), "no such folder"), (("images",), "needs the folders"), (("images", "labels"), "holds no scans")],
)
def test_a_wrong_folder_is_refused(tmp_path, folders, cause):
    for folder in folders:
        (tmp_path / "data" / folder).mkdir(parents=True)
    with pytest.raises(InputError, match=cause):
        read_pairs(tmp_path / "data", label=1)

"""What `review` needs: listing, finding a scan again, corrections, verdicts and unsaved edits."""

import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pytest
from scipy.ndimage import binary_dilation

import liverflow
from liverflow.errors import ChangedError, OutputError, ScanMovedError
from liverflow.pipeline import Options, Segmenter, segment_to_folder, segmenter
from liverflow.pipeline.locating import find_scan
from liverflow.pipeline.stored import commit
from liverflow.store.collection import Collection
from liverflow.store.folder import ResultFolder
from liverflow.writers import load_result
from testbed.unattended import read_rows
from tests.batches import edit_mask, volume_of
from tests.reviewers import correct, judge, layers_of, opened


@pytest.fixture
def folder(out, add_scan, batch):
    add_scan("Doe_Jane/a.nii.gz")
    batch()
    return Collection(out).folder(*Collection(out).rows())


def move_far(folder, top):
    """What lies near a result is found unasked."""
    (top / "other/disk").mkdir(parents=True)
    return folder.rename(top / "other/disk/moved")


def grown(liver):
    return liver | np.roll(liver, 1, axis=0)


@pytest.mark.usefixtures("no_other_copies")
def test_a_single_result_finds_its_scan_without_naming_the_folders_above_it(root, out, tmp_path, add_scan):
    path = add_scan("Doe_Jane/scan.nii.gz")
    liverflow.segment(path, height_cm=170, weight_kg=70).save(out)
    assert not any(b"Doe_Jane" in file.read_bytes() for file in out.rglob("*.*"))
    (row,) = Collection(out).rows()
    folder = Collection(out).folder(row)
    assert row.input == "scan.nii.gz" and find_scan(folder).source.path == path
    assert find_scan(ResultFolder(shutil.copytree(out, tmp_path / "far/away"))).source.path == path

    moved = move_far(path.parent, tmp_path)
    add_scan("Doe_Jane/scan.nii.gz", seed=1)
    with pytest.raises(ScanMovedError):
        find_scan(folder)
    scan = find_scan(folder, at=tmp_path / "other")
    correct(folder, {"liver": grown(layers_of(folder, scan)["liver"])})
    assert load_result(out)["measurements"]["standard_volume"]["height_cm"] == 170
    assert find_scan(folder).source.path == moved / "scan.nii.gz"


@pytest.mark.usefixtures("no_other_copies")
def test_a_batch_is_told_of_its_new_root_or_learns_it_from_a_run(root, tmp_path, folder, batch):
    moved = move_far(root, tmp_path)
    with pytest.raises(ScanMovedError):
        find_scan(folder)
    assert find_scan(folder, at=moved).source.path == moved / "Doe_Jane/a.nii.gz"
    batch(root=moved)
    assert find_scan(folder).source.path == moved / "Doe_Jane/a.nii.gz"


def test_a_correction_reaches_the_table_and_a_second_tab_cannot_overwrite_it(out, folder, batch):
    scan, began, automatic = find_scan(folder), opened(folder), (folder.path / "liver.nii.gz").read_bytes()
    liver = layers_of(folder, scan)["liver"]
    lesion = liver & (np.indices(liver.shape)[2] == liver.sum(axis=(0, 1)).argmax())
    result = correct(folder, {"liver": grown(liver), "lesion": lesion})
    (row,) = read_rows(out)
    assert float(row["volume_ml"]) == volume_of(folder.path / "liver.nii.gz") == result.volume_ml
    assert float(row["lesion_volume_ml"]) == volume_of(folder.path / "lesions.nii.gz")
    assert (folder.path / "automatic.nii.gz").read_bytes() == automatic
    with pytest.raises(ChangedError):
        commit(began.with_edits(began.corrector.drawn({"liver": liver * (1 - lesion)}), by="Bo"))

    batch(formats=("nifti", "stl"))
    assert read_rows(out) == [row] and list(folder.path.glob("lesion*.stl"))
    correct(folder, {"lesion": lesion * 0})
    assert "lesion_volume_ml" not in read_rows(out)[0]


def test_a_lesion_marked_or_edited_alone_leaves_the_liver_automatic(folder, batch):
    scan = find_scan(folder)
    liver = layers_of(folder, scan)["liver"]
    lesion = liver & (np.indices(liver.shape)[2] == liver.sum(axis=(0, 1)).argmax())
    correct(folder, {"liver": liver, "lesion": lesion})
    lesion[: len(lesion) // 3] = 0
    nibabel.Nifti1Image(lesion, scan.affine).to_filename(path := folder.path / "lesions.nii.gz")
    edited = path.read_bytes()
    (row,) = batch().values()
    assert (row.mask, row.measures["lesion"]["volume_ml"]) == ("automatic", volume_of(path))
    assert path.read_bytes() == edited


def test_a_rejected_result_has_no_volume_until_a_person_says_otherwise(out, folder, batch):
    (before,) = read_rows(out)
    judge(folder, "rejected", by="Ann", note="=leaks")
    assert f"{float(before['volume_ml']):.0f} mL" not in (out / "index.html").read_text()
    for _ in range(2):
        (row,), record = read_rows(out), load_result(folder.path)
        assert (row["volume_ml"], row["verdict"], row["reviewer"]) == ("", "rejected", "Ann")
        assert (record["volume_ml"], record["review"]["note"]) == (None, "=leaks")
        batch(formats=("nifti", "stl"))
    liverflow.segment(find_scan(folder)).save(folder.path)
    assert load_result(folder.path)["volume_ml"] is None
    assert (
        segment_to_folder(Segmenter(), find_scan(folder), folder.path, Options(("nifti",))).volume_ml is None
    )

    judge(folder, "withdrawn")
    assert read_rows(out) == [before | {"review_note": "'=leaks"}]
    judge(folder, "rejected")
    edit_mask(folder.path / "liver.nii.gz")
    assert [(row.verdict, row.volume_ml) for row in Collection(out).rows()] == [("rejected", None)]
    assert [(row.verdict, row.status) for row in batch().values()] == [("rejected", "doubtful")]


def test_accepting_a_doubtful_outline_gives_its_volume(out, add_scan, batch, monkeypatch):
    assess = segmenter.judge
    monkeypatch.setattr(segmenter, "judge", lambda *given: replace(assess(*given), status="doubtful"))
    add_scan("a.nii.gz")
    folder = Collection(out).folder(batch()["a.nii.gz"])
    judge(folder, "skipped")
    assert [(row["status"], row["verdict"]) for row in read_rows(out)] == [("doubtful", "skipped")]
    judge(folder, "accepted")
    row = batch(formats=("nifti", "stl"))["a.nii.gz"]
    assert (row.verdict, row.mask, row.volume_ml) == (
        "accepted",
        "automatic",
        volume_of(folder.path / "liver.nii.gz"),
    )
    judge(folder, "withdrawn")
    assert read_rows(out)[0]["status"] == "doubtful"


def test_accepting_does_not_make_up_for_slices_that_are_too_thick(root, out, phantoms, batch):
    nibabel.load(phantoms[0]).slicer[:, :, ::3].to_filename(root / "a.nii")
    row = batch()["a.nii"]
    assert "thick_slices" in row.codes
    judge(Collection(out).folder(row), "accepted")
    assert [(row["verdict"], row["volume_ml"]) for row in read_rows(out)] == [("accepted", "")]


def test_a_lesion_changed_in_the_segmentation_file_counts(folder, batch):
    scan = find_scan(folder)
    liver = layers_of(folder, scan)["liver"]
    slices = np.indices(liver.shape)[2] - liver.sum(axis=(0, 1)).argmax()
    correct(folder, {"lesion": liver & (slices == 0)})
    batch(formats=("nifti", "segnrrd"))
    edited = liverflow.measure(scan, {"liver": liver, "lesion": liver & (slices == 1)})
    shutil.copy(edited.save(folder.path.parent / ".elsewhere", formats="segnrrd")[-2], folder.path)
    (row,) = batch(formats=("nifti", "segnrrd")).values()
    assert row.measures["lesion"]["volume_ml"] == volume_of(folder.path / "lesions.nii.gz")
    assert row.measures["lesion"]["volume_ml"] == pytest.approx(edited.regions["lesion"].volume_ml)


def test_unsaved_edits_keep_other_commands_out(folder, batch, runner):
    folder.replace_unsaved(None, b"strokes")
    batch(formats=("stl",))
    with pytest.raises(OutputError, match="unsaved"):
        liverflow.segment(find_scan(folder)).save(folder.path)
    assert folder.load_unsaved() == b"strokes" and runner.drafts == 0
    folder.replace_unsaved(b"strokes", None)
    batch(formats=("stl",))
    assert folder.load_unsaved() is None and runner.drafts == 1


def test_segments_and_the_remnant_follow_each_edit_and_verdict(out, add_scan, batch, runner):
    path = add_scan("a.nii.gz")
    folder = Collection(out).folder(batch(resect="5,6,7,8")["a.nii.gz"])

    def remnant_ml():
        path.touch()
        batch(resect="5,6,7,8")
        (row,) = read_rows(out)
        parts = [float(row[f"segment_{number}_volume_ml"]) for number in range(1, 9)]
        assert sum(parts) == pytest.approx(float(row["volume_ml"]), abs=0.01)
        assert float(row["remnant_volume_ml"]) == pytest.approx(sum(parts[:4]), abs=0.01)
        return float(row["remnant_volume_ml"])

    automatic = remnant_ml()
    assert runner.drafts == 0
    judge(folder, "rejected")
    assert read_rows(out)[0]["remnant_volume_ml"] == ""
    judge(folder, "withdrawn")
    assert remnant_ml() == automatic

    scan = find_scan(folder)
    for _ in range(2):
        segments = layers_of(folder, scan)["segments"]
        moved = binary_dilation(segments == 4) & (segments > 4)
        segments[moved] = 4
        correct(folder, {"segments": segments})
        assert remnant_ml() == pytest.approx(np.isin(segments, (1, 2, 3, 4)).sum() * scan.voxel_ml, abs=0.01)
        assert moved.any() and runner.drafts == 0
    edit_mask(folder.path / "liver.nii.gz")
    assert remnant_ml() > automatic

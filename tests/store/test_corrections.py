"""What a correction leaves standing: the model's mask, the user's other structures, and doubts."""

import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK
from PIL import Image

import liverflow
from benchmarks.network.pictures import largest_slice
from liverflow.anatomy.structures import STRUCTURES, group_word
from liverflow.cli import main
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.pipeline import Options
from liverflow.pipeline.folders import measure_to_folder
from liverflow.pipeline.locating import find_scan
from liverflow.segmentation.regions import LabelMap, Origin, Region
from liverflow.store.collection import Collection
from liverflow.store.folder import ResultFolder
from liverflow.store.mask_file import save_mask
from liverflow.writers import load_result
from testbed.unattended import read_rows
from tests.batches import edit_mask, volume_of, write_map
from tests.results import MODEL, result_of
from tests.reviewers import correct, judge, layers_of

NIFTI = Options(formats=("nifti",))


def spleen_beside(liver):
    spleen = np.zeros_like(liver)
    i, j, k = (size // 2 for size in liver.shape)
    spleen[i - 4 : i + 4, j - 4 : j + 4, k - 2 : k + 2] = 1
    return spleen & (liver == 0)


def test_a_mask_edited_in_place_outside_a_batch_is_kept_whichever_model_made_it(out, add_scan):
    path, mask = add_scan("a.nii.gz"), out / "liver.nii.gz"
    result = liverflow.segment(path)
    result_of(result.scan, np.roll(result.mask, 1, 0)).save(out, formats="nifti")
    automatic = nibabel.as_closest_canonical(nibabel.load(mask)).get_fdata()
    edit_mask(mask)
    turned = nibabel.load(path).as_reoriented([[1, -1], [0, 1], [2, -1]])
    liverflow.measure(turned, mask, reviewed_by="A").save(out, formats="nifti")
    kept = nibabel.load(out / load_result(out)["automatic"]["file"])
    np.testing.assert_array_equal(nibabel.as_closest_canonical(kept).get_fdata(), automatic)


def save_as(target, mask):
    edit_mask(mask, edited := target.parents[2] / "edited.nii")
    SimpleITK.WriteImage(SimpleITK.ReadImage(edited), target)
    return volume_of(edited)


@pytest.mark.parametrize("name", ["liver.nii", "liver.mhd", "Segmentation.seg.nrrd", "rater 2.nii.gz"])
def test_a_correction_under_another_name_waits_for_the_command(out, add_scan, batch, runner, name, capsys):
    add_scan("a.nii.gz")
    folder = out / batch()["a.nii.gz"].folder
    automatic = (folder / "liver.nii.gz").read_bytes()
    volume = save_as(folder / name, folder / "liver.nii.gz")
    saved = (folder / name).read_bytes()
    (row,) = batch().values()
    assert (row.status, row.volume_ml) == (
        "pending",
        None,
    ) and f"liverflow history {folder.name}" in row.cause
    assert main(["history", str(folder)]) == 0 and name in capsys.readouterr().out

    assert main(["history", str(folder), "--take", name, "--as", "liver", "--by", "Ann"]) == 0
    assert "Ann: Edited the liver." in capsys.readouterr().out
    assert float(read_rows(out)[0]["volume_ml"]) == volume == volume_of(folder / "liver.nii.gz")
    assert (batch()["a.nii.gz"].mask, runner.drafts) == ("supplied", 0)
    assert ((folder / name).read_bytes(), (folder / "automatic.nii.gz").read_bytes()) == (saved, automatic)


def test_a_copy_or_a_screenshot_is_no_correction_and_another_image_can_be_waved_off(out, add_scan, batch):
    add_scan("a.nii.gz")
    first = batch()
    folder = out / first["a.nii.gz"].folder
    shutil.copy(folder / "liver.nii.gz", folder / "liver copy.nii.gz")
    shutil.copy(folder / "thumbnail.jpg", folder / "liver.jpg")
    assert batch() == first
    edit_mask(folder / "liver.nii.gz", folder / "vessels.nii.gz")
    assert batch()["a.nii.gz"].status == "pending"
    assert main(["history", str(folder), "--ignore", str(folder / "vessels.nii.gz")]) == 0
    assert batch() == first


def test_what_lay_in_the_folder_before_is_left_alone_and_is_no_correction(root, add_scan):
    path = add_scan("a.nii.gz")
    nibabel.load(path).to_filename(root / "spleen.nii.gz")
    (root / "thumbnail.jpg").write_bytes(b"mine")
    result = liverflow.segment(path)
    for _ in range(2):
        result.save(root, formats="nifti")
    judge(root, "rejected")
    assert [row.mask for row in Collection(root).rows()] == ["automatic"]
    assert load_result(root)["kept_files"] == ["spleen.nii.gz", "thumbnail.jpg"]
    assert (root / "thumbnail.jpg").read_bytes() == b"mine"


def test_a_doubtful_mask_is_no_better_for_being_handed_back(out, tmp_path, add_scan):
    path = add_scan("a.nii.gz")
    found = liverflow.segment(path)
    doubtful = result_of(found.scan, np.roll(found.mask, 1, 0), "doubtful")
    doubtful.save(out, formats="nifti")
    save_mask(doubtful, tmp_path / "alone.nii")
    nibabel.Nifti1Image(doubtful.mask.astype("i2"), found.scan.affine).to_filename(tmp_path / "again.nii")
    assert liverflow.measure(path, tmp_path / "again.nii").status == "ok"
    for result in (
        liverflow.measure(path, out / "liver.nii.gz"),
        liverflow.measure(path, tmp_path / "alone.nii"),
        measure_to_folder(path, tmp_path / "again.nii", out, NIFTI),
    ):
        assert (result.status, result.findings[0].code) == ("doubtful", "uncorrected")
    assert liverflow.measure(path, out / "automatic.nii.gz").status == "doubtful"
    assert (
        measure_to_folder(path, tmp_path / "again.nii", out, replace(NIFTI, reviewed_by="A")).status == "ok"
    )
    assert [finding.code for finding in liverflow.measure(path, found.mask).findings] == ["unchanged"]


@pytest.mark.parametrize("structures", [(), ("segments",)])
def test_our_own_segments_stay_an_estimate(out, add_scan, structures):
    found = liverflow.segment(add_scan("a.nii.gz"), structures="segments")
    found.save(out, formats="nifti")
    lobe = liverflow.measure(found.scan, out / "segments.nii.gz", structures=structures).regions["right_lobe"]
    assert lobe.origin.note == found.regions["right_lobe"].origin.note
    assert lobe.share_interval_percent == found.regions["right_lobe"].share_interval_percent
    labels = np.asarray(found.to_nibabel("segments").dataobj)
    own = np.where(labels, np.array([0, 1, 2, 3, 4, 6, 5, 7, 8])[labels], 0)
    assert not liverflow.measure(found.scan, own, structures="segments").regions["right_lobe"].origin.note


def test_an_edit_does_not_make_a_cut_spleen_whole(out, add_scan):
    found = liverflow.segment(add_scan("a.nii.gz"))
    found.save(out, formats="nifti")
    spleen = np.zeros(found.scan.shape, "u1")
    i, j, _ = (size // 2 for size in spleen.shape)
    spleen[i - 6 : i + 6, j - 6 : j + 6, :3] = 1
    folder = ResultFolder(out)
    result = correct(folder, {"spleen": spleen}, found.scan)
    assert result.regions["spleen"].status == "partial"


@pytest.mark.parametrize("work", [("edit", None), ("edit", "edit"), (None, "reject")])
def test_the_users_work_follows_scans_that_swap_rows(root, out, add_scan, batch, work):
    def run(first, second):
        (root / "list.csv").write_text(f"subject,visit,scan\nA,1,{first}\nB,1,{second}\n")
        return batch(root=root / "list.csv")

    names = [add_scan(f"{seed}.nii.gz", seed).name for seed in range(2)]
    for row, kind in zip(run(*names).values(), work, strict=True):
        folder = ResultFolder(out / row.folder)
        if kind == "edit":
            edit_mask(folder.path / "liver.nii.gz")
        elif kind:
            judge(folder, "rejected")
    before, after = run(*names), run(*names[::-1])
    assert [after[name].subject for name in names] == ["B", "A"]
    for name in names:
        old, new = before[name], after[name]
        assert (new.mask, new.verdict, new.volume_ml) == (old.mask, old.verdict, old.volume_ml)
        assert new.folder.startswith(new.subject) and load_result(out / new.folder)["input"] == name


def test_a_pictures_mask_edited_in_a_batch_keeps_the_automatic_one(root, out, batch):
    scan, liver = synthetic_abdomen(spacing_mm=(2, 2, 12))
    Image.fromarray(largest_slice(scan, liver)[0]).save(root / "a.png")
    folder = out / batch()["a.png"].folder
    automatic, pixels = (folder / "liver.png").read_bytes(), np.array(Image.open(folder / "liver.png"))
    area = np.count_nonzero(pixels)
    pixels[pixels.any(axis=1).argmax()] = 0
    Image.fromarray(pixels).save(folder / "liver.png")
    batch()
    record = load_result(folder)
    assert (record["area_pixels"], record["automatic"]["area_pixels"]) == (np.count_nonzero(pixels), area)
    assert (folder / "automatic.png").read_bytes() == automatic


@pytest.mark.parametrize("by_hand", [False, True])
def test_measuring_a_liver_leaves_the_users_other_structures(out, tmp_path, add_scan, batch, by_hand):
    path = add_scan("a.nii.gz")
    folder = ResultFolder(out / batch()["a.nii.gz"].folder)
    scan = find_scan(folder)
    liver = layers_of(folder, scan)["liver"]
    lesion = liver & (np.indices(liver.shape)[2] == liver.sum(axis=(0, 1)).argmax())
    drawn = {"spleen": spleen_beside(liver), "lesion": lesion}
    files = {group: folder.path / f"{group_word(group)}.nii.gz" for group in drawn}
    if by_hand:
        for group, labels in drawn.items():
            nibabel.Nifti1Image(labels, scan.affine).to_filename(files[group])
    else:
        correct(folder, drawn, scan)
    before = {group: files[group].read_bytes() for group in drawn}
    edit_mask(folder.path / "liver.nii.gz", tmp_path / "corrected.nii.gz")
    measure_to_folder(
        path, tmp_path / "corrected.nii.gz", folder.path, replace(NIFTI, structures=("spleen",))
    )
    (row,) = batch().values()
    assert row.imaged_volume_ml == volume_of(tmp_path / "corrected.nii.gz")
    for group, content in before.items():
        assert files[group].read_bytes() == content
        assert row.measures[group]["imaged_volume_ml"] == volume_of(files[group])


def test_a_label_that_is_given_another_role_does_not_stay(out, tmp_path, add_scan):
    path = add_scan("a.nii.gz")
    result = liverflow.segment(path)
    liver = result.mask.astype("u1")
    nibabel.Nifti1Image(liver + 2 * spleen_beside(liver), result.scan.affine).to_filename(tmp_path / "m.nii")
    for role, found in (("spleen", ["spleen"]), ("ignore", [])):
        measure_to_folder(path, tmp_path / "m.nii", out, replace(NIFTI, roles={2: role}, reviewed_by="A"))
        assert list(load_result(out)["structures"]) == found


def test_a_doubtful_spleen_stays_so_until_it_is_edited(out, tmp_path, add_scan):
    found = liverflow.segment(path := add_scan("a.nii.gz"))
    spleen = spleen_beside(found.mask)
    region = Region(
        STRUCTURES["spleen"], LabelMap(spleen, found.scan.affine), "doubtful", Origin("model", MODEL)
    )
    result_of(found.scan, found.mask).with_regions(region).save(out, formats="nifti")
    for labels, status in ((spleen, "doubtful"), (spleen | np.roll(spleen, 1, 1), "ok")):
        edited = liverflow.measure(path, {"liver": found.mask, "spleen": labels})
        file = edited.save(tmp_path / status, formats="segnrrd")[-2]
        assert measure_to_folder(path, file, out, NIFTI).regions["spleen"].status == status


def test_a_rejection_follows_a_scan_that_is_renamed(root, out, add_scan, batch):
    path = add_scan("a.nii.gz")
    folder = ResultFolder(out / batch()["a.nii.gz"].folder)
    judge(folder, "rejected")
    path.rename(root / "b.nii.gz")
    (row,) = batch().values()
    assert (row.input, row.verdict, row.volume_ml) == ("b.nii.gz", "rejected", None)


def test_a_map_is_found_beside_a_scan_that_has_moved(root, out, tmp_path, add_scan):
    path = add_scan("a.nii.gz")
    write_map(root / "pdff.nii.gz", path, 12)
    liverflow.segment(path, maps={"pdff": root / "pdff.nii.gz"}).save(out, formats="nifti")
    assert "pdff.nii" not in str(load_result(out)["options"])
    folder = ResultFolder(out)
    scan = find_scan(folder, root.rename(tmp_path / "moved"))
    judge(folder, "accepted", scan)
    assert load_result(out)["maps"]["pdff"]["liver"]["median"] == 12

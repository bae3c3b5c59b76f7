"""What a correction leaves standing: the model's mask, the user's other structures, and doubts."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest
from PIL import Image

import liverflow
from benchmarks.pictures import largest_slice
from liverflow.findings import Finding
from liverflow.phantom import synthetic_abdomen
from liverflow.pipeline import Options
from liverflow.pipeline.folders import measure_to_folder
from liverflow.pipeline.stored import find_scan, give_verdict, read_masks, save_correction
from liverflow.store.folder import ResultFolder
from liverflow.writers import load_result
from tests.batches import edit_mask, volume_of, write_map

NIFTI = Options(formats=("nifti",))


def spleen_beside(liver):
    spleen = np.zeros_like(liver)
    i, j, k = (size // 2 for size in liver.shape)
    spleen[i - 4 : i + 4, j - 4 : j + 4, k - 2 : k + 2] = 1
    return spleen & (liver == 0)


def test_a_mask_edited_in_place_outside_a_batch_is_found_again(out, add_scan):
    path, mask = add_scan("a.nii.gz"), out / "liver.nii.gz"
    liverflow.segment(path).save(out, formats="nifti")
    automatic = mask.read_bytes()
    edit_mask(mask)
    liverflow.measure(path, mask, reviewed_by="A").save(out, formats="nifti")
    assert (out / load_result(out)["automatic"]["file"]).read_bytes() == automatic


def test_another_models_mask_is_not_passed_off_as_the_first(out, add_scan):
    path, mask = add_scan("a.nii.gz"), out / "liver.nii.gz"
    result = liverflow.segment(path)
    origin = replace(result.liver.origin, model=replace(result.model, version="0" * 8))
    result.with_regions(replace(result.liver, origin=origin)).save(out, formats="nifti")
    edit_mask(mask)
    liverflow.measure(path, mask).save(out, formats="nifti")
    assert load_result(out)["automatic"]["file"] is None and not (out / "automatic.nii.gz").exists()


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
    liver = read_masks(folder, scan)["liver"]
    lesion = liver & (np.indices(liver.shape)[2] == liver.sum(axis=(0, 1)).argmax())
    drawn = {"spleen": spleen_beside(liver), "lesion": lesion}
    if by_hand:
        for group, labels in drawn.items():
            nibabel.Nifti1Image(labels, scan.affine).to_filename(folder.path / f"{group}.nii.gz")
    else:
        save_correction(folder, scan, drawn, expected=folder.look().mask_checksum)
    before = {group: (folder.path / f"{group}.nii.gz").read_bytes() for group in drawn}
    edit_mask(folder.path / "liver.nii.gz", tmp_path / "corrected.nii.gz")
    measure_to_folder(
        path, tmp_path / "corrected.nii.gz", folder.path, replace(NIFTI, structures=("spleen",))
    )
    (row,) = batch().values()
    assert row.imaged_volume_ml == volume_of(tmp_path / "corrected.nii.gz")
    for group, content in before.items():
        assert (folder.path / f"{group}.nii.gz").read_bytes() == content
        assert row.measures[group]["imaged_volume_ml"] == volume_of(folder.path / f"{group}.nii.gz")


def test_a_label_that_is_given_another_role_does_not_stay(out, tmp_path, add_scan):
    path = add_scan("a.nii.gz")
    result = liverflow.segment(path)
    liver = result.mask.astype("u1")
    nibabel.Nifti1Image(liver + 2 * spleen_beside(liver), result.scan.affine).to_filename(tmp_path / "m.nii")
    for role, found in (("spleen", ["spleen"]), ("ignore", [])):
        measure_to_folder(path, tmp_path / "m.nii", out, replace(NIFTI, roles={2: role}, reviewed_by="A"))
        assert list(load_result(out)["structures"]) == found


def test_a_doubtful_spleen_stays_so_until_it_is_edited(out, tmp_path, add_scan):
    path = add_scan("a.nii.gz")
    liver = liverflow.segment(path).mask
    spleen = spleen_beside(liver)
    first = liverflow.measure(path, {"liver": liver, "spleen": spleen})
    assert first.regions["spleen"].status == "ok"
    first.with_regions(first.regions["spleen"].doubted(Finding("a", "b"))).save(out, formats="nifti")
    for labels, status in ((spleen, "doubtful"), (spleen | np.roll(spleen, 1, 1), "ok")):
        edited = liverflow.measure(path, {"liver": liver, "spleen": labels})
        file = edited.save(tmp_path / status, formats="segnrrd")[0]
        assert measure_to_folder(path, file, out, NIFTI).regions["spleen"].status == status


def test_a_rejection_follows_a_scan_that_is_renamed(root, out, add_scan, batch):
    path = add_scan("a.nii.gz")
    folder = ResultFolder(out / batch()["a.nii.gz"].folder)
    give_verdict(folder, "rejected", expected=folder.look().mask_checksum)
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
    save_correction(folder, scan, {}, expected=folder.look().mask_checksum)
    assert load_result(out)["maps"]["pdff"]["liver"]["median"] == 12

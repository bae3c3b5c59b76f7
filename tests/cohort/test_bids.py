import json
import os
import subprocess

import nibabel
import numpy as np
import pytest
from bids import BIDSLayout

from benchmarks.unattended import read_rows
from liverflow.cohort.bids import read_bids
from liverflow.pipeline.stored import find_scan, give_verdict, read_masks, save_correction
from liverflow.store.collection import Collection
from tests.batches import edit_mask, volume_of, write_map


@pytest.fixture
def described(root):
    (root / "dataset_description.json").write_text('{"Name": "Livers", "BIDSVersion": "1.10.0"}')
    return root


def test_each_visit_gets_its_best_image_and_its_maps(described, add_scan):
    names = [
        *(
            f"sub-1/ses-post/anat/sub-1_ses-post_{end}"
            for end in ("acq-fat_T1w", "T2w", "part-phase_T1w", "R2starmap")
        ),
        *(
            f"sub-1/ses-pre/anat/sub-1_ses-pre_{end}"
            for end in ("acq-slab_T1w", "acq-water_T1w", "T2w", "acq-ff_T1w")
        ),
        "sub-1/ses-pre/fmap/sub-1_ses-pre_TB1map",
        "derivatives/qmri/sub-1/ses-pre/anat/sub-1_ses-pre_T1map",
        "derivatives/qmri/sub-1/ses-pre/anat/sub-1_ses-pre_desc-preproc_T1w",
        "sourcedata/sub-1/ses-pre/anat/sub-1_ses-pre_T1w",
        "sub-10/dwi/sub-10_dwi",
        "sub-2/anat/sub-2_T1w",
    ]
    paths = [add_scan(f"{name}.nii.gz") for name in names]
    nibabel.load(paths[4]).slicer[:, :, :5].to_filename(paths[4])
    inputs = read_bids(described)
    found = [
        (each.subject, each.visit, each.name, each.choices.get("maps"))
        for each in inputs
        if not each.left_out
    ]
    assert found == [
        ("1", "pre", f"{names[5]}.nii.gz", {"pdff": paths[7], "t1": paths[9]}),
        ("1", "post", f"{names[1]}.nii.gz", {"r2star": paths[3]}),
        ("2", "", f"{names[-1]}.nii.gz", None),
        ("10", "", "sub-10/dwi", None),
    ]
    assert "no anatomical image" in inputs[3].fault
    left_out = {each.name for each in inputs if each.left_out}
    assert left_out == {"derivatives", *(f"{names[number]}.nii.gz" for number in (0, 2, 4, 6, 8, 12))}


def test_the_output_is_a_valid_derivative_that_follows_corrections(
    described, add_scan, batch, runner, program
):
    add_scan("sub-01/ses-1/anat/sub-01_ses-1_acq-dixon_echo-2_part-mag_T1w.nii.gz")
    scan = add_scan("sub-01/ses-2/anat/sub-01_ses-2_T2w.nii.gz", seed=1)
    write_map(scan.with_name("sub-01_ses-2_T1map.nii.gz"), scan, 0.6)
    out = described / "derivatives/liverflow"
    batch(out=out, formats=("report",))
    first, second = map(Collection(out).folder, Collection(out).rows())
    volume = find_scan(second)
    liver = read_masks(second, volume)["liver"]
    segments = liver * (1 + liver.cumsum(axis=0) % 8).astype("u1")
    save_correction(second, volume, {"segments": segments}, expected=second.look().mask_checksum)
    edit_mask(first.path / "liver.nii.gz")
    batch(out=out, formats=("report",))
    assert float(read_rows(out)[1]["liver_t1_median"]) == pytest.approx(0.6)
    assert "The sequence changed" in (out / "index.html").read_text()

    layout = BIDSLayout(described, derivatives=out)
    for row in read_rows(out):
        (mask,) = layout.get(subject=row["subject"], session=row["visit"], suffix="mask", extension=".nii.gz")
        assert float(row["volume_ml"]) == volume_of(mask.path)
        assert mask.get_metadata()["Sources"] == [f"bids:raw:{row['input']}"]
    assert len(layout.get(suffix="dseg", extension=".nii.gz")) == 1

    command = [program("bids-validator-deno"), "--format", "json", out]
    checked = subprocess.run(command, capture_output=True, env=os.environ | {"DENO_NO_UPDATE_CHECK": "1"})
    report = json.loads(checked.stdout)
    assert [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"] == []
    assert checked.returncode == 0 and report["summary"]["subjects"] == ["01"]

    (copy,) = out.glob("sub-01/ses-2/anat/*label-liver_mask.nii.gz")
    edited = edit_mask(copy)
    batch(out=out, formats=("report",))
    assert (second.path / "liver-edited-1.nii.gz").read_bytes() == edited
    assert float(read_rows(out)[1]["volume_ml"]) == volume_of(copy) == volume_of(second.path / "liver.nii.gz")
    assert np.count_nonzero(nibabel.load(copy).dataobj) > liver.sum()

    give_verdict(first, "rejected", expected=first.look().mask_checksum)
    assert not list(out.glob("sub-01/ses-1/anat/*"))

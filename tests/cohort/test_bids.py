import json
import os
import subprocess

import nibabel
import numpy as np
import pytest
from bids import BIDSLayout

from liverflow.cohort.bids import read_bids
from liverflow.pipeline.locating import find_scan
from liverflow.readers.sidecar import sidecar_of
from liverflow.store.collection import Collection
from testbed.unattended import read_rows
from tests.batches import edit_mask, volume_of, write_map
from tests.reviewers import correct, judge, layers_of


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
    liver = layers_of(second, volume)["liver"]
    segments = liver * (1 + liver.cumsum(axis=0) % 8).astype("u1")
    correct(second, {"segments": segments}, volume)
    edit_mask(first.path / "liver.nii.gz")
    batch(out=out, formats=("report",))
    assert float(read_rows(out)[1]["liver_t1_median"]) == pytest.approx(600)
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
    assert (second.path / "liver.nii.gz").read_bytes() == edited
    assert float(read_rows(out)[1]["volume_ml"]) == volume_of(copy) == volume_of(second.path / "liver.nii.gz")
    assert np.count_nonzero(nibabel.load(copy).dataobj) > liver.sum()

    judge(first, "rejected")
    assert not list(out.glob("sub-01/ses-1/anat/*"))


def typed(*words, **fields):
    return {"ImageType": ["DERIVED", "PRIMARY", *words], **fields}


@pytest.mark.parametrize(
    "images",
    [
        {"acq-b_T1w": typed("WATER"), "acq-a_T1w": typed("FAT")},
        {"acq-dixonW_T1w": {}, "acq-dixonF_T1w": {}},
        {"acq-dixonwater_T1w": {}, "acq-dixonfat_T1w": {}, "acq-dixoninphase_T1w": {}},
        {"acq-b_T1w": typed("IN", "PHASE"), "acq-a_T1w": typed("OUT", "OF", "PHASE")},
        {"ce-gad_run-1_T1w": {}, "ce-gad_rec-a_T1w": typed("SUB")},
        {"acq-fatsat_T1w": {}, "ce-gad_rec-sub_T1w": {}},
        {"acq-portalvenous_ce-gad_T1w": {}, "acq-arterial_ce-gad_T1w": {}},
        {"ce-b_T1w": {"SeriesDescription": "vibe 70 s"}, "ce-a_T1w": {"SeriesDescription": "vibe art"}},
        {"ce-gad_run-3_T1w": {}, "ce-gad_run-1_T1w": {}, "ce-gad_run-2_T1w": {}, "ce-gad_run-10_T1w": {}},
        {"chunk-2_T1w": {"BodyPart": "ABDOMEN"}, "chunk-1_T1w": {"BodyPart": "CHEST"}},
        {"T2w": {}, "ct": {}},
    ],
    ids=lambda images: next(iter(images)),
)
def test_images_are_ranked_as_a_dicom_studys_series_are(described, add_scan, images):
    for end, fields in images.items():
        add_scan(f"sub-1/anat/sub-1_{end}.nii.gz")
        (described / f"sub-1/anat/sub-1_{end}.json").write_text(json.dumps(fields))
    assert read_bids(described)[0].name == f"sub-1/anat/sub-1_{next(iter(images))}.nii.gz"


def test_a_name_alone_makes_no_echo_a_map(described, add_scan):
    for end in ("acq-r2star_echo-1_MEGRE", "acq-r2star_T2starw", "acq-pdff_echo-2_T1w", "acq-pdff_T1w"):
        add_scan(f"sub-1/anat/sub-1_{end}.nii.gz")
    (described / "acq-pdff_T1w.json").write_text(json.dumps({"ImageType": ["ORIGINAL", "PRIMARY", "M"]}))
    fitted = add_scan("derivatives/fit/sub-1/anat/sub-1_R2starmap.nii.gz")
    assert read_bids(described)[0].choices["maps"] == {"r2star": fitted}


def test_sidecars_are_inherited_and_the_nearest_counts(described, add_scan):
    image = add_scan("sub-1/ses-a/anat/sub-1_ses-a_acq-x_T1w.nii.gz")
    stamp = read_bids(described)[0].stamp
    sidecars = {
        "T1w": {"a": 1, "b": 1, "c": 1, "d": 1},
        "acq-x_T1w": {"b": 2},
        "acq-y_T1w": {"e": 0},
        "T2w": {"e": 0},
        "sub-1/sub-1_T1w": {"c": 3},
        "sub-1/ses-a/anat/sub-1_ses-a_T1w": {"d": 4},
    }
    for name, fields in sidecars.items():
        (described / f"{name}.json").write_text(json.dumps(fields))
    assert sidecar_of(image).fields == {"a": 1, "b": 2, "c": 3, "d": 4}
    assert read_bids(described)[0].stamp != stamp

"""A dropped BIDS data set, and words that need no terminal."""

import json
import re

import numpy as np
from PIL import Image

from liverflow.app.wording import for_the_app
from liverflow.imaging.volume import DicomFrame, Source, Volume
from liverflow.writers.report.advice import ADVICE, advice_for
from testbed.dicom_builder import write_series
from tests.app.test_workspace import files_under, table

COMMAND = re.compile(r"--[a-z]|liverflow (review|inspect|measure|batch|history)|the command")


def data_set(name, scans, *images):
    files = {f"{name}/{image}.nii.gz": scans[number % 2] for number, image in enumerate(images)}
    return files | {f"{name}/dataset_description.json": json.dumps({"BIDSVersion": "1.9.0"}).encode()}


def test_a_bids_data_set_gives_one_scan_for_each_visit_and_keeps_its_subjects(app, workspace, scans):
    first, second = (f"sub-01/ses-{visit}/anat/sub-01_ses-{visit}" for visit in "12")
    app.drop(data_set("a", scans, f"{first}_T1w", f"{first}_T2w", f"{second}_T1w"))
    entries = app.drop(data_set("deep/b", scans, f"{first}_T2w"))
    assert {name: (row["subject"], row["visit"]) for name, row in table(workspace).items()} == {
        f"a/{first}_T1w.nii.gz": ("a/01", "1"),
        f"a/{second}_T1w.nii.gz": ("a/01", "2"),
        f"deep/b/{first}_T2w.nii.gz": ("deep/b/01", "1"),
    }
    assert "changes.csv" in app.ask("downloads")["tables"]

    app.about(entries[f"a/{first}_T1w.nii.gz"], "remove")
    assert set(app.settled()) == {f"a/{second}_T1w.nii.gz", f"deep/b/{first}_T2w.nii.gz"}
    assert files_under(workspace / "scans/a") == {"dataset_description.json", f"{second}_T1w.nii.gz"}


def test_an_image_that_has_a_result_stays_when_its_folder_is_read_as_bids(app, workspace, scans):
    files = data_set("a", scans, "sub-01/anat/sub-01_T1w", "sub-01/anat/sub-01_T2w")
    description = files.pop("a/dataset_description.json")
    before = app.drop(files)
    (workspace / "scans/a/dataset_description.json").write_bytes(description)
    app.ask("run")
    assert {name: each["id"] for name, each in app.settled().items()} == {
        name: each["id"] for name, each in before.items()
    }


def test_no_advice_names_a_command():
    dicom = Volume(np.zeros((4, 4, 4)), np.eye(4), Source(dicom_frames=(DicomFrame(None),)))
    for code in ADVICE:
        assert not COMMAND.search(for_the_app(advice_for(code, dicom, in_review=True))), code


def test_a_refusal_names_the_pages_control(app, tmp_path):
    noise = np.random.default_rng(0).integers(0, 900, (32, 32, 12), np.uint16)
    write_series(tmp_path / "s", noise, np.diag([8, 8, 9, 1]), ImageType=["DERIVED", "PRIMARY", "SUB"])
    (entry,) = app.drop({f"s/{path.name}": path.read_bytes() for path in (tmp_path / "s").iterdir()}).values()
    assert entry["cause"].endswith("choose it under Options")


def test_a_picture_is_outlined_whatever_structures_are_asked_for(app, tmp_path):
    app.ask("choose", answers={"structures": ["spleen"]})
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (96, 96), np.uint8)).save(tmp_path / "a.png")
    assert app.drop({"a.png": (tmp_path / "a.png").read_bytes()})["a.png"]["id"]

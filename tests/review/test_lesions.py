"""Lesions on the review page, through its requests: from a candidate to a row of changes."""

import csv
import json

import nibabel
import numpy as np
import pytest

import liverflow
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.imaging.volume import Volume
from liverflow.methods.lesions.finder import FoundLesions, LesionFinder
from liverflow.review.history import Edit, History, difference
from liverflow.segmentation.regions import LabelMap
from liverflow.system.files import file_checksum
from tests.lesions import made

SPACING_MM = (4, 4, 9)


@pytest.fixture(scope="module")
def abdomen():
    """A scan, and three voxels deep in its liver that lie apart."""
    from scipy import ndimage

    scan, liver = synthetic_abdomen(seed=0, spacing_mm=SPACING_MM)
    deep = np.argwhere(ndimage.distance_transform_edt(liver, SPACING_MM) > 18)
    deep = deep[deep[:, 2] == np.median(deep[:, 2]).astype(int)]
    first, second = deep[0], deep[-1]
    apart = np.minimum(*(np.linalg.norm(deep - each, axis=1) for each in (first, second)))
    return scan, [first.tolist(), second.tolist(), deep[apart.argmax()].tolist()]


def blob(scan, voxel, radius_mm):
    return (
        np.linalg.norm((np.moveaxis(np.indices(scan.shape), 0, 3) - voxel) * SPACING_MM, axis=3) <= radius_mm
    )


@pytest.fixture
def study(abdomen, root, out, batch, serve, monkeypatch):
    """Two visits at different places in the scanner. The model sees two lesions, and later one larger."""
    scan, places = abdomen
    for name, shift_mm in (("a", 0), ("b", 30)):
        affine = scan.affine.copy()
        affine[:3, 3] += shift_mm
        nibabel.Nifti1Image(scan.array + shift_mm, affine).to_filename(root / f"{name}.nii.gz")
    (root / "list.csv").write_text("subject,visit,scan\ns,a,a.nii.gz\ns,b,b.nii.gz\n")

    def look(_, seen, liver, threads=1):
        is_first = np.allclose(seen.affine, scan.affine)
        mask = blob(scan, places[0], 10) | blob(scan, places[1], 7) if is_first else blob(scan, places[0], 13)
        return FoundLesions(LabelMap(mask, seen.affine), LabelMap(mask, seen.affine))

    monkeypatch.setattr(LesionFinder, "look", look)
    batch(root=root / "list.csv", structures="lesions")
    client = serve(out)
    client.open("a.nii.gz")
    return client


def standings(client):
    return {each["number"]: each["standing"] for each in client.state["lesions"]["list"]}


def stroke(client, tool, *points, expect=200, **sent):
    sent = {"target": "lesion", "adds": True, "axis": 2, **sent}
    return client.post("edit", expect, tool=tool, points=points, **sent)


def saved(client, out):
    return liverflow.load(out / client.state["entry"]["id"])


def changes(out):
    with (out / "lesion-changes.csv").open() as file:
        return [(row["event"], row["from_lesions"], row["to_lesions"]) for row in csv.DictReader(file)]


def test_decisions_outlast_the_server_an_acceptance_and_a_rerun(study, out, root, serve, batch):
    study.post("verdict", verdict="accepted")
    assert standings(study) == {1: "candidate", 2: "candidate"}
    uid = saved(study, out).lesions[0].tracking_uid
    study.post("lesion", 400, action="check", value=True)
    study.post("lesion", action="confirmed", number=1)
    study.post("lesion", action="dismissed", number=2)
    again = serve(out)
    again.open("a.nii.gz")
    again.post("save")
    again.post("lesion", action="find")
    assert standings(again) == {1: "confirmed", 2: "dismissed"}
    batch(root=root / "list.csv", structures="lesions", redo=True)
    result = saved(again, out)
    assert [(each.number, each.standing, each.tracking_uid) for each in result.lesions] == [
        (1, "confirmed", uid)
    ]
    assert result.review.verdict == "accepted" and not result.supplied
    assert result.liver.lesion_volume_ml == result.lesions[0].volume_ml


def test_mark_brush_split_and_join_keep_the_numbers(study, out, abdomen):
    first, second, third = abdomen[1]
    assert stroke(study, "brush", third, radiusMm=5)["selected"] == 3
    assert stroke(study, "brush", np.add(third, (0, 0, 1)).tolist(), radiusMm=5)["selected"] == 3
    sizes = [
        study.post("preview", tool="mark", target="lesion", adds=True, points=[first], more=n)
        for n in (0, 20)
    ]
    assert sizes[0]["lesion"]["ml"] < sizes[1]["lesion"]["ml"] and sizes[1]["lesion"]["number"] == 1
    stroke(study, "split", *(np.add(first, (0.5, by, 0)).tolist() for by in (-5, 5)))
    assert standings(study) == {1: "candidate", 2: "candidate", 3: "confirmed", 4: "candidate"}
    stroke(study, "join", third, lesion=2)
    stroke(study, "join", second, expect=400, lesion=2)
    study.post("save")
    lesions = {each.number: each for each in saved(study, out).lesions}
    assert sorted(lesions) == [1, 2, 4] and lesions[2].standing == "confirmed"
    assert lesions[2].mask[tuple(second)] and lesions[2].mask[tuple(third)]
    assert np.array_equal(lesions[1].mask | lesions[4].mask, blob(abdomen[0], first, 10))
    stroke(study, "split", second)
    assert standings(study).keys() == {1, 2, 4, 5}


def test_lesions_are_followed_and_a_match_can_be_corrected(study, out):
    assert not (out / "lesion-changes.csv").exists() and "candidate" in (out / "lesions.csv").read_text()
    for name, numbers in (("a.nii.gz", (1, 2)), ("b.nii.gz", (1,))):
        study.open(name)
        for number in numbers:
            study.post("lesion", action="confirmed", number=number)
        study.post("verdict", verdict="accepted")
    assert changes(out) == [("grown", "1", "1"), ("unmatched", "2", ""), ("all_lesions", "1 2", "1")]
    study.post("lesion", action="check", value=True)
    study.post("save")
    assert changes(out)[1] == ("gone", "2", "") and ",-100.0," in (out / "lesion-changes.csv").read_text()

    earlier = study.post("earlier")
    assert earlier["matches"] == {"1": [earlier["lesions"][0]["uid"]]}
    study.post("lesion", action="follow", number=1, value=[earlier["lesions"][1]["uid"]])
    study.post("save")
    assert changes(out)[:2] == [("gone", "1", ""), ("grown", "2", "1")]
    (page,) = (out / "lesion-pairs").glob("*.html")
    assert page.read_text().count("<img") == 4 and "Matched by a person" in page.read_text()
    assert f"lesion-pairs/{page.name}" in (out / "index.html").read_text()

    study.post("verdict", verdict="rejected")
    assert {event for event, *_ in changes(out)} == {"unmatched", "all_lesions"}


def test_an_edit_of_the_file_keeps_numbers_and_standings(study, out, abdomen):
    path = out / study.state["entry"]["id"] / "lesions.nii.gz"
    image = nibabel.load(path)
    numbers = np.where(np.asarray(image.dataobj) == 1, 0, image.dataobj) + 2 * blob(
        abdomen[0], abdomen[1][2], 5
    )
    nibabel.Nifti1Image(numbers.astype(np.uint8), image.affine).to_filename(path)
    assert [(each.number, each.standing) for each in saved(study, out).lesions] == [
        (2, "candidate"),
        (3, "confirmed"),
    ]


def test_unsaved_edits_of_version_1_become_numbered_lesions():
    old, new = made.ball((20, 20, 20), 4), made.ball((23, 20, 20), 4) | made.ball((45, 20, 20), 2)
    patches = difference("lesion", tuple(map(slice, [0] * 3, old.shape)), old.view("u1"), new.view("u1"))
    draft = {"version": 1, "basis": "", "done": [{"patches": patches, "pin": None}], "undone": []}
    history = History({"liver": made.LIVER}, Volume(old, made.SCAN.affine), [made.lesion(7, old)])
    history.replay(json.dumps(draft).encode())
    assert sorted(history.lesions) == [7, 8] and np.array_equal(history.layers["lesion"], new)
    history.add(Edit([], checked=True))
    history.undo(), history.undo()
    assert np.array_equal(history.layers["lesion"], old) and not history.is_checked


def test_a_program_decides_lesions_and_the_later_report_follows(study, out, root, batch):
    rows = batch(root=root / "list.csv", structures="lesions", formats=("nifti", "report"))
    first, second = (out / row.folder for row in rows.values())

    def change(folder):
        return (folder / "report.html").read_text().split("<!--change-->")[1].split("<!--/change-->")[0]

    assert (
        not change(first)
        and "within the usual difference" in change(second)
        and "Lesions" not in change(second)
    )
    for wrong in ({"confirm": [3]}, {"confirm": [1], "dismiss": [1]}, {"confirm": [1], "by": " "}):
        with pytest.raises(liverflow.InputError):
            liverflow.decide_lesions(first, **{"by": "Bo", **wrong})
    liverflow.decide_lesions(second, by="Bo", confirm=[1])
    result = liverflow.decide_lesions(first, by="Bo", confirm=[1], dismiss=[2])
    assert [(each.number, each.standing) for each in result.lesions] == [(1, "confirmed")]
    assert result.burden.count == 1 and liverflow.history(first)[-1].author == "Bo"
    assert "1 grown" in change(second)

    shown = change(second)
    liverflow.accept(second, by="Bo")
    batch(root=root / "list.csv", structures="lesions", formats=("nifti", "report"))
    assert change(second) == shown and not (second / "earlier").exists()
    files = json.loads((second / "result.json").read_text())["files"]
    assert files["report.html"] == file_checksum(second / "report.html")
    liverflow.reject(first, by="Bo")
    assert not change(second)

"""Edits, saves and verdicts, through the server and into the folder."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import nibabel
import numpy as np
import pytest
from PIL import Image

import liverflow
from liverflow.cli import main
from liverflow.methods.network.method import Network
from tests.batches import edit_mask, volume_of
from tests.review.conftest import Client
from tests.reviewers import correct, layers_of


@pytest.fixture
def folder(add_scan, batch, out):
    add_scan("a.nii.gz")
    return out / batch()["a.nii.gz"].folder


@pytest.fixture
def client(folder, out, serve):
    client = serve(out)
    client.open("a.nii.gz")
    return client


def record(folder):
    return json.loads((folder / "result.json").read_text())


def table(out):
    with (out / "results.csv").open(encoding="utf-8-sig") as file:
        return next(csv.DictReader(file))


def test_saves_use_the_run_of_the_network_that_the_tools_needed(client, folder, monkeypatch):
    client.erase()
    client.post("save")
    monkeypatch.setattr(Network, "predict", None)
    client.erase(by=6)
    client.post("save")
    assert record(folder)["volume_ml"] == pytest.approx(client.ml())


def test_the_queue_is_worst_first(add_scan, batch, root, out, serve):
    image = nibabel.load(add_scan("a.nii.gz"))
    image.slicer[:, :, image.shape[2] // 2 :].to_filename(root / "cut.nii.gz")
    (root / "bad.nii.gz").write_text("no image")
    batch()
    queue = serve(out).queue()
    assert [entry["name"] for entry in queue][-1] == "a.nii.gz" and len(queue) == 3
    assert next(entry for entry in queue if entry["id"] is None)["cause"]


@pytest.mark.parametrize("name", ["single", "single-supplied", "batch", "node"])
def test_each_kind_of_folder_of_the_first_release_can_be_corrected(name, tmp_path, serve):
    with tarfile.open(Path(__file__).parents[1] / "store/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    client = serve(tmp_path / name, scans=tmp_path / "scans" if name == "batch" else None)
    entry = next(entry for entry in client.queue() if entry["id"])
    client.open(entry["name"])
    client.erase()
    shown = client.ml()
    client.post("verdict", verdict="accepted")
    assert record(tmp_path / name / entry["id"])["volume_ml"] == pytest.approx(shown, abs=0.01)


def test_a_verdict_reaches_the_record_the_table_and_the_index(client, folder, out):
    client.post("verdict", verdict="rejected", note=" <b>leak</b> ")
    review = record(folder)["review"]
    assert (review["verdict"], review["reviewer"], review["note"]) == ("rejected", "Dr Who", "<b>leak</b>")
    assert review["time"] and review["mask_sha256"] and record(folder)["volume_ml"] is None
    assert (table(out)["verdict"], table(out)["volume_ml"]) == ("rejected", "")
    assert "Rejected by <bdi>Dr Who</bdi>: <bdi>&lt;b&gt;leak" in (out / "index.html").read_text()
    client.post("verdict", verdict=None)
    assert (table(out)["verdict"], float(table(out)["volume_ml"])) == ("", volume_of(folder / "liver.nii.gz"))


def test_a_save_keeps_the_automatic_mask_and_loses_the_verdict(client, folder, out):
    automatic, before = (folder / "liver.nii.gz").read_bytes(), client.ml()
    client.post("verdict", verdict="accepted")
    client.erase()
    shown = client.ml()
    assert shown < before and (folder / "liver.nii.gz").read_bytes() == automatic
    client.post("save")
    assert shown == volume_of(folder / "liver.nii.gz") == float(table(out)["volume_ml"])
    assert (folder / "automatic.nii.gz").read_bytes() == automatic
    assert record(folder)["review"] is None and not client.state["entry"]["unsaved"]
    client.post("step", step="restore")
    assert client.ml() == before


def test_a_single_slice_keeps_its_automatic_mask_too(data, tmp_path, serve):
    plane = nibabel.as_closest_canonical(nibabel.load(data / "chaos-t2/images/02.nii.gz")).get_fdata()[
        ..., 18
    ]
    Image.fromarray(plane.T[::-1, ::-1].astype(np.uint16)).save(tmp_path / "slice.png")
    assert (
        main(["segment", str(tmp_path / "slice.png"), "-o", str(tmp_path / "one"), "--pixel-mm", "1.36"]) == 0
    )
    automatic, client = (tmp_path / "one/liver.png").read_bytes(), serve(tmp_path / "one")
    first = client.open("slice.png")["scene"]["patches"]
    for by in (0, -10):
        client.erase(by=by)
        client.post("save")
        assert (
            (tmp_path / "one/automatic.png").read_bytes()
            == automatic
            != (tmp_path / "one/liver.png").read_bytes()
        )
    client.post("step", step="restore")
    assert client.open("slice.png")["scene"]["patches"] == first


def test_accepting_saves_the_edits_and_a_rerun_keeps_them(client, folder, batch):
    client.erase()
    shown = client.ml()
    client.post("verdict", verdict="accepted", note="a hole")
    row = batch(redo=True)["a.nii.gz"]
    assert (row.verdict, row.review_note, row.volume_ml) == (
        "accepted",
        "a hole",
        pytest.approx(shown, abs=0.01),
    )


def test_an_edit_lands_on_the_same_place_whatever_the_order_of_the_axes(phantoms, tmp_path, serve):
    image = nibabel.load(phantoms[0]).as_reoriented([[2, -1], [0, 1], [1, -1]])
    image.to_filename(tmp_path / "turned.nii.gz")
    result = liverflow.segment(tmp_path / "turned.nii.gz")
    result.save(tmp_path / "one", formats="nifti")
    client = serve(tmp_path / "one")
    to_patient = np.reshape(client.open("turned.nii.gz")["scene"]["affine"], (4, 4), order="F")
    client.post("edit", tool="brush", target="lesion", adds=True, axis=2, radiusMm=9, points=[client.focus])
    client.post("save")
    assert "several_labels" not in [finding["code"] for finding in record(tmp_path / "one")["findings"]]
    lesion = nibabel.load(tmp_path / "one/lesions.nii.gz")
    centre = lesion.affine @ [*np.argwhere(lesion.dataobj).mean(axis=0), 1]
    assert centre == pytest.approx(to_patient @ [*client.focus, 1], abs=0.5)
    assert record(tmp_path / "one")["structures"]["lesion"]["volume_ml"] == pytest.approx(
        client.ml("Lesion"), abs=0.01
    )


def test_a_second_tab_or_server_cannot_overwrite_edits(client, out, serve):
    others = [Client(client.port, client.token), serve(out)]
    for other in others:
        other.open("a.nii.gz")
    client.erase()
    for other in others:
        other.erase(409, by=5)
        other.post("step", 409, step="discard")
        other.post("verdict", 409, verdict="accepted")
        other.open("a.nii.gz")
        assert other.ml() == client.ml()


def test_a_batch_leaves_unsaved_edits_and_their_mask_alone(client, folder, batch):
    client.erase()
    files = {path: path.read_bytes() for path in folder.rglob("*.*")}
    batch(redo=True, formats=("nifti", "stl"))
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == files
    client.post("save")


def test_edits_are_laid_on_top_of_a_mask_that_was_changed_elsewhere(client, folder):
    before = client.ml()
    client.erase()
    erased = before - client.ml()
    edit_mask(folder / "liver.nii.gz")
    client.post("save", 409)
    client.open("a.nii.gz")
    assert client.state["rebased"] and client.ml() + erased == volume_of(folder / "liver.nii.gz")


def test_damaged_edits_are_named_and_left(folder, out, serve):
    (folder / ".liverflow-unsaved").write_text("{")
    assert "damaged" in serve(out).open("a.nii.gz", 400)["error"]
    assert (folder / ".liverflow-unsaved").read_text() == "{"


@pytest.mark.usefixtures("no_other_copies")
def test_a_moved_scan_is_named_and_can_be_pointed_to(folder, root, out, serve, tmp_path):
    shutil.move(root, tmp_path / "other/disk/moved")
    assert "moved" in serve(out).open("a.nii.gz", 410)["error"]
    assert serve(out, scans=tmp_path / "other/disk/moved").open("a.nii.gz")["scene"]["shape"]


def test_edits_and_their_undo_survive_a_killed_server(folder, out, serve):
    command = [sys.executable, "-m", "liverflow", "review", out, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = urlsplit(process.stdout.readline().strip())
            first = Client(address.port, parse_qs(address.query)["token"][0])
            first.open("a.nii.gz")
            volumes = [first.ml()]
            for by in (0, 4, 8):
                first.erase(by=by)
                volumes.append(first.ml())
            first.post("step", step="undo")
        finally:
            process.kill()
    second = serve(out)
    second.open("a.nii.gz")
    assert len(set(volumes)) == 4 and second.ml() == volumes[2]
    for step, place in (("redo", 3), ("undo", 2), ("undo", 1), ("discard", 0), ("redo", 1), ("undo", 0)):
        second.post("step", step=step)
        assert second.ml() == volumes[place]
    assert not (folder / ".liverflow-unsaved").exists()


def test_the_command_opens_the_browser_and_stops_at_ctrl_c(folder):
    command = [sys.executable, "-m", "liverflow", "review", folder]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"BROWSER": "echo"}
    ) as process:
        try:
            printed, opened = (urlsplit(process.stdout.readline().strip()) for _ in range(2))
            response = Client(opened.port, "").raw("GET", f"/?{opened.query}", headers={})
            assert response.headers["Location"] == f"/?{printed.query}"
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_what_cannot_be_served_gets_one_line(client, out, tmp_path, capsys):
    for words, cause in [
        ([tmp_path], "not a result"),
        ([tmp_path / "none"], "none"),
        ([out, "--port", client.port], "in use"),
        ([out, "--port", 70000], "70000"),
        ([out, "--scans", tmp_path / "none"], "no such"),
    ]:
        assert main(["review", *map(str, words)]) == 2
        printed = capsys.readouterr()
        assert not printed.out and cause in printed.err and printed.err.count("\n") == 1


def test_the_remnant_follows_a_moved_boundary_into_the_saved_result(add_scan, batch, out, serve, deepest):
    add_scan("a.nii.gz")
    folder = out / batch(resect="right-hepatectomy")["a.nii.gz"].folder
    client = serve(out)
    client.open("a.nii.gz")

    def remnant_ml():
        return next(
            each["remnantMl"]
            for each in client.state["operations"]
            if each["removes"] == client.state["resect"]
        )

    before, segments = (
        remnant_ml(),
        np.asarray(nibabel.as_closest_canonical(nibabel.load(folder / "segments.nii.gz")).dataobj),
    )
    assert before == pytest.approx(record(folder)["structures"]["remnant"]["volume_ml"], abs=0.01)
    start = deepest((segments == 4) | (segments == 8), (4, 4, 9) * np.array([0.01, 1, 1]))
    start[0] = np.flatnonzero(segments[:, start[1], start[2]] == 4)[-1]
    points = [start.tolist(), (start + np.array([4, 0, 0])).tolist()]
    drag = {"tool": "boundary", "target": "liver", "adds": True, "axis": 2, "points": points}
    previewed = client.post("preview", **drag)["operations"]
    client.post("edit", **drag)
    moved = remnant_ml()
    assert previewed == client.state["operations"]
    assert moved > before + 30
    client.post("verdict", verdict="accepted")
    assert record(folder)["structures"]["remnant"]["volume_ml"] == pytest.approx(moved, abs=0.01)
    assert remnant_ml() == moved


def test_estimated_segments_are_saved_as_an_estimate(client, folder):
    client.post("step", step="estimate")
    assert sum(v.get("percent", 0) for v in client.state["volumes"]) == pytest.approx(100)
    assert sum(v["ml"] for v in client.state["volumes"] if v["layer"] == "segments") == pytest.approx(
        client.ml()
    )
    client.erase()
    client.post("save")
    assert record(folder)["structures"]["segment_8"]["origin"]["kind"] == "model"
    assert client.ml() == volume_of(folder / "segments.nii.gz")


def test_a_page_that_missed_another_reviewers_verdict_cannot_replace_it(client, folder):
    liverflow.reject(folder, by="Bo", note="It leaks.")
    client.post("verdict", 409, verdict="accepted", note="Fine.")
    assert (record(folder)["review"]["reviewer"], record(folder)["review"]["note"]) == ("Bo", "It leaks.")


def test_a_save_keeps_the_operation_that_was_chosen(client, folder, out, batch):
    client.post("step", step="estimate")
    client.post("save", resect=[2, 3])
    assert record(folder)["structures"]["remnant"]["resected_segments"] == [2, 3]
    assert (table(out)["status"], table(out)["operation"]) == ("ok", "left-lateral")
    batch(resect="5,6,7,8")
    client.open("a.nii.gz")
    client.post("save", resect=[2, 3])
    assert (table(out)["status"], client.state["entry"]["status"]) == ("pending", "pending")


def test_automatic_brings_back_every_structure_and_leaves_a_lesion_whole(add_scan, batch, out, serve):
    add_scan("a.nii.gz")
    folder = out / batch(structures="spleen,segments")["a.nii.gz"].folder
    automatic, client = record(folder), serve(out)
    client.open("a.nii.gz")
    layers = layers_of(folder)
    lesion = np.roll(layers["liver"], 1, 0) & ~layers["liver"].astype(bool) & (layers["spleen"] == 0)
    lesion[..., : layers["liver"].sum(axis=(0, 1)).argmax()] = 0
    layers["segments"][layers["segments"] == 2] = 3
    drawn = correct(
        folder, {"spleen": layers["spleen"] * 0, "segments": layers["segments"], "lesion": lesion}
    )
    client.open("a.nii.gz")
    client.post("step", step="restore")
    client.post("save")
    now = record(folder)
    assert (now["origin"], now["volume_interval_ml"]) == (
        automatic["origin"],
        automatic["volume_interval_ml"],
    )
    for name in ("spleen", "segment_2"):
        for key in ("volume_ml", "origin"):
            assert now["structures"][name][key] == automatic["structures"][name][key]
    assert now["structures"]["lesion"]["imaged_volume_ml"] == drawn.regions["lesion"].imaged_volume_ml

    (corrected,) = (each["number"] for each in client.state["revisions"][1:] if each["canBringBack"])
    client.post("restore", number=corrected)
    assert "spleen" not in record(folder)["structures"]

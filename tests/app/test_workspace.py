"""Dropping, options, downloads and removal, as the page asks for them."""

import csv
import io
import json
import shutil
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest

import liverflow
from liverflow.app.drops import MOST_BYTES, MOST_FILES
from liverflow.app.workspace_folder import WorkspaceFolder
from liverflow.errors import OutputError
from liverflow.imaging.phantom import synthetic_abdomen
from testbed.dicom_builder import write_series

PATHS = (
    "status run cancel quit begin_drop finish_drop cancel_drop demo options choose remove downloads download"
)


def files_under(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def table(workspace):
    with (workspace / "results.csv").open(encoding="utf-8-sig") as file:
        return {row["input"]: row for row in csv.DictReader(file)}


def study_files(folder, series_numbers, study=1, **attributes):
    for number in series_numbers:
        scan, _ = synthetic_abdomen(seed=number, spacing_mm=(4, 4, 9))
        tags = {"StudyInstanceUID": f"1.2.{study}", "SeriesInstanceUID": f"1.2.{study}.{number}"}
        write_series(
            folder / str(number),
            scan.array.astype(np.uint16),
            scan.affine,
            SeriesNumber=number,
            **tags | attributes,
        )
    return {f"{folder.name}/{name}": (folder / name).read_bytes() for name in files_under(folder)}


def test_a_drop_is_private_replaces_nothing_and_makes_a_batch_folder(app, workspace, scans):
    assert app.settled() == {}
    app.drop({"a.nii.gz": scans[0]})
    entries = app.drop({"a.nii.gz": scans[1]})
    assert {name: entry["status"] for name, entry in entries.items()} == {
        "a.nii.gz": "ok",
        "drop-1/a.nii.gz": "ok",
    }
    assert (workspace / "scans/a.nii.gz").read_bytes() == scans[0]
    assert not any(path.stat().st_mode & 0o077 for path in (workspace, *(workspace / "scans").rglob("*")))
    liverflow.accept(workspace / entries["a.nii.gz"]["id"], by="Bo")
    assert table(workspace)["a.nii.gz"]["verdict"] == "accepted"


def test_a_drop_past_a_limit_is_refused_before_anything_is_copied(app, workspace, monkeypatch):
    for sent in ({"files": 1, "bytes": MOST_BYTES + 1}, {"files": MOST_FILES + 1, "bytes": 1}):
        assert "in parts" in app.ask("begin_drop", 400, **sent)["error"]
    for sent in ({"files": 0, "bytes": 0}, {"files": "1", "bytes": 1}, {"files": 1, "bytes": 10**400}):
        app.ask("begin_drop", 400, **sent)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    assert "1.0 GB free" in app.ask("begin_drop", 507, files=1, bytes=10**9)["error"]
    assert not (workspace / ".liverflow-incoming").exists()


def test_a_drop_keeps_to_its_folder_and_its_size_and_arrives_whole_or_not_at_all(app, workspace, tmp_path):
    drop = app.ask("begin_drop", files=2, bytes=4)
    for name in ("../x", "a/../../../x", str(tmp_path / "x"), "", "a//x", ".", "x\0", "a/" * 50 + "x"):
        assert app.put(drop, name, b"1").status == 400, name
    assert app.put(drop, "n" * 300, b"1").status == 507
    assert app.put("../scans", "x", b"1").status == app.put(drop, "x", b"12345").status == 400
    assert (app.put(drop, "x", b"12").status, app.put(drop, "x", b"34").status) == (204, 400)
    app.ask("finish_drop", 400, drop=drop)
    app.ask("cancel_drop", drop=drop)
    assert not list(tmp_path.rglob("x"))


def test_one_request_carries_several_files(app, workspace):
    files = {"a/1": b"x" * 300_000, "a/2": b"", "a/3": b"yz"}
    drop = app.ask("begin_drop", files=3, bytes=300_002)
    path = f"/file?drop={drop}" + "".join(f"&name={name}&size={len(each)}" for name, each in files.items())
    for wrong in (f"{path}&name=b", f"{path}0", f"{path}x"):
        assert app.raw("PUT", wrong, b"xyz").status == 400
    assert app.raw("PUT", path, b"".join(files.values())).status == 204
    app.ask("finish_drop", drop=drop)
    assert {name: (workspace / "scans" / name).read_bytes() for name in files} == files


def test_every_route_needs_the_token_and_this_host(app):
    for method, path in (("PUT", "file"), *(("POST", path) for path in (*PATHS.split(), "ticket"))):
        assert app.raw(method, f"/{path}", headers={}).status == 403
        for header in ({"Host": "rebound.test"}, {"Origin": "http://site.test"}):
            assert app.raw(method, f"/{path}?token={app.token}", headers=header).status == 403
    assert app.raw("POST", f"/choose?token={app.token}", headers={"Content-Length": "9999999"}).status == 413


def test_a_drop_without_a_scan_says_so_and_can_be_removed(app, workspace, tmp_path):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("../../escaped.txt", "text")
    (entry,) = app.drop({"letters.zip": packed.getvalue()}).values()
    assert (
        entry["status"] == "failed" and "DICOM" in entry["cause"] and not list(tmp_path.rglob("escaped.txt"))
    )
    app.about(entry, "remove")
    assert app.settled() == {} and not files_under(workspace / "scans")


def test_removing_deletes_one_scan_and_its_result_alone(app, workspace, scans):
    entries = app.drop({"set/a.nii.gz": scans[0], "set/b.nii.gz": scans[1], "set/list.txt": b"mine"})
    app.about(entries["set/a.nii.gz"], "remove")
    assert list(app.settled()) == list(table(workspace)) == ["set/b.nii.gz"]
    assert files_under(workspace / "scans") == {"set/b.nii.gz", "set/list.txt"}
    assert [(workspace / entries[name]["id"]).exists() for name in sorted(entries)] == [False, True]
    app.ask("remove", 400, id="../scans", name="set")


def test_a_zip_stays_until_its_last_study_is_removed(app, workspace, tmp_path):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for study in (1, 2):
            for name, content in study_files(tmp_path / f"s{study}", [study], study).items():
                archive.writestr(name, content)
    app.drop({"two.zip": packed.getvalue()})
    for left in (1, 0):
        app.about(app.queue()[0], "remove")
        app.settled()
        assert len(app.queue()) == len(files_under(workspace / "scans")) == left


def test_the_series_of_one_study_in_two_drops_are_one_scan(app, workspace, tmp_path):
    app.drop(study_files(tmp_path / "early", [1]))
    (entry,) = app.drop(study_files(tmp_path / "late", [2])).values()
    assert entry["name"] == "early + late"
    app.about(entry, "remove")
    assert app.settled() == {} and not files_under(workspace / "scans")


def test_options_last_and_leave_an_acceptance_standing(in_this_process, start_app, workspace, scans):
    with start_app() as app:
        entry = app.drop({"a.nii.gz": scans[0], "b.nii.gz": scans[1]})["drop-1/a.nii.gz"]
        liverflow.accept(workspace / entry["id"], by="Bo")
        assert "plausible" in app.about(entry, "choose", 400, answers={"heightCm": 1.8})["error"]
        app.about(entry, "choose", answers={"heightCm": 180, "weightKg": 80})
        assert app.settled()["drop-1/a.nii.gz"]["verdict"] == "accepted"
        other = app.settled()["drop-1/b.nii.gz"]
        app.about(other, "choose", answers={"weightKg": 60, "resect": [2, 3], "structures": ["spleen"]})
        app.settled()
    with start_app() as app:
        assert {each["status"] for each in app.settled().values()} == {"ok"}
        shown = [app.about(each, "options") for each in (entry, other)]
    assert [(each["weightKg"], each["resect"]) for each in shown] == [(80, None), (60, [2, 3])]
    rows = table(workspace).values()
    assert [bool(row["remnant_volume_ml"]) for row in rows] == [False, True]
    assert all("spleen_volume_ml" in row for row in rows)


def test_another_series_can_be_chosen_until_one_is_corrected(app, tmp_path):
    entry = app.drop(study_files(tmp_path / "study", [1, 2]))["study"]
    shown = app.about(entry, "options")
    greys = app.raw("POST", "/greys", json.dumps({"id": entry["id"]})).content
    (other,) = {each["id"] for each in shown["allSeries"]} - {shown["series"]}
    app.about(entry, "choose", answers={"series": other})
    entry = app.settled()["study"]
    assert app.raw("POST", "/greys", json.dumps({"id": entry["id"]})).content != greys
    assert app.about(entry, "options")["series"] == other
    app.open("study")
    app.erase()
    assert "corrections" in app.about(entry, "choose", 400, answers={"series": shown["series"]})["error"]


def test_each_format_that_is_offered_downloads(app, workspace, tmp_path):
    entry = app.drop(study_files(tmp_path / "study", [1]))["study/1"]
    offered = app.about(entry, "downloads")

    def download(**sent):
        response = app.raw("POST", "/download", json.dumps({"id": entry["id"], **sent}))
        assert response.status == 200, response.content
        return response.content

    files = {name: download(format=name) for name in offered["formats"]}
    assert files["nifti"] == (workspace / entry["id"] / "liver.nii.gz").read_bytes()
    assert (
        files["seg"][128:132] == b"DICM"
        and "liver.sr.dcm" in zipfile.ZipFile(io.BytesIO(files["sr"])).namelist()
    )
    assert download(table="results.csv") == (workspace / "results.csv").read_bytes()
    app.ask("download", 400, table=".liverflow-app.json")
    app.open("study/1")
    app.erase()
    assert "Save or discard" in app.ask("download", 400, id=entry["id"], format="report")["error"]


def test_a_downloaded_report_shows_the_change_since_the_last_visit(app, tmp_path):
    app.drop(study_files(tmp_path / "first", [1], StudyDate="20250110"))
    entry = app.drop(study_files(tmp_path / "second", [3], study=2, StudyDate="20250120"))["second/3"]
    response = app.raw("POST", "/download", json.dumps({"id": entry["id"], "format": "report"}))
    assert b"Since the last measured visit" in response.content


def test_a_cancelled_run_keeps_its_scans_and_continues(start_app, scans):
    """With a real worker."""
    with start_app() as app:
        drop = app.ask("begin_drop", files=1, bytes=len(scans[0]))
        app.put(drop, "a.nii.gz", scans[0])
        app.ask("finish_drop", drop=drop)
        app.ask("cancel")
        assert all(entry["status"] == "pending" for entry in app.settled().values())
        assert app.ask("status")["isCancelled"]
        app.ask("run")
        assert app.settled()["a.nii.gz"]["status"] == "ok"


def test_a_folder_that_is_in_use_is_no_workspace(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(OutputError, match="no workspace"):
        WorkspaceFolder.opened(tmp_path)
    assert files_under(tmp_path) == {"thesis.txt"}

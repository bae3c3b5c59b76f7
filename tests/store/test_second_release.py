"""Folders that release 0.2.0 wrote, of synthetic scans. `format-1-0.2.0.tar.xz` must never be made anew.

`batch` is of a list, with a spleen and a resection. Each subject's name says what was done to its result:
`renamed` was corrected in a file of another name, and `edited` was edited in place and left. `labels` was
measured from a mask with labels, a lesion and a map. The only mask of `packed` was edited in place. Of the
node's two studies, neither was delivered, and the second was rejected.
"""

import json
import os
import shutil
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

import liverflow
from liverflow.jobs.settings import JobSettings
from liverflow.jobs.worker import Worker
from liverflow.node import service
from liverflow.node.settings import Destination, Settings
from liverflow.pipeline import Options, Segmenter
from liverflow.review.case import Case
from liverflow.store.folder import ResultFolder
from liverflow.writers import load_result
from testbed.unattended import LOOPBACK, Pacs, read_rows, wait_until
from tests.batches import volume_of
from tests.reviewers import judge, opened


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1-0.2.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def folder_of(old, name):
    return old / name if (old / name).exists() else next(old.glob(f"batch/{name}-*"))


def everything(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def figures(record):
    regions = {"liver": record, **record["structures"]}
    return {
        name: (each["status"], each["volume_ml"], each["volume_interval_ml"])
        for name, each in regions.items()
    }


@pytest.mark.parametrize("name", ["automatic", "accepted", "corrected", "renamed", "listed", "labels"])
def test_a_result_opens_without_a_write_and_is_the_same_after_its_first_commit(old, name, monkeypatch):
    folder = folder_of(old, name)
    before, files = load_result(folder), everything(old)
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda *_: False)  # a file mode would not stop root
        assert liverflow.load(folder).volume_ml == pytest.approx(before["volume_ml"])
        assert liverflow.history(folder) and everything(old) == files

    judge(folder, "skipped", by="Di")
    after = load_result(folder)
    assert after["format_version"] == 2 and figures(after).keys() == figures(before).keys()
    for region, (status, volume_ml, interval) in figures(before).items():
        assert figures(after)[region] == (
            status,
            pytest.approx(volume_ml),
            interval and pytest.approx(interval),
        )
    assert after["measurements"]["labels"] == before["measurements"]["labels"]
    assert after["maps"].keys() == before["maps"].keys()
    assert after.get("automatic") == before.get("automatic")
    assert before["review"] is None or after["review"] == before["review"]


def test_an_edit_in_place_is_taken_in_and_the_models_mask_is_kept(old):
    for folder in (old / "packed", folder_of(old, "edited")):
        automatic_ml, edited = load_result(folder)["volume_ml"], volume_of(folder / "liver.nii.gz")
        assert liverflow.accept(folder, by="Di").volume_ml == edited
        assert volume_of(folder / "automatic.nii.gz") == automatic_ml


def test_unsaved_edits_come_back(old):
    case = Case(ResultFolder(folder_of(old, "unsaved")), None, Segmenter)
    assert len(case.history.done) == 1 and not case.rebased
    shown = int(case.history.layers["liver"].sum())
    case.save("Di")
    assert opened(case.folder).outlines.liver.voxel_count == shown


def test_a_rerun_keeps_every_row_and_takes_a_rejected_scans_other_figures(old, batch):
    before = {row["subject"]: row for row in read_rows(old / "batch")}
    shutil.copytree(folder_of(old, "corrected"), old / "batch/backup")
    for _ in range(2):
        batch(root=old / "scans/list.csv", out=old / "batch", structures="spleen", resect="5,6,7,8")
    after = {row["subject"]: row for row in read_rows(old / "batch")}
    assert float(after.pop("edited")["volume_ml"]) == volume_of(folder_of(old, "edited") / "liver.nii.gz")
    assert before["rejected"]["spleen_volume_ml"] and not after["rejected"]["spleen_volume_ml"]
    for subject, row in after.items():
        keys = (
            "status",
            "volume_ml",
            "remnant_volume_ml",
            "mask",
            "verdict",
            "reviewer",
            "review_note",
            "arm",
        )
        assert [row[key] for key in keys] == [before[subject][key] for key in keys], subject


def test_a_kill_at_any_step_of_the_conversion_leaves_the_earlier_result(old, monkeypatch):
    folder, moments, rename = old / "labels", [], Path.rename
    before = load_result(folder)

    def copy_then_rename(source, target):
        moments.append(shutil.copytree(folder, old / f"killed-{len(moments)}"))
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", copy_then_rename)
        liverflow.reject(folder, by="Di")
    assert len(moments) > 10
    for moment in moments:
        assert liverflow.history(moment)[-1].summary == "Accepted."
        assert load_result(moment) == before and not list(moment.glob("history/*"))


def test_the_node_sends_what_was_waiting_and_not_what_was_rejected(old, monkeypatch):
    monkeypatch.setattr(Worker, "call", lambda _, function, *arguments: function(*arguments))
    considered = set()
    monkeypatch.setattr(service._Node, "_tidy", lambda _, uid: considered.add(uid))
    job_settings = JobSettings.checked(method=None, model=None, options=Options(formats=("nifti", "sr")))
    with closing(Pacs()) as pacs:
        settings = Settings(
            LOOPBACK, 0, "LIVERFLOW", (), Destination.parse(pacs.address), 0.01, 0.05, 10**9, None
        )
        with service.listen(old / "node", settings, job_settings):
            wait_until(lambda: len(considered) == 2)
    assert [item.StudyInstanceUID for item in pacs.received] == ["1.2.3.1"] * 2
    assert not list(old.glob("node/*/run-2"))
    assert json.loads((old / "node/.liverflow-listen.json").read_text())["format_version"] == 2

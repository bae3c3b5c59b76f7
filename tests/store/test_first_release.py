"""Folders that the first release wrote, of synthetic scans. `format-1.tar.xz` must never be made anew.

In `batch`, the mask of `edited` was changed and left; that of `measured` was changed and measured in place;
and that of `site/supplied` was given to `measure` from elsewhere, as was that of `single-supplied`.
"""

import shutil
import tarfile
from contextlib import closing
from pathlib import Path

import nibabel
import numpy as np
import pytest

import liverflow
from liverflow.jobs.settings import JobSettings
from liverflow.jobs.worker import Worker
from liverflow.node import service
from liverflow.node.settings import Destination, Settings
from liverflow.pipeline import Options
from liverflow.pipeline.locating import find_scan
from liverflow.store.collection import Collection
from liverflow.writers import load_result
from testbed.unattended import LOOPBACK, Pacs, read_rows, wait_until
from tests.batches import edit_mask, volume_of
from tests.reviewers import judge, layers_of


@pytest.fixture
def old(tmp_path):
    """Unpacked, so with other times and in another place."""
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def outputs(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.name in ("result.json", "liver.nii.gz")
    }


@pytest.mark.parametrize("name", ["single", "single-supplied", "batch", "node"])
def test_every_kind_of_folder_opens_with_its_scans_and_masks(old, name):
    collection = Collection(old / name)
    rows = [row for row in collection.rows() if row.folder]
    assert len(rows) == (5 if name == "batch" else 1)
    for row in rows:
        folder = collection.folder(row)
        scan = find_scan(folder, at=old / "scans" if name == "batch" else None)
        volume_ml = layers_of(folder, scan)["liver"].sum() * scan.voxel_ml
        assert volume_ml == volume_of(folder.path / "liver.nii.gz")
        assert row.volume_ml == (None if row.input == "edited.nii.gz" else pytest.approx(volume_ml))
    judge(folder, "rejected", scan=scan)
    assert collection.rows()[-1].volume_ml is None


def test_a_rerun_converts_only_corrections_and_changes_no_other_figure(old, batch, runner):
    before, table = outputs(old / "batch"), {row["input"]: row for row in read_rows(old / "batch")}
    rows = batch(root=old / "scans", out=old / "batch")
    edited = old / "batch" / rows["edited.nii.gz"].folder
    changed = {
        path.parent.name for path, content in outputs(old / "batch").items() if content != before[path]
    }
    assert changed == {row.folder for row in rows.values() if row.mask == "supplied"} and runner.drafts == 3
    assert rows["edited.nii.gz"].volume_ml == volume_of(edited / "liver.nii.gz")
    for row in read_rows(old / "batch"):
        if row["mask"] == "supplied":
            del table[row["input"]]["program_version"]
        assert row["input"] in ("edited.nii.gz", "bad.nii") or table[row["input"]].items() <= row.items()
    assert not list((old / "batch").glob("*-edited-*"))

    corrections = [
        old / "batch" / row.folder / "liver.nii.gz" for row in rows.values() if row.mask == "supplied"
    ]
    expected = [nibabel.load(path).get_fdata() for path in corrections]
    again = batch(root=old / "scans", out=old / "batch", formats=("stl",), redo=True)
    assert len(corrections) == 3
    assert all(map(np.array_equal, expected, (nibabel.load(path).get_fdata() for path in corrections)))
    assert all(again[name].volume_ml == row.volume_ml for name, row in rows.items() if row.mask == "supplied")


def test_a_changed_scan_a_later_edit_and_a_killed_run_are_each_told_apart(old, batch):
    rows = {row.input: old / "batch" / row.folder for row in Collection(old / "batch").rows() if row.folder}
    shutil.copy(old / "scans/automatic.nii.gz", old / "scans/site/supplied.nii.gz")
    edit_mask(rows["measured.nii.gz"] / "liver.nii.gz")
    (rows["automatic.nii.gz"] / "result.json").unlink()
    now = batch(root=old / "scans", out=old / "batch")
    assert "your own work" in now["site/supplied.nii.gz"].cause
    assert now["measured.nii.gz"].imaged_volume_ml == volume_of(rows["measured.nii.gz"] / "liver.nii.gz")
    assert now["automatic.nii.gz"].mask == "automatic"


def test_a_supplied_mask_is_not_replaced_by_an_automatic_one(old):
    before = load_result(old / "single-supplied")["volume_ml"]
    liverflow.segment(old / "scans/site/supplied.nii.gz").save(old / "single-supplied")
    assert load_result(old / "single-supplied")["volume_ml"] == pytest.approx(before)


def test_the_node_neither_redoes_nor_resends_a_study(old, monkeypatch):
    monkeypatch.setattr(Worker, "call", lambda _, function, *arguments: function(*arguments))
    before, considered = outputs(old / "node"), []
    monkeypatch.setattr(service._Node, "_tidy", lambda _, uid: considered.append(uid))
    job_settings = JobSettings.checked(method=None, model=None, options=Options(formats=("nifti", "sr")))
    with closing(Pacs()) as pacs:
        settings = Settings(
            LOOPBACK, 0, "LIVERFLOW", (), Destination.parse(pacs.address), 0.01, 0.05, 10**9, None
        )
        with service.listen(old / "node", settings, job_settings):
            wait_until(lambda: considered)
    assert outputs(old / "node") == before and not pacs.received
    assert (old / "node" / considered[0]).stat().st_mode & 0o077 == 0

"""A file that another program holds open. Here it is busy, as on a folder that Windows shares."""

import errno
import os
from pathlib import Path

import pytest

import liverflow
from liverflow.errors import OutdatedTableError
from liverflow.review.open_tables import keeping_tables_current, table_warning
from liverflow.store.collection import Collection
from liverflow.system.files import write_atomically


@pytest.fixture
def held(monkeypatch):
    """The paths that cannot be renamed or replaced."""
    paths, replace = set(), Path.replace

    def unless_held(source, target):
        if {source, target} & paths:
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", unless_held)
    monkeypatch.setattr(Path, "rename", unless_held)
    monkeypatch.setattr("liverflow.system.files._PAUSES_S", (0,))
    return paths


def test_a_file_that_is_held_for_a_moment_is_waited_for(held, tmp_path, monkeypatch):
    held.add(tmp_path / "a")
    monkeypatch.setattr("time.sleep", lambda _: held.clear())
    write_atomically(tmp_path / "a", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]


def test_a_verdict_is_saved_while_the_table_is_open_and_reaches_it_later(held, batch, add_scan, out):
    add_scan("a.nii.gz")
    folder, table, collection = out / batch()["a.nii.gz"].folder, out / "results.csv", Collection(out)
    held.add(table)
    with pytest.raises(OutdatedTableError, match=r"results\.csv: is open"):
        liverflow.accept(folder, by="Bo")
    assert collection.rows()[0].verdict == "accepted" and b"accepted" not in table.read_bytes()
    with keeping_tables_current(collection):
        assert "results.csv" in table_warning(collection)
        held.clear()
    assert b"accepted" in table.read_bytes() and not table_warning(collection)
    assert not list(out.glob("*-edited-*"))


def test_a_table_that_is_edited_and_still_open_is_not_lost(held, batch, add_scan, out):
    add_scan("a.nii.gz")
    batch()
    (out / "results.csv").write_text("mine")
    held.add(out / "results.csv")
    add_scan("b.nii.gz", seed=1)
    assert [row.status for row in batch().values()] == ["ok", "ok"]
    assert Collection(out).outdated() == ["results.csv"] and (out / "results.csv").read_text() == "mine"
    held.clear()
    batch()
    assert (out / "results-edited-1.csv").read_text() == "mine" and not Collection(out).outdated()


def test_an_open_mask_fails_its_own_row_alone_and_its_folder_stays_whole(held, batch, add_scan, out):
    add_scan("a.nii.gz")
    add_scan("b.nii.gz", seed=1)
    folder = out / batch()["a.nii.gz"].folder
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    held.add(folder / "liver.nii.gz")
    rows = batch(structures=("spleen",))
    assert rows["a.nii.gz"].cause.startswith(f"{folder.name}/liver.nii.gz: is open in another program")
    assert rows["b.nii.gz"].status == "ok"
    assert before == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    held.clear()
    assert batch(structures=("spleen",))["a.nii.gz"].status == "ok"

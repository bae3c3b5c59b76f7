"""The result folder: all or nothing, nothing stale, and the user's files untouched."""

import errno
import gzip
import hashlib
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path

import nibabel
import numpy as np
import pytest

import liverflow
from liverflow.errors import InputError, OutputError
from liverflow.imaging.volume import Patient
from liverflow.pipeline.decisions import restored
from liverflow.store import swap
from liverflow.writers import load_result
from liverflow.writers.formats import FORMATS
from tests.results import check_writable, save, supplied
from tests.reviewers import opened
from tests.writers.shapes import awkward, contents, dicom_scan, lopsided, plain_scan, segmented

STORED = Path(__file__).parent / "format-1"
TWO = ("nifti", "stl")


@pytest.fixture
def first():
    return segmented(plain_scan())


@pytest.fixture
def second():
    return segmented(plain_scan(), awkward())


@pytest.fixture
def out(tmp_path, first):
    """A folder with an earlier result."""
    save(first, tmp_path / "out", formats=TWO)
    return tmp_path / "out"


def edit_mask(folder):
    path = folder / "liver.nii.gz"
    nibabel.save(nibabel.Nifti1Image(awkward().astype(np.uint8), nibabel.load(path).affine), path)
    return path


def assert_whole(folder):
    """The record lists exactly the files that are there, and describes that mask."""
    record, files = load_result(folder), contents(folder)
    del files["result.json"]
    if files.pop("overlay", b"") is None:
        files |= {f"overlay/{name}": content for name, content in contents(folder / "overlay").items()}
    assert {name: hashlib.sha256(content).hexdigest() for name, content in files.items()} == record["files"]
    voxel_count = np.count_nonzero(nibabel.load(folder / "liver.nii.gz").dataobj)
    assert record["volume_ml"] == pytest.approx(voxel_count * 0.012)


def test_every_format_gets_its_name_and_the_record_comes_last(tmp_path):
    result = replace(segmented(dicom_scan(tmp_path)), find_probability=lambda: lopsided() * 0.9)
    written = save(result, tmp_path / "a" / "b", formats=FORMATS.keys() - {"stages"})
    names = {f"liver.{end}" for end in ("nii.gz", "stl", "seg.nrrd", "seg.dcm", "rtstruct.dcm", "sr.dcm")}
    names |= {"report.html", "probability.nii.gz", *(f"{number:04d}.dcm" for number in range(10))}
    names |= {"scan.nii.gz", "labels.nii.gz", "labels.csv"}
    assert {path.name for path in written[:-1]} == names
    assert written[-1] == tmp_path / "a" / "b" / "result.json"
    assert_whole(tmp_path / "a" / "b")


def test_the_record_names_the_scan_the_program_and_the_model(tmp_path):
    scan = plain_scan(path=Path("données/肝.zip"), stack_id="7.2", series_number=7, series_uid="1.2.3")
    save(segmented(scan, status="partial"), tmp_path, formats=[])
    record = json.loads((tmp_path / "result.json").read_text())
    assert (record["format_version"], record["status"], record["volume_ml"]) == (2, "partial", None)
    assert record["imaged_volume_ml"] == pytest.approx(lopsided().sum() * 0.012)
    assert record["findings"] == [
        {"code": "test", "message": "Something is amiss.", "position_mm": None, "slice_name": None}
    ]
    assert record["input"] == "肝.zip"
    assert [record["stack"][key] for key in ("id", "series_number", "series_uid")] == ["7.2", 7, "1.2.3"]
    assert (record["program"]["name"], record["model"]["version"]) == ("liverflow", "0123abcd")
    assert record["measurements"]["imaged_volume_ml"] == record["imaged_volume_ml"]


def test_identifiers_are_written_only_when_asked_for(tmp_path):
    result = segmented(plain_scan(patient=Patient("SECRET-ID", "19991231")))
    save(result, tmp_path, formats=["nifti", "report", "stl"])
    for name, content in contents(tmp_path).items():
        content = gzip.decompress(content) if name.endswith(".gz") else content
        assert b"SECRET-ID" not in content
        assert b"19991231" not in content
    save(result, tmp_path, formats=[], identify=True)
    assert [load_result(tmp_path)[key] for key in ("patient_id", "study_date")] == ["SECRET-ID", "19991231"]


def test_a_stored_record_of_format_1_opens_and_keeps_its_keys(tmp_path, first):
    stored = load_result(STORED)
    assert (stored["status"], stored["volume_ml"], stored["stack"]["series_number"]) == (
        "ok",
        pytest.approx(lopsided().sum() * 0.012),
        17,
    )
    save(first, tmp_path, formats=TWO)
    fresh = load_result(tmp_path)
    assert fresh.keys() >= stored.keys()
    for part in ("stack", "program", "model", "measurements"):
        assert fresh[part].keys() >= stored[part].keys()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a liverflow result"),
        ("[1]", "not a liverflow result"),
        ('{"format_version": 1, "status": "ok"}', "not a liverflow result"),
        ('{"format_version": 3, "program": {"name": "liverflow"}}', "newer release"),
    ],
)
def test_another_record_is_neither_read_nor_replaced(tmp_path, first, text, cause):
    (tmp_path / "result.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_result(tmp_path)
    with pytest.raises(OutputError, match=cause):
        save(first, tmp_path, formats=TWO)
    assert contents(tmp_path) == {"result.json": text.encode()}


def test_a_new_run_leaves_no_stale_output(out, second):
    (out / "notes.txt").write_text("mine")
    save(replace(second, fat_fraction_map=second.scan), out, formats=["nifti"])
    assert set(contents(out)) == {"liver.nii.gz", "fat_fraction.nii.gz", "result.json", "notes.txt"}
    save(segmented(plain_scan(), status="no_liver"), out, formats=["nifti", "report", "stl"])
    assert set(contents(out)) == {"report.html", "result.json", "notes.txt"}
    assert load_result(out)["imaged_volume_ml"] is None


@pytest.mark.parametrize("formats", [TWO, ["stl"]])
@pytest.mark.parametrize("with_record", [True, False])
def test_an_edited_mask_becomes_a_revision_and_stays_in_its_file(out, first, with_record, formats):
    edited = edit_mask(out).read_bytes()
    if not with_record:
        (out / "result.json").unlink()
    save(first, out, formats=formats)
    assert (out / "liver.nii.gz").read_bytes() == edited
    assert load_result(out)["imaged_volume_ml"] == pytest.approx(awkward().sum() * 0.012)
    assert load_result(out)["kept_files"] == ["liver.nii.gz"]
    assert "Edited the liver." in [revision.summary for revision in liverflow.history(out)]


def test_another_edited_output_is_refused_before_any_work_and_at_saving(out, second):
    (out / "liver.stl").write_bytes(b"smoothed")
    before = contents(out)
    with pytest.raises(OutputError, match=r"liver\.stl: edited.*not overwritten"):
        check_writable(second.scan, out, formats=TWO)
    with pytest.raises(OutputError, match=r"liver\.stl: edited.*not overwritten"):
        save(second, out, formats=TWO)
    assert contents(out) == before and len(liverflow.history(out)) == 2


@pytest.mark.parametrize(
    "make",
    [Path.touch, Path.mkdir, lambda path: path.write_text("mine"), lambda path: path.symlink_to("nowhere")],
    ids=["empty", "folder", "file", "link"],
)
def test_something_that_liverflow_did_not_write_is_not_replaced(tmp_path, first, make):
    make(tmp_path / "liver.stl")
    with pytest.raises(OutputError, match=r"liver\.stl: a file of your own"):
        save(first, tmp_path, formats=TWO)
    assert list(contents(tmp_path)) == ["liver.stl"]


@pytest.mark.parametrize("edited", [True, False])
@pytest.mark.parametrize(("format_name", "name"), [("nifti", "liver.nii.gz"), ("seg", "liver.seg.dcm")])
@pytest.mark.parametrize("asked_for", [True, False])
def test_a_supplied_mask_in_the_folder_survives_measuring_and_segmenting(
    tmp_path, format_name, name, edited, asked_for
):
    result, out = segmented(dicom_scan(tmp_path)), tmp_path / "out"
    save(result, out, formats=[format_name])
    mask = (out / name).read_bytes() + b"\0\0" * edited
    (out / name).write_bytes(mask)
    path, formats = tmp_path / "scan" / ".." / "out" / name, ["stl"] + [format_name] * asked_for
    for _ in range(2):
        check_writable(result.scan, out, formats=formats, supplied=path)
        save(supplied(result, path), out, formats=formats)
        assert (load_result(out)["mask_supplied"], load_result(out)["kept_files"]) == (True, [name])
    save(result, out, formats=["stl"])
    save(result, out, formats=[format_name])
    assert (out / name).read_bytes() == mask


def failing(function, call_number, error):
    calls = count(1)

    def wrapper(*arguments):
        if next(calls) == call_number:
            raise error
        return function(*arguments)

    return wrapper


@pytest.mark.parametrize("call_number", [1, 2, 3])
def test_a_full_disk_leaves_earlier_results_untouched(out, second, monkeypatch, call_number):
    before = contents(out)
    monkeypatch.setattr(os, "fsync", failing(os.fsync, call_number, OSError(errno.ENOSPC, "No space left")))
    with pytest.raises(OutputError, match="out: cannot be written: No space left"):
        save(second, out, formats=TWO)
    assert contents(out) == before and len(liverflow.history(out)) == 2


@pytest.mark.parametrize("call_number", range(1, 7))
@pytest.mark.parametrize("error", [PermissionError(errno.EACCES, "in use"), KeyboardInterrupt()])
def test_a_failure_at_any_rename_puts_earlier_results_back(out, second, monkeypatch, call_number, error):
    before = contents(out)
    monkeypatch.setattr(Path, "rename", failing(Path.rename, call_number, error))
    with pytest.raises((OutputError, KeyboardInterrupt)):
        save(second, out, formats=TWO)
    assert contents(out) == before and len(liverflow.history(out)) == 2


def test_a_run_killed_at_any_step_neither_counts_as_done_nor_blocks_the_next(out, first, second, monkeypatch):
    # What is on disk before a step is what a kill at that moment would leave.
    moments, rename = [], Path.rename

    def copy_then_rename(source, target):
        moments.append(shutil.copytree(out, out.with_name(f"killed-{len(moments)}")))
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", copy_then_rename)
        save(second, out, formats=TWO)
    assert load_result(moments[0])["volume_ml"] == first.volume_ml
    assert [(moment / "result.json").exists() for moment in moments] == [True] + [False] * (len(moments) - 1)
    for moment in moments:
        check_writable(second.scan, moment, formats=["nifti"])
        assert_whole(moment)
        assert load_result(moment)["volume_ml"] == first.volume_ml
        save(second, moment, formats=["nifti"])
        assert_whole(moment)


def test_recovery_spares_a_mask_that_was_edited_after_the_kill(out, second, monkeypatch):
    rename = Path.rename

    def copy_at_the_end(source, target):
        if target == out / "result.json":
            shutil.copytree(out, out.with_name("killed"))
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", copy_at_the_end)
        save(second, out, formats=TWO)
    edited = edit_mask(killed := out.with_name("killed")).read_bytes()
    save(second, killed, formats=TWO)
    assert (killed / "liver.nii.gz").read_bytes() == edited


@pytest.mark.parametrize("formats", [TWO, ["stl"], []])
def test_a_mask_from_memory_is_not_replaced_by_an_automatic_one(tmp_path, first, second, formats):
    save(supplied(second, None), tmp_path, formats=formats)
    save(first, tmp_path, formats=TWO)
    assert load_result(tmp_path)["volume_ml"] == second.volume_ml


def test_a_correction_keeps_the_automatic_mask_and_the_correction_before_it(out, first, second):
    automatic = (out / "liver.nii.gz").read_bytes()
    save(supplied(second, None), out, formats=TWO)
    save(supplied(segmented(first.scan, ~lopsided()), None), out, formats=TWO)
    stored = opened(out, first.scan)
    assert np.array_equal(restored(stored, 3, by="Ann").outlines.liver.mask, second.mask)
    kept = load_result(out)["automatic"]
    assert (kept["volume_ml"], kept["model"]["version"]) == (first.volume_ml, "0123abcd")
    assert (out / kept["file"]).read_bytes() == automatic


def test_no_result_gives_way_to_another_scan(out, first):
    other = segmented(first.scan.with_array(first.scan.array + 1))
    for result in (other, supplied(other, None)):
        with pytest.raises(OutputError, match="another scan"):
            save(result, out, formats=TWO)


def test_a_live_run_holds_the_folder_and_a_killed_one_does_not(out, second, monkeypatch):
    monkeypatch.setattr(swap, "LOCK_WAIT_S", 0.1)
    hold = "import sys, filelock\nwith filelock.FileLock(sys.argv[1]): print(flush=True); input()"
    command = [sys.executable, "-c", hold, out / swap.LOCK_NAME]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(OutputError, match="another run"):
            save(second, out, formats=TWO)
        holder.kill()
    save(second, out, formats=TWO)
    assert_whole(out)


def test_runs_at_the_same_time_leave_one_whole_result(tmp_path, first, second):
    jobs = [(first, TWO), (second, ["nifti"])] * 12
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda job: save(job[0], tmp_path, formats=job[1]), jobs))
    assert_whole(tmp_path)


def test_checking_creates_nothing(tmp_path, first):
    check_writable(first.scan, tmp_path / "a" / "b")
    check_writable(first.scan, tmp_path)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("name", ["file", "file/below", "x" * 300])
def test_a_path_that_cannot_be_a_folder_is_refused(tmp_path, first, name):
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match="cannot be written"):
        check_writable(first.scan, tmp_path / name)
    with pytest.raises(OutputError, match="cannot be written"):
        save(first, tmp_path / name, formats=TWO)


def test_a_folder_without_permission_is_refused(tmp_path, first, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # a file mode would not stop root
    with pytest.raises(OutputError, match="no permission"):
        check_writable(first.scan, tmp_path / "out")


def test_an_unknown_format_is_refused(tmp_path, first):
    with pytest.raises(InputError, match="unknown format 'png'"):
        check_writable(first.scan, tmp_path, formats=["nifti", "png"])

"""Routes by which a verdict, a note or a correction could be lost, or a figure seem surer than it is."""

import csv
import gzip
import shutil

import nibabel
import numpy as np
import pydicom
import pytest
from scipy.ndimage import binary_dilation

import liverflow
from liverflow.cli import main
from liverflow.errors import ChangedError, InputError
from liverflow.modelfile import ModelFile, shipped_model_path
from liverflow.pipeline import segmenter
from liverflow.pipeline.decisions import restored
from liverflow.pipeline.stored import commit
from liverflow.segmentation.findings import Finding
from liverflow.writers import load_result
from testbed.dicom_builder import write_series
from testbed.unattended import read_rows
from tests.batches import edit_mask, volume_of
from tests.reviewers import correct, judge, layers_of, opened


@pytest.fixture
def folder(out, add_scan, batch):
    add_scan("a.nii.gz")
    return out / batch()["a.nii.gz"].folder


def less_a_voxel(labels):
    smaller = labels.copy()
    smaller[tuple(np.argwhere(labels)[0])] = 0
    return smaller


def block_in(liver, shift=0, size=2):
    i, j, k = np.argwhere(liver).mean(axis=0).astype(int)
    block = np.zeros_like(liver)
    block[i + shift : i + shift + size, j : j + size, k : k + 2] = 1
    assert liver[block != 0].all()
    return block


def write_like(path, labels, like):
    nibabel.Nifti1Image(labels.astype("u1"), nibabel.load(like).affine).to_filename(path)
    return path


def other_model(path):
    model = ModelFile.load(shipped_model_path("network"))
    ModelFile.create("network", {**model.settings, "a": 1}, model.arrays, training_data="", licence="").save(
        path
    )
    return path


@pytest.mark.parametrize("route", ["skip", "erase", "other model", "other list", "empty", "delete", "copy"])
def test_a_rejection_and_its_note_outlast(route, root, out, tmp_path, add_scan, batch):
    def run(scan="0.nii.gz", **options):
        (root / "list.csv").write_text(f"subject,visit,scan\nA,1,{scan}\n")
        return batch(root=root / "list.csv", **options)[scan]

    for seed in range(2):
        add_scan(f"{seed}.nii.gz", seed)
    folder = out / run().folder
    liverflow.reject(folder, by="Ann", note="It leaks.")
    if route == "skip":
        judge(folder, "skipped", by="Bo")
    elif route == "erase":
        correct(folder, {"liver": less_a_voxel(layers_of(folder)["liver"])})
    elif route == "other model":
        assert run(model=other_model(tmp_path / "other.npz")).volume_ml is None
    elif route == "other list":
        assert run("1.nii.gz").status == "ok"
    elif route == "empty":
        (folder / "result.json").write_text("")
    elif route == "delete":
        for path in folder.glob("*.*"):
            path.unlink()
    else:
        liverflow.load(folder).save(copy := tmp_path / "copy", formats="nifti")
        assert (load_result(copy)["volume_ml"], load_result(copy)["review"]["note"]) == (None, "It leaks.")
    row = run()
    assert (row.status, row.volume_ml, row.imaged_volume_ml) == ("doubtful", None, None)
    assert (row.verdict, row.reviewer, row.review_note) == ("rejected", "Ann", "It leaks.")


def test_the_water_flow_leaves_a_verdict_and_its_mask_and_keeps_its_stages(root, out, tmp_path, add_scan):
    words = ["segment", str(add_scan("a.nii.gz")), "--format", "nifti,stages,report", "--method", "waterflow"]
    liverflow.segment(root / "a.nii.gz").save(out, formats="nifti")
    accepted = liverflow.accept(out, by="Ann", note="Good.")
    assert main([*words, "-o", str(out)]) == 0
    record = load_result(out)
    assert (record["volume_ml"], record["review"]["note"]) == (accepted.volume_ml, "Good.")
    assert record["automatic"]["model"]["method"] == "waterflow" and not (out / "stages").exists()

    main([*words, "-o", str(flow := tmp_path / "flow")])
    stages = {path: path.read_bytes() for path in flow.glob("stages/*")}
    assert liverflow.reject(flow, by="Ann").stages().images
    assert stages and {path: path.read_bytes() for path in flow.glob("stages/*")} == stages


def test_a_verdict_on_what_is_no_longer_the_latest_is_refused(folder):
    seen = len(liverflow.history(folder))
    liverflow.reject(folder, by="Ann", note="It leaks.", revision=seen)
    with pytest.raises(ChangedError):
        liverflow.accept(folder, by="Bo", revision=seen)
    liverflow.accept(folder, by="Bo", note="That is a lobe.")
    assert [note["text"] for note in load_result(folder)["notes"]] == ["It leaks.", "That is a lobe."]


@pytest.mark.parametrize("chore", ["copy, then correct", "correct the copy", "rename", "edit, then rename"])
def test_the_history_that_extends_the_other_counts(chore, out, folder, batch):
    copy = out / f"Copy of {folder.name}"
    if "copy" in chore:
        shutil.copytree(folder, copy)
    worked_on = copy if chore == "correct the copy" else folder
    edit_mask(worked_on / "liver.nii.gz")
    volume = volume_of(worked_on / "liver.nii.gz")
    if chore != "edit, then rename":
        liverflow.accept(worked_on, by="Ann")
    if "rename" in chore:
        folder.rename(out / "done")
    for _ in range(2):
        (row,) = batch().values()
        assert (row.mask, row.volume_ml) == ("supplied", volume)


def test_a_fork_or_a_damaged_history_fails_its_row_and_says_why(out, folder, batch):
    copy = shutil.copytree(folder, out / "second opinion")
    liverflow.accept(folder, by="Ann")
    liverflow.reject(copy, by="Bo")
    row = batch()["a.nii.gz"]
    assert row.status == "failed" and "second opinion hold different work" in row.cause

    shutil.copytree(copy, folder, dirs_exist_ok=True)
    shutil.rmtree(copy)
    assert "has forked" in batch()["a.nii.gz"].cause
    next(path for path in folder.glob("history/0003-*") if b"Ann" in path.read_bytes()).unlink()
    assert batch()["a.nii.gz"].verdict == "rejected"

    (revision,) = folder.glob("history/0003-*")
    content = revision.read_bytes()
    revision.write_bytes(content.replace(b"rejected", b"accepted"))
    assert "damaged" in batch()["a.nii.gz"].cause
    revision.unlink()
    assert "damaged" in batch()["a.nii.gz"].cause
    shutil.rmtree(folder / "history")
    assert "damaged" in batch()["a.nii.gz"].cause
    with pytest.raises(InputError, match="damaged"):
        liverflow.load(folder)


def test_a_result_that_is_copied_out_of_its_batch_finds_its_scan(tmp_path, folder):
    copy = shutil.copytree(folder, tmp_path / "far/away/on/a/desk")
    edit_mask(copy / "liver.nii.gz")
    loaded = liverflow.load(copy)
    loaded.save(copy, formats="nifti")
    assert load_result(copy)["volume_ml"] == loaded.volume_ml == volume_of(copy / "liver.nii.gz")


def test_a_second_file_of_a_rejected_scan_is_rejected_too(folder, add_scan, batch):
    liverflow.reject(folder, by="Ann")
    add_scan("b.nii.gz")
    assert [row.verdict for row in batch().values()] == ["rejected"] * 2


@pytest.mark.parametrize("change", ["lesion", "boundary", "withdraw"])
def test_the_report_names_only_the_acceptance_that_stands(change, out, add_scan):
    def says_accepted():
        return (load_result(out)["review"] is not None, "Accepted by" in (out / "report.html").read_text())

    liverflow.segment(add_scan("a.nii.gz"), structures="segments").save(out)
    liverflow.accept(out, by="Ann")
    assert says_accepted() == (True, True)
    layers = layers_of(out)
    if change == "withdraw":
        judge(out, "withdrawn")
    elif change == "lesion":
        correct(out, {"lesion": block_in(layers["liver"])})
    else:
        layers["segments"][tuple(np.argwhere(layers["segments"] == 4)[0])] = 8
        correct(out, {"segments": layers["segments"]})
    assert says_accepted() == (False, False)
    commit(restored(opened(out), 2, by="Bo"))
    assert says_accepted() == (change != "withdraw",) * 2


def test_a_rejected_scan_has_no_figure_in_any_table(root, out, add_scan, batch):
    for seed in range(2):
        add_scan(f"{seed}.nii.gz", seed)
    (root / "list.csv").write_text("subject,visit,scan\nA,1,0.nii.gz\nA,2,1.nii.gz\n")
    rows = batch(root=root / "list.csv", structures="spleen", resect="5,6,7,8", formats=("nifti", "report"))
    assert rows["1.nii.gz"].measures["spleen"]["volume_ml"]
    liverflow.reject(out / rows["1.nii.gz"].folder, by="Ann")
    with (out / "results-long.csv").open() as file:
        assert {row["value"] for row in csv.DictReader(file) if row["visit"] == "2"} == {""}
    with (out / "changes.csv").open() as file:
        assert {row["to_value"] for row in csv.DictReader(file)} == {""}


def test_lesions_in_two_files_wait_for_the_command_and_then_both_count(folder, batch):
    liver = layers_of(folder)["liver"]
    files = [
        write_like(folder / f"lesion_{number}.nii.gz", block_in(liver, shift), folder / "liver.nii.gz")
        for number, shift in ((1, -4), (2, 2))
    ]
    assert batch()["a.nii.gz"].status == "pending"
    for file in files:
        assert main(["history", str(folder), "--take", file.name, "--as", "lesion"]) == 0
    row = batch()["a.nii.gz"]
    assert row.measures["lesion"]["volume_ml"] == pytest.approx(16 * 4 * 4 * 9 / 1000)
    assert (row.mask, len(load_result(folder)["lesions"])) == ("automatic", 2)


def test_a_stray_mask_does_not_replace_an_accepted_one(folder, batch):
    accepted = liverflow.accept(folder, by="Ann")
    edit_mask(folder / "liver.nii.gz", folder / "liver_2.nii.gz")
    row = batch()["a.nii.gz"]
    assert (row.status, row.volume_ml, row.verdict) == ("pending", None, "accepted")
    assert liverflow.load(folder).volume_ml == accepted.volume_ml


def test_an_edited_label_map_holds_its_row_until_it_is_taken_in(out, add_scan, batch):
    add_scan("a.nii.gz")
    folder = out / batch(formats=("nifti", "labels"))["a.nii.gz"].folder
    edited = edit_mask(folder / "labels.nii.gz")
    volume = volume_of(folder / "labels.nii.gz")
    assert batch(formats=("nifti", "labels", "stl"))["a.nii.gz"].status == "pending"
    assert main(["history", str(folder), "--take", "labels.nii.gz", "--as", "liver"]) == 0
    assert batch(formats=("nifti", "labels"))["a.nii.gz"].volume_ml == volume
    assert [path.read_bytes() for path in folder.glob("earlier/*")] == [edited]


def test_a_drawn_lesion_outlasts_a_new_mask_in_the_list(root, out, add_scan, batch):
    liver = liverflow.segment(scan := add_scan("a.nii.gz")).mask
    (root / "list.csv").write_text("subject,visit,scan,mask\nA,1,a.nii.gz,m.nii.gz\n")
    write_like(root / "m.nii.gz", less_a_voxel(liver), scan)
    folder = out / batch(root=root / "list.csv")["a.nii.gz"].folder
    lesion_ml = correct(folder, {"lesion": block_in(liver)}).regions["lesion"].volume_ml
    write_like(root / "m.nii.gz", less_a_voxel(less_a_voxel(liver)), scan)
    row = batch(root=root / "list.csv")["a.nii.gz"]
    assert row.volume_ml == volume_of(root / "m.nii.gz")
    assert row.measures["lesion"]["volume_ml"] == pytest.approx(lesion_ml)


def test_labels_of_ones_own_outlast_verdicts_and_strokes(out, add_scan):
    liver = liverflow.segment(scan := add_scan("a.nii.gz")).mask
    labels = liver * (1 + (np.indices(liver.shape)[0] > np.argwhere(liver)[:, 0].mean()))
    before = liverflow.measure(scan, labels)
    before.save(out, formats="nifti")
    liverflow.reject(out, by="Ann")
    assert liverflow.accept(out, by="Ann").measurements.labels == before.measurements.labels
    after = correct(out, {"liver": less_a_voxel(liver)})
    parts = [after.regions[name].volume_ml for name in ("label_1", "label_2")]
    assert sum(parts) == pytest.approx(after.volume_ml) and after.volume_ml < before.volume_ml
    assert [label.imaged_volume_ml for label in after.measurements.labels] == pytest.approx(parts)


def test_measuring_the_edited_export_leaves_what_came_with_the_first_mask(out, add_scan):
    liver = liverflow.segment(scan := add_scan("a.nii.gz")).mask
    labels = liver * (1 + (np.indices(liver.shape)[0] > np.argwhere(liver)[:, 0].mean()))
    labels[block_in(liver)] = 3
    before = liverflow.measure(scan, labels, roles={3: "lesion"})
    before.save(out, formats="nifti")
    write_like(out / "liver.nii.gz", less_a_voxel(liver), scan)
    words = ["measure", str(scan), str(out / "liver.nii.gz"), "-o", str(out), "--format", "nifti"]
    assert main([*words, "--reviewed-by", "Ann"]) == 0
    after = liverflow.load(out)
    assert (after.volume_ml, after.review.reviewer) == (volume_of(out / "liver.nii.gz"), "Ann")
    assert after.regions.keys() == before.regions.keys() > {"label_2", "lesion"}


def test_a_seg_of_ones_own_in_the_folder_stays_through_verdicts_and_the_sr_refers_to_it(root, out, phantoms):
    scan = liverflow.read(phantoms[0])
    study = write_series(root / "study", scan.array, scan.affine)
    liverflow.segment(study, structures="spleen").save(out, formats="sr")
    seg = pydicom.dcmread(out / "liver.seg.dcm")
    seg.SOPInstanceUID = "1.2.3.4"
    seg.save_as(out / "liver.seg.dcm")
    for give_verdict in (liverflow.reject, liverflow.accept):
        give_verdict(out, by="Ann")
        assert load_result(out)["kept_files"] == ["liver.seg.dcm"]
        assert b"1.2.3.4" in (out / "liver.sr.dcm").read_bytes()


def test_the_probability_stays_that_of_the_model_that_made_the_mask(out, tmp_path, add_scan):
    result = liverflow.segment(add_scan("a.nii.gz"), model=other_model(tmp_path / "other.npz"))
    own = (result.mask * 0.75).astype("f4")
    object.__setattr__(result, "find_probability", lambda: own)
    result.save(out, formats="nifti,probability")
    (tmp_path / "other.npz").unlink()
    liverflow.reject(out, by="Ann")
    np.testing.assert_array_equal(nibabel.load(out / "probability.nii.gz").dataobj, own)


def test_a_row_that_keeps_another_operation_for_its_unsaved_edits_is_pending(out, add_scan, batch):
    for seed in range(2):
        add_scan(f"{seed}.nii.gz", seed)
    unsaved = out / batch(resect="5,6,7,8")["0.nii.gz"].folder / ".liverflow-unsaved"
    unsaved.write_text("a stroke")
    batch(resect="2,3")
    waiting, other = read_rows(out)
    assert (waiting["status"], waiting["remnant_volume_ml"], other["status"]) == ("pending", "", "ok")
    assert "other options" in waiting["cause"]
    unsaved.unlink()
    assert len({row.operation for row in batch(resect="2,3").values()}) == 1


def test_a_table_does_not_mix_two_models_unsaid(root, out, tmp_path, add_scan, batch, folder, monkeypatch):
    other = other_model(tmp_path / "other.npz")
    liverflow.segment(root / "a.nii.gz", model=other).save(folder, formats="nifti")
    assert [(row["status"], row["volume_ml"]) for row in read_rows(out)] == [("pending", "")]
    assert batch()["a.nii.gz"].status == "ok"

    monkeypatch.setattr(segmenter, "shipped_model_path", lambda _: other)
    add_scan("b.nii.gz", seed=1)
    assert [row.codes for row in batch().values()] == [["other_model"], []]
    assert [row.codes for row in batch(redo=True).values()] == [[], []]


@pytest.mark.parametrize("is_resected", [False, True])
def test_moving_a_boundary_leaves_the_intervals_and_doubts(is_resected, out, add_scan, monkeypatch):
    doubt = Finding("looks_resected", "It looks resected.") if is_resected else None
    monkeypatch.setattr("liverflow.pipeline.segments.looks_resected", lambda _: doubt)
    before = liverflow.segment(add_scan("a.nii.gz"), resect="2,3")
    before.save(out, formats="nifti")
    segments = layers_of(out)["segments"]
    segments[binary_dilation(segments == 6) & (segments == 5)] = 6
    correct(out, {"segments": segments})
    for name in ("remnant", "segment_2"):
        old, new = before.regions[name], liverflow.accept(out, by="Ann").regions[name]
        assert (new.status, new.volume_interval_ml) == (old.status, old.volume_interval_ml)
        assert new.origin.is_estimate and (new.status == "doubtful") == is_resected


@pytest.fixture
def cut(tmp_path, phantoms):
    """A scan that ends in the middle of the liver."""
    levels = np.nonzero(liverflow.segment(phantoms[0]).mask)[2]
    nibabel.load(phantoms[0]).slicer[:, :, int(np.percentile(levels, 22)) :].to_filename(tmp_path / "cut.nii")
    return tmp_path / "cut.nii"


def test_accepting_does_not_make_a_cut_scan_whole(out, cut):
    found = liverflow.segment(cut)
    assert found.status == "partial"
    found.save(out, formats="nifti")
    short = found.mask.copy()
    short[..., :2] = False
    correct(out, {"liver": short})
    for result in (liverflow.accept(out, by="Ann"), liverflow.measure(cut, short, reviewed_by="Ann")):
        assert (result.status, result.volume_ml) == ("partial", None)


def test_a_cut_liver_has_no_figure_for_any_estimate(out, cut):
    liverflow.segment(cut, resect="5,6,7,8").save(out)
    structures = load_result(out)["structures"]
    assert {(each["volume_ml"], each["imaged_volume_ml"]) for each in structures.values()} == {(None, None)}


def test_an_erased_spleen_stays_away_until_it_is_brought_back(out, add_scan, batch):
    add_scan("a.nii.gz")
    first = batch(structures="spleen")["a.nii.gz"]
    folder = out / first.folder
    correct(folder, {"spleen": layers_of(folder)["spleen"] * 0})
    assert "spleen" not in batch(structures="spleen", formats=("nifti", "stl"))["a.nii.gz"].measures
    assert main(["history", str(folder), "--restore", "2", "--structures", "spleen"]) == 0
    assert batch(structures="spleen")["a.nii.gz"].measures == first.measures


def test_two_studies_in_one_folder_have_inputs_that_tell_them_apart(root, phantoms, batch):
    for visit, scan in enumerate(map(liverflow.read, phantoms)):
        for series in (1, 2):
            attributes = {"StudyInstanceUID": f"1.2.{visit}", "SeriesNumber": series, "PatientID": "P"}
            write_series(root / f"s{visit}{series}", scan.array, scan.affine, **attributes)
    rows = batch()
    assert len(rows) == 2 and "." not in rows
    assert [liverflow.load(root.with_name("out") / row.folder).status for row in rows.values()] == ["ok"] * 2


@pytest.mark.parametrize("name", ["liver.nii.gz", "automatic.nii.gz", "."])
def test_no_mask_in_a_rejected_folder_is_measured_as_ok(name, root, folder):
    edit_mask(folder / "liver.nii.gz")
    judge(folder, "rejected")
    assert liverflow.measure(root / "a.nii.gz", folder / name).status == "doubtful"


def test_each_mask_is_stored_once(folder):
    liver = layers_of(folder)["liver"]
    for _ in range(2):
        correct(folder, {"liver": less_a_voxel(liver)})
        correct(folder, {"liver": liver})
    objects = [gzip.decompress(path.read_bytes()) for path in folder.glob("history/*.gz")]
    assert sum(not content.startswith(b"{") for content in objects) == 2
    assert liverflow.load(folder).volume_interval_ml and not liverflow.load(folder).supplied

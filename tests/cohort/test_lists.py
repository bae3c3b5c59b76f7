"""`batch LIST.csv`, maps in a batch, the long table and the change between visits."""

import csv
import shutil

import nibabel
import numpy as np
import pytest

import liverflow
from liverflow.cohort.batch import run_batch
from liverflow.cohort.listing import read_list
from liverflow.errors import InputError
from liverflow.jobs.settings import JobSettings
from liverflow.pipeline import Options
from liverflow.pipeline.locating import find_scan
from liverflow.store.collection import Collection
from testbed.dicom_builder import write_series
from testbed.unattended import read_rows
from tests.batches import edit_mask, volume_of, write_map


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def listed(root):
    def read(text):
        (root / "scans").mkdir(exist_ok=True)
        for name in ("a.nii", "b.nii", "ff.nii"):
            (root / "scans" / name).touch()
        (root / "list.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_list(root / "list.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "subject,visit,scan,weight,map_pdff,Site\n007,1,scans/a.nii,70.5,scans/ff.nii,Köln\n",
        "\ufeffSubject;VISIT;Scan ;Weight (kg);PDFF;Site;\r\n;;;\r\n"
        '007;1;scans\\a.nii;70,5;scans\\ff.nii;"Köln";\r\n\r\n',
        "sep=;\nOur study\n\nscan;Subject ID;visit;weight_kg;maps;Site\n"
        "./scans/a.nii; 007;1;70.5 kg;pdff=scans/ff.nii;Köln",
        "subject\tvisit\tscan\tweight\tPDFF map\tmask\tSite\r"
        "007\t1\tscans/a.nii\t70.5\tscans/ff.nii\tNA\tKöln\r",
    ],
    ids=["clean", "spreadsheet", "titled", "tabs"],
)
def test_a_list_reads_the_same_however_it_was_saved(root, listed, text):
    (found,) = listed(text)
    assert (found.subject, found.visit, found.name, found.fault) == ("007", "1", "scans/a.nii", None)
    assert found.choices == {"weight_kg": 70.5, "maps": {"pdff": root / "scans/ff.nii"}}
    assert (found.listed["Site"], found.mask) == ("Köln", None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("subject,scan\n1,scans/a.nii", "no column visit;"),
        ("", "no column subject or visit or scan"),
        ("subject,visit,scan,Scan\n", "two columns for scan"),
        ("subject,visit,scan\nJörg,1,scans/a.nii".encode("cp1252"), "CSV UTF-8"),
        ('subject,visit,scan,note\n1,1,scans/a.nii,"open\n2,1,scans/b.nii,\n', "quotation mark"),
    ],
)
def test_a_list_that_cannot_be_read_says_why(listed, text, cause):
    with pytest.raises(InputError, match=cause):
        listed(text)


def test_a_bad_row_costs_only_itself(listed):
    lines = {
        "1,1,scans/a.nii,170": None,
        "2,1,scans/gone.nii,": "no such file",
        "3,1,scans/a.nii,": "subject 3, visit 1 is repeated, in lines 4 and 5",
        "3,1,scans/b.nii,": "repeated",
        "4,1,scans/a.nii,1.70": "height",
        "5,1,scans/a.nii,170,5": "more cells",
        ",1,scans/a.nii,": "no subject",
    }
    for found, cause in zip(
        listed("\n".join(["subject,visit,scan,height", *lines])), lines.values(), strict=True
    ):
        assert cause in found.fault if cause else found.fault is None


def test_a_list_gives_the_wide_table_the_long_one_and_the_changes(root, out, add_scan, batch, runner):
    scan = nibabel.load(add_scan("a.nii.gz"))
    write_series(
        root / "b", np.asarray(scan.dataobj), scan.affine @ np.diag([0.9, 0.9, 0.9, 1]), SeriesNumber=3
    )
    write_map(root / "ff1.nii.gz", root / "a.nii.gz", 20)
    (root / "list.csv").write_text(
        "subject,visit,scan,series,height,weight,map_pdff,status\n"
        "<b>,month 3,a.nii.gz,,170,70,ff1.nii.gz,007\n<b>,month 12,b,3,,,,=done\nB,1,gone.nii,,,,,\n"
    )
    batch(root=root / "list.csv")
    early, late, gone = read_rows(out)
    assert [row["status"] for row in (late, early, gone)] == ["ok", "ok", "failed"]
    assert (early["subject"], early["visit"], early["list_status"]) == ("<b>", "month 3", "007")
    assert (float(early["liver_pdff_median"]), late["liver_pdff_median"]) == (20, "")
    assert late["list_status"] == "'=done"

    long = {
        (r["subject"], r["visit"], r["structure"], r["measure"]): r["value"]
        for r in table(out / "results-long.csv")
    }
    assert len(long) == len(table(out / "results-long.csv"))
    assert long["<b>", "month 12", "liver", "volume_ml"] == late["volume_ml"]
    assert (
        float(long["<b>", "month 3", "liver", "pdff_median"]) == 20
        and long["B", "1", "liver", "volume_ml"] == ""
    )
    change, vanished, alone = table(out / "changes.csv")
    assert (vanished["measure"], vanished["to_value"], alone["subject"]) == ("pdff_median", "", "B")
    assert (change["from_visit"], change["exceeds_repeatability"]) == ("month 3", "yes")
    assert float(change["change_percent"]) == pytest.approx(-27, abs=4)
    page = (out / "index.html").read_text()
    assert (
        page.count("<polyline") == 1
        and "exceeds the repeatability" in page
        and "<bdi>&lt;b&gt;</bdi>" in page
    )

    write_map(root / "ff1.nii.gz", root / "a.nii.gz", 5)
    (root / "list.csv").write_text((root / "list.csv").read_text().replace("=done", "left"))
    batch(root=root / "list.csv")
    assert runner.count == 1 and [row["liver_pdff_median"] for row in read_rows(out)] == ["5.0", "", ""]
    assert read_rows(out)[1]["list_status"] == "left"


def test_a_listed_mask_is_measured_and_a_later_correction_stands(root, out, add_scan, batch, runner):
    add_scan("a.nii.gz")
    (root / "list.csv").write_text("subject,visit,scan,mask\nA,1,a.nii.gz,\n")
    mask = out / batch(root=root / "list.csv")["a.nii.gz"].folder / "liver.nii.gz"
    edit_mask(mask, root / "mine.nii.gz")
    (root / "list.csv").write_text("subject,visit,scan,mask\nA,1,a.nii.gz,mine.nii.gz\n")
    row = batch(root=root / "list.csv")["a.nii.gz"]
    assert (row.mask, row.volume_ml) == ("supplied", volume_of(root / "mine.nii.gz"))
    edited = edit_mask(mask)
    for formats in (("nifti",), ("nifti", "stl")):
        assert batch(root=root / "list.csv", formats=formats)["a.nii.gz"].volume_ml == volume_of(mask)
    assert mask.read_bytes() == edited


def test_a_listed_scan_that_lies_elsewhere_is_found_again_but_its_folders_are_not_named(
    root, out, add_scan, batch
):
    moved = add_scan("Doe_Jane/a.nii.gz").parent
    (root / "Doe_Jane/bad.nii").write_text("not an image")
    for place in ("Doe_Jane", "Doe_Jane_moved"):
        moved = moved.rename(root.with_name(place))
        lines = [f"A,1,{moved}/a.nii.gz", f"A,2,../{place}/bad.nii", f"A,3,{moved}/gone.nii"]
        lines += [rf"A,4,D:\{place}\gone.nii", rf"A,5,..\{place}\gone.nii", f"A,6,~/{place}/gone.nii"]
        (root / "list.csv").write_text("\n".join(["subject,visit,scan", *lines]))
        folder = Collection(out).folder(batch(root=root / "list.csv")["a.nii.gz"])
        assert find_scan(folder).source.path == moved / "a.nii.gz"
        assert not any(b"Doe_Jane" in path.read_bytes() for path in out.rglob("*") if path.is_file())


def test_maps_masks_and_derivatives_are_left_out_and_named(root, out, add_scan, runner):
    scan = add_scan("a/scan.nii.gz")
    add_scan("derivatives/other/scan.nii.gz")
    write_map(root / "a/scan_PDFF.nii.gz", scan, 12)
    shutil.copy(root / "a/scan_PDFF.nii.gz", root / "a/scan_q.nii.gz")
    image = nibabel.load(scan)
    nibabel.Nifti1Image((np.indices(image.shape)[2] // 9).astype("u1"), image.affine).to_filename(
        root / "01.nii"
    )

    def run(pattern):
        job_settings = JobSettings.checked(method=None, model=None, options=Options((), maps={"q": pattern}))
        return run_batch(root, out, job_settings, runner)

    left_out = {
        "01.nii": "mask",
        "a/scan_PDFF.nii.gz": "map",
        "a/scan_q.nii.gz": "map",
        "derivatives": "derivatives",
    }
    for _ in range(2):
        done = run("{stem}_q.nii.gz")
        assert {row.input: row.cause for row in done.left_out} == left_out and runner.count == 3
    assert {row["input"]: row["reason"] for row in table(out / "left-out.csv")} == left_out
    assert [(row["input"], row["liver_q_median"]) for row in read_rows(out)] == [("a/scan.nii.gz", "12.0")]
    with pytest.raises(InputError, match="no scan has such a file"):
        run("gone.nii")
    add_scan("b/scan.nii.gz", seed=1)
    with pytest.raises(InputError, match="same file for several scans"):
        run(str(root / "a/scan_q.nii.gz"))


def test_only_the_tables_of_a_folder_name_the_folders_above_a_scan(root, out, tmp_path, add_scan, batch):
    def naming(folder):
        return sorted(path.name for path in folder.rglob("*.*") if b"Doe_Jane" in path.read_bytes())

    add_scan("Doe_Jane/t1.nii.gz")
    (root / "Doe_Jane/bad.nii").write_text("x")
    (root / "list.csv").write_text(
        "subject,visit,scan,mask\nA,1,Doe_Jane/t1.nii.gz,\nA,2,Doe_Jane/bad.nii,\nA,3,Doe_Jane/gone.nii,\n"
        "A,4,Doe_Jane/t1.nii.gz,Doe_Jane/bad.nii\n"
    )
    batch(root=root / "list.csv", formats=("nifti", "report"))
    assert naming(out) == []
    first = Collection(out).folder(Collection(out).rows()[0])
    assert find_scan(first, at=root.rename(tmp_path / "moved")).source.path.name == "t1.nii.gz"
    assert "Doe_Jane/t1.nii.gz" in batch(root=tmp_path / "moved/list.csv", identify=True)

    assert "Doe_Jane/t1.nii.gz" in batch(root=tmp_path / "moved", out=tmp_path / "other")
    assert naming(tmp_path / "other") == [".liverflow-rows.json", "results-long.csv", "results.csv"]
    assert "t1.nii.gz (table row 3)" in (tmp_path / "other/index.html").read_text()


def test_a_study_that_is_named_for_its_patient_is_withheld(root, out, tmp_path, phantoms, batch):
    image = nibabel.load(phantoms[0])
    write_series(root / "Doe_Jane", image.get_fdata(), image.affine)
    (root / "list.csv").write_text("subject,visit,scan\nA,1,Doe_Jane\n")
    for _ in range(2):
        assert list(batch(root=root / "list.csv")) == ["(name withheld)"]
        assert not any(b"Doe_Jane" in path.read_bytes() for path in out.rglob("*.*"))
    assert list(batch(out=tmp_path / "other")) == ["Doe_Jane"]
    assert "Doe_Jane" not in (tmp_path / "other/index.html").read_text()

    pair = {role: shutil.copy(phantoms[0], root / f"Doe_{role}.nii.gz") for role in ("water", "fat")}
    figure = liverflow.segment(root / "Doe_Jane", fat_fraction=pair).measurements.fat_fraction
    assert set(figure.images) == {"(name withheld)"}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_list_in_utf16(root, add_scan, encoding):
    add_scan("a.nii")
    (root / "list.csv").write_text("\ufeffsubject\tvisit\tscan\r\nMüller\t1\ta.nii\r\n", encoding)
    assert [(each.subject, each.fault) for each in read_list(root / "list.csv")] == [("Müller", None)]


def test_roles_and_labels_apply_to_each_listed_mask(root, out, add_scan, batch, runner):
    for seed, name in enumerate("ab"):
        result = liverflow.segment(add_scan(f"{name}.nii.gz", seed))
        labels = result.mask.astype("u1")
        labels[:3, :3, :3] = 4
        if name == "a":
            i, j, k = np.argwhere(result.mask).mean(axis=0).astype(int)
            labels[i : i + 4, j : j + 4, k : k + 2] = 2
        nibabel.Nifti1Image(labels, result.scan.affine).to_filename(root / f"{name}_mask.nii")
    listed = root / "list.csv"
    listed.write_text("subject,visit,scan,mask\nA,1,a.nii.gz,a_mask.nii\nB,1,b.nii.gz,b_mask.nii\n")

    def lesion_counts(**options):
        assert {row.status for row in batch(root=listed, **options).values()} == {"ok"}
        return [row.get("lesion_count") or "0" for row in read_rows(out)]

    assert {row.status for row in batch(root=listed).values()} == {"failed"}
    assert lesion_counts(labels=(1, 2)) == ["0", "0"]
    roles = {2: "lesion", 4: "ignore"}
    assert lesion_counts(roles=roles) == lesion_counts(roles=roles) == ["1", "0"] and runner.count == 0
    mask = out / read_rows(out)[0]["folder"] / "liver.nii.gz"
    edited = edit_mask(mask)
    assert lesion_counts(labels=(1,)) == ["1", "0"] and mask.read_bytes() == edited
    liverflow.reject(mask.parent, by="A. Reader")
    assert not read_rows(out)[0].get("lesion_count")


def test_roles_without_any_mask_are_refused(root, add_scan, batch):
    add_scan("a.nii.gz")
    with pytest.raises(InputError, match="names no mask"):
        batch(roles={2: "lesion"})


def test_a_batch_gives_the_modality_and_on_ct_the_mean_hu(root, out, add_scan, batch, data):
    add_scan("a.nii.gz")
    shutil.copy(data / "other/ct-abdomen.nii.gz", root)
    batch()
    mri, ct = read_rows(out)
    assert (mri["modality"], mri["liver_mean_hu"], ct["modality"]) == ("MR", "", "CT")
    assert 35 < float(ct["liver_mean_hu"]) < 55

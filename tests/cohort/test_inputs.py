import shutil
import zipfile

import numpy as np
import pytest

from liverflow.cohort import catalogue
from liverflow.cohort.inputs import find_inputs
from liverflow.errors import InputError
from liverflow.readers import read
from liverflow.store.workspace import claim
from testbed.dicom_builder import classic_series, save, write_series

VOXELS = np.arange(8 * 8 * 4).reshape(8, 8, 4)
AFFINE = np.diag([2.0, 2.0, 5.0, 1.0])


@pytest.fixture
def find(root, out, runner):
    def run(out=out):
        with claim(out, "batch") as workspace:
            return find_inputs(root, workspace, runner, lambda done, total: None)

    return run


def names(inputs):
    return [found.name for found in inputs]


def touch(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(b"content")


def test_image_files_of_every_kind_are_found_and_clutter_is_not(root, find):
    wanted = ["a.NII.GZ", "b/c.nii", "b/d.nrrd", "é/e.mha"]
    touch(root, *wanted, "notes.txt", "b/._c.nii", "__MACOSX/f.nii", ".git/g.nii")
    assert names(find()) == wanted


def test_earlier_results_inside_root_are_not_inputs(root, find):
    touch(root, "a.nii", "single/liver.nii.gz", "single/result.json", "own/liver.nii.gz")
    touch(root, "single/stages/01-scan.png")
    for folder in ("old", "out"):
        find(root / folder)
        touch(root, f"{folder}/a/corrected.nii.gz")
    assert names(find(root / "out")) == ["a.nii", "own/liver.nii.gz"]


def test_links_are_followed_once_and_a_broken_one_is_a_fault(root, tmp_path, find):
    touch(tmp_path, "elsewhere/a.nii")
    (root / "linked").symlink_to(tmp_path / "elsewhere")
    (root / "loop").symlink_to(root)
    (root / "gone.nii").symlink_to(tmp_path / "nothing")
    assert [(found.name, bool(found.fault)) for found in find()] == [
        ("gone.nii", True),
        ("linked/a.nii", False),
    ]


def test_alike_names_get_different_folders_inside_the_output(root, find):
    touch(root, "a/x.nii", "a/x.nii.gz", "a-x.nii", "A/X.nii", "...nii", "é" * 100 + ".nii")
    folders = {found.folder_name.casefold() for found in find()}
    assert len(folders) == 6
    assert all(name.replace("-", "").isalnum() and len(name.encode()) < 200 for name in folders)


def test_the_data_file_of_a_detached_header_counts_as_part_of_it(root, find):
    touch(root, "a.mhd", "a.raw")
    before = find()[0].stamp
    (root / "a.raw").write_bytes(b"other voxels")
    assert find()[0].stamp != before


def test_a_study_in_several_folders_is_one_input_and_each_copy_is_another(root, find):
    for number in (1, 2):
        write_series(root / "a" / f"series-{number}", VOXELS * number, AFFINE, SeriesNumber=number)
    shutil.copytree(root / "a", root / "b")
    inputs = find()
    assert names(inputs) == ["a", "b"]
    assert np.array_equal(read(inputs[1].scan(), series="2").array, VOXELS * 2)


@pytest.mark.parametrize("zipped", [False, True])
def test_two_patients_in_one_place_are_two_inputs_and_stay_unnamed(root, out, tmp_path, find, zipped):
    folder = tmp_path / "export" if zipped else root / "export"
    for patient in ("SECRET-1", "SECRET-2"):
        save(classic_series(VOXELS, AFFINE, PatientID=patient), folder, name=patient[-1] + "{}")
    if zipped:
        with zipfile.ZipFile(root / "export.zip", "w") as archive:
            for path in folder.iterdir():
                archive.write(path, path.name)
    inputs = find()
    assert {read(found.scan()).source.patient.patient_id for found in inputs} == {"SECRET-1", "SECRET-2"}
    assert names(inputs) == (["export.zip"] * 2 if zipped else ["export/10", "export/20"])
    assert len({found.folder_name for found in inputs}) == 2
    assert not any(b"SECRET" in path.read_bytes() for path in out.iterdir())


@pytest.mark.parametrize("kept_bytes", [0, 200])
def test_a_lost_end_slice_still_stops_its_study(root, find, kept_bytes):
    last = save(classic_series(VOXELS, AFFINE), root / "a")[-1]
    last.write_bytes(last.read_bytes()[:kept_bytes])
    (found,) = find()
    with pytest.raises(InputError, match=last.name):
        read(found.scan())


@pytest.mark.parametrize(
    ("name", "content"), [("{}.dcm", b""), ("IM000{}", b""), ("{}.IMA", bytes(500))], ids=len
)
@pytest.mark.parametrize("zipped", [False, True])
def test_a_study_with_nothing_left_in_its_files_is_an_input_that_says_so(root, find, name, content, zipped):
    write_series(root / "all/good", VOXELS, AFFINE)
    (root / "all/bad").mkdir()
    for number in range(3):
        (root / "all/bad" / name.format(number)).write_bytes(content)
    if zipped:
        shutil.make_archive(root / "all", "zip", root / "all")
        shutil.rmtree(root / "all")
    causes = []
    for found in find():
        try:
            read(found.scan())
        except InputError as error:
            causes.append(str(error))
    assert len(find()) == 2 and len(causes) == 1 and any(name.format(n) in causes[0] for n in range(3))


def test_each_study_of_a_zip_costs_only_its_own_files(root, tmp_path, find, monkeypatch):
    for patient in range(6):
        write_series(tmp_path / "export" / str(patient), VOXELS, AFFINE, PatientID=str(patient))
    shutil.make_archive(root / "export", "zip", tmp_path / "export")
    inputs, opened, listed = find(), [], []
    open_member, open_zip = zipfile.ZipFile.open, zipfile.ZipFile.__init__
    monkeypatch.setattr(
        zipfile.ZipFile, "open", lambda self, m: opened.append(m.filename) or open_member(self, m)
    )
    monkeypatch.setattr(zipfile.ZipFile, "__init__", lambda *given: listed.append(1) or open_zip(*given))
    for found in inputs:
        opened.clear()
        patient = read(found.scan()).source.patient.patient_id
        assert {name.partition("/")[0] for name in opened} == {patient}
    assert len(inputs) == 6 and len(listed) <= 1


def test_a_bad_zip_is_an_input_that_says_what_is_wrong(root, find):
    touch(root, "export.zip")
    with pytest.raises(InputError, match="not a zip"):
        read(find()[0].scan())


def test_only_the_headers_of_a_changed_folder_are_read_again(root, find, monkeypatch):
    for patient in "ab":
        write_series(root / patient, VOXELS, AFFINE, PatientID=patient)
    first = find()
    opened, find_studies = [], catalogue.find_studies
    monkeypatch.setattr(
        catalogue, "find_studies", lambda file: opened.append(file.path) or find_studies(file)
    )
    assert find() == first and not opened

    touch(root, "b/notes.txt")
    assert find() == first  # a bystander is no change to the study
    assert opened and all(path.startswith(str(root / "b")) for path in opened)

    (root / "b" / "0003.dcm").unlink()
    assert [now.stamp == then.stamp for now, then in zip(find(), first, strict=True)] == [True, False]


def test_many_headers_are_read_by_the_workers(root, find, runner, monkeypatch):
    monkeypatch.setattr(catalogue, "_MOST_FILES_WITHOUT_WORKERS", 5)
    for patient in "ab":
        write_series(root / patient, VOXELS, AFFINE, PatientID=patient)
    assert names(find()) == ["a", "b"]
    assert runner.count == 2

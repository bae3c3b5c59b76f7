"""How exports are laid out on disk, and what can be wrong with their files."""

import pickle
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from pydicom.fileset import FileSet
from pydicom.uid import BasicTextSRStorage, SecondaryCaptureImageStorage, generate_uid

from liverflow.imaging.volume import Acquisition, Patient
from liverflow.readers import find_studies, list_stacks, read
from liverflow.readers.dicom import survey
from testbed.dicom_builder import another_instance, classic_series, save, write_enhanced, write_series
from tests.readers.scans import AXIAL, assert_same_in_space, numbered, refusal, zipped


@pytest.fixture
def series(tmp_path):
    return write_series(tmp_path / "scan", numbered(), AXIAL)


@pytest.fixture
def export(tmp_path):
    """A patient's disc: nested files without extensions, a DICOMDIR, a viewer, a report and Mac clutter."""
    root, slices, disc = tmp_path / "export", classic_series(numbered(), AXIAL), FileSet()
    for dataset in slices:
        disc.add(dataset)
    disc.write(root)
    folder = next(root.rglob("IM000000")).parent
    bare = {"ImagePositionPatient": None, "ImageOrientationPatient": None}
    report = another_instance(slices[0], SOPClassUID=BasicTextSRStorage, Modality="SR", PixelData=None)
    screenshot = another_instance(slices[0], SOPClassUID=SecondaryCaptureImageStorage, **bare)
    private = another_instance(slices[0], SOPClassUID="1.3.46.670589.11.0.0.12.2", PixelData=None)
    key_image = another_instance(slices[0], ImageType=["DERIVED", "SECONDARY"], **bare)
    save([report, screenshot, private, key_image], folder, "XX{}")
    (root / "viewer.exe").write_bytes(b"MZ" + bytes(5000))
    (folder / "README.txt").write_text("Open viewer.exe")
    (folder / "LOCKFILE").touch()
    (folder / "._IM000001").write_bytes(bytes(128) + b"DICM")
    write_series(root / "__MACOSX", numbered(), AXIAL, PatientID="clutter")
    return root


@pytest.mark.parametrize("door", ["folder", "zip", "DICOMDIR", "one file"])
def test_a_patients_disc_is_read_through_any_door(door, export):
    doors = {"folder": export, "DICOMDIR": export / "DICOMDIR", "one file": next(export.rglob("IM000003"))}
    (stack,) = list_stacks(doors.get(door) or zipped(export))
    assert_same_in_space(stack.load(), numbered(), AXIAL)


def test_one_file_brings_its_own_series_only(series):
    save(classic_series(numbered(start=5), AXIAL, PatientID="other"), series, "other{}")
    assert_same_in_space(read(series / "other2"), numbered(start=5), AXIAL)


def test_links_are_followed_but_not_in_circles(series, tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "link").symlink_to(series)
    (root / "circle").symlink_to(root)
    (root / "broken").symlink_to(tmp_path / "gone")
    assert read(root).shape == numbered().shape


def test_files_without_preamble_and_file_meta(tmp_path):
    for k, dataset in enumerate(classic_series(numbered(), AXIAL)):
        del dataset.file_meta
        dataset.save_as(tmp_path / str(k), implicit_vr=True)
    assert_same_in_space(read(tmp_path), numbered(), AXIAL)


def test_a_header_larger_than_the_first_piece_read(tmp_path):
    path = write_series(tmp_path, numbered(), AXIAL, ICCProfile=bytes(600_000))
    assert_same_in_space(read(path), numbered(), AXIAL)


@pytest.mark.parametrize("large_export", [False, True])
def test_the_source_has_every_fact_and_a_header_for_each_slice(large_export, tmp_path, monkeypatch):
    if large_export:
        monkeypatch.setattr(survey, "_MAX_KEPT_HEADERS", 0)
    facts = {"SeriesNumber": 7, "SeriesDescription": "肝 vibe_W", "EchoTime": 2.4, "MagneticFieldStrength": 3}
    facts |= {"ContrastBolusAgent": "Gadovist", "PatientSize": 1.72, "PatientWeight": 68}
    slices = classic_series(numbered(), AXIAL, **facts)
    save(slices[::-1], tmp_path)
    source = read(tmp_path).source
    assert (source.path, source.stack_id, source.series_number) == (tmp_path, "7", 7)
    assert (source.series_uid, source.description) == (slices[0].SeriesInstanceUID, "肝 vibe_W")
    assert source.acquisition == Acquisition(2.4, 3.0, "water", True)
    assert source.patient == Patient("PATIENT-1", "20240102", 172, 68)
    assert [(frame.header.SOPInstanceUID, frame.frame_number) for frame in source.dicom_frames] == [
        (dataset.SOPInstanceUID, None) for dataset in slices
    ]


@pytest.mark.parametrize(("size", "weight", "expected"), [(172, 0, (172, None)), (0, 999, (None, None))])
def test_impossible_heights_and_weights_are_left_out(size, weight, expected, tmp_path):
    patient = read(
        write_series(tmp_path, numbered(), AXIAL, PatientSize=size, PatientWeight=weight)
    ).source.patient
    assert (patient.height_cm, patient.weight_kg) == expected


@pytest.mark.parametrize("name", ["0000.dcm", "0003.dcm", "0005.dcm"])
@pytest.mark.parametrize("kept_bytes", [0, 60, 140, 200, 400, 800, 1000, -100, -1])
def test_a_truncated_file_is_named_even_at_the_end_of_the_stack(name, kept_bytes, series):
    (series / name).write_bytes((series / name).read_bytes()[:kept_bytes])
    assert name in refusal(series)
    assert name in refusal(zipped(series))
    assert name in refusal(find_studies(series)[0])


def test_a_file_of_zeros_in_place_of_a_slice_is_named(series):
    (series / "0005.dcm").write_bytes(bytes(2000))
    assert "0005.dcm" in refusal(series)


def test_a_truncated_copy_beside_the_whole_file_does_no_harm(series):
    (series / "0000 copy.dcm").write_bytes((series / "0000.dcm").read_bytes()[:-50])
    assert_same_in_space(read(series), numbered(), AXIAL)


def test_damage_to_another_series_does_no_harm(series):
    paths = save(classic_series(numbered(), AXIAL, SeriesDescription="scout", SeriesNumber=2), series, "s{}")
    paths[2].write_bytes(paths[2].read_bytes()[:-300])
    assert read(series).source.series_number == 1
    assert "s2" in refusal(series, series="2")


@pytest.mark.parametrize(
    "keyword", ["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "Rows"]
)
def test_a_missing_attribute_of_geometry_is_named(keyword, tmp_path):
    assert keyword in refusal(write_series(tmp_path, numbered(), AXIAL, **{keyword: None}))


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    assert "over the limit" in refusal(write_series(tmp_path, numbered(), AXIAL, Rows=65535, Columns=65535))


def test_a_zip_writes_nothing_wherever_its_names_point(series, tmp_path):
    with zipfile.ZipFile(tmp_path / "scan.zip", "w") as archive:
        for k, file in enumerate(sorted(series.iterdir())):
            archive.writestr(f"../escaped{k}" if k % 2 else f"{tmp_path}/absolute{k}", file.read_bytes())
    before = set(tmp_path.rglob("*"))
    assert_same_in_space(read(tmp_path / "scan.zip"), numbered(), AXIAL)
    assert set(tmp_path.rglob("*")) == before
    assert not list(tmp_path.parent.glob("escaped*"))


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [("file_size", 2**40, "over the limit"), ("flag_bits", 1, "encrypted"), ("compress_type", 12, "deflate")],
)
def test_zips_that_cannot_be_read_safely_are_refused(field, value, cause, tmp_path):
    with zipfile.ZipFile(tmp_path / "scan.zip", "w") as archive:
        archive.writestr("a.dcm", b"x")
        setattr(archive.infolist()[0], field, value)
    assert cause in refusal(tmp_path / "scan.zip")


def test_two_patients_are_refused_and_listed_unless_one_is_chosen(series):
    save(classic_series(numbered(start=9), AXIAL, PatientID="PATIENT-2"), series, "other{}")
    message = refusal(series)
    assert all(part in message for part in ("2 patients", "PATIENT-1", "PATIENT-2", "series 1.2"))
    assert "2 patients" in refusal(series, series="1")
    assert read(series, series="1.2").source.patient.patient_id == "PATIENT-2"


def test_two_studies_of_one_patient_are_refused(series):
    write_series(series / "later", numbered(), AXIAL, StudyInstanceUID=generate_uid(), StudyDate="20250505")
    assert all(part in refusal(series) for part in ("2 studies", "20240102", "20250505"))


def test_each_study_is_found_and_read_on_its_own(tmp_path):
    def add(folder, patient, **attributes):
        slices = classic_series(numbered(start=patient), AXIAL, PatientID=str(patient), **attributes)
        save(slices, tmp_path / folder, f"p{patient}-{{}}")

    add("mixed", 1)
    add("mixed", 2)
    add("nested/a/t1", 3)
    add("nested/a/t2", 3, SeriesNumber=2)
    add("packed", 4, StudyInstanceUID="1.2.3")
    add("packed", 5, StudyInstanceUID="1.2.3")
    zipped(tmp_path / "packed")
    shutil.rmtree(tmp_path / "packed")
    write_enhanced(tmp_path / "single/scan.dcm", numbered(start=6), AXIAL, PatientID="6")
    studies = pickle.loads(pickle.dumps(find_studies(tmp_path)))
    found = sorted((int(read(study).array.min()), study.folder.name, len(study.files)) for study in studies)
    assert found == [
        (1, "mixed", 6),
        (2, "mixed", 6),
        (3, "a", 12),
        (4, "packed.zip", 1),
        (5, "packed.zip", 1),
        (6, "single", 1),
    ]


def test_what_cannot_be_read_is_still_found_so_that_a_batch_reports_it(tmp_path):
    (tmp_path / "bad.zip").write_bytes(b"PK, but no more")
    path = write_enhanced(tmp_path / "cut/scan.dcm", numbered(), AXIAL)
    path.write_bytes(path.read_bytes()[:1500])
    (tmp_path / "notes.txt").write_text("not a scan")
    bad_zip, cut = map(refusal, find_studies(tmp_path))
    assert "not a zip" in bad_zip
    assert "scan.dcm is cut short" in cut


def test_progress_is_reported_for_a_large_export_only(series):
    calls = []
    list_stacks(series, progress=lambda *counts: calls.append(counts))
    assert not calls
    for index in range(200):
        (series / f"note{index}.txt").touch()
    list_stacks(series, progress=lambda *counts: calls.append(counts))
    assert calls == [(done, 206) for done in range(1, 207)]


def test_a_folder_named_dl_does_not_break_the_import_of_pydicom(series, tmp_path):
    (tmp_path / "dl").mkdir()
    script = "import liverflow; print(liverflow.read('scan').array.sum()); import dl, gdcm"
    assert int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)) == np.sum(numbered())
    subprocess.run([sys.executable, "-c", "import liverflow.node"], cwd=tmp_path, check=True)

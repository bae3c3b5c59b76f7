"""SEG, RTSTRUCT and SR, judged by programs and libraries that share no code with the writers."""

import json
import subprocess
import warnings
from contextlib import suppress
from dataclasses import replace

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK
from skimage.measure import points_in_poly

from liverflow.anatomy.structures import STRUCTURES
from liverflow.errors import InputError
from liverflow.evaluation import dice
from liverflow.readers import read
from liverflow.readers.masks import read_mask
from liverflow.segmentation.regions import LabelMap, Origin, Region
from liverflow.writers.dicom.outlines import outlines
from liverflow.writers.formats import render_files
from testbed import dicom_builder
from tests.results import check_writable, result_of, save, supplied
from tests.writers import readback
from tests.writers.shapes import (
    AXIAL,
    CORONAL,
    OBLIQUE,
    awkward,
    dicom_scan,
    lopsided,
    placed,
    plain_scan,
    segmented,
)

DICOM = ("seg", "rtstruct", "sr")
TILTED = placed([[-1.5, 0, 0], [0, -2.0, 0.8], [0, 0, 4.0]])
grids = pytest.mark.parametrize("affine", [AXIAL, OBLIQUE, CORONAL], ids=["axial", "oblique", "coronal"])
sources = pytest.mark.parametrize("enhanced", [False, True], ids=["classic", "enhanced"])


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, check=True, text=True).stdout


@pytest.fixture
def assert_valid(program):
    def check(folder):
        for name, kind in zip(DICOM, ("Segmentation", "RTStructureSet", "ComprehensiveSR"), strict=True):
            done = subprocess.run([program("dciodvfy"), folder / f"liver.{name}.dcm"], capture_output=True)
            lines = done.stderr.decode(errors="replace").splitlines()
            assert kind in lines
            assert [line for line in lines if "Error" in line] == []

    return check


def outputs(folder):
    return [pydicom.dcmread(folder / f"liver.{name}.dcm") for name in DICOM]


def measurement_group(folder):
    report = highdicom.sr.srread(folder / "liver.sr.dcm").content
    (group,) = report.get_volumetric_roi_measurement_groups()
    return group


@sources
@pytest.mark.parametrize("status", ["ok", "partial", "doubtful"])
def test_dciodvfy_finds_no_error(tmp_path, assert_valid, enhanced, status):
    save(
        segmented(dicom_scan(tmp_path, OBLIQUE, enhanced=enhanced), awkward(), status),
        tmp_path,
        formats=DICOM,
    )
    assert_valid(tmp_path)


def test_a_supplied_mask_is_valid_and_not_called_automatic(tmp_path, assert_valid):
    save(supplied(segmented(dicom_scan(tmp_path)), tmp_path / "mine.nii"), tmp_path, formats=DICOM)
    assert_valid(tmp_path)
    seg, rtstruct, _ = outputs(tmp_path)
    assert seg.SegmentSequence[0].SegmentAlgorithmType == "MANUAL"
    assert rtstruct.StructureSetROISequence[0].ROIGenerationAlgorithm == "MANUAL"


@pytest.mark.parametrize(
    "name", ["siemens-vibe", "ge-dual-echo", "philips-enhanced-b0.dcm", "philips-enhanced-localiser.dcm"]
)
def test_real_scans_give_valid_objects_that_read_back(tmp_path, data, program, assert_valid, name):
    scan = read(data / "dicom" / name)
    mask = lopsided(scan.shape)
    save(segmented(scan, mask), tmp_path, formats=DICOM)
    assert_valid(tmp_path)
    run(
        program("segimage2itkimage"),
        "--inputDICOM",
        tmp_path / "liver.seg.dcm",
        "--outputDirectory",
        tmp_path,
    )
    image = SimpleITK.ReadImage(str(tmp_path / "1.nrrd"))
    assert image.GetSize() == scan.shape
    assert np.array_equal(readback.itk_mask(tmp_path / "1.nrrd", scan), mask)


@pytest.mark.parametrize("value", [None, ""], ids=["absent", "empty"])
def test_a_source_without_type_2_tags_gives_valid_objects(tmp_path, assert_valid, value):
    keywords = (
        "PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime StudyID AccessionNumber "
        "ReferringPhysicianName SeriesNumber SeriesDescription PositionReferenceIndicator Manufacturer "
        "SliceThickness BodyPartExamined PatientPosition SpecificCharacterSet"
    )
    save(segmented(dicom_scan(tmp_path, **dict.fromkeys(keywords.split(), value))), tmp_path, formats=DICOM)
    assert_valid(tmp_path)


@pytest.mark.filterwarnings("ignore:.*VR")
def test_values_that_an_anonymiser_spoiled_are_left_empty(tmp_path, assert_valid):
    spoiled = {"PatientSex": "U", "PatientBirthDate": "unknown", "PatientAge": "54", "StudyID": "x" * 20}
    scan = dicom_scan(tmp_path, **spoiled)
    with warnings.catch_warnings(action="error"):
        save(segmented(scan), tmp_path, formats=DICOM)
    assert_valid(tmp_path)
    assert [(output.PatientSex, output.StudyDate) for output in outputs(tmp_path)] == [("", "20240102")] * 3


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 100", "Müller^Zoë"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎=やまだ^たろう"),
        (["ISO 2022 IR 13", "ISO 2022 IR 87"], "ﾔﾏﾀﾞ^ﾀﾛｳ=山田^太郎"),
        ("ISO_IR 192", "Wang^XiaoDong=王^小東"),
    ],
)
def test_names_stay_intact(tmp_path, assert_valid, character_set, name):
    scan = dicom_scan(
        tmp_path, SpecificCharacterSet=character_set, PatientName=name, ReferringPhysicianName=name
    )
    save(segmented(scan), tmp_path, formats=DICOM)
    assert_valid(tmp_path)
    for output in outputs(tmp_path):
        assert output.PatientName == output.ReferringPhysicianName == name


@pytest.mark.parametrize(
    "keyword",
    ["FrameOfReferenceUID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID"],
)
def test_a_missing_type_1_tag_is_named_before_any_work(tmp_path, keyword):
    scan = dicom_scan(tmp_path)
    for frame in scan.source.dicom_frames:
        delattr(frame.header, keyword)
    with pytest.raises(InputError, match=keyword):
        check_writable(scan, tmp_path / "out", formats=["seg"])
    check_writable(scan, tmp_path / "out", formats=["nifti", "stl"])


@pytest.mark.parametrize("name", DICOM)
def test_dicom_output_from_another_format_is_refused_before_any_work(tmp_path, name):
    with pytest.raises(InputError, match=f"not DICOM.*{name}"):
        check_writable(plain_scan(), tmp_path, formats=["nifti", name])


@sources
def test_outputs_join_the_study_as_new_series(tmp_path, enhanced):
    scan = dicom_scan(tmp_path, enhanced=enhanced)
    source = scan.source.dicom_frames[0].header
    save(segmented(scan), tmp_path, formats=DICOM)
    seg, rtstruct, sr = outputs(tmp_path)
    assert len({d.SeriesInstanceUID for d in (source, seg, rtstruct, sr)}) == 4
    assert len({(d.StudyInstanceUID, d.PatientID) for d in (source, seg, rtstruct, sr)}) == 1
    assert seg.FrameOfReferenceUID == rtstruct.FrameOfReferenceUID == source.FrameOfReferenceUID
    referenced = [
        r.ReferencedSOPInstanceUID for r in seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence
    ]
    assert sorted(referenced) == sorted({frame.header.SOPInstanceUID for frame in scan.source.dicom_frames})


@sources
@pytest.mark.parametrize(
    "affine", [AXIAL, OBLIQUE, CORONAL, TILTED], ids=["axial", "oblique", "coronal", "tilt"]
)
def test_seg_and_rtstruct_read_back_voxel_for_voxel(tmp_path, affine, enhanced):
    scan = dicom_scan(tmp_path, affine, enhanced=enhanced)
    save(segmented(scan, awkward()), tmp_path, formats=DICOM)
    assert outputs(tmp_path)[0].SegmentationType == "BINARY"
    assert np.array_equal(readback.seg_mask(tmp_path / "liver.seg.dcm", scan), awkward())
    assert np.array_equal(readback.seg_mask_by_references(tmp_path / "liver.seg.dcm", scan), awkward())
    for combine in (np.logical_or, np.logical_xor):
        assert np.array_equal(
            readback.rtstruct_mask(tmp_path / "liver.rtstruct.dcm", scan, combine), awkward()
        )


def test_seg_of_slices_stored_against_their_normal(tmp_path):
    scan = dicom_scan(tmp_path, OBLIQUE)
    affine = scan.affine @ placed(np.diag([1, 1, -1]), (0, 0, scan.shape[2] - 1))
    source = replace(scan.source, dicom_frames=scan.source.dicom_frames[::-1])
    scan = replace(scan, array=scan.array[..., ::-1], affine=affine, source=source)
    save(segmented(scan, awkward()), tmp_path, formats=["seg"])
    assert np.array_equal(readback.seg_mask(tmp_path / "liver.seg.dcm", scan), awkward())
    assert np.array_equal(readback.seg_mask_by_references(tmp_path / "liver.seg.dcm", scan), awkward())


@sources
@grids
def test_dcmqi_reads_the_seg_onto_the_source_grid(tmp_path, program, affine, enhanced):
    scan = dicom_scan(tmp_path, affine, enhanced=enhanced)
    save(segmented(scan, awkward()), tmp_path, formats=["seg"])
    run(
        program("segimage2itkimage"),
        "--inputDICOM",
        tmp_path / "liver.seg.dcm",
        "--outputDirectory",
        tmp_path,
    )
    assert SimpleITK.ReadImage(str(tmp_path / "1.nrrd")).GetSize() == scan.shape
    assert np.array_equal(readback.itk_mask(tmp_path / "1.nrrd", scan), awkward())


@grids
@pytest.mark.parametrize("options", [[], ["--xor-contours"]], ids=["union", "xor"])
def test_plastimatch_rasterises_the_rtstruct_back(tmp_path, program, affine, options):
    scan = dicom_scan(tmp_path, affine)
    save(segmented(scan, awkward()), tmp_path, formats=["nifti", "rtstruct"])
    files = ["--input", tmp_path / "liver.rtstruct.dcm", "--fixed", tmp_path / "liver.nii.gz"]
    run(program("plastimatch"), "convert", *files, "--output-prefix", tmp_path / "back", *options)
    assert dice(readback.itk_mask(tmp_path / "back" / "Liver.mha", scan), awkward()) >= 0.99


@pytest.mark.parametrize("fill", [0.2, 0.5, 0.7, 0.9])
def test_outlines_of_noise_hold_each_set_pixel_once(fill):
    random = np.random.default_rng(1)
    centres = np.argwhere(np.ones((17, 13)))
    for _ in range(10):
        plane = random.random((17, 13)) < fill
        polygons = outlines(plane)
        assert min(map(len, polygons)) >= 3
        assert np.array_equal(
            sum(points_in_poly(centres, polygon).astype(int) for polygon in polygons), plane.ravel()
        )


def test_a_contour_may_pass_64_kilobytes(tmp_path):
    scan = dicom_scan(tmp_path, shape=(90, 90, 4))
    mask = np.zeros(scan.shape, bool)
    mask[:, :, 1] = True
    mask[1:-1:3, 1:-1:3, 1] = False
    save(segmented(scan, mask), tmp_path, formats=["rtstruct"])
    (contour,) = pydicom.dcmread(tmp_path / "liver.rtstruct.dcm").ROIContourSequence[0].ContourSequence
    assert contour.get_item("ContourData").length > 2**16
    assert len(contour.ContourData) == 3 * contour.NumberOfContourPoints


def test_the_sr_gives_the_volume_and_brings_its_seg(tmp_path, program):
    scan = dicom_scan(tmp_path)
    save(segmented(scan), tmp_path, formats=["sr"])
    volume_ml = lopsided().sum() * 1.5 * 2.0 * 4.0 / 1000
    seg_uid = pydicom.dcmread(tmp_path / "liver.seg.dcm").SOPInstanceUID
    group = measurement_group(tmp_path)
    (volume,) = group.get_measurements()
    assert (volume.name.value, volume.unit.value, volume.value) == (
        "118565006",
        "ml",
        pytest.approx(volume_ml),
    )
    assert group.referenced_segment[0].referenced_sop_instance_uid == seg_uid

    run(
        program("tid1500reader"),
        "--inputDICOM",
        tmp_path / "liver.sr.dcm",
        "--outputMetadata",
        tmp_path / "sr.json",
    )
    (read_back,) = json.loads((tmp_path / "sr.json").read_text())["Measurements"]
    assert read_back["segmentationSOPInstanceUID"] == seg_uid
    assert float(read_back["measurementItems"][0]["value"]) == pytest.approx(volume_ml)
    assert "Imaging Measurement Report" in run(program("dsrdump"), tmp_path / "liver.sr.dcm")


@pytest.mark.parametrize("status", ["partial", "doubtful"])
def test_another_status_shows_in_the_description_and_the_sr_has_no_volume(tmp_path, status):
    save(segmented(dicom_scan(tmp_path), status=status), tmp_path, formats=DICOM)
    assert all(output.SeriesDescription.startswith(status.upper()) for output in outputs(tmp_path))
    assert measurement_group(tmp_path).get_measurements() == []
    assert b"Something is amiss." in (tmp_path / "liver.sr.dcm").read_bytes()


def test_the_sr_refers_to_a_supplied_seg_that_stays_in_the_folder(tmp_path):
    result, path = segmented(dicom_scan(tmp_path)), tmp_path / "liver.seg.dcm"
    save(result, tmp_path, formats=DICOM)
    before = path.read_bytes()
    save(supplied(result, path), tmp_path, formats=DICOM)
    assert path.read_bytes() == before
    referenced_uid = measurement_group(tmp_path).referenced_segment[0].referenced_sop_instance_uid
    assert referenced_uid == pydicom.dcmread(path).SOPInstanceUID


def test_an_sr_of_a_supplied_seg_of_several_segments_is_refused(tmp_path):
    scan, path = dicom_scan(tmp_path), tmp_path / "liver.seg.dcm"
    right = lopsided() & (np.indices(scan.shape)[0] < 9)
    left = Region(
        STRUCTURES["left_lobe"], LabelMap(lopsided() & ~right, scan.affine), "ok", Origin("supplied")
    )
    save(segmented(scan, right).with_regions(left), tmp_path, formats=["seg"])
    with pytest.raises(InputError, match="one segment"):
        save(supplied(segmented(scan), path), tmp_path, formats=["sr"])


def test_slices_that_share_a_uid_are_refused(tmp_path):
    scan = dicom_scan(tmp_path, SOPInstanceUID="1.2.3")
    with pytest.raises(InputError, match="share one SOPInstanceUID"):
        check_writable(scan, tmp_path, formats=["seg"])


@pytest.mark.filterwarnings("ignore:.*VR")
@pytest.mark.parametrize("patient_id", ["site\\12", "x" * 70])
def test_a_patient_id_that_breaks_the_rules_still_files_under_that_patient(tmp_path, patient_id):
    scan = dicom_scan(tmp_path, PatientID=patient_id, FrameOfReferenceUID="1.02.x", StudyInstanceUID="1.03")
    with warnings.catch_warnings(action="error"):
        save(segmented(scan), tmp_path, formats=DICOM)
    assert [d.PatientID for d in outputs(tmp_path)] == [scan.source.dicom_frames[0].header.PatientID] * 3


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_header_that_can_be_read_gives_files_or_a_refusal(tmp_path):
    random = np.random.default_rng(0)
    dicom_scan(tmp_path, shape=(8, 8, 4))
    originals = {path: path.read_bytes() for path in (tmp_path / "scan").iterdir()}
    saved = 0
    for _ in range(80):
        places, values = random.integers(-900, -128, 2), random.integers(256, size=2)
        for path, content in originals.items():
            damaged = np.frombuffer(content, np.uint8).copy()
            damaged[places] = values
            path.write_bytes(damaged)
        with suppress(InputError):
            saved += bool(save(segmented(read(tmp_path / "scan")), tmp_path, formats=DICOM))
    assert saved >= 10


def test_the_outputs_of_a_tilted_ct_are_valid_and_refer_to_ct(tmp_path, assert_valid):
    mask = lopsided()
    dicom_builder.save(dicom_builder.ct_series(np.where(mask, 60, -1000), TILTED), tmp_path / "scan")
    scan = read(tmp_path / "scan")
    for name, content in render_files(result_of(scan, mask), [*DICOM, "overlay"]).items():
        (tmp_path / name.replace("/", "-")).write_bytes(content)
    assert_valid(tmp_path)
    seg, _, report = outputs(tmp_path)
    assert {image.ReferencedSOPClassUID for image in seg.SourceImageSequence} == {pydicom.uid.CTImageStorage}
    assert "CT unspecified body region" in str(report)
    for name in ("seg", "rtstruct"):
        (drawn,) = read_mask(tmp_path / f"liver.{name}.dcm", scan)
        assert np.array_equal(drawn.voxels.on_grid(drawn.voxels.cropped), mask)

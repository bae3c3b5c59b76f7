"""CT as scanners and converters store it comes back in Hounsfield units."""

import json

import highdicom
import numpy as np
import pytest
from pydicom.uid import CTImageStorage, EnhancedCTImageStorage, SecondaryCaptureImageStorage, generate_uid

import liverflow
from liverflow import InputError, Volume
from liverflow.cli import main
from liverflow.imaging.grid import crop, to_ras, upright
from liverflow.readers import list_stacks, read, read_image
from testbed.dicom_builder import classic_series, ct_series, enhanced_image, item, save, write_series
from tests.readers.scans import AXIAL, CORONAL, assert_same_in_space, body, refusal, write_nifti

HOUNSFIELD = np.rint(body(organs=1050, wall=900) - 1000).astype(np.int16)
CORNERS = np.zeros(HOUNSFIELD.shape, bool)
CORNERS[:3, :3] = CORNERS[-3:, -3:] = True


@pytest.mark.parametrize(("slope", "intercept"), [(1, -1024), (1, 0), (0.5, -1000), (1, -8192)])
def test_the_rescale_gives_hounsfield_units(tmp_path, slope, intercept):
    save(ct_series(HOUNSFIELD, AXIAL, RescaleSlope=slope, RescaleIntercept=intercept), tmp_path)
    scan = read(tmp_path)
    assert_same_in_space(scan, HOUNSFIELD, AXIAL)
    assert (scan.modality, scan.source.acquisition.field_strength_t) == ("CT", None)


@pytest.mark.parametrize(
    ("stored", "declared", "vr"),
    [
        (-2000, None, None),
        (-2000, -2000, "SS"),
        (32767, 32767, "SS"),
        (63536, -2000, "SS"),
        (1074, 1074, "US"),
    ],
)
def test_padding_becomes_the_lowest_value(tmp_path, stored, declared, vr):
    """The last value is the organs' own, and stays theirs."""
    images = ct_series(np.where(CORNERS, stored - 1024, HOUNSFIELD.astype(int)), AXIAL)
    for image in images if vr else ():
        image.add_new("PixelPaddingValue", vr, declared)
    save(images, tmp_path)
    assert_same_in_space(read(tmp_path), np.where(CORNERS, -1024, HOUNSFIELD), AXIAL)


def test_a_tilted_gantry_keeps_each_voxel_in_place(tmp_path):
    tilt = np.radians(20)
    affine = AXIAL.copy()
    affine[1:3, 1] = -2 * np.cos(tilt), 2 * np.sin(tilt)
    save(ct_series(HOUNSFIELD, affine, GantryDetectorTilt=20, SpacingBetweenSlices=-5), tmp_path)
    scan = read(tmp_path)
    assert_same_in_space(scan, HOUNSFIELD, affine)
    assert (scan.voxel_ml, scan.source.size_conflict) == (pytest.approx(0.015 * np.cos(tilt)), None)


def test_enhanced_and_converted_ct(tmp_path):
    image = enhanced_image(HOUNSFIELD + 1024, AXIAL, SOPClassUID=EnhancedCTImageStorage, Modality="CT")
    for groups in image.PerFrameFunctionalGroupsSequence:
        del groups.MREchoSequence, groups.MRImageFrameTypeSequence, groups.PixelValueTransformationSequence
        groups.CTImageFrameTypeSequence = [item(FrameType=["ORIGINAL", "PRIMARY", "VOLUME", "NONE"])]
    rescale = item(RescaleIntercept=-1024, RescaleSlope=1, RescaleType="HU")
    image.SharedFunctionalGroupsSequence[0].PixelValueTransformationSequence = [rescale]
    converted = highdicom.legacy.LegacyConvertedEnhancedCTImage(
        ct_series(HOUNSFIELD, AXIAL), generate_uid(), 1, generate_uid(), 1
    )
    for path in save([image, converted], tmp_path):
        assert_same_in_space(read(path), HOUNSFIELD, AXIAL)
        assert read(path).is_ct


def test_localisers_and_dose_reports_beside_the_slices_are_passed_over(tmp_path):
    shared = {"SeriesInstanceUID": "1.2"}
    unplaced = {"ImagePositionPatient": None, "ImageOrientationPatient": None, "PixelSpacing": None}
    others = [
        (["ORIGINAL", "PRIMARY", "LOCALIZER"], shared),
        (["ORIGINAL", "PRIMARY", "LOCALIZER"], shared | unplaced),
        (["DERIVED", "SECONDARY", "SCREEN SAVE"], {"SeriesNumber": 999} | unplaced),
        (["DERIVED", "SECONDARY", "OTHER"], {"SOPClassUID": SecondaryCaptureImageStorage, "SeriesNumber": 0}),
    ]
    images = ct_series(HOUNSFIELD, AXIAL, **shared)
    for types, marks in others:
        images += ct_series(HOUNSFIELD[:, :, :1], CORONAL, ImageType=types, **marks)
    save(images, tmp_path)
    assert_same_in_space(read(tmp_path), HOUNSFIELD, AXIAL)


def test_the_documented_order_of_ct_series(tmp_path):
    agent = {"ContrastBolusAgent": "Iomeron"}
    best_first = [
        ("Abdomen portal", agent | {"stretch": 2}),
        ("Abdomen", agent),
        ("Abdomen arterial", agent),
        ("Abdomen native", agent),
        ("Abdomen portal", agent | {"ConvolutionKernel": "B70f"}),
        ("Thorax portal", agent | {"BodyPartExamined": "CHEST"}),
        ("Iodine portal", agent | {"RescaleType": "MGML"}),
        ("Monitoring", agent | {"slices": 1}),
    ]
    write_series(tmp_path / "mr", body(), AXIAL, SeriesNumber=100, EchoTime=90, RepetitionTime=2000)
    for rank, (description, marks) in enumerate(best_first):
        marks = dict(marks, SeriesDescription=description, SeriesNumber=99 - rank)
        affine = AXIAL * [1, 1, 4 * marks.pop("stretch", 1), 1]
        save(ct_series(HOUNSFIELD[:, :, : marks.pop("slices", 8)], affine, **marks), tmp_path / str(rank))
    assert [stack.source.series_number for stack in list_stacks(tmp_path)] == list(range(100, 91, -1))
    assert (read(tmp_path).modality, read(tmp_path, series="99").modality) == ("MR", "CT")


def test_a_ct_file_that_is_cut_short_is_named(tmp_path):
    last = save(ct_series(HOUNSFIELD, AXIAL), tmp_path)[-1]
    last.write_bytes(last.read_bytes()[:900])
    assert f"{last.name} is cut short" in refusal(tmp_path)


@pytest.mark.parametrize("values", [HOUNSFIELD + 1024, np.clip(HOUNSFIELD + 125, 0, 400) * 255.0 // 400])
def test_ct_that_has_lost_its_scale_is_refused(tmp_path, values):
    save(classic_series(values, AXIAL, SOPClassUID=CTImageStorage, Modality=None), tmp_path)
    assert "is CT, but its values are not Hounsfield units" in refusal(tmp_path)


def test_an_image_file_is_known_by_its_values_or_its_sidecar(tmp_path, data):
    real = read(data / "other/ct-abdomen.nii.gz")
    assert (real.is_ct, real.array.min()) == (True, -1024)
    assert read(Volume(real.array.clip(-160, 240), real.affine)).is_ct
    inside = write_nifti(tmp_path / "a.nii", HOUNSFIELD[5:-5, 12:-12])  # no air in the field
    assert not read(inside).is_ct
    (tmp_path / "a.json").write_text(json.dumps({"Modality": "CT"}))
    assert read(inside).is_ct
    (tmp_path / "a.json").write_text(json.dumps({"Modality": "PT"}))
    assert "neither MRI nor CT: its modality is PT" in refusal(inside)


def test_a_volume_stays_ct_on_any_grid():
    scan = read(Volume(HOUNSFIELD, AXIAL))
    assert upright(to_ras(crop(scan, np.s_[15:25, 12:20, :])), 3).with_array(np.ones((2, 2, 2))).is_ct


def test_the_water_flow_refuses_ct():
    with pytest.raises(InputError, match="is CT, but the water flow is for MRI alone"):
        liverflow.segment(Volume(HOUNSFIELD, AXIAL), method="waterflow")


def test_a_result_on_ct_gives_hounsfield_units_and_nothing_of_mri(tmp_path, data, capsys):
    real = read(data / "other/ct-abdomen.nii.gz")
    save(ct_series(real.array, real.affine), tmp_path / "scan")
    options = ["--structures", "spleen", "--fat-fraction", "--format", "nifti,report,seg,sr", "--json"]
    main(["segment", str(tmp_path / "scan"), "-o", str(tmp_path / "out"), *options])
    printed = capsys.readouterr()
    record = json.loads(printed.out)
    assert (record["modality"], record["measurements"]["fat_fraction"]) == ("CT", None)
    assert "fat_not_mri" in [finding["code"] for finding in record["findings"]]
    voxels = read(tmp_path / "scan").array
    for name, region in (("liver", record), ("spleen", record["structures"]["spleen"])):
        mean_hu = voxels[read_image(tmp_path / f"out/{name}.nii.gz").array > 0].mean()
        assert 20 < region["measurements"]["mean_hu"] == pytest.approx(mean_hu)
        assert f"{name} on CT: mean {mean_hu:.0f} HU" in printed.err
    assert f"mean HU</th><td><b>{mean_hu:.0f}<" in (tmp_path / "out/report.html").read_text("utf-8")

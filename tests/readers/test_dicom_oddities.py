"""Exports as scanners, archives and anonymisers leave them."""

import json

import highdicom
import numpy as np
import pytest
from pydicom.uid import generate_uid

import liverflow
from liverflow.cli import main
from liverflow.readers import list_stacks, read
from testbed.dicom_builder import (
    another_instance,
    classic_series,
    enhanced_image,
    item,
    save,
    set_attributes,
    write_series,
)
from tests.readers.scans import AXIAL, assert_same_in_space, numbered, refusal

ARRAY = numbered((4, 3, 12))
ORIGINAL = ["ORIGINAL", "PRIMARY", "M", "NORM"]


def slices(start=0, **attributes):
    return classic_series(ARRAY + start, AXIAL, **{"SeriesInstanceUID": "1.2.1"} | attributes)


def assert_stacks(datasets, folder, *starts):
    save(datasets, folder)
    volumes = sorted((stack.load() for stack in list_stacks(folder)), key=lambda volume: volume.array.min())
    for volume, start in zip(volumes, starts, strict=True):
        assert_same_in_space(volume, ARRAY + start, AXIAL)
    return volumes


def codes(folder, **options):
    mask = np.zeros(ARRAY.shape, bool)
    mask[1:3, 1, 4:8] = True
    result = liverflow.measure(folder, mask, reviewed_by="x", **options)
    return result.status, [finding.code for finding in result.findings]


@pytest.mark.parametrize(
    ("uncorrected", "corrected"),
    [
        ({"ImageType": [*ORIGINAL, "ND"]}, {"ImageType": [*ORIGINAL, "DIS2D"]}),
        ({"ImageType": [*ORIGINAL, "ND"]}, {"ImageType": [*ORIGINAL, "ND", "DIS3D"]}),
        ({"SeriesDescription": "vibe_opp_ND"}, {"SeriesDescription": "vibe_opp"}),
    ],
)
def test_the_copy_with_distortion_correction_is_taken(uncorrected, corrected, tmp_path):
    common = {"Manufacturer": "SIEMENS", "ImageType": ORIGINAL}
    write_series(tmp_path / "7", ARRAY, AXIAL, SeriesNumber=7, **common | uncorrected)
    write_series(tmp_path / "8", ARRAY, AXIAL, SeriesNumber=8, **common | corrected)
    assert read(tmp_path).source.stack_id == "8"
    assert "no_distortion_correction" in codes(tmp_path / "7")[1]
    assert "no_distortion_correction" not in codes(tmp_path)[1]


SPELLINGS = {
    "subtraction": ["SUB", "SUBTRACT", "SUBTRACTION", "SUBTRACTED", "M\\SUB\\NORM", "T1\\SUBTRACTION"],
    "projection": [
        "MIN IP",
        "MINIP",
        "MNIP",
        "MAX_IP",
        "MIP_COR",
        "CSA MIP THIN",
        "PJN",
        "PROJECTION IMAGE\\MIP",
    ],
    "map": [
        "DIFFUSION\\ADC",
        "T1 MAP",
        "DIXON\\FAT_FRACTION",
        "FF\\FF",
        "R2_STAR MAP",
        "T2_STAR_UNSPECIF\\T2_STAR",
    ],
}


@pytest.mark.parametrize(
    ("cause", "words"), [(cause, words) for cause in SPELLINGS for words in SPELLINGS[cause]]
)
def test_a_derived_image_is_passed_over_and_named_when_it_is_all_there_is(cause, words, tmp_path):
    types = ["DERIVED", "PRIMARY", *words.split("\\")]
    write_series(tmp_path / "7", ARRAY[:, :, :2], AXIAL, SeriesNumber=7, ImageType=types)
    write_series(tmp_path / "8", ARRAY[:, :, :2], AXIAL, SeriesNumber=8)
    assert read(tmp_path).source.stack_id == "8"
    assert f"series 7 is a {cause}" in refusal(tmp_path / "7")
    assert read(tmp_path, series="7").source.derivation == cause


def test_a_projection_has_no_volume_even_when_it_is_asked_for(tmp_path):
    write_series(tmp_path, ARRAY, AXIAL, ImageType=["DERIVED", "SECONDARY", "MIP"])
    status, found = codes(tmp_path, series="1")
    assert (status, found[0]) == ("doubtful", "projection")


@pytest.mark.parametrize(
    "marks",
    [
        {"ImageType": ["DERIVED", "PRIMARY", "DIXON", "WATER"], "SeriesDescription": "WATER: IDEAL IQ (R2*)"},
        {"ImageType": ["DERIVED", "PRIMARY", "IP", "IP", "DERIVED"]},
        {"ImageType": ["ORIGINAL", "PRIMARY", "T2_STAR", "NONE"]},
        {"ImageType": ["DERIVED", "SECONDARY", "REFORMATTED", "AVERAGE"]},
        {"SeriesDescription": "sub-01 wave-CAIPI"},
    ],
)
def test_pictures_of_anatomy_are_not_taken_for_derived_ones(marks, tmp_path):
    assert read(write_series(tmp_path, ARRAY[:, :, :2], AXIAL, **marks)).source.derivation is None


STRAYS = [
    {"AcquisitionNumber": 99},
    {"EchoNumbers": 7},
    {"EchoNumbers": None},
    {"EchoTime": None},
    {"DiffusionBValue": 0.0},
    {"FrameOfReferenceUID": "1.9"},
    {"ImageType": None},
    {"ImageType": ["DERIVED", "SECONDARY", "SUB"]},
    {"SeriesDescription": "scout_F"},
    {"SeriesNumber": 9},
    {"SeriesInstanceUID": None},
    {"StudyInstanceUID": None},
]


@pytest.mark.parametrize("stray", STRAYS, ids=str)
def test_a_stray_value_in_a_few_slices_splits_nothing(stray, tmp_path):
    first, second = slices(EchoNumbers=1, EchoTime=2.3), slices(1000, EchoNumbers=2, EchoTime=4.6)
    twin = another_instance(first[8], **stray)
    for k in (0, 4, 5):
        set_attributes(first[k], stray)
    (volume,) = assert_stacks([*first, twin], tmp_path / "one", 0)
    assert (volume.source.stack_id, volume.source.acquisition.echo_time_ms) == ("1", 2.3)
    assert_stacks([*first, *second, twin], tmp_path / "two", 0, 1000)


@pytest.mark.parametrize("shared", [1, 3])
@pytest.mark.parametrize("mark", [{"AcquisitionNumber": 2}, {"AcquisitionTime": "101600"}, {}])
def test_breath_holds_that_share_positions_are_one_stack(mark, shared, tmp_path):
    datasets = []
    for echo in (0, 1):
        common = {"EchoTime": 2.3 * (echo + 1), "AcquisitionNumber": 1, "AcquisitionTime": "101500"}
        upper = slices(1000 * echo, **common | mark)[6:]
        upper[:shared] = slices(1000 * echo + 1, **common | mark)[6 : 6 + shared]
        for dataset in upper:
            dataset.InstanceNumber += shared
        datasets += slices(1000 * echo, **common)[: 6 + shared] + upper
    assert_stacks(datasets, tmp_path, 0, 1000)


def test_halves_of_two_echoes_are_not_joined(tmp_path):
    save(slices(EchoNumbers=1, EchoTime=2.3)[:9] + slices(1000, EchoNumbers=2, EchoTime=4.6)[9:], tmp_path)
    assert "stray or missing Echo Number" in refusal(tmp_path)


def test_two_acquisitions_between_each_others_slices_are_two_stacks(tmp_path):
    moved = AXIAL.copy()
    moved[2, 3] += 2
    later = classic_series(ARRAY + 1000, moved, SeriesInstanceUID="1.2.1", AcquisitionNumber=2)
    save(slices(AcquisitionNumber=1) + later, tmp_path)
    assert sorted(stack.load().array.min() for stack in list_stacks(tmp_path)) == [0, 1000]


def test_an_enhanced_file_sent_twice_counts_once(tmp_path):
    image = enhanced_image(ARRAY, AXIAL)
    assert_stacks([image, another_instance(image)], tmp_path, 0)


def test_a_series_uid_for_each_file_is_read_or_named(tmp_path):
    datasets = slices() + slices(1000, SeriesNumber=2)
    for dataset in datasets:
        dataset.SeriesInstanceUID = generate_uid()
    assert_stacks(datasets, tmp_path / "numbered", 0, 1000)
    assert read(tmp_path / "numbered/0015.dcm").array.min() == 1000
    last = tmp_path / "numbered/0011.dcm"
    last.write_bytes(last.read_bytes()[:-100])
    assert "0011.dcm" in refusal(tmp_path / "numbered", series="1")
    for number, dataset in enumerate(datasets):
        dataset.SeriesNumber = number
    save(datasets, tmp_path / "unnumbered")
    assert "each file has a series UID of its own" in refusal(tmp_path / "unnumbered")


@pytest.mark.parametrize("surplus", [bytes(72), bytes(512), bytes(72_000), b"\xab\xcd" * 101, b"\xff" * 144])
def test_surplus_bytes_after_the_pixels_are_ignored(surplus, tmp_path):
    array = numbered((72, 64, 2))
    datasets = classic_series(array, AXIAL)
    for dataset in datasets:
        dataset.PixelData += surplus
    save(datasets, tmp_path)
    np.testing.assert_array_equal(read(tmp_path).array, array)


def test_legacy_converted_echoes_are_told_apart(tmp_path):
    datasets = slices(EchoTime=2.3, FlipAngle=70) + slices(1000, EchoTime=4.6, FlipAngle=70)
    converted = highdicom.legacy.LegacyConvertedEnhancedMRImage(
        datasets, generate_uid(), 1, generate_uid(), 1
    )
    volumes = assert_stacks([converted], tmp_path, 0, 1000)
    assert [volume.source.acquisition.echo_time_ms for volume in volumes] == [2.3, 4.6]
    assert list_stacks(tmp_path)[0].protocol.flip_angle == 70


@pytest.mark.parametrize(
    ("marks", "tesla"),
    [
        ({"MagneticFieldStrength": None, "ImagingFrequency": 63.87}, 1.5),
        ({"MagneticFieldStrength": 3, "ImagingFrequency": 123.2}, 2.894),
        ({"MagneticFieldStrength": 3, "ImagingFrequency": 123_200_000}, 2.894),
        ({"MagneticFieldStrength": 3, "ImagingFrequency": 49.9, "ImagedNucleus": "31P"}, 3),
        ({"MagneticFieldStrength": 3, "ImagingFrequency": 0}, 3),
    ],
)
def test_the_field_is_known_from_the_imaging_frequency(marks, tesla, tmp_path):
    acquisition = read(write_series(tmp_path, ARRAY[:, :, :2], AXIAL, **marks)).source.acquisition
    assert acquisition.exact_field_t == pytest.approx(tesla, abs=1e-3)


@pytest.mark.parametrize("placed", [True, False])
@pytest.mark.parametrize("by_type", [True, False])
def test_a_grid_of_slices_is_refused_by_name(by_type, placed, tmp_path):
    marks = {"ImageType": [*ORIGINAL, "VFRAME"] if by_type else ORIGINAL}
    datasets = slices(Manufacturer="UIH", **marks | ({} if placed else {"ImagePositionPatient": None}))[:1]
    if not by_type:
        datasets[0].add_new(0x00651050, "DS", 4)
    save(datasets, tmp_path)
    assert "United Imaging grid" in refusal(tmp_path)


def test_a_damaged_file_spoils_a_series_by_a_prefix_only_if_its_uid_was_cut(tmp_path):
    save(slices(SeriesInstanceUID="1.2.7.10"), tmp_path)
    (path,) = save(slices(SeriesInstanceUID="1.2.7.1", SeriesNumber=2)[:1], tmp_path, "other")
    content = path.read_bytes()
    path.write_bytes(content[:-100])
    assert read(tmp_path).source.stack_id == "1"
    path.write_bytes(content[: content.index(b"1.2.7.1") + 5])
    assert "other is cut short" in refusal(tmp_path)


def mapping(slope, intercept, unit):
    units = [item(CodeValue=unit, CodingSchemeDesignator="UCUM", CodeMeaning=unit)]
    values = {"RealWorldValueSlope": slope, "RealWorldValueIntercept": intercept}
    return {"RealWorldValueMappingSequence": [item(MeasurementUnitsCodeSequence=units, **values)]}


@pytest.mark.parametrize(
    ("vendor", "words", "marks", "expected"),
    [
        ("SIEMENS", "DIXON\\FAT_FRAC", {}, ("pdff", "%", 15, True)),
        ("Siemens Healthineers", "FAT_FRACTION", {"RescaleSlope": 0.1}, ("pdff", "%", 15, True)),
        ("SIEMENS", "DIXON\\NORM", {"SeriesDescription": "vibe_q-dixon_FF"}, ("pdff", "%", 15, True)),
        ("SIEMENS", "T2_STAR MAP", {}, ("t2star", "ms", 150, True)),
        ("GE MEDICAL SYSTEMS", "DIXON\\FAT_FRACTION", {}, ("pdff", "%", 150, True)),
        ("GE MEDICAL SYSTEMS", "DIXON\\R2_STAR_MAP", {}, ("r2star", "1/s", 150, True)),
        ("Philips", "FF\\FF", {"RescaleSlope": 0.2, "RescaleType": "%"}, ("pdff", "%", 30, False)),
        ("Philips", "R2_STAR", mapping(1e-3, 0.01, "/ms"), ("r2star", "1/s", 160, False)),
        ("Philips", "T1 MAP", mapping(4.0, 0.0, "ms"), (None, "ms", 600, False)),
    ],
)
def test_a_scanners_map_is_read_in_real_units(vendor, words, marks, expected, tmp_path, capsys):
    types = ["DERIVED", "PRIMARY", *words.split("\\")]
    write_series(tmp_path, np.full((2, 2, 2), 150), AXIAL, Manufacturer=vendor, ImageType=types, **marks)
    volume = read(tmp_path, series="1")
    source = volume.source
    assert (
        source.quantity,
        source.units,
        round(float(volume.array.mean()), 3),
        source.units_assumed,
    ) == expected
    assert main(["inspect", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["stacks"][0]["units"] == source.units


def test_a_real_field_map_is_read_in_its_stated_unit(data):
    stack = list_stacks(data / "dicom/philips-enhanced-b0.dcm")[-1]
    assert (stack.source.units, round(float(stack.load().array.min()))) == ("Hz", -167)

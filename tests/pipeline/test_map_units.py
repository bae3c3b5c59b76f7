"""A known map has one unit, from whichever source it comes."""

import json
import subprocess

import numpy as np
import pytest

import liverflow
from liverflow import Volume
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.readers import list_stacks
from liverflow.readers.maps import read_map
from liverflow.readers.sidecar import sidecar_of
from liverflow.readers.units import factor_from
from testbed.dicom_builder import classic_series, save
from tests.pipeline.test_maps import codes, made_map, measured
from tests.readers.scans import AXIAL, body, write_nifti


@pytest.fixture(scope="module")
def abdomen():
    scan, liver = synthetic_abdomen(spacing_mm=(4, 4, 8))
    return Volume(scan.array, scan.affine), np.asarray(liver, bool)


@pytest.mark.parametrize(
    ("unit", "key", "factor"),
    [
        ("s", "t1", 1000),
        ("Milliseconds", "t2star", 1),
        ("µs", "t2star", 0.001),
        ("1/ms", "r2star", 1000),
        ("sec^-1", "r2star", 1),
        ("0.1%", "pdff", 0.1),
        ("10^-6 mm^2/s", "adc", 1e-6),
        ("x10-3 mm²/s", "adc", 1e-3),
        ("um2.s-1", "adc", 1e-6),
        ("Pa", "stiffness", 0.001),
        ("ms", "r2star", None),
    ],
)
def test_units_as_they_are_spelled(unit, key, factor):
    assert factor_from(unit, key) == pytest.approx(factor)


@pytest.mark.parametrize(
    ("name", "file", "units", "stored", "wall", "expected"),
    [
        ("t2star", "sub-1_T2starmap", None, 0.02, 0.04, (20, "ms", [])),
        ("t2star", "sub-1_T2starmap", "ms", 20, 40, (20, "ms", [])),
        ("t2star", "sub-1_T2starmap", None, 20, 40, (None, "ms", ["map_units"])),
        ("T1", "a", "arbitrary", 0.6, 0.3, (600, "ms", ["map_units"])),
        ("adc", "a", None, 1100, 300, (0.0011, "mm2/s", ["map_units"])),
        ("adc", "a", "counts", 1100, 300, (None, "counts", ["map_units"])),
        ("pdff", "a", None, 12, 90, (12, "%", [])),
        ("pdff", "a", None, 0.12, 0.9, (12, "%", ["map_units"])),
        ("pdff", "a", None, 0.12, 0, (12, "%", ["map_units"])),
        ("pdff", "a", None, 40, 900, (4, "%", ["map_units"])),
        ("pdff", "a", None, 30, 230, (None, None, ["map_units"])),
        ("pdff", "a", "%", 40, 900, (None, "%", ["map_units"])),
        ("pdff", "a", None, 12, 50, (12, "%", ["map_units"])),
    ],
)
def test_a_known_map_is_converted_or_withheld(abdomen, tmp_path, name, file, units, stored, wall, expected):
    image = made_map(abdomen, stored, outside=wall)
    path = write_nifti(tmp_path / f"{file}.nii", image.array.astype("f4"), image.affine)
    (tmp_path / f"{file}.json").write_text(json.dumps({"Units": units}))
    result = measured(abdomen, **{name: path})
    found = result.maps[name]
    assert found.figures["liver"].median == pytest.approx(expected[0])
    assert (found.image.source.units, codes(result)) == expected[1:]


def test_no_map_is_measured_on_ct(abdomen):
    scan, liver = abdomen
    ct = scan.with_array(np.where(scan.array > 60, scan.array / 8 - 20, -1000))
    result = liverflow.measure(ct, liver, maps={"pdff": np.full(liver.shape, 7)}, reviewed_by="x")
    assert (dict(result.maps), codes(result)) == ({}, ["map_not_measured"])


@pytest.mark.parametrize(
    ("vendor", "words", "slope"),
    [
        ("SIEMENS", "DIXON FAT_FRAC DIS2D", 1),
        ("SIEMENS", "DIXON FAT_FRACTION", 0.1),
        ("SIEMENS", "DIXON FAT DIS2D", 1),
        ("SIEMENS", "DIXON IN_PHASE DIS2D", 1),
        ("SIEMENS", "DIXON OPP_PHASE", 1),
        ("SIEMENS", "M FAT_SAT", 1),
        ("GE MEDICAL SYSTEMS", "DIXON R2_STAR_MAP", 1),
        ("Philips Medical Systems", "FF FF DERIVED", 0.05),
        ("Philips Medical Systems", "T2_STAR_UNSPECIF T2_STAR UNSPECIFIED", 0.05),
    ],
)
def test_a_series_is_the_same_after_dcm2niix(tmp_path, program, vendor, words, slope):
    marks = {
        "ImageType": ["DERIVED", "PRIMARY", *words.split()],
        "RescaleSlope": slope,
        "RescaleIntercept": 0,
    }
    images = classic_series(body(), AXIAL, Manufacturer=vendor, **marks)
    for image in images if "Philips" in vendor else ():
        image.private_block(0x2005, "Philips MR Imaging DD 001", create=True).add_new(0x0E, "FL", 3.0)
    save(images, tmp_path / "dicom")
    subprocess.run([program("dcm2niix"), "-f", "a", "-o", tmp_path, tmp_path / "dicom"], capture_output=True)
    (converted,) = tmp_path.glob("*.nii")
    assert sidecar_of(converted).kind == list_stacks(tmp_path / "dicom")[0].kind
    if sidecar_of(converted).kind.quantity:
        before, after = (read_map("m", path, None, None) for path in (tmp_path / "dicom", converted))
        assert (after.array.max(), after.source.units) == (
            pytest.approx(before.array.max(), rel=1e-4),
            before.source.units,
        )

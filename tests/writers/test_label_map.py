"""The formats `scan` and `labels`."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK

import liverflow
from liverflow.anatomy.structures import STRUCTURES
from liverflow.imaging.volume import Volume
from liverflow.readers import read_image
from liverflow.segmentation.regions import LabelMap, regions_of
from liverflow.writers.formats import render_files
from testbed.dicom_builder import write_series
from tests.results import result_of
from tests.writers.shapes import OBLIQUE, lopsided


@pytest.mark.parametrize("slope", [1, 0.37])
def test_the_scan_has_its_values_and_exactly_the_masks_grid(tmp_path, slope):
    mask = lopsided((20, 18, 8))
    stored = np.random.default_rng(0).integers(0, 4000, mask.shape)
    scan = liverflow.read(write_series(tmp_path / "dicom", stored, OBLIQUE, RescaleSlope=slope))
    result_of(scan, mask).save(tmp_path / "out", formats="nifti,scan,labels")
    images = [SimpleITK.ReadImage(tmp_path / f"out/{name}.nii.gz") for name in ("scan", "liver", "labels")]
    assert len({(each.GetOrigin(), each.GetSpacing(), each.GetDirection()) for each in images}) == 1
    np.testing.assert_allclose(SimpleITK.GetArrayFromImage(images[0]).T, stored * slope, rtol=1e-6)


def test_each_label_is_named_with_what_it_is_part_of(tmp_path):
    numbers = np.zeros((12, 10, 4), np.uint8)
    numbers[2:10, 2:8, 1:3] = np.arange(1, 9)[:, None, None]
    spots = np.zeros((2, *numbers.shape), bool)
    spots[0, 11], spots[1, 9, 3:5, 1] = True, True
    scan = Volume(numbers.astype("f4"), OBLIQUE)
    result = result_of(scan, numbers > 0)
    spleen, lesion = (
        replace(result.liver, structure=STRUCTURES[name], labels=LabelMap(spot, OBLIQUE), measurements=None)
        for name, spot in zip(("spleen", "lesion"), spots, strict=True)
    )
    segments = regions_of("segments", LabelMap(numbers, OBLIQUE), "ok", result.liver.origin)
    result = result.with_regions(replace(lesion, number=300), spleen, *segments)
    for name, content in render_files(result, "labels").items():
        (tmp_path / name).write_bytes(content)
    expected = np.select([*spots, numbers > 0], [2, 1300, numbers.astype(int) + 10])
    assert np.array_equal(read_image(tmp_path / "labels.nii.gz").array, expected)
    rows = {row["name"]: row for row in csv.DictReader((tmp_path / "labels.csv").read_text().splitlines())}
    assert [int(row["label"]) for row in rows.values()] == [2, *range(11, 19), 1300]
    assert rows["segment_5"]["part_of"] == "liver right_lobe right_anterior"
    assert rows["lesion_300"]["part_of"] == "liver segment_8 right_lobe right_anterior"

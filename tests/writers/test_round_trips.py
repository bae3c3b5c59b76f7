"""Every format of mask that liverflow writes is read back by `measure` to the same regions and origins."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest

import liverflow
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.pipeline import Options
from liverflow.pipeline.completion import complete
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.lesions import new_lesion
from liverflow.segmentation.regions import LabelMap, Origin
from liverflow.writers.formats import render_files
from testbed.dicom_builder import write_series
from tests.results import MODEL

FILES = ["liver.seg.dcm", "liver.rtstruct.dcm", "liver.seg.nrrd", "labels.nii.gz", "."]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("round-trips")


def write(result, folder, formats):
    for name, content in render_files(result, formats).items():
        (folder / name).write_bytes(content)


@pytest.fixture(scope="module")
def result(folder):
    """With a person's lesion in two pieces, and a model's candidate."""
    phantom, _ = synthetic_abdomen(spacing_mm=(3, 3, 6))
    scan = liverflow.read(write_series(folder / "scan", phantom.array, phantom.affine))
    found = liverflow.Segmenter(threads=1).outline(scan, ["spleen"])
    i, j, k = np.argwhere(found.mask).mean(axis=0).astype(int)
    joined, small = np.zeros((2, *scan.shape), bool)
    joined[i - 8 : i - 3, j : j + 5, k : k + 3] = joined[i, j + 8, k] = small[i : i + 3, j : j + 3, k + 4] = (
        True
    )
    lesions = [
        new_lesion(LabelMap(joined & found.mask, scan.affine), 3, Origin("edited")),
        new_lesion(LabelMap(small & found.mask, scan.affine), 300, Origin("model", MODEL), "candidate"),
    ]
    result = complete(found.with_regions(*lesions), Options(structures=("spleen",), resect=(5, 6, 7, 8)))
    write(result, folder, "nifti,seg,rtstruct,segnrrd,labels")
    return result


def described(result):
    return {
        region.name: (
            region.checksum,
            replace(region.origin, path=None, labels=()),
            (region.status, region.standing, region.tracking_uid),
            region.volume_interval_ml and np.round(region.volume_interval_ml, 3).tolist(),
        )
        for region in result.found
    }


@pytest.mark.parametrize("name", FILES)
def test_the_same_regions_and_origins_come_back(result, folder, name):
    resect = {"resect": "5-8"} if name == "labels.nii.gz" else {}  # there the segments cover the remnant
    assert described(liverflow.measure(result.scan, folder / name, reviewed_by="x", **resect)) == described(
        result
    )


@pytest.mark.parametrize("has_header", [True, False])
def test_our_segments_are_not_taken_for_a_persons(result, folder, tmp_path, has_header):
    image = nibabel.load(folder / "segments.nii.gz")
    nibabel.Nifti1Image(image.dataobj, image.affine, image.header if has_header else None).to_filename(
        tmp_path / "a.nii"
    )
    back = liverflow.measure(result.scan, tmp_path / "a.nii", reviewed_by="x")
    assert replace(back.regions["right_lobe"].origin, path=None) == result.regions["right_lobe"].origin


def test_an_edited_mask_is_a_persons_though_it_keeps_our_header(result, folder, tmp_path):
    image = nibabel.load(folder / "liver.nii.gz")
    voxels = np.array(image.dataobj)
    voxels[tuple(np.argwhere(voxels)[0])] = 0
    nibabel.Nifti1Image(voxels, None, image.header).to_filename(tmp_path / "a.nii")
    back = liverflow.measure(result.scan, tmp_path / "a.nii", reviewed_by="x")
    assert (back.liver.origin.kind, back.volume_interval_ml) == ("supplied", None)


def test_other_labels_under_a_copied_header_are_not_ours(result, folder, tmp_path):
    header = nibabel.load(folder / "segments.nii.gz").header
    nibabel.Nifti1Image(result.mask.astype("u1"), None, header).to_filename(tmp_path / "a.nii")
    assert list(liverflow.measure(result.scan, tmp_path / "a.nii", reviewed_by="x").regions) == ["liver"]


def test_a_doubt_comes_back_with_the_mask(result, tmp_path):
    write(result.with_regions(result.liver.doubted(Finding("a", "b"))), tmp_path, "seg")
    back = liverflow.measure(result.scan, tmp_path / "liver.seg.dcm")
    assert (back.status, "uncorrected" in [finding.code for finding in back.findings]) == ("doubtful", True)


def test_the_first_segment_of_each_layer_has_the_extent_of_them_all(result, folder):
    """Slicer before May 2024 cuts the layer to it."""
    voxels, header = nrrd.read(str(folder / "liver.seg.nrrd"))
    for index in range(len(result.found)):
        ends = np.array(header[f"Segment{index}_Extent"].split(), int).reshape(3, 2)
        layer = voxels[int(header[f"Segment{index}_Layer"])]
        assert layer[tuple(slice(first, last + 1) for first, last in ends)].sum() == layer.sum()


def test_slicers_own_reader_opens_it_whole_and_what_slicer_saves_comes_back(result, folder, tmp_path):
    python = os.environ.get("LIVERFLOW_SLICER_PYTHON") or pytest.skip("LIVERFLOW_SLICER_PYTHON is not set")
    script, copy = Path(__file__).with_name("slicer_reader.py"), tmp_path / "saved.seg.nrrd"
    done = subprocess.run(
        [python, "-I", script, folder / "liver.seg.nrrd", copy], capture_output=True, check=True
    )
    for region, (name, count, centre_mm) in zip(result.found, json.loads(done.stdout), strict=True):
        assert (name, count) == (region.caption, region.voxel_count)
        assert centre_mm == pytest.approx(
            result.scan.position_mm(np.argwhere(region.mask).mean(axis=0)), abs=0.01
        )
    assert described(liverflow.measure(result.scan, copy, reviewed_by="x")) == described(result)

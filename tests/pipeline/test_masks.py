"""Masks as editors save them come back onto the scan's grid; masks of other scans do not."""

import json
import subprocess
from itertools import permutations, product

import highdicom
import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom.sr.codedict import codes
from pydicom.uid import generate_uid

import liverflow
from liverflow import InputError, Volume
from liverflow.evaluation.cases import compare
from liverflow.imaging.grid import on_grid_of
from liverflow.readers import masks, read_image
from testbed.dicom_builder import classic_series, save, write_series


def read_mask(mask, scan):
    """The labels as one volume."""
    drawn = masks.read_mask(mask, scan)
    return scan.with_array(
        sum((part.label * part.voxels.on_grid(part.voxels.cropped) for part in drawn), 0 * scan.array)
    )


@pytest.fixture
def scan(voxels, affine):
    return Volume(voxels, affine)


@pytest.fixture
def lobes(liver):
    labels = liver.astype(np.uint8)
    labels[26:] *= 2
    return labels


def test_a_cropped_mask_in_any_axis_order(tmp_path, scan, lobes):
    cropped = nibabel.Nifti1Image(lobes, scan.affine).slicer[3:44, 5:35, 2:22]
    for order, flips in product(permutations(range(3)), product((1, -1), repeat=3)):
        cropped.as_reoriented(np.array([order, flips]).T).to_filename(tmp_path / "mask.nii")
        assert np.array_equal(read_mask(tmp_path / "mask.nii", scan).array, lobes), (order, flips)


@pytest.mark.parametrize("suffix", ["nii.gz", "nrrd", "mha"])
def test_a_mask_saved_by_itk_on_an_oblique_scan(tmp_path, nifti, voxels, lobes, affine, suffix):
    tilted = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.2, -0.1, 0.3)) @ affine
    mask = SimpleITK.DICOMOrient(SimpleITK.ReadImage(nifti("drawn.nii", lobes, tilted)), "SAL")
    SimpleITK.WriteImage(mask, tmp_path / f"mask.{suffix}")
    assert np.array_equal(read_mask(tmp_path / f"mask.{suffix}", Volume(voxels, tilted)).array, lobes)


MIRROR = nibabel.affines.from_matvec(np.diag([-1, 1, 1]), [47, 0, 0])
FROM_QFORM_TO_SFORM = {
    "mirrored": MIRROR,
    "shifted": nibabel.affines.from_matvec(np.eye(3), [1.5, 0, 2]),
    "sheared": np.eye(4) + 0.15 * np.eye(4, k=1) * [0, 1, 1, 0],
    "scaled": np.diag([1.1, 1, 0.9, 1]),
}


def with_two_forms(path, array, qform, change):
    image = nibabel.Nifti1Image(array, qform)
    image.set_qform(qform, "scanner")
    image.header.set_sform(qform @ change, "aligned")
    nibabel.Nifti1Image(array, None, image.header).to_filename(path)
    return path


@pytest.mark.parametrize("change", FROM_QFORM_TO_SFORM.values(), ids=FROM_QFORM_TO_SFORM)
def test_a_mask_comes_back_from_itk_when_the_scans_forms_disagree(tmp_path, voxels, liver, affine, change):
    path = with_two_forms(tmp_path / "scan.nii", voxels, affine, change)
    liverflow.measure(path, liver, reviewed_by="x").save(tmp_path / "out", formats="nifti")
    ours = tmp_path / "out/liver.nii.gz"
    SimpleITK.WriteImage(SimpleITK.ReadImage(ours), theirs := tmp_path / "itk.nrrd")
    assert np.allclose(read_image(theirs).affine, affine, atol=1e-3)  # ITK took the qform
    for scan, mask in product((path, nibabel.load(path)), (ours, theirs)):
        assert np.array_equal(liverflow.measure(scan, mask, reviewed_by="x").mask, liver)
    assert compare(ours, theirs)[0].scores.dice == compare(theirs, ours)[0].scores.dice == 1


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (MIRROR, ["mirror each"]),
        (np.diag([2, 1, 1, 1]), ["by the qform"]),
        (FROM_QFORM_TO_SFORM["shifted"], []),
    ],
)
def test_forms_of_another_hand_or_size_give_a_finding(tmp_path, voxels, liver, affine, change, expected):
    findings = liverflow.measure(
        with_two_forms(tmp_path / "scan.nii", voxels, affine, change), liver, reviewed_by="x"
    ).findings
    assert all(words in finding.message for words, finding in zip(expected, findings, strict=True))


def test_a_cropped_mask_that_fits_both_forms_is_refused(tmp_path, nifti, voxels, liver, affine):
    path = with_two_forms(tmp_path / "scan.nii", voxels, affine, MIRROR)
    with pytest.raises(InputError, match="sform and qform disagree"):
        liverflow.measure(path, nifti("mask.nii", liver[:44]))


def test_labels_that_nibabel_stored_with_a_scale(tmp_path, scan, lobes):
    labels = np.where(lobes == 2, 7, lobes)
    nibabel.Nifti1Image(labels.astype(float), scan.affine, dtype=np.uint8).to_filename(tmp_path / "mask.nii")
    assert 1 not in nibabel.load(tmp_path / "mask.nii").get_fdata()
    assert np.array_equal(read_mask(tmp_path / "mask.nii", scan).array, labels)


def test_a_mask_in_memory(nifti, scan, lobes):
    turned = nibabel.as_closest_canonical(nibabel.Nifti1Image(lobes, scan.affine))
    for mask in (lobes, scan.with_array(lobes), turned, SimpleITK.ReadImage(nifti("mask.nii", lobes))):
        assert np.array_equal(read_mask(mask, scan).array, lobes)
    with pytest.raises(InputError, match="cannot read a NoneType"):
        liverflow.measure(scan, None)


@pytest.mark.parametrize(
    "change",
    [
        nibabel.affines.from_matvec(np.eye(3), [0.5, 0, 0]),
        nibabel.affines.from_matvec(np.eye(3), [0, 0, 2]),
        nibabel.affines.from_matvec(np.eye(3), [500, 0, 0]),
        np.diag([0.98, 1, 1, 1]),
        nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.02)),
    ],
    ids=["half a voxel off", "whole slices off", "far away", "other spacing", "tilted"],
)
def test_a_mask_of_another_scan_is_refused(nifti, scan, liver, change):
    with pytest.raises(InputError, match=r"mask\.nii: a mask of another scan"):
        read_mask(nifti("mask.nii", liver, scan.affine @ change), scan)


def test_no_patient_takes_another_patients_mask(data):
    scan = liverflow.read(data / "chaos-t2/images/10.nii.gz")
    assert read_mask(data / "chaos-t2/labels/10.nii.gz", scan).array.max() == 4
    for other in ("chaos-t2/labels/13", "chaos-t2/labels/02", "chaos-t1/labels/10"):
        with pytest.raises(InputError, match="another scan"):
            read_mask(data / f"{other}.nii.gz", scan)


@pytest.mark.parametrize("value", [0.7, -1, np.nan, 1e6])
def test_values_that_are_not_labels_are_refused(nifti, scan, liver, value):
    with pytest.raises(InputError, match="not a mask"):
        read_mask(nifti("mask.nii", np.where(liver, value, 0).astype(np.float32)), scan)


@pytest.mark.parametrize(("inside", "outside"), [(0.99999994, 0), (1.0002, -1e-7), (1, np.nan)])
def test_labels_stored_as_floats_are_read(nifti, scan, liver, inside, outside):
    mask = nifti("mask.nii", np.where(liver, inside, outside).astype(np.float32))
    assert np.array_equal(read_mask(mask, scan).array, liver)


@pytest.mark.parametrize("name", ["mask.nii.gz", "mask.seg.nrrd", "mask.dcm"])
def test_a_file_of_other_content_gets_one_line(tmp_path, scan, name):
    (tmp_path / name).write_text("a shopping list\n" * 50)
    with pytest.raises(InputError, match=rf"^[^\n]*{name}[^\n]*$"):
        read_mask(tmp_path / name, scan)


def write_slicer(path, layers, affine, segments):
    """Cropped, in LPS, with the layers first and names in UTF-8, as 3D Slicer saves a segmentation."""
    lps = np.diag([-1, -1, 1, 1]) @ affine
    header = {
        "space": "left-posterior-superior",
        "kinds": ["list", "domain", "domain", "domain"],
        "space directions": np.vstack([np.full(3, np.nan), lps[:3, :3].T]),
        "space origin": lps[:3] @ [2, 3, 1, 1],
    }
    nrrd.write(str(path), np.stack(layers).astype(np.uint8)[:, 2:, 3:, 1:], header)
    fields = "".join(
        f"\nSegment{index}_{key}:={value}"
        for index, segment in enumerate(segments)
        for key, value in {"ID": index, **segment}.items()
    )
    path.write_bytes(path.read_bytes().replace(b"\n\n", fields.encode() + b"\n\n", 1))
    return path


@pytest.mark.parametrize("with_layer_fields", [True, False])
def test_overlapping_slicer_segments_keep_their_names_and_sizes(
    tmp_path, scan, liver, lobes, with_layer_fields
):
    segments = [
        {"Name": name} | ({"Layer": layer, "LabelValue": 1} if with_layer_fields else {})
        for layer, name in enumerate(["Liver", "Rest: größer 肝"])
    ]
    path = write_slicer(tmp_path / "a.seg.nrrd", [liver, lobes == 2], scan.affine, segments)
    result = liverflow.measure(scan, path, reviewed_by="x")
    assert np.array_equal(result.regions["label_2"].mask, lobes == 2)
    assert [(part.name, part.share_percent) for part in result.measurements.labels] == [
        ("Liver", 100),
        ("Rest: größer 肝", pytest.approx(100 * (lobes == 2).sum() / liver.sum())),
    ]
    assert result.findings[-1].code == "unknown_label"
    assert np.array_equal(liverflow.measure(scan, path, labels=[1]).mask, liver)


def test_a_segment_named_as_another_organ_is_not_counted_unasked(tmp_path, scan, lobes):
    segments = [
        {"Name": name, "Layer": 0, "LabelValue": n} for n, name in enumerate(["liver", "Gallbladder"], 1)
    ]
    with pytest.raises(InputError, match="more than the liver, in label 2"):
        liverflow.measure(scan, write_slicer(tmp_path / "a.seg.nrrd", [lobes], scan.affine, segments))


def write_seg(path, images, labels, kind, names=("Right", "Left")):
    descriptions = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.Organ, codes.SCT.Liver, "MANUAL")
        for number, name in enumerate(names, 1)
    ]
    pixels = labels.T if kind != "FRACTIONAL" else np.stack([labels.T == 1, labels.T == 2], -1) * 0.6 + 0.2
    identity = (generate_uid(), 2, generate_uid(), 1, "Tests", "Tests", "1", "1")
    highdicom.seg.Segmentation(images, pixels, kind, descriptions, *identity).save_as(path)
    return path


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_dicom_seg_by_highdicom(tmp_path, voxels, affine, lobes, kind):
    images = classic_series(voxels, affine)
    save(images, tmp_path / "scan")
    seg, scan = write_seg(tmp_path / "seg", images, lobes, kind), liverflow.read(tmp_path / "scan")
    assert np.array_equal(read_mask(seg, scan).array, lobes)
    assert [part.name for part in masks.read_mask(seg, scan)] == ["Right", "Left"]


def test_a_dicom_seg_by_dcmqi_which_slicer_exports_with(tmp_path, program, nifti, voxels, affine, liver):
    folder = write_series(tmp_path / "scan", voxels, affine)
    code = {"CodeValue": "10200004", "CodingSchemeDesignator": "SCT", "CodeMeaning": "Liver"}
    segment = {"labelID": 1, "SegmentAlgorithmType": "MANUAL", "SegmentDescription": "Liver"}
    segment |= {"SegmentedPropertyCategoryCodeSequence": code, "SegmentedPropertyTypeCodeSequence": code}
    (tmp_path / "meta.json").write_text(json.dumps({"segmentAttributes": [[segment]]}))
    arguments = ["--inputImageList", nifti("mask.nii.gz", liver), "--inputDICOMDirectory", folder]
    arguments += ["--inputMetadata", tmp_path / "meta.json", "--outputDICOM", tmp_path / "seg.dcm"]
    subprocess.run([program("itkimage2segimage"), *arguments], check=True, capture_output=True)
    assert np.array_equal(read_mask(tmp_path / "seg.dcm", liverflow.read(folder)).array, liver)


@pytest.mark.parametrize("each_frame_on_a_byte", [False, True])
def test_our_own_seg_of_a_matrix_that_fills_no_whole_bytes(
    tmp_path, voxels, affine, liver, each_frame_on_a_byte
):
    scan, liver = liverflow.read(write_series(tmp_path / "scan", voxels[1:, 1:], affine)), liver[1:, 1:]
    written = liverflow.measure(scan, liver, reviewed_by="x").save(tmp_path / "out", formats="seg")
    path = next(path for path in written if path.suffix == ".dcm")
    if each_frame_on_a_byte:
        seg = pydicom.dcmread(path)
        frames = seg.pixel_array.reshape(seg.NumberOfFrames, -1)
        seg.PixelData = np.packbits(frames, axis=1, bitorder="little").tobytes()
        seg.save_as(path)
    assert np.array_equal(read_mask(path, scan).array, liver)


def test_a_mask_may_overhang_the_scan_with_empty_voxels_only(scan, liver):
    larger = np.pad(liver, ((2, 0), (0, 3), (1, 1)))
    affine = scan.affine @ nibabel.affines.from_matvec(np.eye(3), [-2, 0, -1])
    assert np.array_equal(read_mask(Volume(larger, affine), scan).array, liver)
    assert np.array_equal(on_grid_of(scan, Volume(larger, affine), refusal=""), liver)
    larger[20, 20, -1] = True
    with pytest.raises(InputError, match="reaches outside"):
        read_mask(Volume(larger, affine), scan)


def test_a_dicom_seg_of_another_series_on_the_same_grid_is_refused(tmp_path, voxels, affine, lobes):
    seg = write_seg(tmp_path / "seg.dcm", classic_series(voxels, affine), lobes, "BINARY")
    scan = liverflow.read(write_series(tmp_path / "scan", voxels, affine))
    with pytest.raises(InputError, match=r"another scan.*--series"):
        read_mask(seg, scan)
    with pytest.raises(InputError, match="not a segmentation"):
        read_mask(tmp_path / "scan/0000.dcm", scan)


@pytest.mark.parametrize("name", ["a.seg.nrrd", "a.dcm"])
def test_a_damaged_mask_is_read_or_refused(tmp_path, voxels, affine, liver, lobes, name):
    images = classic_series(voxels, affine)
    save(images, tmp_path / "scan")
    scan, random, refusals = liverflow.read(tmp_path / "scan"), np.random.default_rng(0), 0
    write_seg(tmp_path / "a.dcm", images, lobes, "BINARY")
    write_slicer(tmp_path / "a.seg.nrrd", [liver, lobes == 2], affine, [{"Layer": 0}, {"Layer": 1}])
    intact = np.fromfile(tmp_path / name, np.uint8)
    for trial in range(30):
        content = intact[: random.integers(1, len(intact))] if trial % 3 == 0 else intact.copy()
        if trial % 3:
            content[random.integers(len(content), size=3)] = random.integers(256, size=3)
        content.tofile(tmp_path / name)
        try:
            assert read_mask(tmp_path / name, scan).shape == scan.shape
        except InputError:
            refusals += 1
    assert refusals >= 10

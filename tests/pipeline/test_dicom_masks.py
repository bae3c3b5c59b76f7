"""DICOM masks as other programs store them, and the images that they were drawn on."""

import struct
import subprocess

import numpy as np
import pydicom
import pytest
from pydicom.uid import RTStructureSetStorage

import liverflow
from liverflow import InputError
from liverflow.readers import list_stacks
from liverflow.readers.masks import series_drawn_on
from testbed.dicom_builder import classic_series, enhanced_image, item, save, write_series
from tests.pipeline.test_masks import read_mask, write_seg


@pytest.fixture
def images(voxels, affine):
    return classic_series(voxels, affine)


@pytest.fixture
def scan(tmp_path, images):
    save(images, tmp_path / "scan")
    return liverflow.read(tmp_path / "scan")


@pytest.fixture
def lobes(liver):
    return (liver * (1 + (np.indices(liver.shape)[0] > 25))).astype("u1")


def changed(path, change):
    dataset = pydicom.dcmread(path)
    change(dataset)
    dataset.save_as(path)
    return path


def test_bits_that_are_wrapped_in_fragments(tmp_path, images, scan, lobes):
    path = write_seg(tmp_path / "a.dcm", images, lobes, "BINARY")
    bits = pydicom.dcmread(path).PixelData
    changed(path, lambda seg: seg.pop("PixelData"))
    pieces = [bytes(4), *(bits[start : start + 1000] for start in range(0, len(bits), 1000))]
    with path.open("ab") as file:
        file.write(struct.pack("<HH2sHI", 0x7FE0, 0x0010, b"OW", 0, 0xFFFFFFFF))
        file.writelines(struct.pack("<HHI", 0xFFFE, 0xE000, len(piece)) + piece for piece in pieces)
        file.write(struct.pack("<HHI", 0xFFFE, 0xE0DD, 0))
    assert np.array_equal(read_mask(path, scan).array, lobes)


@pytest.mark.parametrize("change", [lambda bits: bits[:-200], lambda bits: bytes(200) + bits])
def test_pixel_data_of_another_length_is_blamed(tmp_path, images, scan, lobes, change):
    path = write_seg(tmp_path / "a.dcm", images, lobes, "BINARY")
    with pytest.raises(InputError, match="its Pixel Data has"):
        read_mask(changed(path, lambda seg: setattr(seg, "PixelData", change(seg.PixelData))), scan)


def test_a_fractional_seg_that_does_not_use_its_range(tmp_path, images, scan, lobes):
    def storing(value):
        path = write_seg(tmp_path / "a.dcm", images, lobes, "FRACTIONAL")
        stored = (pydicom.dcmread(path).pixel_array > 127) * np.uint8(value)
        return changed(path, lambda seg: setattr(seg, "PixelData", stored.tobytes()))

    assert np.array_equal(read_mask(storing(1), scan).array, lobes)
    with pytest.raises(InputError, match="is 255, but no pixel is over 100"):
        read_mask(storing(100), scan)


def only_under_the_frames(seg):
    del seg.SourceImageSequence, seg.ReferencedSeriesSequence


def only_in_the_series(seg):
    del seg.SourceImageSequence
    for groups in seg.PerFrameFunctionalGroupsSequence:
        del groups.DerivationImageSequence


def of_a_renamed_series(seg):
    seg.ReferencedSeriesSequence[0].SeriesInstanceUID = seg.FrameOfReferenceUID = "1.9"


@pytest.mark.parametrize("change", [only_under_the_frames, only_in_the_series, of_a_renamed_series])
def test_the_instances_that_a_mask_refers_to_decide(tmp_path, voxels, affine, lobes, change):
    phases = [
        classic_series(voxels + n, affine, SeriesInstanceUID="1.2", TemporalPositionIdentifier=n + 1)
        for n in range(3)
    ]
    save([image for phase in phases for image in phase], tmp_path / "scan")
    path = changed(write_seg(tmp_path / "a.dcm", phases[0], lobes, "BINARY"), change)
    assert series_drawn_on(path, list_stacks(tmp_path / "scan")) == "1.1"
    assert np.array_equal(read_mask(path, liverflow.read(tmp_path / "scan", series="1.1")).array, lobes)
    with pytest.raises(InputError, match=r"another scan than series 1\.3.*--series"):
        read_mask(path, liverflow.read(tmp_path / "scan"))


@pytest.mark.parametrize("name", ["seg", "rtstruct"])
def test_the_frames_of_an_enhanced_file_decide(tmp_path, voxels, affine, liver, name):
    (path,) = save([enhanced_image(np.stack([voxels, voxels + 1], -1), affine)], tmp_path / "scan")
    stacks = list_stacks(path)
    liverflow.measure(stacks[1], liver, reviewed_by="x").save(tmp_path / "out", formats=name)
    assert series_drawn_on(tmp_path / f"out/liver.{name}.dcm", stacks) == stacks[1].source.stack_id


def rtstruct(path, scan, rois, *, preamble=False):
    """`rois` gives each name its contours, in the scan's indices."""

    def contour(points):
        points_mm = (np.c_[points, np.ones(len(points))] @ scan.affine.T)[:, :3] * [-1, -1, 1]
        return item(ContourGeometricType="CLOSED_PLANAR", ContourData=points_mm.round(3).ravel().tolist())

    dataset = item(
        SOPClassUID=RTStructureSetStorage,
        SOPInstanceUID="1.2",
        StructureSetROISequence=[item(ROINumber=n, ROIName=name) for n, name in enumerate(rois, 1)],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=[contour(points) for points in contours])
            for n, contours in enumerate(rois.values(), 1)
        ],
    )
    dataset.save_as(path, implicit_vr=True, enforce_file_format=preamble)  # older systems write none
    return path


def square(low, high, k):
    return [(low, low, k), (high, low, k), (high, high, k), (low, high, k)]


def test_contours_are_filled_by_pixel_centres_with_inner_ones_as_holes(tmp_path, scan):
    rois = {"ring": [square(4.5, 20.5, 3), square(9.5, 12.5, 3)], "traced": [square(22, 30, 4)]}
    rois["overhang"] = [square(-5.5, 2.5, 0), square(-5.5, 2.5, -1)]
    expected = np.zeros(scan.shape, int)
    expected[5:21, 5:21, 3], expected[22:31, 22:31, 4], expected[:3, :3, 0] = 1, 2, 3
    expected[10:13, 10:13, 3] = 0
    assert np.array_equal(read_mask(rtstruct(tmp_path / "a.dcm", scan, rois), scan).array, expected)


@pytest.mark.parametrize(
    ("slices", "cause"), [([3.5, 4.5], "are not on its slices"), (range(2, 16, 2), "on only some slices")]
)
def test_contours_that_would_give_a_wrong_volume_are_refused(tmp_path, scan, slices, cause):
    path = rtstruct(tmp_path / "a.dcm", scan, {"Liver": [square(4.5, 20.5, k) for k in slices]})
    with pytest.raises(InputError, match=cause):
        read_mask(path, scan)


def test_a_structure_set_by_plastimatch(tmp_path, program, nifti, voxels, affine, liver):
    folder, holed = write_series(tmp_path / "scan", voxels, affine), liver.copy()
    holed[16:22, 16:20, 10:14] = False
    (tmp_path / "masks").mkdir()
    nifti("masks/Liver.nii.gz", holed)
    arguments = [
        "--input-prefix",
        tmp_path / "masks",
        "--referenced-ct",
        folder,
        "--output-dicom",
        tmp_path / "rt",
    ]
    subprocess.run([program("plastimatch"), "convert", *arguments], check=True, capture_output=True)
    (path,) = (tmp_path / "rt").glob("rtss*")
    assert np.array_equal(liverflow.measure(folder, path, reviewed_by="x").mask, holed)


@pytest.mark.parametrize("has_lengths", [True, False])
def test_a_structure_set_that_is_cut_short_is_refused(tmp_path, scan, has_lengths):
    path = rtstruct(
        tmp_path / "a.dcm", scan, {"Liver": [square(4.5, 20.5, k) for k in (3, 4)]}, preamble=True
    )
    dataset = pydicom.dcmread(path)
    for element in dataset.iterall():
        element.is_undefined_length = element.VR == "SQ" and not has_lengths
    dataset.save_as(path)
    content = path.read_bytes()
    for length in range(len(content) - 260, len(content), 2):
        path.write_bytes(content[:length])
        with pytest.raises(InputError):
            read_mask(path, scan)
